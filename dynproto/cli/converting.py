"""`dynproto convert`."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from itertools import islice
from typing import Any

import click

import dynproto as dp
from dynproto.cli.failures import remark, wording
from dynproto.cli.options import MESSAGE_FORMATS, InputFlags, SchemaFlags, given
from dynproto.cli.output import open_output
from dynproto.cli.schemas import load_type
from dynproto.cli.sources import Source, format_named, open_source
from dynproto.convert import formats
from dynproto.display.nodes import counted
from dynproto.records.compression import compression_named

_JSON_FLAGS = ("proto_names", "enums_as_numbers", "include_defaults")
_LISTED_ERRORS = 20


@dataclasses.dataclass(frozen=True)
class OutputFlags:
    to_format: str | None
    drop_unknown: bool
    partial: bool
    skip_errors: bool
    proto_names: bool
    enums_as_numbers: bool
    include_defaults: bool
    columns: tuple[str, ...]
    time_unit: str | None


def convert(
    in_path: str, out_path: str, schema: SchemaFlags, reading: InputFlags, flags: OutputFlags
) -> None:
    message_type = load_type(schema)
    named = flags.to_format or format_named(out_path)
    wants_stream = named is not None and named not in MESSAGE_FORMATS
    with open_source(in_path, reading, expect_stream=wants_stream) as source:
        format = named or ("delimited" if source.is_stream else "binary")
        _check_flags(flags, source, format, out_path)
        options = _write_options(flags, format, reading.max_depth)
        with open_output(out_path, format) as file:
            messages = _read(source, message_type, flags)
            if format in MESSAGE_FORMATS:
                message = _only_message(messages, source)
                file.write(formats.encode(message, formats.format_of("", format), **options))
            elif format == "parquet":
                _as_records(messages, message_type, flags).to_parquet(file, **options)
            else:
                compression = compression_named(out_path)
                dp.write_records(file, messages, format, compression=compression, **options)
    if isinstance(messages, dp.Records):
        _list_skipped(messages.errors)


def _check_flags(flags: OutputFlags, source: Source, format: str, out_path: str) -> None:
    """A flag that would do nothing is a mistake, and so is a name that would mislead."""
    if format not in ("json", "jsonl") and any(getattr(flags, name) for name in _JSON_FLAGS):
        reason = "--proto-names, --enums-as-numbers and --include-defaults are for JSON output."
    elif format != "parquet" and (flags.columns or flags.time_unit):
        reason = "--column and --time-unit are for Parquet output."
    elif flags.skip_errors and not source.is_stream:
        reason = f"--skip-errors is for streams of records, and {source.name} is one message."
    elif format in (*MESSAGE_FORMATS, "parquet") and compression_named(out_path) != "none":
        reason = "Only delimited, tfrecord and jsonl output is compressed; pipe the rest to gzip."
    else:
        return
    raise click.UsageError(reason)


def _write_options(flags: OutputFlags, format: str, max_depth: int | None) -> dict[str, Any]:
    options: dict[str, Any] = {"drop_unknown": flags.drop_unknown}
    if format == "parquet":
        return options | given(columns=list(flags.columns) or None, time_unit=flags.time_unit)
    options["partial"] = flags.partial
    if format in ("json", "jsonl", "text"):
        options |= given(max_depth=max_depth)
    return options | {name: True for name in _JSON_FLAGS if getattr(flags, name)}


def _read(source: Source, message_type: dp.MessageType, flags: OutputFlags) -> Iterable[Any]:
    if source.is_stream:
        return source.records(message_type, partial=flags.partial, skip=flags.skip_errors)
    return [source.message(message_type, partial=flags.partial)]


def _only_message(messages: Iterable[Any], source: Source) -> Any:
    first = list(islice(messages, 2))
    if len(first) != 1:
        raise dp.EncodeError(
            f"{source.name} has {'several' if first else 'no'} records, and this format holds "
            "one message; write jsonl, delimited, tfrecord or parquet"
        )
    return first[0]


def _as_records(messages: Iterable[Any], message_type: dp.MessageType, flags: OutputFlags) -> Any:
    if isinstance(messages, dp.Records):
        return messages
    data = [dp.to_bytes(message, partial=flags.partial) for message in messages]
    return message_type.records(data, partial=flags.partial)


def _list_skipped(errors: list[dp.DecodeError]) -> None:
    for error in errors[:_LISTED_ERRORS]:
        remark(f"Skipped {wording(error)}")
    if errors:
        remark(f"{counted(len(errors), 'error')} in all; `validate` lists every one.")
