"""TensorFlow's trace types, without TensorFlow. Public as `dynproto.trace`."""

from dynproto.families.trace.base import TraceType
from dynproto.families.trace.containers import Attrs, Dict, List, NamedTuple, Tuple
from dynproto.families.trace.custom import Custom, register, unregister
from dynproto.families.trace.literals import Literal
from dynproto.families.trace.reading import parse
from dynproto.families.trace.shapes import DType, TensorShape
from dynproto.families.trace.tensor_specs import BoundedTensorSpec, TensorSpec
from dynproto.families.trace.type_specs import (
    RaggedTensorSpec,
    SparseTensorSpec,
    TypeSpec,
    VariableSpec,
)
from dynproto.families.trace.unknown import Unknown
from dynproto.families.trace.values import from_value

__all__ = [
    "Attrs",
    "BoundedTensorSpec",
    "Custom",
    "DType",
    "Dict",
    "List",
    "Literal",
    "NamedTuple",
    "RaggedTensorSpec",
    "SparseTensorSpec",
    "TensorShape",
    "TensorSpec",
    "TraceType",
    "Tuple",
    "TypeSpec",
    "Unknown",
    "VariableSpec",
    "from_value",
    "parse",
    "register",
    "unregister",
]
