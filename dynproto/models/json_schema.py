"""The JSON Schema of a type's ProtoJSON, as `to_json` writes it."""

from __future__ import annotations

import copy
from typing import Any

from dynproto.convert import json_output, json_values, json_well_known
from dynproto.models import instances, schema_rules
from dynproto.models.names import attribute_names
from dynproto.models.schema_rules import Schema
from dynproto.reflect.enums import EnumLayout
from dynproto.reflect.fields import Field
from dynproto.reflect.layout import Layout
from dynproto.reflect.scalars import SCALARS, Scalar

_WELL_KNOWN: dict[str | None, Schema] = {
    "Timestamp": {
        "type": "string",
        "format": "date-time",
        "pattern": f"^{json_well_known.TIMESTAMP}$",
    },
    "Duration": {
        "type": "string",
        "pattern": f"^{json_well_known.DURATION}$",
        "examples": ["1.5s"],
    },
    "FieldMask": {"type": "string", "pattern": "^[^_]*$"},
    "Struct": {"type": "object"},
    "ListValue": {"type": "array", "items": {}},
    "Value": {},
    "Any": {
        "type": "object",
        "properties": {"@type": {"type": "string", "pattern": "/"}},
        "anyOf": [{"required": ["@type"]}, {"maxProperties": 0}],
    },
}


def model_schema(kind: Any, core_schema: Any, handler: Any) -> Schema:
    """A model's schema. Those of the types that it holds go into pydantic's definitions."""
    if not hasattr(kind, "__dynproto__"):
        return {"type": "object"}
    writer = _Writer(handler.generate_json_schema)
    schema = writer.message(kind.__dynproto__)
    writer.define_the_rest()
    if instances.is_subclassed(kind) and not kind.__dynproto__.well_known:
        _add_own_fields(schema, kind, core_schema, writer)
    return schema


def _add_own_fields(schema: Schema, kind: Any, core_schema: Any, writer: _Writer) -> None:
    """Add what pydantic says of a subclass's fields; it says no more than a title of ours."""
    while core_schema["type"] != "model-fields":
        if "schema" not in core_schema:
            return
        core_schema = core_schema["schema"]
    own = writer.generator.generate_inner(core_schema)
    names = attribute_names(kind.__dynproto__).items()
    keys = {key: writer.key(field) for field, name in names for key in (name, field.name)}
    for key, described in own.get("properties", {}).items():
        if key not in keys or described.keys() - {"title", "default", "description"}:
            schema["properties"][keys.get(key, key)] = described
    required = [*schema.get("required", ()), *(keys.get(k, k) for k in own.get("required", ()))]
    schema.update({"required": list(dict.fromkeys(required))} if required else {})
    schema["title"] = kind.model_config.get("title") or kind.__name__
    schema["additionalProperties"] = kind.model_config.get("extra") != "forbid"


