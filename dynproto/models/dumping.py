"""What pydantic's serializers give for a model: ProtoJSON, or a dict of Python values."""

from __future__ import annotations

from typing import Any

from pydantic import SerializationInfo

from dynproto.convert import json_output, json_syntax, packing
from dynproto.convert.running import run_conversion
from dynproto.errors import Fault
from dynproto.limits import root_depth
from dynproto.models import instances
from dynproto.models.instances import Instance
from dynproto.models.names import attribute_names
from dynproto.models.selection import select
from dynproto.models.validation import takes_null
from dynproto.models.writing import write_model
from dynproto.reflect import anys
from dynproto.reflect.fields import Field


def json_bytes(model: Instance, by_alias: bool | None, indent: int | None = None) -> bytes:
    """ProtoJSON, by way of `to_json`'s own code. `by_alias=False` asks for proto names."""
    depth, dialect = root_depth(), _dialect(by_alias)
    try:
        message = write_model(model, depth)
        return run_conversion(
            json_output.render, model.__dynproto__, message, dialect, depth, indent
        )
    except Fault as fault:
        raise fault.as_encode_error() from None


def _dialect(by_alias: bool | None) -> json_output.JsonDialect:
    return json_output.json_dialect(by_alias is False, False, False)


def dump_model(model: Any, handler: Any, info: SerializationInfo) -> Any:
    """The serializer of a whole model."""
    layout = model.__dynproto__
    if not instances.is_subclassed(type(model)) or (layout.well_known and info.mode_is_json()):
        chosen = select(model, info.include, info.exclude)
        if info.mode_is_json():
            return json_syntax.parse_own(json_bytes(chosen, info.by_alias))
        return run_conversion(_python_fields, chosen, info)
    # A subclass may have fields and serializers of its own, so pydantic goes field by field.
    fields = {name: field for field, name in attribute_names(layout).items()}
    out = {}
    for name, dumped in handler(model).items():
        field = fields.get(name)
        if field is None:
            out[name] = dumped
        elif info.mode_is_json():
            if instances.is_set(field, model.__dict__[name]):
                out[_dialect(info.by_alias).key(field)] = dumped
        elif dumped is not None or not takes_null(field):
            out[field.json_name if info.by_alias else name] = dumped
    return out


def dump_field(field: Field, value: Any, info: SerializationInfo) -> Any:
    """The serializer of one field."""
    chosen = select(value, info.include, info.exclude)
    if not info.mode_is_json():
        return run_conversion(_python_field, field, chosen, info)
    dialect = _dialect(info.by_alias)
    if not instances.is_set(field, chosen):
        return None if field.has_presence else json_syntax.plain(dialect.default(field))
    values = {attribute_names(field.owner)[field]: chosen}
    alone = instances.new_instance(instances.class_of(field.owner), values)
    return json_syntax.parse_own(json_bytes(alone, info.by_alias))[dialect.key(field)]


def _python_fields(model: Any, info: SerializationInfo) -> dict[str, Any]:
    values, out = model.__dict__, {}
    for field, name in attribute_names(model.__dynproto__).items():
        if name not in values:
            continue
        value = values[name]
        if not instances.is_set(field, value):
            # Input takes None in a Value field for null, so one that is not set is left out.
            if info.exclude_defaults or takes_null(field) or (value is None and info.exclude_none):
                continue
            if info.exclude_unset and name not in model.model_fields_set:
                continue
        out[field.json_name if info.by_alias else name] = _python_field(field, value, info)
    return out


def _python_field(field: Field, value: Any, info: SerializationInfo) -> Any:
    if field.message is None or not value:
        return value
    dump = _python_payload if anys.is_any(field.message) else _python_value
    if field.key:
        return {key: dump(item, info) for key, item in value.items()}
    return [dump(item, info) for item in value] if field.repeated else dump(value, info)


def _python_value(value: Any, info: SerializationInfo) -> Any:
    if not isinstance(value, Instance):
        return value
    if value.__dynproto__.well_known in ("Struct", "ListValue", "Value", "Any"):
        # A dict of their fields would be read back as their content.
        return write_model(value, root_depth())
    return _python_fields(value, info)


def _python_payload(value: Any, info: SerializationInfo) -> Any:
    dumped = _python_value(value, info)
    if not isinstance(value, Instance) or anys.is_any(value.__dynproto__):
        return dumped
    wraps = bool(value.__dynproto__.well_known)
    for type_url in reversed(instances.type_urls(value)):
        dumped = {packing.TYPE_KEY: type_url, **({"value": dumped} if wraps else dumped)}
        wraps = True
    return dumped
