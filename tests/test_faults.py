import errno
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import dynproto as dp


@pytest.mark.parametrize("attempt", range(5))
def test_threads_race_on_a_types_first_use(attempt):
    kinds = "".join(f"message M{i} {{ M{(i + 1) % 9} next = 1; E e = 2; }}" for i in range(9))
    text = f'syntax = "proto3"; package race{attempt}; enum E {{ Z = 0; A = 1; }} {kinds}'
    data, start = dp.loads(f"{text} message Other {{}}").descriptor_set, threading.Barrier(6)
    data = data.replace(b"Other", b"Fresh")

    def use(number):
        start.wait()
        schema = dp.load(data)
        kind = schema[f"M{number % 2}"]
        model = kind.model(next={"e": "A"})
        assert kind.model.model_validate_json(dp.to_json(model)) == model
        assert kind.model.from_bytes(model.to_bytes()).next.e is schema["E"].A
        return schema["M1"].model, schema["E"]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            assert len(set(pool.map(use, range(6)))) == 1
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_other_processes(every, method):
    message = every["Everything"](payload=every["Leaf"](n=1))
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert pool.submit(dp.to_model, message).result(60) == dp.to_model(message)


WRITER = """if True:
    import os, resource, signal, sys, dynproto as dp
    message = dp.bundled("onnx")["TensorProto"](raw_data=bytes(1 << 20))
    {fault}
    try:
        dp.write(message, sys.argv[1])
    except OSError as error:
        sys.exit(error.errno)"""
FULL_DISK = "resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))"
KILL = "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)"


@pytest.mark.parametrize(("fault", "status"), [(FULL_DISK, errno.EFBIG), (KILL, -signal.SIGKILL)])
def test_a_failed_write_leaves_the_old_file(tmp_path, fault, status):
    (path := tmp_path / "tensor.binpb").write_bytes(b"old")
    result = subprocess.run([sys.executable, "-c", WRITER.format(fault=fault), path], check=False)
    assert (result.returncode, path.read_bytes()) == (status, b"old")
    assert fault is KILL or os.listdir(tmp_path) == [path.name]


def test_a_pipe_is_written_to_and_not_replaced(every, tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(path.read_bytes)
        dp.write(every["Leaf"](n=1), path)
        assert received.result(10) == b"\x08\x01"
    assert path.is_fifo()
