"""What a fresh process pays before its first result, and what reloading leaves behind."""

import gc
import resource
import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto

import dynproto as dp
from benchmarks.harness import cold


def wide_source(count: int) -> str:
    fields = "int64 id = 1; string name = 2; repeated double values = 3; bool flag = 4;"
    types = (f"message M{n} {{ {fields} M{n // 2} parent = 5; }}" for n in range(count))
    return 'syntax = "proto3";' + "\n".join(types)


def reloads(count: int = 2000) -> None:
    def use(number: int) -> None:
        file = FileDescriptorProto(name="m.proto", syntax="proto3")
        file.message_type.add(name="M").field.add(name=f"n{number}", number=1, type="TYPE_INT32")
        dp.load(file)["M"].model(**{f"n{number}": 1}).model_dump_json()

    peaks = []
    for batch in (range(200), range(200, 200 + count)):
        for number in batch:
            use(number)
        gc.collect()
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    title = f"peak memory added by {count:,} edited reloads"
    print(f"{title:<48} {(peaks[1] - peaks[0]) / 1024:7.1f} MB")


def main() -> None:
    reloads()  # first, while the peak is still low
    cold("import dynproto", "import dynproto")
    cold(
        "import, and load a .proto file",
        "import dynproto; dynproto.load('benchmarks/workloads.proto')",
    )
    first_model = """import dynproto
data = open("tests/fixtures/onnx/model.onnx", "rb").read()
dynproto.bundled("onnx")["ModelProto"].model.from_bytes(data)"""
    cold("import, to the first ONNX model", first_model)
    with tempfile.TemporaryDirectory() as folder:
        for count in (1000, 10_000):
            path = Path(folder, "set.binpb")
            path.write_bytes(dp.loads(wide_source(count)).descriptor_set)
            cold(
                f"load a set of {count:,} messages",
                f"load({str(path)!r})['M7']",
                "from dynproto import load",
            )


if __name__ == "__main__":
    main()
