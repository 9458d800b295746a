"""Time `arrears disorder` beside DuckDB and Polars, and check that they agree.

    cargo build --release && scripts/python bench/disorder.py [--all] [--only TEXT]

arrears is timed as a whole process. A peer's time leaves out Python's start-up and imports.
Each time is the median of the runs, which take turns. Peak memory is read from GNU time.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from inputs import HEADLINE, OTHERS, Input

ROOT = Path(__file__).resolve().parent.parent
PEERS = ["polars", "duckdb", "duckdb-approx"]
WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


def run(command: list[str]) -> tuple[Any, float, float]:
    """The command's JSON, its seconds and its peak memory in MB."""
    started = time.perf_counter()
    done = subprocess.run(["time", "--format=%M", *command], capture_output=True, check=True)
    seconds = time.perf_counter() - started
    return json.loads(done.stdout), seconds, int(done.stderr.split()[-1]) / 1024


def check_agreement(ours: Any, exact_rows: list[Any]) -> None:
    for row in exact_rows:
        value = WEEKDAYS[row["value"] - 1] if row["by"] == "weekday" else str(row["value"])
        found = ours["by"][row["by"]][value] if row["by"] else ours["disorder"]
        percentiles = [found[key] for key in ("p50_ms", "p95_ms", "p99_ms", "p999_ms")]
        close = all(abs(a - b) <= 0.01 * b for a, b in zip(percentiles, row["quantiles_ms"], strict=True))
        if not close or any(found[key] != row[key] for key in ("count", "out_of_order", "max_ms")):
            sys.exit(f"arrears says {found}, and the peer {row}")


def measure(source: Input, path: Path, binary: Path, runs: int) -> str:
    ours: list[tuple[float, float]] = []
    peers: dict[str, list[tuple[float, float]]] = {peer: [] for peer in PEERS if source.has_peer}
    for _ in range(runs):
        result, seconds, megabytes = run([str(binary), "disorder", str(path), *source.flags(), "--json"])
        ours.append((seconds, megabytes))
        for peer, timings in peers.items():
            answer, _, megabytes = run([sys.executable, str(ROOT / "bench/peer.py"), peer, str(path)])
            timings.append((answer["seconds"], megabytes))
            if peer == "duckdb":
                check_agreement(result, answer["rows"])

    def summary(timings: list[tuple[float, float]]) -> tuple[float, float]:
        return statistics.median(seconds for seconds, _ in timings), max(peak for _, peak in timings)

    seconds, peak = summary(ours)
    line = f"| {source.name} | {source.records:,} | {seconds:.3f} s | {peak:.0f} MB |"
    if not peers:
        return line + " | |"
    (peer_seconds, peer_peak), name = min((summary(timings), peer) for peer, timings in peers.items())
    return line + f" {peer_seconds:.3f} s, {peer_peak:,.0f} MB ({name}) | {peer_seconds / seconds:.1f}× |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--all", action="store_true", help="also the other formats and shapes")
    parser.add_argument("--only", default="", help="only inputs whose name has this text")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/arrears")
    parser.add_argument("--folder", type=Path, default=ROOT / ".cache/bench", help="where the inputs are kept")
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    print("| Input | Records | arrears | Peak memory | Fastest peer | Ratio |\n|---|--:|--:|--:|--:|--:|")
    for source in HEADLINE + (OTHERS if args.all else []):
        if args.only in source.name:
            print(measure(source, source.path(args.folder), args.binary, args.runs), flush=True)


if __name__ == "__main__":
    main()
