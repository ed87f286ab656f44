"""How long the command line takes from start to exit: python -m benchmarks.command_line"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import ROOT, duration, race

MODEL = "tests/fixtures/onnx/model.onnx"
EXAMPLES = "tests/fixtures/records/examples.tfrecord"
AS_MODEL = ["--schema", "onnx", "--type", "ModelProto"]
AS_EXAMPLE = ["--schema", "tensorflow", "--type", "Example"]


def run_python(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, check=True)


def main() -> None:
    dynproto = partial(partial, run_python, "-m", "dynproto")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        calls = {
            "Python alone": partial(run_python, "-c", ""),
            "dynproto --help": dynproto("--help"),
            "show a small ONNX model": dynproto("show", MODEL, *AS_MODEL),
            "show it with no schema": dynproto("show", MODEL),
            "validate it": dynproto("validate", MODEL, *AS_MODEL),
            "convert it to JSON": dynproto("convert", MODEL, out, "--to", "json", *AS_MODEL),
            "describe the ONNX schema": dynproto("describe", "--schema", "onnx"),
            "convert 20 records to JSON Lines": dynproto(
                "convert", EXAMPLES, out, "--to", "jsonl", *AS_EXAMPLE
            ),
        }
        for title, seconds in race(calls, rounds=5).items():
            print(f"{title:<48} {duration(seconds):>10}")


if __name__ == "__main__":
    main()
