"""Element types, and their conversions to and from bytes and lists of numbers."""

from __future__ import annotations

import dataclasses
import math
import sys
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from dynproto.errors import Fault
from dynproto.families.tensors.base import Array
from dynproto.reflect import wire
from dynproto.reflect.fields import Field
from dynproto.reflect.scalars import VARINT
from dynproto.reflect.view_skeleton import merge_packed

_NARROW_BITS = {
    **dict.fromkeys(["int2", "uint2"], 2),
    **dict.fromkeys(["int4", "uint4", "float4_e2m1fn"], 4),
    **dict.fromkeys(["float6_e2m3fn", "float6_e3m2fn"], 6),
}
_BIG_ENDIAN = sys.byteorder == "big"
_VARINTS_AT_ONCE = 1 << 16


@dataclasses.dataclass(frozen=True, slots=True)
class Element:
    """One element type. In an array, a type of fewer than 8 bits has the low bits of a byte."""

    name: str
    dtype: np.dtype[Any]
    bits: int
    is_string: bool
    is_float: bool
    parts: int
    """How many numbers make one element: two for complex."""

    def from_bytes(self, data: Any) -> Array:
        """Little-endian elements, each in whole bytes. They are not copied."""
        array = np.frombuffer(data, self.dtype)
        return array.byteswap() if _BIG_ENDIAN else array

    def from_codes(self, codes: Array) -> Array:
        """Elements from unsigned integers of their size, whose spare bits may be set."""
        return (codes & (1 << self.bits) - 1 if self.bits < 8 else codes).view(self.dtype)

    def codes(self, flat: Array) -> Array:
        """The bit patterns of elements of at most 8 bytes."""
        codes = flat.view(f"u{self.dtype.itemsize}")
        return codes & (1 << self.bits) - 1 if self.bits < 8 else codes

    def from_numbers(self, values: Any, field: Field) -> Array:
        """Elements from a typed field. Integers stand for a float's bits, or for themselves."""
        numbers = to_array(values, field)
        if numbers.dtype == self.dtype or self.parts == 2:
            return numbers.view(self.dtype)
        if self.is_float:
            return self.from_codes(to_codes(numbers, self.bits, field))
        if self.name == "bool":
            return numbers.astype(bool)
        low = 0 if self.name.startswith("u") else -(1 << self.bits - 1)
        _check_range(numbers, low, low + (1 << self.bits) - 1, self.name, field)
        return self.from_codes(numbers.astype(f"u{self.dtype.itemsize}"))

    def to_numbers(self, flat: Array, field: Field) -> Array:
        """The reverse of `from_numbers`."""
        assert field.scalar is not None
        if field.scalar.python is float:
            return flat.view(field.scalar.dtype)
        return (self.codes(flat) if self.is_float else flat).astype(field.scalar.dtype)


@cache
def element(name: str) -> Element:
    """The element type of that name in NumPy or ml_dtypes. `object` holds strings."""
    if name == "object":
        return Element("string", np.dtype(object), 0, is_string=True, is_float=False, parts=1)
    scalar_type = getattr(np, name, None)
    if scalar_type is None:
        import ml_dtypes

        scalar_type = getattr(ml_dtypes, name)
    dtype = np.dtype(scalar_type)
    bits = _NARROW_BITS.get(name, 8 * dtype.itemsize)
    return Element(name, dtype, bits, False, "float" in name, 2 if dtype.kind == "c" else 1)


def element_name(array: Array) -> str:
    return "object" if array.dtype.kind in "OSTU" else array.dtype.name


def flatten(array: Array) -> Array:
    """In C order and this machine's byte order."""
    return (array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())).ravel()


def to_bytes(flat: Array) -> bytes:
    return (flat.byteswap() if _BIG_ENDIAN else flat).tobytes()


def to_array(values: Any, field: Field) -> Array:
    assert field.scalar is not None
    return np.asarray(values, field.scalar.dtype)


def to_codes(numbers: Array, bits: int, field: Field) -> Array:
    """Bit patterns from wider integers. Some writers extend their sign."""
    _check_range(numbers, -(1 << bits - 1), (1 << bits) - 1, f"{bits} bits", field)
    return numbers.astype(np.uint16 if bits > 8 else np.uint8)


def _check_range(numbers: Array, low: int, high: int, room: str, field: Field) -> None:
    # argmin has a fraction of the overhead of min.
    for index in (numbers.argmin(), numbers.argmax()) if len(numbers) else ():
        if not low <= numbers.item(index) <= high:
            raise Fault(f"value {index}, {numbers[index]}, does not fit {room}").inside(field.name)


def packed_size(count: int, bits: int) -> int:
    return (count * bits + 7) // 8


def unpack_bits(data: Array, bits: int, count: int) -> Array:
    """One byte for each code of a stream that starts at the lowest bit."""
    group_bytes, group_codes = _group(bits)
    groups, mask = _in_rows(data, group_bytes), (1 << bits) - 1
    codes = np.empty((len(groups), group_codes), np.uint8)
    for index in range(group_codes):
        byte, shift = divmod(index * bits, 8)
        code = groups[:, byte] >> shift if shift else groups[:, byte]
        if shift + bits > 8:
            code = code | groups[:, byte + 1] << 8 - shift
        codes[:, index] = code if shift + bits == 8 else code & mask
    return codes.ravel()[:count]


def pack_bits(codes: Array, bits: int) -> Array:
    group_bytes, group_codes = _group(bits)
    groups = _in_rows(codes, group_codes)
    data = np.zeros((len(groups), group_bytes), np.uint8)
    for index in range(group_codes):
        byte, shift = divmod(index * bits, 8)
        data[:, byte] |= groups[:, index] << shift
        if shift + bits > 8:
            data[:, byte + 1] |= groups[:, index] >> 8 - shift
    return data.ravel()[: packed_size(len(codes), bits)]


def _group(bits: int) -> tuple[int, int]:
    """The fewest bytes that hold whole codes, and how many codes that is."""
    common = math.lcm(bits, 8)
    return common // 8, common // bits


def _in_rows(values: Array, width: int) -> Array:
    if spare := -len(values) % width:
        values = np.concatenate([values, np.zeros(spare, np.uint8)])
    return values.reshape(-1, width)


def extend(message: Any, field: Field, numbers: Array) -> None:
    """Append numbers of a list's own dtype, by way of the wire format: upb is slow at arrays."""
    if field.wire_type != VARINT:
        merge_packed(message, field, memoryview(to_bytes(numbers)))
        return
    for start in range(0, len(numbers), _VARINTS_AT_ONCE):
        merge_packed(message, field, _varints(numbers[start : start + _VARINTS_AT_ONCE]).data)


def _varints(numbers: Array) -> Array:
    words = numbers.astype(np.uint64)
    width = len(wire.encode_varint(int(words.max())))
    rests = words[:, None] >> np.arange(0, 7 * width, 7, dtype=np.uint64)
    encoded = rests.astype(np.uint8) & 0x7F | (rests > 0x7F).view(np.uint8) << 7
    used = rests != 0
    used[:, 0] = True
    return np.compress(used.ravel(), encoded)


def encode_strings(flat: Array) -> list[bytes]:
    return [_encode(item) for item in flat.tolist()]


def _encode(item: object) -> bytes:
    if not isinstance(item, str | bytes):
        raise Fault("an array of objects may hold only str and bytes", item)
    try:
        return item.encode() if isinstance(item, str) else bytes(item)
    except UnicodeEncodeError:
        raise Fault("a string cannot be written as UTF-8", item) from None


def object_array(items: Iterable[Any], count: int) -> Array:
    return np.fromiter(items, object, count)
