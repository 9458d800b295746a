"""Measures what `arrears serve` and klag-exporter cost for each poll, on the cluster of the lag benchmark.

    scripts/python bench/serve/cost.py [--polls 4] [--soak 600]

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

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lag"))
from run import ARREARS, BROKERS, KLAG_ROOT, KLAG_VERSION, ROOT, load, output, require

# klag-exporter gives up on a collection that takes longer than its interval.
INTERVAL_S = 20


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
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command(port, Path(folder)), stderr=subprocess.DEVNULL) as process,
    ):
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


OURS = ("arrears_polls_total", "arrears_group_unread_records")
THEIRS = ("kafka_lag_exporter_last_update_timestamp_seconds", "kafka_consumergroup_group_sum_lag")


def compare(servers: dict[str, Server], polls: int, between: Callable[[], None]) -> set[float]:
    """Scrapes each once in each interval, all side by side, and gives their totals of unread records."""
    beats: dict[str, set[float]] = {name: set() for name in servers}
    scrapes_ms: dict[str, list[float]] = {name: [] for name in servers}
    scrapes, cpu = {}, []
    for _ in range(polls + 1):
        due = time.monotonic() + INTERVAL_S
        between()
        for name, server in servers.items():
            started = time.perf_counter()
            scrapes[name] = server.scrape()
            scrapes_ms[name].append((time.perf_counter() - started) * 1000)
            beats[name].update(values(scrapes[name], server.beat))
        time.sleep(max(0, due - time.monotonic()))
        cpu.append({name: server.cpu_ms() for name, server in servers.items()})
    for name, server in servers.items():
        print(
            f"  {name:28} {(cpu[-1][name] - cpu[0][name]) / polls:6.0f} ms a poll, {len(beats[name]) - 1} of {polls} seen,",
            f"peak {server.memory_mb('VmHWM'):4.0f} MB,",
            f"scrape {len(scrapes[name]) / 1e6:4.1f} MB in {statistics.median(scrapes_ms[name]):4.0f} ms",
            flush=True,
        )
    return {sum(values(scrapes[name], server.unread)) for name, server in servers.items()}


def soak(address: str, polls: int, move: Callable[[], None]) -> None:
    """Polls without a pause, so that the history fills and is thinned many times over, while pages are asked for."""
    with running(arrears(address, "1ms", "--compatible"), *OURS) as server:
        made, cpu = 0.0, 0.0
        for tenth in range(1, 11):
            move()
            urllib.request.urlopen(f"http://127.0.0.1:{server.port}/?all=true").read()
            while (now := values(server.scrape(), server.beat)[0]) < polls * tenth / 10:
                time.sleep(1)
            each = (server.cpu_ms() - cpu) / max(1, now - made)
            made, cpu = now, server.cpu_ms()
            memory = f"{server.memory_mb('VmRSS'):.0f} MB, peak {server.memory_mb('VmHWM'):.0f} MB"
            print(f"  {made:5.0f} polls: {memory}, {each:.0f} ms a poll", flush=True)


def run_all(address: str, polls: int, soak_polls: int) -> None:
    command = [BROKERS, "java", str(ROOT / "bench/serve/Move.java"), address]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as mover:

        def move() -> None:
            assert mover.stdin and mover.stdout
            print(file=mover.stdin, flush=True)
            require(mover.stdout.readline() == "moved\n", "the positions were not moved")

        if polls:
            with (
                running(klag(address), *THEIRS) as theirs,
                running(arrears(address, f"{INTERVAL_S}s"), *OURS) as ours,
                running(arrears(address, f"{INTERVAL_S}s", "--compatible"), *OURS) as compatible,
            ):
                servers = {"arrears serve": ours, "arrears serve --compatible": compatible, "klag-exporter": theirs}
                print("No position moves")
                require(len(compare(servers, polls, lambda: None)) == 1, "the tools' counts differ")
                print("Every position moves between polls")
                compare(servers, polls, move)
        if soak_polls:
            print("Soak")
            soak(address, soak_polls, move)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--polls", type=int, default=4)
    parser.add_argument("--soak", type=int, default=600, metavar="POLLS")
    parser.add_argument("--loaded", action="store_true")
    options = parser.parse_args()
    address = output(BROKERS, "address", "kafka").strip()
    if options.loaded:
        return run_all(address, options.polls, options.soak)

    output("cargo", "build", "--release", "--locked", "--manifest-path", str(ROOT / "crates/arrears/Cargo.toml"))
    output("cargo", "install", "--locked", f"klag-exporter@{KLAG_VERSION}", "--root", str(KLAG_ROOT))
    output(BROKERS, "down", "kafka")
    try:
        output(BROKERS, "up", "kafka")
        load(address, topics=500, groups=1000)
        run_all(address, options.polls, options.soak)
    finally:
        output(BROKERS, "down", "kafka")


if __name__ == "__main__":
    main()
