"""Trace types, beside TensorFlow's own if it is installed: python -m benchmarks.trace_types"""

import importlib.util
import json
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from benchmarks.harness import ROOT, cold, compare, corpus
from dynproto import trace


def tensorflow_trace_types() -> Any:
    if importlib.util.find_spec("tensorflow") is None:
        return None
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    return importlib.import_module("tensorflow.core.function.trace_type")


PEER = tensorflow_trace_types()


def peer_parse(data: bytes) -> Any:
    return PEER.deserialize(PEER.SerializedTraceType.FromString(data))


def batch(size: int | None) -> trace.TraceType:
    """A training step's argument: forty features, labels and settings."""
    features = {f"feature_{index}": trace.TensorSpec([size, index + 1]) for index in range(40)}
    labels = [trace.TensorSpec([size], "int64"), trace.TensorSpec([size, 10])]
    return trace.from_value((features, labels, {"training": True, "rate": 0.1}))


def nest(leaf: trace.TraceType, levels: int) -> trace.TraceType:
    return leaf if levels == 0 else trace.Tuple(nest(leaf, levels - 1))


def workloads() -> dict[str, tuple[trace.TraceType, trace.TraceType]]:
    """Pairs of a type and a supertype, so that every check has to see the whole tree."""
    known, open_batch = trace.TensorSpec([32, 28, 28, 1]), trace.TensorSpec([None, 28, 28, 1])
    mixed = trace.from_value([v for n in range(200) for v in (n, str(n), n / 4, n > 99, None)])
    return {
        "a literal": (trace.Literal(7), trace.Literal(7)),
        "a tensor spec": (known, open_batch),
        "a batch of 40 features": (batch(32), batch(None)),
        "1,000 literals": (mixed, mixed),
        "50 levels": (nest(known, 50), nest(open_batch, 50)),
    }


def side_by_side(title: str, files: Sequence[bytes], action: Callable[..., object]) -> None:
    """Time an action on the types in some files, each side with its own parse of them."""
    ours = [trace.parse(data) for data in files]
    theirs = [peer_parse(data) for data in files] if PEER else []
    peer = (lambda: action(*theirs)) if PEER else None
    compare(title, lambda: action(*ours), {"TensorFlow": peer})


def time_parsing(title: str, files: Sequence[bytes]) -> None:
    peer = (lambda: [peer_parse(data) for data in files]) if PEER else None
    compare(f"parse {title}", lambda: [trace.parse(data) for data in files], {"TensorFlow": peer})


def time_real_files() -> None:
    folder = corpus() / "trace_types" if corpus() else ROOT / "tests/fixtures/trace_types"
    listed = json.loads((folder / "pairs.json").read_text())["files"]
    files = [(folder.parent / name).read_bytes() for name in listed]
    time_parsing(f"{len(files)} real files", files)
    side_by_side(
        "is_subtype_of, every pair of them",
        files,
        lambda *types: [a.is_subtype_of(b) for a in types for b in types],
    )


def main() -> None:
    pairs = {title: [each.to_bytes() for each in pair] for title, pair in workloads().items()}
    for title, files in pairs.items():
        time_parsing(title, files[:1])
    for title, files in pairs.items():
        side_by_side(f"is_subtype_of, {title}", files, lambda a, b: a.is_subtype_of(b))
    time_real_files()
    files = pairs["a batch of 40 features"]
    side_by_side("supertype, a batch", files, lambda a, b: a.most_specific_common_supertype([b]))
    value = {f"feature_{index}": [np.zeros((32, 4), np.float32), index] for index in range(40)}
    peer = (lambda: PEER.from_value(value)) if PEER else None
    compare("from_value, 40 arrays", lambda: trace.from_value(value), {"TensorFlow": peer})
    cold(
        "import and parse one file",
        "from dynproto import trace; trace.parse(data)",
        setup="data = open('tests/fixtures/trace_types/nested.binpb', 'rb').read()",
    )


if __name__ == "__main__":
    main()
