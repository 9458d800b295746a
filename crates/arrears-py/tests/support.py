"""A seeded stream, and the command whose answers the package must give."""

import contextlib
import io
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa

ROOT = Path(__file__).resolve().parents[3]
START_MS = 1_774_440_000_000
FIELDS = {"event_time": "at", "receipt_time": "received", "partition": "part", "by": ["network", "version"]}
NETWORKS = ["wifi", "4g", "twelve bytes", "thirteen byte", "a long name for a satellite link", "żółć", "", None]


def events(records, partitions=5, seed=1):
    """In receipt order, with no two received at once. A third are delayed, and some lack a time or a value."""
    random = np.random.default_rng(seed)
    received = START_MS + np.cumsum(random.integers(1, 400, records))
    delay = (random.random(records) < 1 / 3) * random.lognormal(8, 1.5, records).astype(np.int64)
    part = random.integers(0, partitions, records)
    offset = np.empty(records, np.int64)
    for number in range(partitions):
        offset[part == number] = np.arange(np.sum(part == number))
    return pa.table(
        {
            "id": np.arange(records),
            "at": pa.array(received - delay, pa.timestamp("ms", "UTC"), mask=np.arange(records) % 9001 == 77),
            "received": pa.array(received, pa.timestamp("ms", "UTC")),
            "part": pa.array(part, pa.int32(), mask=part == 3),
            "offset": offset,
            "network": pa.array(NETWORKS).take(random.integers(0, len(NETWORKS), records)),
            "version": pa.array(["5.1", "5.2"]).take((delay > 30_000).astype(int)),
        }
    )


def shuffled(table):
    return table.take(np.random.default_rng(2).permutation(len(table)))


def changed(table, **columns):
    for name, column in columns.items():
        table = table.set_column(table.column_names.index(name), name, column)
    return table


def run(*words, **options):
    """Runs the command, with a flag for each keyword."""
    flags = [
        f"--{keyword.replace('_', '-')}={value}"
        for keyword, values in options.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    binary = os.environ["ARREARS_TEST_BINARY"]
    return subprocess.run([binary, *words, *flags], capture_output=True, text=True, check=False)


def command(*words, **options):
    """The command's JSON."""
    done = run(*words, "--json", **options)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def run_examples(page, folder, **names):
    """Runs a page's Python as one program, in a folder that has the examples. Each `# Prints:` must be true."""
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    (folder / "examples").symlink_to(ROOT / "examples")
    for block in blocks:
        with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(block, names)  # noqa: S102
        for claimed in re.findall(r"# Prints: (.*)", block):
            assert claimed in printed.getvalue().splitlines()
