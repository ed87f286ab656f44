"""From a SerializedTraceType to a trace type."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from google.protobuf import message as protobuf

from dynproto.errors import Fault
from dynproto.families.trace.base import TraceType, with_parts
from dynproto.families.trace.containers import Attrs, Dict, List, NamedTuple, Tuple
from dynproto.families.trace.literals import Literal
from dynproto.families.trace.messages import ENVELOPE, Packed, bundled_layout
from dynproto.families.trace.shapes import DType, TensorShape
from dynproto.families.trace.tensor_specs import BoundedTensorSpec, TensorSpec
from dynproto.families.trace.traversal import traverse
from dynproto.families.trace.type_specs import TypeSpec
from dynproto.families.trace.unknown import Unknown
from dynproto.limits import MAX_DEPTH
from dynproto.reflect import binary
from dynproto.reflect.diagnose import diagnose
from dynproto.reflect.registry import MessageLike, as_message, is_message_like
from dynproto.reflect.wire import Buffer

_BUILT_IN: tuple[type[TraceType], ...] = (
    *(Literal, Tuple, List, NamedTuple, Attrs, Dict),
    *(TensorShape, DType, TensorSpec, BoundedTensorSpec, TypeSpec),
)

CLASSES = {cls._MESSAGE: cls for cls in _BUILT_IN}
"""The class that reads each representation, by the message's full name."""


def parse(data: Buffer | MessageLike, *, max_depth: int = MAX_DEPTH) -> TraceType:
    """Read a SerializedTraceType, given as bytes, or as a message or model of any schema.

    Each trace type inside another spends two levels of `max_depth`.
    """
    held = _as_envelope(data).representation
    try:
        return read_packed((held.type_url, held.value), max_depth)
    except Fault as fault:
        raise fault.as_decode_error() from None


def read_packed(packed: Packed, max_depth: int) -> TraceType:
    return traverse(packed, _expand, with_parts, max_depth)


def _as_envelope(data: Any) -> Any:
    layout = bundled_layout(ENVELOPE)
    if type(data) is not bytes and is_message_like(data):
        return binary.in_layout(layout, as_message(data))
    return binary.parse(layout, data, partial=True)


def _expand(packed: Packed) -> tuple[TraceType, list[Packed]]:
    type_url, payload = packed
    cls = CLASSES.get(type_url.rpartition("/")[2])
    if cls is None:
        if not type_url:
            raise Fault("the trace type has no representation; is this a SerializedTraceType?")
        return Unknown(type_url, payload), []
    try:
        message = parser_of(cls)(payload)
    except protobuf.DecodeError:
        cause = diagnose(cls._layout(), payload)
        raise Fault(f"the representation is not a valid {cls._MESSAGE}: {cause}") from None
    return cls._read(message)


@cache
def parser_of(cls: type[TraceType]) -> Callable[[bytes], Any]:
    from_string: Callable[[bytes], Any] = cls._layout().message_class.FromString
    return from_string
