"""Times `arrears lag` against its peers on one real broker, and checks each one's answer.

    scripts/python bench/lag/run.py [--topics 500] [--groups 1000] [--runs 5]

It builds arrears, installs klag-exporter, and starts and stops the test broker. It needs Linux and GNU time, and
klag-exporter needs CMake and the headers of OpenSSL, SASL, curl and zlib.
"""

import argparse
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BROKERS = str(ROOT / "scripts/brokers")
ARREARS = str(ROOT / "target/release/arrears")
KLAG_VERSION = "0.1.29"
KLAG_ROOT = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "arrears/klag-exporter"
KLAG_DEADLINE_S = 7200
PARTITIONS_PER_GROUP = 20


@dataclass
class Truth:
    """What the loader left for each group."""

    unread: dict[str, int]
    oldest_stamp_ms: dict[str, int]


@dataclass
class Cost:
    seconds: float
    peak_mb: float
    remark: str = ""


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def timed(*command: str) -> tuple[Cost, str]:
    """Runs a command to its end. GNU time gives its peak memory, which a child of ours would inherit from us."""
    with tempfile.TemporaryFile("w+") as stdout:
        started = time.perf_counter()
        done = subprocess.run(["time", "-f", "%M", *command], check=True, stdout=stdout, stderr=subprocess.PIPE)
        seconds = time.perf_counter() - started
        *notes, peak_kib = done.stderr.decode().splitlines()
        stdout.seek(0)
        return Cost(seconds, int(peak_kib) * 1024 / 1e6, notes[-1] if notes else ""), stdout.read()


def require(condition: bool, problem: str) -> None:
    if not condition:
        sys.exit(f"wrong answer: {problem}")


def load(address: str, topics: int, groups: int) -> Truth:
    lines = output(BROKERS, "java", str(ROOT / "bench/lag/Load.java"), address, str(topics), str(groups))
    rows = [line.split() for line in lines.splitlines()]
    return Truth({row[0]: int(row[1]) for row in rows}, {row[0]: int(row[2]) for row in rows})


def arrears(address: str, truth: Truth) -> Cost:
    cost, text = timed(ARREARS, "lag", f"kafka://{address}", "--json", "--verbose")
    report = json.loads(text)
    require({group["name"]: group["unread"] for group in report["groups"]} == truth.unread, "arrears' counts")
    taken_at_ms = datetime.fromisoformat(report["taken_at"]).timestamp() * 1000
    for group in report["groups"]:
        error_ms = group["max_age_ms"] - (taken_at_ms - truth.oldest_stamp_ms[group["name"]])
        require(group["max_age_lacking"] == 0 and 0 <= error_ms <= 1000, f"arrears' age for {group['name']}")
    return cost


def consumer_groups(address: str, truth: Truth) -> Cost:
    tool = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
    flags = ["--bootstrap-server", address, "--describe", "--all-groups", "--timeout", "600000"]
    # The heap and the collector are those of Kafka's own launcher.
    cost, text = timed(BROKERS, "java", "-Xmx256M", "-XX:+UseG1GC", tool, *flags)
    unread: Counter[str] = Counter()
    for row in (line.split() for line in text.splitlines() if line.startswith("group-")):
        unread[row[0]] += int(row[5])
    require(unread == truth.unread, "kafka-consumer-groups' counts")
    return Cost(cost.seconds, cost.peak_mb, "no ages")


def klag_config(address: str, port: int, fetches: int) -> str:
    return f"""
        [exporter]
        poll_interval = "{KLAG_DEADLINE_S}s"
        http_host = "127.0.0.1"
        http_port = {port}
        granularity = "partition"
        [exporter.timestamp_sampling]
        enabled = true
        mode = "message"
        max_concurrent_fetches = {fetches}
        [[clusters]]
        name = "bench"
        bootstrap_servers = "{address}"
    """


def first_collection(port: int, exporter: "subprocess.Popen[bytes]") -> str:
    """The exporter's metrics, once they hold a collection."""
    deadline = time.monotonic() + KLAG_DEADLINE_S
    while exporter.poll() is None and time.monotonic() < deadline:
        time.sleep(1)
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as response:
            metrics: str = response.read().decode()
        if "kafka_consumergroup_poll_time_ms{" in metrics:
            return metrics
    sys.exit("klag-exporter finished no collection")


def klag_exporter(address: str, truth: Truth, fetches: int) -> Cost:
    """The time of its first collection as it reports it, which leaves out starting up and printing."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as config:
        print(klag_config(address, port, fetches), file=config, flush=True)
        command = [str(KLAG_ROOT / "bin/klag-exporter"), "--config", config.name, "--log-level", "error"]
        with subprocess.Popen(command) as exporter:
            try:
                metrics = first_collection(port, exporter)
                peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{exporter.pid}/status").read_text())[0]
            finally:
                exporter.kill()

    def series(name: str) -> list[float]:
        values = re.findall(rf"^kafka_consumergroup_{name}{{.*}} (\S+)$", metrics, re.MULTILINE)
        return [float(value) for value in values]

    require(sum(series("group_lag")) == sum(truth.unread.values()), "klag-exporter's counts")
    ages = sum(age > 0 for age in series("group_lag_seconds"))
    remark = f"{ages} of {len(truth.unread) * PARTITIONS_PER_GROUP} ages"
    return Cost(series("poll_time_ms")[0] / 1000, int(peak_kib) * 1024 / 1e6, remark)


def median(measure: Callable[[], Cost], runs: int) -> Cost:
    costs = [measure() for _ in range(runs)]
    return Cost(statistics.median(c.seconds for c in costs), max(c.peak_mb for c in costs), costs[-1].remark)


def compare(address: str, truth: Truth, runs: int, klag_fetches: list[int]) -> None:
    # The broker compiles its hot paths during the first runs.
    median(lambda: arrears(address, truth), runs)
    consumer_groups(address, truth)

    ours = median(lambda: arrears(address, truth), runs)

    def row(name: str, cost: Cost) -> None:
        ratio = cost.seconds / ours.seconds
        print(f"{name:32} {cost.seconds:8.3f} s {ratio:7.1f}x {cost.peak_mb:6.0f} MB  {cost.remark}", flush=True)

    row("arrears lag --json", ours)
    row("kafka-consumer-groups", median(lambda: consumer_groups(address, truth), runs))
    for fetches in klag_fetches:
        row(f"klag-exporter, {fetches} fetchers", klag_exporter(address, truth, fetches))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--topics", type=int, default=500)
    parser.add_argument("--groups", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--klag-fetches", type=int, nargs="*", default=[50], help="its own default is 5")
    options = parser.parse_args()

    output("cargo", "build", "--release", "--locked", "--manifest-path", str(ROOT / "crates/arrears/Cargo.toml"))
    if options.klag_fetches:
        output("cargo", "install", "--locked", f"klag-exporter@{KLAG_VERSION}", "--root", str(KLAG_ROOT))
    address = output(BROKERS, "address", "kafka").strip()
    output(BROKERS, "down", "kafka")
    try:
        output(BROKERS, "up", "kafka")
        compare(address, load(address, options.topics, options.groups), options.runs, options.klag_fetches)
    finally:
        output(BROKERS, "down", "kafka")


if __name__ == "__main__":
    main()
