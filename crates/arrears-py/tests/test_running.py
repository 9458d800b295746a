"""While data is measured, other threads run, Ctrl-C works, and nothing is copied or piled up."""

import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pyarrow as pa
import pytest
from support import FIELDS

import arrears


def in_another_process(code):
    # A shell without job control starts background commands with the signal ignored.
    prelude = """
import arrears, itertools, signal, sys
from support import *
signal.signal(signal.SIGINT, signal.default_int_handler)
"""
    return subprocess.Popen(
        [sys.executable, "-c", prelude + code],
        cwd=Path(__file__).parent,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.parametrize(
    "data",
    [
        # Ten billion rows, in the memory of a million.
        "pa.concat_tables([events(1_000_000)] * 10_000)",
        "pa.RecordBatchReader.from_batches(events(9).schema, itertools.cycle(events(50_000).to_batches()))",
        "__import__('duckdb').sql('FROM range(1000000000000) SELECT to_timestamp(1774440000 + range // 1000) AS \"at\"')",
        # A pipe that stays silent.
        "'-'",
    ],
)
def test_ctrl_c_interrupts_and_leaves_python_usable(data):
    code = f"""
data = {data}
try:
    print("measuring", flush=True)
    arrears.wait(data, event_time="at", order="file")
except KeyboardInterrupt:
    print(arrears.disorder(events(50), **FIELDS).to_dict()["records"])
"""
    with in_another_process(code) as process:
        try:
            assert process.stdout.readline() == "measuring\n", process.stderr.read()
            time.sleep(0.7)
            process.send_signal(signal.SIGINT)
            process.wait(60)
            assert (process.stdout.read(), process.stderr.read(), process.returncode) == ("50\n", "", 0)
        finally:
            process.kill()


def test_interrupted_work_stops(table):
    class Stop(Exception):
        pass

    def stop(*_):
        raise Stop

    endless = pa.concat_tables([table] * 10_000)
    before = signal.signal(signal.SIGALRM, stop)
    try:
        with pytest.raises(Stop):
            signal.setitimer(signal.ITIMER_REAL, 1)
            arrears.disorder(endless, event_time="at", order="file")
    finally:
        signal.signal(signal.SIGALRM, before)
    time.sleep(0.5)
    used = time.process_time()
    time.sleep(0.5)
    assert time.process_time() - used < 0.05


def test_the_gil_is_released(tmp_path):
    """The pipe's writer is a Python thread, and writes more than a pipe holds."""
    os.mkfifo(pipe := tmp_path / "pipe")
    lines = "at\n" + "".join(f"{1774440000 + second}\n" for second in range(50_000))
    writer = threading.Thread(target=pipe.write_text, args=[lines], daemon=True)
    writer.start()
    assert arrears.disorder(pipe, event_time="at").to_dict()["records"] == 50_000


def test_a_table_is_not_copied_and_a_stream_is_not_kept():
    code = """
import resource
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (1 << 20 if sys.platform == "darwin" else 1 << 10)
def wide():
    return pa.table({"at": range(1774440000, 1774445000), "part": [0] * 5000, "note": pa.repeat("x" * 1000, 5000)})
table = pa.concat_tables([wide()] * 120)
stream = pa.RecordBatchReader.from_batches(table.schema, (batch for _ in range(120) for batch in wide().to_batches()))
before = peak()
for data in table, stream:
    assert arrears.disorder(data, event_time="at", by="note", order="part", threads=2).to_dict()["records"] == 600_000
print(table.nbytes >> 20, peak() - before)
"""
    output, errors = in_another_process(code).communicate()
    assert output, errors
    megabytes, grown = map(int, output.split())
    assert megabytes > 550 and grown < 300


def test_threads_may_measure_at_once(small):
    results = []
    threads = [threading.Thread(target=lambda: results.append(arrears.disorder(small, **FIELDS))) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert len(results) == 4 and all(a.to_dict() == b.to_dict() for a, b in itertools.pairwise(results))
