"""The two binary framings: a varint length, and TFRecord's length and checksums."""

from __future__ import annotations

import os
import re
import struct
from abc import ABC, abstractmethod
from typing import NamedTuple

from google_crc32c import value as crc32c

from dynproto.records.compression import compression_named
from dynproto.records.window import Window
from dynproto.reflect import wire

CRC_MASK = 0xA282EAD8

_NAMED = {
    "tfrecord": re.compile(r"\.(tfrecords?|tfrec)(-\d+(-of-\d+)?)?$"),
    "jsonl": re.compile(r"\.(jsonl|ndjson|json)(-\d+(-of-\d+)?)?$"),
}


def framing_named(name: str) -> str | None:
    """The framing that a file's name says, past any shard number and compression."""
    name = name.lower()
    if compression_named(name) != "none":
        name = os.path.splitext(name)[0]
    return next((framing for framing, pattern in _NAMED.items() if pattern.search(name)), None)


class Frame(NamedTuple):
    """The size of a record, without and with its framing."""

    size: int
    total: int


class BadHeader(Exception):
    """Where the record ends cannot be told."""


class Framing(ABC):
    name: str

    @abstractmethod
    def frame(self, record: bytes) -> bytes: ...

    @abstractmethod
    def split(self, data: bytes, position: int, max_size: int) -> tuple[list[bytes], int]:
        """The records up to the first that is not whole and sound, and where that one starts."""

    @abstractmethod
    def measure(self, data: bytes, position: int) -> Frame | None:
        """What one header declares, or None if it is not all there."""

    @abstractmethod
    def recover(self, window: Window) -> None:
        """Move from a bad header to the next record that can be trusted, or to the end."""


class Delimited(Framing):
    name = "delimited"

    def frame(self, record: bytes) -> bytes:
        return wire.encode_varint(len(record)) + record

    def split(self, data: bytes, position: int, max_size: int) -> tuple[list[bytes], int]:
        records: list[bytes] = []
        limit = len(data)
        try:
            while True:
                size = data[position]
                if size < 0x80:
                    start = position + 1
                elif (second := data[position + 1]) < 0x80:
                    size, start = size + (second - 1) * 0x80, position + 2
                else:
                    size, start = _read_length(data, position)
                end = start + size
                if end > limit or size > max_size:
                    break
                records.append(data[start:end])
                position = end
        except (IndexError, wire.WireError):
            pass
        return records, position

    def measure(self, data: bytes, position: int) -> Frame | None:
        try:
            size, start = _read_length(data, position)
        except wire.WireError:
            if len(data) - position < _LENGTH_BYTES:
                return None
            raise BadHeader("the length is no varint, so all that follows is lost") from None
        return Frame(size, start - position + size)

    def recover(self, window: Window) -> None:
        while window.fill(1):
            window.skip(window.available)


_LENGTH_BYTES = 5


def _read_length(data: bytes, position: int) -> tuple[int, int]:
    return wire.read_varint(data, position, len(data), _LENGTH_BYTES)


class TFRecord(Framing):
    name = "tfrecord"

    def frame(self, record: bytes) -> bytes:
        size = len(record).to_bytes(8, "little")
        return b"".join((size, _CRC.pack(_checksum(size)), record, _CRC.pack(_checksum(record))))

    def split(self, data: bytes, position: int, max_size: int) -> tuple[list[bytes], int]:
        records: list[bytes] = []
        limit = len(data) - _CRC.size
        while (start := position + HEADER_SIZE) <= limit:
            size, checksum = _HEADER.unpack_from(data, position)
            end = start + size
            if end > limit or size > max_size or checksum != _checksum(data[position : start - 4]):
                break
            record = data[start:end]
            if _CRC.unpack_from(data, end)[0] != _checksum(record):
                break
            records.append(record)
            position = end + _CRC.size
        return records, position

    def measure(self, data: bytes, position: int) -> Frame | None:
        header = data[position : position + HEADER_SIZE]
        if len(header) < HEADER_SIZE:
            return None
        if not is_tfrecord_header(header):
            raise BadHeader("the checksum of the TFRecord header is wrong")
        size = _HEADER.unpack(header)[0]
        return Frame(size, HEADER_SIZE + size + _CRC.size)

    def recover(self, window: Window) -> None:
        while window.fill(HEADER_SIZE):
            for match in _POSSIBLE_HEADER.finditer(window.data, window.position):
                if is_tfrecord_header(match[1]):
                    window.position = match.start()
                    return
            window.skip(window.available - HEADER_SIZE + 1)
        window.skip(window.available)


_HEADER, _CRC = struct.Struct("<QI"), struct.Struct("<I")
HEADER_SIZE = _HEADER.size
_POSSIBLE_HEADER = re.compile(rb"(?=(.{4}\0{4}(?!\0{4}).{4}))", re.DOTALL)


def _checksum(data: bytes) -> int:
    crc: int = crc32c(data)
    return ((crc >> 15 | crc << 17) + CRC_MASK) & 0xFFFF_FFFF


def is_tfrecord_header(head: bytes) -> bool:
    return head[8:] == _CRC.pack(_checksum(head[:8]))


BINARY_FRAMINGS = {framing.name: framing for framing in (Delimited(), TFRecord())}
