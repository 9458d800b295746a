"""Measures what `arrears serve` and klag-exporter cost for each poll, on the cluster of the lag benchmark.

    scripts/python bench/serve/cost.py [--polls 10] [--soak 600]

It needs what bench/lag/run.py needs. With --loaded it builds nothing, and uses the running broker as it is.
"""

import argparse
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from lag.run import ARREARS, BROKERS, KLAG_ROOT, KLAG_VERSION, ROOT, load, output, require

INTERVAL_S = 4
WARM_UP_POLLS = 2


@dataclass
class Server:
    pid: int
    port: int
    # The series that changes with each poll, and the one that has each group's unread records.
    beat: str
    unread: str

    def scrape(self) -> str:
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/metrics") as response:
            return str(response.read().decode())

    def cpu_ms(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) * 1000 / os.sysconf("SC_CLK_TCK")

    def memory_mb(self, field: str) -> float:
        return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) * 1024 / 1e6


def values(scrape: str, name: str) -> list[float]:
    return [float(value) for value in re.findall(rf"^{name}{{.*}} (\S+)$", scrape, re.MULTILINE)]


@contextmanager
def running(command: Callable[[int, Path], list[str]], beat: str, unread: str) -> Iterator[Server]:
    """Starts a server, and waits until it has polled."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(command(port, Path(folder)), stderr=subprocess.DEVNULL) as process:
        try:
            server = Server(process.pid, port, beat, unread)
            while True:
                require(process.poll() is None, "the server ended")
                with suppress(OSError):
                    if values(server.scrape(), unread):
                        break
                time.sleep(0.5)
            yield server
        finally:
            process.kill()


def arrears(address: str, interval: str, *flags: str) -> Callable[[int, Path], list[str]]:
    def command(port: int, folder: Path) -> list[str]:
        own = ["--listen", str(port), "--state-dir", str(folder), "--config", os.devnull, "--interval", interval]
        return [ARREARS, "serve", f"kafka://{address}", *own, *flags]

    return command


def klag(address: str) -> Callable[[int, Path], list[str]]:
    """In its default mode, which reads no records and is its cheapest with ages."""

    def command(port: int, folder: Path) -> list[str]:
        (folder / "config.toml").write_text(f"""
            exporter = {{ poll_interval = "{INTERVAL_S}s", http_host = "127.0.0.1", http_port = {port}, granularity = "partition" }}
            clusters = [{{ name = "bench", bootstrap_servers = "{address}" }}]
        """)
        return [str(KLAG_ROOT / "bin/klag-exporter"), "--config", str(folder / "config.toml"), "--log-level", "error"]

    return command


def measure(name: str, server: Server, polls: int, between: Callable[[], None]) -> float:
    """Scrapes once in each interval. Only polls that were seen to end are counted."""
    beats, cpu, scrapes_ms = [], [], []
    for _ in range(WARM_UP_POLLS + polls + 1):
        due = time.monotonic() + INTERVAL_S
        between()
        started = time.perf_counter()
        scrape = server.scrape()
        scrapes_ms.append((time.perf_counter() - started) * 1000)
        beats.append(values(scrape, server.beat)[0])
        time.sleep(max(0, due - time.monotonic()))
        cpu.append(server.cpu_ms())
    made = len(set(beats[WARM_UP_POLLS:])) - 1
    each = (cpu[-1] - cpu[WARM_UP_POLLS]) / made
    groups = len(values(scrape, server.unread))
    print(
        f"  {name:28} {each:6.0f} ms a poll over {made}, peak {server.memory_mb('VmHWM'):4.0f} MB, {groups} groups, "
        f"scrape {len(scrape) / 1e6:4.1f} MB in {statistics.median(scrapes_ms):4.0f} ms",
        flush=True,
    )
    return sum(values(scrape, server.unread))


OURS = ("arrears_polls_total", "arrears_group_unread_records")
THEIRS = ("kafka_lag_exporter_last_update_timestamp_seconds", "kafka_consumergroup_group_sum_lag")


def compare(address: str, polls: int, between: Callable[[], None]) -> set[float]:
    totals = set()
    for name, command, series in [
        ("arrears serve", arrears(address, f"{INTERVAL_S}s"), OURS),
        ("arrears serve --compatible", arrears(address, f"{INTERVAL_S}s", "--compatible"), OURS),
        ("klag-exporter", klag(address), THEIRS),
    ]:
        with running(command, *series) as server:
            totals.add(measure(name, server, polls, between))
    return totals


def soak(address: str, polls: int, move: Callable[[], None]) -> None:
    """Polls without a pause, so that the history fills and is thinned many times over, while pages are asked for."""
    with running(arrears(address, "1ms"), *OURS) as server:
        for tenth in range(1, 11):
            move()
            urllib.request.urlopen(f"http://127.0.0.1:{server.port}/?all=true").read()
            while (made := values(server.scrape(), server.beat)[0]) < polls * tenth / 10:
                time.sleep(0.5)
            print(f"  {made:5.0f} polls: {server.memory_mb('VmRSS'):.0f} MB, peak {server.memory_mb('VmHWM'):.0f}", flush=True)


def run(address: str, polls: int, soak_polls: int) -> None:
    command = [BROKERS, "java", str(ROOT / "bench/serve/Move.java"), address]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as mover:

        def move() -> None:
            assert mover.stdin and mover.stdout
            print(file=mover.stdin, flush=True)
            require(mover.stdout.readline() == "moved\n", "the positions were not moved")

        if polls:
            print("No position moves")
            require(len(compare(address, polls, lambda: None)) == 1, "the tools' counts differ")
            print("Every position moves between polls")
            compare(address, polls, move)
        if soak_polls:
            print("Soak")
            soak(address, soak_polls, move)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--polls", type=int, default=10)
    parser.add_argument("--soak", type=int, default=600, metavar="POLLS")
    parser.add_argument("--loaded", action="store_true")
    options = parser.parse_args()
    address = output(BROKERS, "address", "kafka").strip()
    if options.loaded:
        return run(address, options.polls, options.soak)

    output("cargo", "build", "--release", "--locked", "--manifest-path", str(ROOT / "crates/arrears/Cargo.toml"))
    output("cargo", "install", "--locked", f"klag-exporter@{KLAG_VERSION}", "--root", str(KLAG_ROOT))
    output(BROKERS, "down", "kafka")
    try:
        output(BROKERS, "up", "kafka")
        load(address, topics=500, groups=1000)
        run(address, options.polls, options.soak)
    finally:
        output(BROKERS, "down", "kafka")


if __name__ == "__main__":
    main()
