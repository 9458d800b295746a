"""Times a capture beside kcat dumping the same records, then restores it and compares every byte.

    cargo build --release && scripts/brokers up kafka && scripts/python bench/capture/capture.py; scripts/brokers down

It needs kcat and GNU time. A capture is timed between its two journal entries, which takes in connecting and syncing
the file but not the watch. kcat is timed as a whole process, and does not sync. Each time is the best of the runs.
"""

import argparse
import hashlib
import json
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BROKERS = str(ROOT / "scripts/brokers")
# Each is a name, partitions, a codec, and the bytes of a value. The last has a hundredth of the records.
TOPICS = [("plain", 12, "none", 200), ("lz4", 12, "lz4", 200), ("large", 3, "zstd", 20_000)]
FORMAT = "%T %K %k %S %s %h\\n"


def run(*command: str) -> str:
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


def arrears(state: Path, *arguments: str) -> tuple[dict[str, int], float]:
    """Carries an operation out. Returns when each of its journal entries was written, and its peak memory in MB."""
    command = [str(ROOT / "target/release/arrears"), *arguments, "--execute", "--yes", "--state-dir", str(state)]
    done = subprocess.run(["time", "--format=%M", *command], capture_output=True, check=True, text=True)
    entries = [json.loads(line) for line in (state / "journal.jsonl").read_text().splitlines()]
    times = {event if isinstance(event := entry["event"], str) else next(iter(event)): entry["at"] for entry in entries}
    return times, int(done.stderr.split()[-1]) / 1024


def kcat(address: str, topic: str, into: Path, *flags: str) -> float:
    # By default it sleeps for a second whenever its queue fills, which would flatter us.
    unthrottled = ["-X", "queued.min.messages=10000000", "-X", "queued.max.messages.kbytes=2000000"]
    command = ["kcat", "-C", "-b", address, "-t", topic, "-o", "beginning", "-q", "-f", FORMAT, *unthrottled, *flags]
    with into.open("wb") as file:
        started = time.perf_counter()
        subprocess.run(command, stdout=file, check=True)
        return time.perf_counter() - started


def digest(address: str, topic: str, partitions: int, scratch: Path) -> str:
    whole = hashlib.sha256()
    for partition in range(partitions):
        kcat(address, topic, scratch, "-p", str(partition), "-e", "-X", "fetch.wait.max.ms=10")
        whole.update(scratch.read_bytes())
    return whole.hexdigest()


def measure(address: str, name: str, partitions: int, records: int, runs: int, folder: Path) -> str:
    dump, url = folder / "dump", f"kafka://{address}"
    peer = min(kcat(address, name, dump, "-c", str(records)) for _ in range(runs))
    dump.unlink()
    move = ["move", url, "--topic", name, "--to", "latest"]
    moves = [arrears(folder, *move, "--group", f"{name}-{index}") for index in range(runs)]
    capture = min(times["captured"] - times["begun"] for times, _ in moves) / 1e6
    times, memory = arrears(folder, "restore", "--to-topic", f"{name}-copy")
    if digest(address, name, partitions, dump) != digest(address, f"{name}-copy", partitions, dump):
        raise SystemExit(f"{name} was not restored byte for byte")
    size = next((folder / "captures").iterdir()).stat().st_size
    return (
        f"| {name} | {records:,} | {size / 1e6:.0f} MB | {capture:.2f} s | {peer:.2f} s | {peer / capture:.1f}× "
        f"| {(times['published'] - times['begun']) / 1e6:.2f} s | {max(memory, *(peak for _, peak in moves)):.0f} MB |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--only", default="", help="only topics whose name has this text")
    args = parser.parse_args()
    address = run(BROKERS, "address", "kafka").strip()

    print("| Topic | Records | Size | Capture | kcat | Ratio | Restore | Peak memory |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for stem, partitions, codec, size in (topic for topic in TOPICS if args.only in topic[0]):
        name, records = f"{stem}-{int(time.time())}", args.records * 200 // size
        load = [address, name, str(partitions), codec, str(records), str(size), str(args.runs)]
        run(BROKERS, "java", str(ROOT / "bench/capture/Load.java"), *load)
        with tempfile.TemporaryDirectory() as folder:
            print(measure(address, name, partitions, records, args.runs, Path(folder)).replace(name, stem), flush=True)


if __name__ == "__main__":
    main()
