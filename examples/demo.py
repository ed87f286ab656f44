"""Reads an ONNX model and a TensorFlow trace type into validated pydantic models.

Neither framework is imported. Pass the path of another ONNX model to read that instead.
"""

import sys
from pathlib import Path

import dynproto as dp

FIXTURES = Path(__file__).resolve().parents[1] / "tests" / "fixtures"


def show(message_type, path):
    data = path.read_bytes()
    model = message_type.model.from_bytes(data)
    unchanged = not dp.diff(message_type.parse(model.to_bytes()), message_type.parse(data))
    print(f"{path.name}, as a pydantic model:\n{model!r}")
    print(f"Written back, it is {'the same' if unchanged else 'another'} message.\n")
    return model


onnx_path = Path(sys.argv[1]) if sys.argv[1:] else FIXTURES / "onnx" / "model.onnx"
show(dp.bundled("onnx")["ModelProto"], onnx_path)

signature = show(
    dp.bundled("tensorflow")["SerializedTraceType"], FIXTURES / "trace_types" / "nested.binpb"
)
print(f"TensorFlow would print it as:\n{dp.trace.parse(signature)!r}")
