"""Every public call on messages, on real schemas that nothing was tuned to.

Each is timed cold (its first call on that schema), on a small message, and on a large one. `growth`
is the time per byte at ten times the large size, over that at the large size: 1 is linear.
"""

import copy
import importlib
import pickle
import random
import tempfile
import time
from pathlib import Path
from typing import Any

from google.protobuf import json_format, text_format

import dynproto as dp
from benchmarks.harness import Call, duration, race
from tests.support.messages import Filler

# Modules that ship in PyPI packages, each with a type and the repeated field that makes it large.
SCHEMAS = [
    ("google.protobuf.descriptor_pb2", "FileDescriptorSet", "file"),
    ("google.api.service_pb2", "google.api.Service", "apis"),
    ("google.rpc.error_details_pb2", "google.rpc.BadRequest", "field_violations"),
]


class _RealisticFiller(Filler):
    def fill_any(self, message: Any, levels: int) -> None:
        message.Pack(importlib.import_module("google.protobuf.wrappers_pb2").Int32Value(value=1))


def sample(message_type: dp.MessageType, repeated: str, count: int) -> Any:
    message = message_type.message_class()
    for number in range(count):
        _RealisticFiller(random.Random(number % 50), wild=False).fill(
            getattr(message, repeated).add(), 3
        )
    return message


def calls(
    kind: dp.MessageType, message: Any, folder: Path
) -> dict[str, tuple[Call, dict[str, Call]]]:
    """Each call, and Google's way to do the same where it has one."""
    pool, new = kind.schema.pool, kind.message_class
    data, other, path = (
        message.SerializeToString(),
        copy.deepcopy(message),
        folder / "message.binpb",
    )
    path.write_bytes(data)
    tree = json_format.MessageToDict(message, descriptor_pool=pool)
    as_json = json_format.MessageToJson(message, descriptor_pool=pool, indent=None)
    as_text = text_format.MessageToString(message, descriptor_pool=pool)
    held: dict[str, Any] = {}

    def kept(name: str, make: Call) -> Any:
        return held[name] if name in held else held.setdefault(name, make())

    def model() -> Any:
        return kept("model", lambda: kind.model.from_bytes(data))

    google: dict[str, Call] = {
        "parse": lambda: new.FromString(data),
        "read": lambda: new.FromString(path.read_bytes()),
        "to_bytes": lambda: message.SerializeToString(),
        "to_dict": lambda: json_format.MessageToDict(message, descriptor_pool=pool),
        "from_dict": lambda: json_format.ParseDict(tree, new(), descriptor_pool=pool),
        "to_json": lambda: json_format.MessageToJson(message, descriptor_pool=pool, indent=None),
        "from_json": lambda: json_format.Parse(as_json, new(), descriptor_pool=pool),
        "to_text": lambda: text_format.MessageToString(message, descriptor_pool=pool),
        "from_text": lambda: text_format.Parse(as_text, new(), descriptor_pool=pool),
    }
    ours: dict[str, Call] = {
        "parse": lambda: kind.parse(data),
        "parse, strict": lambda: kind.parse(data, strict=True),
        "read": lambda: kind.read(path),
        "view": lambda: kind.view(data),
        "to_bytes": lambda: dp.to_bytes(message),
        "write": lambda: dp.write(message, folder / "out.binpb"),
        "to_dict": lambda: dp.to_dict(message),
        "from_dict": lambda: kind.from_dict(kept("dict", lambda: dp.to_dict(message))),
        "to_json": lambda: dp.to_json(message),
        "from_json": lambda: kind.from_json(as_json),
        "to_text": lambda: dp.to_text(message),
        "from_text": lambda: kind.from_text(as_text),
        "pack, unpack": lambda: dp.unpack(dp.pack(message)),
        "pickle": lambda: pickle.loads(pickle.dumps(message)),
        "walk": lambda: sum(1 for _ in dp.walk(message)),
        "diff": lambda: dp.diff(message, other),
        "explain": lambda: dp.explain(data, kind),
        "violations": lambda: dp.violations(message),
        "repr": lambda: repr(message),
        "to_model": lambda: dp.to_model(message),
        "model.to_bytes": lambda: model().to_bytes(),
        "model_validate": lambda: kind.model.model_validate(tree),
        "model_validate_json": lambda: kind.model.model_validate_json(as_json),
        "model_dump": lambda: model().model_dump(),
        "model_dump_json": lambda: model().model_dump_json(),
        "model_copy, deep": lambda: model().model_copy(deep=True),
        "model ==": lambda: model() == kept("twin", lambda: dp.to_model(message)),
    }
    return {
        name: (call, {"Google": google[name]} if name in google else {})
        for name, call in ours.items()
    }


def survey(module: str, type_name: str, repeated: str, folder: Path) -> None:
    kind = dp.load(importlib.import_module(module))[type_name]
    messages = [sample(kind, repeated, count) for count in (1, 50, 500)]
    sizes = [message.ByteSize() for message in messages]
    print(f"\n{kind.name}: {sizes[0]:,} and {sizes[1]:,} bytes")
    print(f"{'':<22}{'cold':>10}{'small':>10}{'Google':>8}{'large':>10}{'Google':>8}{'growth':>8}")
    tables = []
    for index, message in enumerate(messages):
        (folder / f"{type_name}{index}").mkdir()
        tables.append(calls(kind, message, folder / f"{type_name}{index}"))
    for name in tables[0]:
        start = time.perf_counter()
        tables[0][name][0]()
        row = f"{name:<22}{duration(time.perf_counter() - start):>10}"
        for table in tables[:2]:
            call, peers = table[name]
            times = race({"": call} | peers, rounds=3)
            ratio = f"{times['Google'] / times['']:.2f}x" if peers else ""
            row += f"{duration(times['']):>10}{ratio:>8}"
        tenfold = race({"": tables[2][name][0]}, rounds=1)[""]
        print(f"{row}{tenfold / sizes[2] / (times[''] / sizes[1]):>8.2f}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for schema in SCHEMAS:
            survey(*schema, Path(folder))


if __name__ == "__main__":
    main()
