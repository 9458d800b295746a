"""Time `arrears wait` beside `arrears disorder` on the same input.

    cargo build --release && scripts/python bench/wait.py [--only TEXT]

Each cell is the ratio of median whole-process times, then peak memory. The runs take turns.
"""

import argparse
import statistics
from pathlib import Path

import polars as pl
from disorder import ROOT, run
from inputs import HEADLINE, Input
from make_events import write

QUESTION = ["--window", "1m", "--wait", "5s", "--budget", "30s"]
ENGINES = {
    "no engine": ["--max-loss", "0.1%"],
    "flink": ["--engine", "flink"],
    "flink, idle": ["--engine", "flink", "--idle-timeout", "1m"],
    "spark": ["--engine", "spark", "--trigger", "1s"],
}


def taking_turns(frame: pl.DataFrame, out: str) -> None:
    """The worst case for Flink's model: the least front changes with every record."""
    write(frame.with_columns(partition=pl.int_range(pl.len(), dtype=pl.Int32) % 1000), out)


INPUTS = [
    *HEADLINE,
    Input("1000-partitions.parquet", 5_000_000, partitions=1000),
    Input("1000-partitions-long.parquet", 20_000_000, partitions=1000),
    Input("1000-in-turn.parquet", 20_000_000, taking_turns),
    Input("million-partitions.parquet", 5_000_000, partitions=1_000_000),
]


def measure(source: Input, path: Path, binary: Path, runs: int) -> str:
    commands = [["disorder"], *(["wait", *QUESTION, *flags] for flags in ENGINES.values())]
    rounds = [
        [run([str(binary), *command, str(path), *source.flags(), "--json"])[1:] for command in commands]
        for _ in range(runs)
    ]
    (base, base_peak), *others = [
        (statistics.median(seconds for seconds, _ in timings), max(peak for _, peak in timings))
        for timings in zip(*rounds, strict=True)
    ]
    cells = " | ".join(f"{seconds / base:.2f}×, {peak:.0f} MB" for seconds, peak in others)
    return f"| {source.name}, {source.records // 1_000_000}M | {base:.2f} s, {base_peak:.0f} MB | {cells} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="only inputs whose name has this text")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/arrears")
    parser.add_argument("--folder", type=Path, default=ROOT / ".cache/bench", help="where the inputs are kept")
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    print(f"| Input | disorder | {' | '.join(ENGINES)} |\n|---|--:|{'--:|' * len(ENGINES)}")
    for source in INPUTS:
        if args.only in source.name:
            print(measure(source, source.path(args.folder), args.binary, args.runs), flush=True)


if __name__ == "__main__":
    main()
