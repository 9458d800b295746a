"""Times `arrears disorder` on a real broker beside kcat and Kafka's ConsumerPerformance, which only read.

    cargo build --release && scripts/brokers up kafka && scripts/python bench/topic/scan.py; scripts/brokers down

It needs kcat and GNU time. arrears and kcat are timed as whole processes. ConsumerPerformance is timed by its own
figure for fetching, which leaves out starting Java and joining the group. Each time is the best of the runs.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BROKERS = str(ROOT / "scripts/brokers")
# Each is a name, partitions, a codec and a timestamp type.
TOPICS = [(codec, 12, codec, "CreateTime") for codec in ["none", "gzip", "snappy", "lz4", "zstd"]] + [
    ("lz4-1000-partitions", 1000, "lz4", "CreateTime"),
    ("lz4-log-append-time", 12, "lz4", "LogAppendTime"),
]


def timed(*command: str) -> tuple[float, float, str]:
    """Seconds, peak memory in MB, and what it printed."""
    started = time.perf_counter()
    done = subprocess.run(["time", "--format=%M", *command], capture_output=True, check=True, text=True)
    return time.perf_counter() - started, int(done.stderr.split()[-1]) / 1024, done.stdout


def check(name: str, found: int, records: int) -> None:
    if found != records:
        raise SystemExit(f"{name} read {found} of {records} records")


def arrears(url: str, records: int, *flags: str) -> tuple[float, float]:
    seconds, megabytes, printed = timed(str(ROOT / "target/release/arrears"), "disorder", url, "--json", *flags)
    check("arrears", json.loads(printed)["records"], records)
    return seconds, megabytes


def kcat(address: str, topic: str, records: int) -> float:
    # By default it sleeps for a second whenever its queue fills, which would flatter us.
    unthrottled = ["-X", "queued.min.messages=10000000", "-X", "queued.max.messages.kbytes=2000000"]
    read = ["-C", "-b", address, "-t", topic, "-o", "beginning", "-c", str(records), "-q", "-f", "."]
    seconds, _, printed = timed("kcat", *read, *unthrottled)
    check("kcat", len(printed), records)
    return seconds


def consumer_performance(address: str, topic: str, records: int) -> float:
    tool = ["org.apache.kafka.tools.ConsumerPerformance", "--bootstrap-server", address, "--topic", topic]
    _, _, printed = timed(BROKERS, "java", *tool, "--num-records", str(records), "--timeout", "60000")
    names, values = (line.split(", ") for line in printed.strip().splitlines()[-2:])
    figures = dict(zip(names, values, strict=True))
    check("ConsumerPerformance", int(figures["data.consumed.in.nMsg"]), records)
    return int(figures["fetch.time.ms"]) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--records", type=int, default=3_000_000)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--only", default="", help="only topics whose name has this text")
    parser.add_argument("--loaded", action="store_true", help="the topics are there from an earlier run")
    args = parser.parse_args()
    address = timed(BROKERS, "address", "kafka")[2].strip()

    print("| Topic | By timestamp | By a JSON field | Peak memory | kcat | ConsumerPerformance | Ratios |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, partitions, codec, stamps in (topic for topic in TOPICS if args.only in topic[0]):
        if not args.loaded:
            load = [str(ROOT / "bench/topic/Load.java"), address, name, str(partitions), codec, stamps]
            timed(BROKERS, "java", *load, str(args.records))
        url, runs = f"kafka://{address}/{name}", range(args.runs)
        by_stamp = min(arrears(url, args.records) for _ in runs)
        by_field = min(arrears(url, args.records, "--event-time", "event_time") for _ in runs)
        peers = [min(peer(address, name, args.records) for _ in runs) for peer in (kcat, consumer_performance)]
        print(
            f"| {name} | {by_stamp[0]:.2f} s | {by_field[0]:.2f} s | {max(by_stamp[1], by_field[1]):.0f} MB "
            f"| {peers[0]:.2f} s | {peers[1]:.2f} s | {min(peers) / by_stamp[0]:.1f}×, {min(peers) / by_field[0]:.1f}× |",
            flush=True,
        )


if __name__ == "__main__":
    main()
