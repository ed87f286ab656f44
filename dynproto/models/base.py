"""The base class of every model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import pydantic
from google.protobuf.message import Message
from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler, SerializationInfo

from dynproto.convert import json_input, json_syntax, packing
from dynproto.errors import DecodeError, Fault
from dynproto.hooks import Displayed
from dynproto.limits import MAX_DEPTH, more_stack, root_depth
from dynproto.models import dumping, equality, instances, reading, reports, rules, validation
from dynproto.models.instances import HIDDEN_KEYS, Instance, is_subclassed
from dynproto.models.made import ModelClass
from dynproto.models.names import attribute_names, fields_by_key
from dynproto.models.selection import select
from dynproto.models.writing import write_model
from dynproto.reflect import binary
from dynproto.reflect.layout import Layout
from dynproto.reflect.registry import MessageLike, is_message_like, layout_of, unchecked_message
from dynproto.reflect.wire import Buffer
from dynproto.rules.declared import has_redacted


class Model(Displayed, Instance, BaseModel, metaclass=ModelClass):
    """A message as a validated pydantic model. Get a type's own subclass from `T.model`."""

    model_config = ConfigDict(
        defer_build=True,
        extra="forbid",
        protected_namespaces=(),
        validate_assignment=True,
        validate_by_name=True,
    )

    def __init__(self, /, **fields: Any) -> None:
        # In a dict, None is JSON's null, which a Value can hold. As an argument it means unset.
        for key in validation.null_keys(self.__dynproto__):
            if key in fields and fields[key] is None:
                del fields[key]
        self.__pydantic_validator__.validate_python(_Arguments(fields), self_instance=self)

    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @classmethod
    def from_bytes(cls, data: Buffer, *, strict: bool = False, max_depth: int = MAX_DEPTH) -> Self:
        """Parse and validate. Unknown fields are kept; `strict=True` refuses them."""
        layout = cls.__dynproto__
        message = binary.parse(layout, data, partial=True, strict=strict, max_depth=max_depth)
        return cls._of_message(message, max_depth)

    @classmethod
    def from_message(cls, message: MessageLike, *, max_depth: int = MAX_DEPTH) -> Self:
        """Validate a message of this type, from any pool."""
        own = binary.in_layout(cls.__dynproto__, unchecked_message(message))
        return cls._of_message(own, max_depth)

    @classmethod
    def _of_message(cls, message: Message, max_depth: int) -> Self:
        layout, depth = cls.__dynproto__, root_depth(max_depth)
        try:
            model: Self = reading.read_model(layout, message, depth)
            faults = [] if is_subclassed(cls) else rules.broken_rules(layout, message, depth)
        except Fault as fault:
            raise fault.as_decode_error() from None
        if faults:
            raise reports.report(layout, faults)
        return cls.model_validate(model) if is_subclassed(cls) else model

    def to_message(self, *, max_depth: int = MAX_DEPTH) -> Any:
        """A real message. What has changed in place since validation is checked now."""
        layout, message = self.__dynproto__, self.__dynproto_unchecked__(max_depth)
        if faults := rules.broken_rules(layout, message, root_depth(max_depth)):
            raise reports.Unwritable.of(layout, faults)
        return message

    def to_bytes(self, *, deterministic: bool = False, max_depth: int = MAX_DEPTH) -> bytes:
        message = self.to_message(max_depth=max_depth)
        return binary.serialize(self.__dynproto__, message, deterministic=deterministic)

    def __dynproto_message__(self) -> Any:
        return self.to_message()

    def __dynproto_unchecked__(self, max_depth: int = MAX_DEPTH) -> Message:
        try:
            return write_model(self, root_depth(max_depth))
        except Fault as fault:
            raise reports.Unwritable.of(self.__dynproto__, [fault]) from None

    def __dynproto_which__(self, oneof: str) -> tuple[str, Any] | None:
        names = attribute_names(self.__dynproto__)
        members = ((f.name, self.__dict__[names[f]]) for f in self.__dynproto__.oneofs[oneof])
        return next((member for member in members if member[1] is not None), None)

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _dynproto_validate(cls, data: Any, handler: Any) -> Any:
        model = handler(data) if isinstance(data, cls) else cls._validate_input(data, handler)
        rules.check_new_values(model)
        return model

    @classmethod
    def _validate_input(cls, data: Any, handler: Any) -> Any:
        layout, hidden = cls.__dynproto__, {}
        if _is_whole_value(layout, data):
            try:
                plain = validation.plain_model(layout, data, root_depth().above)
            except Fault as fault:
                raise reports.report(layout, [fault]) from None
            values = plain.__dict__
            hidden = {key: values[key] for key in HIDDEN_KEYS if key in values}
            data = {name: values[name] for name in plain.model_fields_set}
        faults: list[Fault] = []
        try:
            is_dict = isinstance(data, Mapping)
            model = handler(validation.sort_keys(layout, data, faults) if is_dict else data)
        except pydantic.ValidationError as error:
            if faults or layout.reaches(has_redacted):
                raise reports.report(layout, faults, error.errors()) from None
            raise
        if faults:
            raise reports.report(layout, faults)
        model.__dict__.update(hidden)
        return model

    # pydantic would look the annotation up among the schema's names, where it may be a message.
    @pydantic.model_serializer(mode="wrap", return_type=Any)
    def _dynproto_serialize(self, handler: Any, info: SerializationInfo) -> Any:
        return dumping.dump_model(self, handler, info)

    @classmethod
    def model_validate_json(cls, json_data: str | bytes | bytearray, **options: Any) -> Self:
        """Validate ProtoJSON. `extra="ignore"` passes over unknown keys, at any depth."""
        layout, refusal = cls.__dynproto__, None
        ignores = options.get("extra") == "ignore"
        if not is_subclassed(cls):
            try:
                message = json_input.from_json(
                    layout, json_data, ignore_unknown=ignores, partial=True
                )
                return cls._of_message(message, MAX_DEPTH)
            except DecodeError as error:
                refusal = Fault(error.reason).inside(*error.path.steps)
        try:
            tree = json_syntax.parse(json_syntax.as_utf8(json_data))
        except DecodeError as error:
            raise reports.report(layout, [reports.Broken("json_invalid", str(error))]) from None
        # The quick way stops at the first fault; this one finds them all.
        model = cls.model_validate(tree, context=options.get("context"), extra=options.get("extra"))
        if refusal:
            raise reports.report(layout, [refusal])
        return model

    def model_dump_json(self, **options: Any) -> str:
        """ProtoJSON, as `to_json` writes it. `by_alias=False` gives proto names."""
        if is_subclassed(type(self)) or options.keys() - _PLAIN_DUMP_OPTIONS:
            return super().model_dump_json(**options)
        chosen = select(self, options.get("include"), options.get("exclude"))
        return dumping.json_bytes(chosen, options.get("by_alias"), options.get("indent")).decode()

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> Any:
        from dynproto.models.json_schema import model_schema

        return model_schema(cls, core_schema, handler)

    @classmethod
    def model_json_schema(cls, *args: Any, **options: Any) -> dict[str, Any]:
        """The JSON Schema of this type's ProtoJSON."""
        # pydantic follows references by recursion, and a chain of types may be long.
        with more_stack(8 * len(cls.__dynproto__.reachable())):
            return super().model_json_schema(*args, **options)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """As pydantic's, but `update` is validated: a copy is as sound as any other model."""
        copied = super().model_copy(deep=deep)
        if not update:
            return copied
        layout, names = self.__dynproto__, attribute_names(self.__dynproto__)
        changes = {names.get(fields_by_key(layout).get(key), key): v for key, v in update.items()}  # type: ignore[arg-type]
        for name, value in changes.items():
            copied._clear_rivals(name, value)
        given = {name: copied.__dict__[name] for name in copied._given_names()} | changes
        checked = type(self)(**given)
        copied.__dict__.update(checked.__dict__)
        copied.__pydantic_fields_set__.update(changes)
        return copied

    def _given_names(self) -> set[str]:
        """The fields that were given, and those that have been filled in place since."""
        names, values = attribute_names(self.__dynproto__).items(), self.__dict__
        filled = {name for field, name in names if instances.is_set(field, values.get(name))}
        return filled | (self.model_fields_set & values.keys())

    def _clear_rivals(self, name: str, value: Any) -> None:
        layout = self.__dynproto__
        field = fields_by_key(layout).get(name)
        if field and field.oneof and value is not None:
            rivals = [
                attribute_names(layout)[f] for f in layout.oneofs[field.oneof] if f is not field
            ]
            self.__dict__.update(dict.fromkeys(rivals))
            self.__pydantic_fields_set__.difference_update(rivals)

    def __eq__(self, other: object) -> bool:
        return equality.same_model(self, other) if isinstance(other, Model) else NotImplemented

    def __deepcopy__(self, memo: dict[Any, Any] | None = None) -> Self:
        if memo and Model in memo:
            return super().__deepcopy__(memo)
        memo = {} if memo is None else memo
        memo[Model] = "the stack has room"
        with more_stack():
            return super().__deepcopy__(memo)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if is_subclassed(type(self)):
            return super().__reduce_ex__(protocol)
        data = binary.serialize(self.__dynproto__, self.__dynproto_unchecked__(), partial=True)
        return _restore, (self.__dynproto__, data, instances.type_urls(self))

    __str__ = Displayed.__repr__

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            # An instance that was filled directly gets pydantic's slots when they are first read.
            if name == "__pydantic_fields_set__":
                names, values = attribute_names(self.__dynproto__).items(), self.__dict__
                value = {key for field, key in names if instances.is_set(field, values.get(key))}
            elif name in ("__pydantic_extra__", "__pydantic_private__"):
                value = None
            else:
                return super().__getattr__(name)
            object.__setattr__(self, name, value)
            return value

        def __setattr__(self, name, value):
            field = fields_by_key(self.__dynproto__).get(name)
            if field is None:
                return super().__setattr__(name, value)
            values, given = self.__dict__.copy(), self.__pydantic_fields_set__.copy()
            try:
                self._clear_rivals(name, value)
                super().__setattr__(attribute_names(self.__dynproto__)[field], value)
            except BaseException as error:
                object.__setattr__(self, "__dict__", values)
                object.__setattr__(self, "__pydantic_fields_set__", given)
                if field.owner.reaches(has_redacted) and isinstance(
                    error, pydantic.ValidationError
                ):
                    raise reports.report(field.owner, [], error.errors()) from None
                raise

        def __delattr__(self, name):
            if name in fields_by_key(self.__dynproto__):
                return setattr(self, name, None)
            return super().__delattr__(name)


_PLAIN_DUMP_OPTIONS = {"indent", "include", "exclude", "by_alias"}


class _Arguments(dict[str, Any]):
    """A constructor's arguments, which are always fields."""


def _is_whole_value(layout: Layout, data: Any) -> bool:
    """Whether input is a message, or a well-known type's own form, rather than fields."""
    if type(data) is _Arguments:
        return False
    if not validation.is_fields(data):
        return bool(layout.well_known) or is_message_like(data)
    if layout.well_known == "Any":
        return packing.TYPE_KEY in data
    return layout.well_known in ("Struct", "Value")


def _restore(layout: Layout, data: bytes, type_urls: tuple[str, ...]) -> Any:
    model = reading.read_model(layout, binary.parse(layout, data, partial=True), root_depth())
    instances.set_type_urls(model, type_urls)
    return model


def to_model(message: MessageLike, *, max_depth: int = MAX_DEPTH) -> Any:
    """The validated model of a message of any pool."""
    message = unchecked_message(message)
    return instances.class_of(layout_of(message)).from_message(message, max_depth=max_depth)