class _Writer:
    def __init__(self, generator: Any) -> None:
        self.generator = generator
        self.key = json_output.json_dialect(not generator.by_alias, False, False).key
        self.pending: list[tuple[str, Layout]] = []

    def refer(self, layout: Layout) -> Schema:
        # This is pydantic's own name for the class, so that a type is defined only once.
        kind = instances.class_of(layout)
        core_ref = f"{kind.__module__}.{kind.__qualname__}:{id(kind)}"
        name, reference = self.generator.get_cache_defs_ref_schema(core_ref)
        self.pending.append((name, layout))
        return dict(reference)

    def define_the_rest(self) -> None:
        for name, layout in self.pending:
            if name not in self.generator.definitions:
                self.generator.definitions[name] = self.message(layout)

    def message(self, layout: Layout) -> Schema:
        if layout.well_known == "wrapper":
            return self.value(layout.fields[0], None)
        if layout.well_known:
            return copy.deepcopy(_WELL_KNOWN[layout.well_known])
        schema: Schema = {
            "title": layout.descriptor.name,
            "type": "object",
            "properties": {self.key(field): self.field(field) for field in layout.fields},
            "additionalProperties": False,
        }
        needed = schema_rules.needed_names(layout)
        if required := [self.key(f) for f in layout.fields if f.required or f.name in needed]:
            schema["required"] = required
        exclusions = [
            _one_of([self.key(field) for field in members], name in needed)
            for name, members in layout.oneofs.items()
            if len(members) > 1 or name in needed
        ]
        return _described(
            schema | ({"allOf": exclusions} if exclusions else {}), layout, layout.name
        )

    def field(self, field: Field) -> Schema:
        rules = field.options.get("buf.validate.field")
        if field.key:
            schema: Schema = {
                "type": "object",
                "propertyNames": _key_schema(field.key, rules),
                "additionalProperties": self.value(field, schema_rules.of_items(rules, "map")),
            }
        elif field.repeated:
            schema = {
                "type": "array",
                "items": self.value(field, schema_rules.of_items(rules, "repeated")),
            }
        else:
            schema = self.value(field, rules)
        if field.repeated:
            schema |= schema_rules.container_keywords(field, rules)
        if field.descriptor.GetOptions().deprecated:
            schema["deprecated"] = True
        return _described(schema, field.owner, field.full_name)

    def value(self, field: Field, rules: Any) -> Schema:
        if field.enum:
            return _enum_schema(field.enum, rules)
        if field.scalar:
            return schema_rules.constrain(_scalar_schema(field.scalar), field.scalar, rules)
        child = field.message
        assert child is not None
        if child.well_known == "wrapper":
            return self.value(child.fields[0], rules)
        if child.well_known:
            return self.message(child)
        # The child's own schema states its rules, which this field may turn off.
        return {"type": "object"} if schema_rules.is_ignored(rules) else self.refer(child)


def _described(schema: Schema, layout: Layout, full_name: str) -> Schema:
    comment = layout.registry.comments[full_name]
    return schema | {"description": comment} if comment else schema


def _one_of(keys: list[str], needed: bool) -> Schema:
    none = {"not": {"anyOf": [{"required": [key]} for key in keys]}}
    return {"oneOf": [*({"required": [key]} for key in keys), *([] if needed else [none])]}


def _scalar_schema(scalar: Scalar) -> Schema:
    if scalar.python is int:
        bounds = {"format": scalar.dtype, "minimum": scalar.minimum, "maximum": scalar.maximum}
        if scalar.quoted:
            return {"type": ["string", "integer"], "pattern": _digits(scalar), **bounds}
        return {"type": "integer", **bounds}
    if scalar.python is float:
        number = {"type": "number", "format": scalar.name}
        return {"anyOf": [number, {"type": "string", "enum": list(json_values.NOT_FINITE)}]}
    if scalar.python is bytes:
        return {"type": "string", "contentEncoding": "base64", "pattern": "^[A-Za-z0-9+/_-]*=?=?$"}
    return {"type": "boolean" if scalar.python is bool else "string"}


def _digits(scalar: Scalar) -> str:
    return f"^{'-?' * scalar.signed}[0-9]{{1,{len(str(scalar.maximum))}}}$"


def _key_schema(key: Scalar, rules: Any) -> Schema:
    if key.python is str:
        return schema_rules.constrain({"type": "string"}, key, schema_rules.of_items(rules, "keys"))
    return {"enum": ["true", "false"]} if key.python is bool else {"pattern": _digits(key)}


def _enum_schema(enum: EnumLayout, rules: Any) -> Schema:
    numbers, only_known = schema_rules.allowed_numbers(enum, rules)
    allowed = [name for name, number in enum.numbers.items() if number in numbers]
    names: Schema = {"type": "null"} if enum.is_null else {"type": "string", "enum": allowed}
    if enum.closed or only_known:
        return {"title": enum.descriptor.name, **names}
    return {"title": enum.descriptor.name, "anyOf": [names, _scalar_schema(SCALARS["int32"])]}
