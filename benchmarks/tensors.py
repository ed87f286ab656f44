"""Opening large models and checkpoints, and converting tensors, beside onnx and onnx-ir."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import numpy_helper

import dynproto as dp
from benchmarks.harness import ROOT, compare

try:
    import onnx_ir
except ImportError:
    onnx_ir = None

ONNX, GRADIENT = dp.bundled("onnx"), dp.bundled("gradient")
Model, Tensor = ONNX["ModelProto"], ONNX["TensorProto"]
Set, Weights = GRADIENT["proto_tf32.Set"], GRADIENT["proto_tf32.Weights"]
WIDTH, LAYERS = 1024, 10

Arrays = Iterable[np.ndarray]


def transformer_weights() -> Iterator[tuple[str, np.ndarray]]:
    """512 MB of float32 in the shapes of a transformer: matrices, biases and norms."""
    rng = np.random.default_rng(0)
    yield "embedding", rng.random((8 * WIDTH, WIDTH), np.float32)
    for layer in range(LAYERS):
        shapes = dict.fromkeys(["query", "key", "value", "out"], (WIDTH, WIDTH))
        shapes |= {"up": (4 * WIDTH, WIDTH), "down": (WIDTH, 4 * WIDTH)}
        shapes |= {"norm1": (WIDTH,), "norm2": (WIDTH,)}
        for name, shape in shapes.items():
            yield f"{layer}.{name}.weight", rng.random(shape, np.float32)
            yield f"{layer}.{name}.bias", rng.random(shape[0], np.float32)


def write_files(folder: Path) -> None:
    model, checkpoint = Model(ir_version=10, opset_import=[{"version": 21}]), Set()
    model.graph.input.add(name="h0")
    for index, (name, array) in enumerate(transformer_weights()):
        model.graph.initializer.append(dp.from_numpy(array, Tensor, name=name))
        model.graph.node.add(op_type="Add", input=[f"h{index}", name], output=[f"h{index + 1}"])
        checkpoint.Weights.append(dp.from_numpy(array, Weights, name=name))
    dp.write(model, folder / "model.onnx")
    dp.write(checkpoint, folder / "set.w")
    onnx.save(
        onnx.load(folder / "model.onnx"), folder / "external.onnx", save_as_external_data=True
    )


def viewed_model(path: Path) -> Arrays:
    return dp.open_tensors(path, Model).values()


def loaded_model(path: Path) -> Arrays:
    return map(numpy_helper.to_array, onnx.load(path).graph.initializer)


def ir_model(path: Path) -> Arrays:
    return (value.const_value.numpy() for value in onnx_ir.load(path).graph.initializers.values())


def viewed_set(path: Path) -> Arrays:
    return dp.open_tensors(path, Set).values()


def parsed_set(path: Path) -> Arrays:
    return map(dp.to_numpy, Set.read(path).Weights)


def touch(opener: Callable[[Path], Arrays], path: Path) -> float:
    return sum(float(array.flat[array.size // 2]) for array in opener(path))


def total(opener: Callable[[Path], Arrays], path: Path) -> float:
    return sum(float(array.sum()) for array in opener(path))


def private_memory() -> int:
    """Linux counts a mapped file's pages, which the page cache shares, apart from these."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["RssAnon"].split()[0]) * 1024


def print_memory_added(opener: Callable[[Path], Arrays], path: Path) -> None:
    before = private_memory()
    source = opener(path)
    arrays = list(source)
    assert sum(array.sum() for array in arrays) > 0
    print(f"{(private_memory() - before) / 1e6:,.1f} MB")


def memory_added(opener: Callable[[Path], Arrays], path: Path) -> str:
    """With every array held and read, in a fresh process."""
    code = (
        f"import benchmarks.tensors as b; b.print_memory_added(b.{opener.__name__}, {str(path)!r})"
    )
    return subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip()


def open_files(folder: Path) -> None:
    model_peers = {"onnx": loaded_model} | ({"onnx-ir": ir_model} if onnx_ir else {})
    cases = [
        ("512 MB model", "model.onnx", viewed_model, model_peers),
        ("512 MB external data", "external.onnx", viewed_model, model_peers),
        ("512 MB Set", "set.w", viewed_set, {"parse": parsed_set}),
    ]
    for title, name, ours, peers in cases:
        path = folder / name
        for job, action in (touch, "touch each tensor"), (total, "sum every value"):
            calls = {peer: partial(job, opener, path) for peer, opener in peers.items()}
            compare(f"{title}: open, {action}", partial(job, ours, path), calls, rounds=2)
        if sys.platform == "linux":
            added = [f"{who} {memory_added(opener, path)}" for who, opener in peers.items()]
            label = f"{title}: private memory"
            print(f"{label:<48} {memory_added(ours, path):>10}   {', '.join(added)}", flush=True)


def convert_tensors() -> None:
    rng = np.random.default_rng(0)
    kinds = [
        (np.float32, True),
        (np.float32, False),
        (np.int64, False),
        (np.float16, False),
        (np.uint8, False),
        (ml_dtypes.int4, True),
        (str, False),
    ]
    for size, count in ("small", 12), ("large", 1_200_000):
        for dtype, raw in kinds:
            array = rng.integers(0, 8, (count // 4, 4)).astype(dtype)
            tensor = dp.from_numpy(array, onnx.TensorProto, raw=raw)
            title = f"to_numpy, {size} {dtype.__name__}, {'raw' if raw else 'typed'}"
            peer = partial(numpy_helper.to_array, tensor)
            compare(title, partial(dp.to_numpy, tensor), {"onnx": peer}, rounds=5)
        array = rng.random((count // 4, 4), np.float32)
        ours, peer = partial(dp.from_numpy, array, Tensor), partial(numpy_helper.from_array, array)
        compare(f"from_numpy, {size} float32", ours, {"onnx": peer}, rounds=5)


def main() -> None:
    convert_tensors()
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder))
        open_files(Path(folder))
        view = Model.view(Path(folder, "model.onnx"))
        compare("512 MB model: display its view", lambda: (repr(view), view._repr_html_()), {})


if __name__ == "__main__":
    main()
