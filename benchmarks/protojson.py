"""bytes to ProtoJSON and back."""

from google.protobuf import json_format

import dynproto as dp
from benchmarks import peers, workloads
from benchmarks.harness import compare


def both_ways(title: str, message_type: dp.MessageType, data: bytes, rounds: int = 5) -> None:
    plain, pool, name = message_type.message_class, message_type.schema.pool, message_type.name
    (rust_class, registry), native = (
        peers.protobuf_py(message_type),
        peers.protosaurus(message_type),
    )
    text = dp.to_json(message_type.parse(data))
    writers = {
        "json_format": lambda: json_format.MessageToJson(
            plain.FromString(data), indent=None, descriptor_pool=pool
        ),
        "protobuf-py": lambda: rust_class.from_binary(data).to_json(registry=registry),
        "protosaurus": native and (lambda: native.to_json(name, data)),
    }
    compare(
        f"bytes to JSON, {title}", lambda: dp.to_json(message_type.parse(data)), writers, rounds
    )
    readers = {
        "json_format": lambda: json_format.Parse(
            text, plain(), descriptor_pool=pool
        ).SerializeToString(),
        "protobuf-py": lambda: rust_class.from_json(text, registry=registry).to_binary(),
        "protosaurus": native and (lambda: native.from_json(name, text)),
    }
    compare(
        f"JSON to bytes, {title}",
        lambda: dp.to_bytes(message_type.from_json(text)),
        readers,
        rounds,
    )


def main() -> None:
    for workload in (
        workloads.flat(),
        *workloads.otlp(),
        *workloads.onnx(),
        workloads.trace_type(),
    ):
        both_ways(*workload)
    both_ways(*workloads.floats(), rounds=2)


if __name__ == "__main__":
    main()
