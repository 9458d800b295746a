"""The manual's examples run, and the types are true."""

import os
import subprocess
import sys

import pytest
from support import run_examples


@pytest.mark.parametrize("page", ["python.md", "recorder.md"])
def test_the_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


def test_the_rust_example_prints_a_scrape():
    example = os.path.join(os.path.dirname(os.environ["ARREARS_TEST_BINARY"]), "examples/consumer")
    printed = subprocess.check_output([example], text=True)
    assert 'arrears_disorder_by_seconds_bucket{topic="orders",field="network",value="satellite",le="10"} 0\n' in printed
    assert 'arrears_disorder_seconds_count{topic="orders"} 20000\n' in printed


def test_the_native_module_is_as_its_stub_says(tmp_path):
    subprocess.run([sys.executable, "-m", "mypy.stubtest", "arrears._native"], cwd=tmp_path, check=True)
