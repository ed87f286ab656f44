"""How a stream is read, and the limits on what it may ask for."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from dynproto.errors import Error
from dynproto.limits import MAX_DEPTH
from dynproto.reflect.binary import MAX_MESSAGE_SIZE

FRAMINGS = ("delimited", "tfrecord", "jsonl")
COMPRESSIONS = ("gzip", "zlib", "none")

MAX_RECORD_SIZE = 256 << 20
MAX_EXPANSION = 250
"""How many times its own size compressed data may grow to. Deflate can reach 1,032."""
FREE_EXPANSION = 64 << 20
"""So many bytes may come out of one file, however small it is."""
MAX_COLUMNS = 10_000
"""Nested ones count too. A few types that hold each other can give billions."""


@dataclass(frozen=True)
class ReadOptions:
    framing: str | None = None
    on_error: str = "raise"
    compression: str | None = None
    partial: bool = False
    strict: bool = False
    ignore_unknown: bool = False
    max_depth: int = MAX_DEPTH
    max_record_size: int = MAX_RECORD_SIZE
    max_expansion: float | None = MAX_EXPANSION
    progress: bool | None = None

    def __post_init__(self) -> None:
        check_choice("framing", self.framing, (*FRAMINGS, None))
        check_choice("on_error", self.on_error, ("raise", "skip"))
        check_choice("compression", self.compression, (*COMPRESSIONS, None))
        if type(self.max_record_size) is not int or not (
            0 <= self.max_record_size <= MAX_MESSAGE_SIZE
        ):
            raise Error(f"max_record_size must be an int from 0 to {MAX_MESSAGE_SIZE:,}")

    def too_large(self, size: int) -> str:
        return (
            f"the record takes {size:,} bytes, past the limit of {self.max_record_size:,}; "
            "if that is no damage, pass a larger max_record_size"
        )


def check_choice(option: str, given: object, choices: Collection[str | None]) -> None:
    if given not in choices:
        *first, last = (f'"{choice}"' for choice in choices if choice)
        raise Error(f"{option} must be {', '.join(first)} or {last}, not {given!r}")


@dataclass(frozen=True)
class TableOptions:
    columns: tuple[str, ...] | None = None
    time_unit: str = "ns"
    unroll: int = 0
    recursion_as: str = "bytes"
    any_as: str = "bytes"
    max_columns: int = MAX_COLUMNS
    batch_size: int | None = None
    threads: int | None = None

    @classmethod
    def of(cls, columns: Iterable[str] | None, options: Mapping[str, Any]) -> TableOptions:
        if columns is not None:
            columns = (columns,) if isinstance(columns, str) else tuple(columns)
            if not columns or not all(isinstance(column, str) for column in columns):
                raise Error('columns must be one or more paths, such as ["id", "customer.email"]')
        return cls(columns, **options)

    def __post_init__(self) -> None:
        check_choice("time_unit", self.time_unit, ("s", "ms", "us", "ns"))
        check_choice("recursion_as", self.recursion_as, ("bytes", "json"))
        check_choice("any_as", self.any_as, ("bytes", "json"))
        if self.unroll < 0:
            raise Error(f"unroll must be at least 0, not {self.unroll}")
        if self.batch_size is not None and self.batch_size < 1:
            raise Error(f"batch_size must be at least 1, not {self.batch_size}")
