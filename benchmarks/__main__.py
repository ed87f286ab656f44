"""Runs every benchmark, or those named, each in a fresh process: python -m benchmarks [NAME...]"""

import subprocess
import sys

from benchmarks.harness import ROOT

NAMES = "startup models protojson rules trace_types tensors records display command_line wide"

for name in sys.argv[1:] or NAMES.split():
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], cwd=ROOT, check=True)
