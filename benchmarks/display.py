"""Display, diff and explain on large data, beside Google's own text."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from google.protobuf import text_format

import dynproto as dp
from benchmarks import workloads
from benchmarks.harness import cold, compare
from dynproto.display import html, text

TENSORS, TENSOR_BYTES = 100, 5_000_000


def graph(nodes: int = 100_000) -> Any:
    model = dp.bundled("onnx")["ModelProto"]()
    for number in range(nodes):
        names = {"input": [f"t{number}"], "output": [f"t{number + 1}"], "name": f"node{number}"}
        model.graph.node.add(op_type="Relu", **names)
    return model


def write_weights(path: Path) -> None:
    """Messages that follow one another merge, so the file is written a tensor at a time."""
    import numpy as np

    values = np.random.default_rng(0).standard_normal(TENSOR_BYTES // 4, np.float32)
    tensor = {"data_type": 1, "dims": [len(values)], "raw_data": values.tobytes()}
    model_type = dp.bundled("onnx")["ModelProto"]
    with path.open("wb") as file:
        for number in range(TENSORS):
            part = model_type(graph={"initializer": [{"name": f"w{number}", **tensor}]})
            file.write(dp.to_bytes(part))


def show(title: str, shown: object, peer: Callable[[], object] | None = None) -> None:
    compare(f"repr, {title}", partial(text.render, shown), {"Google's text": peer}, rounds=3)
    compare(f"HTML, {title}", partial(html.render, shown), {}, rounds=3)


def google_text(message: Any) -> Callable[[], object]:
    """upb's own printer, which is what `str` calls on a generated message."""
    native = next(kind for kind in type(message).__mro__[1:] if "__str__" in vars(kind))
    return partial(vars(native)["__str__"], message)


def display() -> None:
    model_type, large = dp.bundled("onnx")["ModelProto"], graph()
    small = workloads.events(1)[0]
    show("one flat record", small, partial(text_format.MessageToString, small))
    show("100,000-node graph", large, google_text(large))
    show("its view", model_type.view(dp.to_bytes(large)))
    show("its model", dp.to_model(large))
    show("the TensorFlow schema", dp.bundled("tensorflow"))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "weights.onnx")
        write_weights(path)
        show("500 MB view", model_type.view(path))
        show("500 MB message", model_type.read(path))
        view = f'import dynproto as dp; v = dp.bundled("onnx")["ModelProto"].view({str(path)!r})'
        cold("first HTML of a process, 500 MB view", "v._repr_html_()", view, runs=3)


def differences() -> None:
    old, new = graph(), graph()
    new.graph.node[50_000].op_type = "Tanh"
    compare("diff, 100,000-node graphs", partial(dp.diff, old, new), {}, rounds=3)
    _, floats_type, data = workloads.floats()
    before, after = floats_type.parse(data), floats_type.parse(data)
    after.values[::2] = [0.0] * (len(after.values) // 2)
    compare("diff, 1,000,000 floats", partial(dp.diff, before, after), {}, rounds=3)


def explanations() -> None:
    data, model_type = dp.to_bytes(graph()), dp.bundled("onnx")["ModelProto"]
    compare("explain, 100,000-node graph", partial(dp.explain, data, model_type), {}, rounds=3)
    compare("explain, without its schema", partial(dp.explain, data), {}, rounds=3)


def main() -> None:
    display()
    differences()
    explanations()


if __name__ == "__main__":
    main()
