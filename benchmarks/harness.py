"""Times rivals side by side, and prints their ratios."""

import gc
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = 7
ROUND_SECONDS = 0.03

Call = Callable[[], object]


def corpus() -> Path | None:
    folder = os.environ.get("DYNPROTO_CORPUS")
    return Path(folder) if folder else None


def race(calls: Mapping[str, Call], rounds: int = ROUNDS) -> dict[str, float]:
    """Each call's best wall time, in seconds. They take turns, so that noise hits all alike."""
    repeats = {}
    for name, call in calls.items():
        call()
        repeats[name] = max(1, int(ROUND_SECONDS / _time(call, 1)))
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(rounds):
        for name, call in calls.items():
            best[name] = min(best[name], _time(call, repeats[name]))
    return best


def _time(call: Call, repeats: int) -> float:
    gc.collect()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def compare(title: str, ours: Call, peers: Mapping[str, Call | None], rounds: int = ROUNDS) -> None:
    """Print our time, and how many times longer each peer takes. None is a peer not installed."""
    times = race({"": ours} | {name: call for name, call in peers.items() if call}, rounds)
    own = times.pop("")
    ratios = ", ".join(f"{name} {seconds / own:.2f}x" for name, seconds in times.items())
    print(f"{title:<48} {duration(own):>10}   {ratios}", flush=True)


def cold(title: str, code: str, setup: str = "", runs: int = 5) -> None:
    """Print the best time that some code takes in a fresh interpreter, after its set-up."""
    timed = f"import time\n{setup}\nt = time.perf_counter()\n{code}\nprint(time.perf_counter() - t)"
    command = [sys.executable, "-c", timed]
    outputs = (subprocess.check_output(command, cwd=ROOT, text=True) for _ in range(runs))
    print(f"{title:<48} {duration(min(float(out.split()[-1]) for out in outputs)):>10}", flush=True)


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{seconds * scale:.3g} {unit}"
