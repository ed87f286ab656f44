"""Fuzzes framing and decompression with atheris: python -m fuzz.framing -max_total_time=60

Any bytes give only `DecodeError`s, and the same records and errors however they are read: as
messages or as a table, at once or as they trickle in.
"""

import io
import sys
import tempfile
from itertools import product
from pathlib import Path

import atheris

# The kernels are imported later, uninstrumented, as Numba needs them.
with atheris.instrument_imports(include=["dynproto"]):
    import dynproto as dp
    from dynproto.records import records  # noqa: F401

Leaf = dp.loads('syntax = "proto3"; message Leaf { int32 n = 1; string label = 2; }')["Leaf"]
FRAMINGS = [None, "delimited", "tfrecord", "jsonl"]


class Trickle(io.BytesIO):
    def read1(self, size: int | None = -1) -> bytes:
        return self.read(7)


def places(errors: list[dp.DecodeError]) -> list[tuple[int | None, int | None]]:
    return [(error.record, error.offset) for error in errors]


def test_one(data: bytes) -> None:
    if not data:
        return
    framing, limit = FRAMINGS[data[0] % 4], 20 if data[0] & 4 else 1000
    at_once, trickling, as_table = (
        Leaf.records(source(data[1:]), framing, "skip", max_record_size=limit)
        for source in (io.BytesIO, Trickle, io.BytesIO)
    )
    messages = list(at_once)
    assert list(trickling) == messages
    assert as_table.to_arrow().to_pylist() == [{"n": m.n, "label": m.label} for m in messages]
    assert places(at_once.errors) == places(trickling.errors) == places(as_table.errors)


def main() -> None:
    messages = [Leaf(n=n, label="é" * n) for n in (0, 1, 5, 70, 2)]
    with tempfile.TemporaryDirectory() as folder:
        for kind, compression in product(range(len(FRAMINGS)), ("none", "gzip", "zlib")):
            with Path(folder, f"{kind}-{compression}").open("wb") as file:
                file.write(bytes([kind]))
                dp.write_records(file, messages, FRAMINGS[kind], compression=compression)
        atheris.Setup([*sys.argv, folder, "-max_len=600"], test_one)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
