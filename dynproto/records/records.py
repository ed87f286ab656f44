"""`Records`: a lazy stream of messages of one type, and every way to read it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from dynproto.errors import DecodeError
from dynproto.hooks import Displayed
from dynproto.records import writing
from dynproto.records.chunks import Chunk, Reading, Report, parse_chunk, parse_each
from dynproto.records.framing import framing_named
from dynproto.records.options import ReadOptions
from dynproto.records.sources import open_source

if TYPE_CHECKING:
    from dynproto.message_type import MessageType


class Records(Displayed):
    """Get one from `MessageType.records`. Nothing is read until it is asked for."""

    def __init__(self, type: MessageType, source: Any, options: ReadOptions) -> None:
        self.type = type
        self._source, self._options = open_source(source), options
        self.errors: list[DecodeError] = []
        """What the latest pass has skipped so far, with `on_error="skip"`."""

    @property
    def sources(self) -> tuple[str, ...]:
        """The paths and patterns as they were given, or the kind of object that is read."""
        return self._source.names

    @property
    def framing(self) -> str | None:
        """The framing that was given or that every name says; None if the content decides."""
        named = set(map(framing_named, self.sources))
        return self._options.framing or (named.pop() if len(named) == 1 else None)

    @property
    def rereadable(self) -> bool:
        """False for a pipe or a generator, which allow one pass."""
        return self._source.rereadable

    def __iter__(self) -> Iterator[Any]:
        layout, options, report = self.type.layout, self._options, self._begin_pass()
        chunks = self._chunks(report)
        return chain.from_iterable(parse_chunk(layout, chunk, options, report) for chunk in chunks)

    def models(self) -> Iterator[Any]:
        """Each record as a validated pydantic model."""
        from pydantic import ValidationError

        from_message, report = self.type.model.from_message, self._begin_pass()
        for chunk in self._chunks(report):
            for index, message in parse_each(self.type.layout, chunk, self._options, report):
                try:
                    model = from_message(message)
                except (ValidationError, DecodeError) as error:
                    place = chunk.place(index)
                    if isinstance(error, DecodeError):
                        report(place.locate(error))
                    elif self._options.on_error == "skip":
                        report(place.error(str(error)))
                    else:
                        error.add_note(f"in {place}")
                        raise
                else:
                    yield model

    def to_jsonl(
        self, path: writing.Target, *, compression: str | None = None, **options: Any
    ) -> int:
        """Write ProtoJSON, a line to a record, and return their number."""
        options = {"partial": self._options.partial, **options}
        return writing.write_records(path, self, "jsonl", compression=compression, **options)

    def _begin_pass(self) -> Report:
        errors = self.errors = []

        def report(error: DecodeError) -> None:
            if self._options.on_error == "raise":
                raise error
            errors.append(error.with_traceback(None))

        return report

    def _chunks(self, report: Report) -> Iterator[Chunk]:
        for piece in self._source.read(Reading(self._options)):
            if isinstance(piece, Chunk):
                yield piece
            else:
                report(piece)
