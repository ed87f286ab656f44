"""bytes and JSON to and from pydantic models, and `parse` and `to_bytes` beside a plain class."""

from google.protobuf import json_format

import dynproto as dp
from benchmarks import peers, workloads
from benchmarks.harness import compare
from benchmarks.workloads import Workload


def binary(title: str, message_type: dp.MessageType, data: bytes) -> None:
    plain = message_type.message_class
    message = plain.FromString(data)
    compare(
        f"parse, {title}",
        lambda: message_type.parse(data),
        {"class": lambda: plain.FromString(data)},
    )
    compare(
        f"to_bytes, {title}",
        lambda: dp.to_bytes(message),
        {"class": lambda: message.SerializeToString()},
    )


def models(title: str, message_type: dp.MessageType, data: bytes) -> None:
    kind, plain = message_type.model, message_type.message_class
    rival, ordinary = peers.protodantic(message_type), peers.plain_model(message_type)

    def through_dict() -> object:
        tree = json_format.MessageToDict(plain.FromString(data), preserving_proto_field_name=True)
        return ordinary.model_validate(tree)

    model, rival_model, ordinary_model = (
        kind.from_bytes(data),
        rival and rival.from_proto_bytes(data),
        through_dict(),
    )

    def back_through_dict() -> bytes:
        return json_format.ParseDict(
            ordinary_model.model_dump(exclude_none=True), plain()
        ).SerializeToString()

    reading = {
        "protodantic": rival and (lambda: rival.from_proto_bytes(data)),
        "json_format": through_dict,
    }
    compare(f"bytes to model, {title}", lambda: kind.from_bytes(data), reading)
    writing = {
        "protodantic": rival and rival_model.to_proto_bytes,
        "json_format": back_through_dict,
    }
    compare(f"model to bytes, {title}", model.to_bytes, writing)


def model_json(title: str, message_type: dp.MessageType, data: bytes) -> None:
    """The rival route gets our own conversion between model and message."""
    kind, plain = message_type.model, message_type.message_class
    model = kind.from_bytes(data)
    text = model.model_dump_json()
    reading = {"json_format": lambda: kind.from_message(json_format.Parse(text, plain()))}
    compare(f"JSON to model, {title}", lambda: kind.model_validate_json(text), reading)
    writing = {"json_format": lambda: json_format.MessageToJson(model.to_message(), indent=None)}
    compare(f"model to JSON, {title}", model.model_dump_json, writing)


def by_hand() -> None:
    """The rival checks no ranges or enums."""
    message_type, fields = workloads.schema()["Event"], dp.to_dict(workloads.events(1)[0])
    kind, plain = message_type.model, peers.plain_model(message_type)
    model, as_text = kind(**fields), fields | {"digest": "text"}
    compare(
        "construct a model of 20 fields",
        lambda: kind(**fields),
        {"plain pydantic": lambda: plain(**as_text)},
    )
    compare("assign a field", lambda: setattr(model, "id", 1), {})


def main() -> None:
    loads: list[Workload] = [workloads.flat(), *workloads.otlp(), *workloads.onnx()]
    graphs = [
        Workload("a type that holds itself", t.schema["GraphProto"], dp.to_bytes(t.parse(d).graph))
        for _, t, d in workloads.onnx()
    ]
    for workload in (workloads.flat(7), *loads, *graphs):
        binary(*workload)
    for run in (models, model_json):
        for workload in loads:
            run(*workload)
    by_hand()


if __name__ == "__main__":
    main()
