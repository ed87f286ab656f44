import subprocess
import sys


def test_the_demo_prints_both_models():
    printed = subprocess.check_output([sys.executable, "examples/demo.py"], text=True)
    assert printed.count("Written back, it is the same message.") == 2
    assert all(word in printed for word in ("ModelProto", "SerializedTraceType", "TensorSpec("))
