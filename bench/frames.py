"""Time the Python package on tables in memory beside the Polars query, and its recorder beside prometheus_client.

    scripts/python -m pip install . && scripts/python bench/frames.py [--only TEXT]

Each time is the median of the runs, which take turns. arrears' includes `to_dict()`. The peer always gets a Polars
frame, so it pays for no conversion. The benchmark fails unless every figure agrees.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import duckdb
import polars as pl
import prometheus_client
from disorder import check_agreement
from inputs import FIELDS
from make_events import events
from peer import in_polars

import arrears

OPTIONS: dict[str, Any] = {
    "event_time": "event_time",
    "receipt_time": "received_at",
    "partition": "partition",
    "by": ["app_version", "network"],
}
TEXTS = pl.col("app_version", "network")


def same(frame: pl.DataFrame) -> pl.DataFrame:
    return frame


def categorical(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(TEXTS.cast(pl.Categorical))


def long_values(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(TEXTS + ".clients.shop.example")


def in_duckdb(frame: pl.DataFrame) -> object:
    connection = duckdb.connect()
    connection.from_arrow(frame.select(FIELDS).to_arrow()).create("events")
    return connection.table("events")


# The records and partitions, what both sides get, and what arrears gets of that.
CASES: dict[str, tuple[int, int, Callable[[pl.DataFrame], pl.DataFrame], Callable[[pl.DataFrame], Any]]] = {
    "Polars": (20_000_000, 24, same, same),
    "Polars, small": (1000, 24, same, same),
    "Polars, medium": (200_000, 24, same, same),
    "Polars, categoricals": (5_000_000, 24, categorical, same),
    "Polars, long values": (5_000_000, 24, long_values, same),
    "Polars, 1,000 partitions": (5_000_000, 1000, same, same),
    "PyArrow": (5_000_000, 24, same, pl.DataFrame.to_arrow),
    "pandas": (5_000_000, 24, same, pl.DataFrame.to_pandas),
    "DuckDB, streamed": (5_000_000, 24, same, in_duckdb),
}


def race(runs: int, *rivals: Callable[[], Any]) -> list[tuple[float, Any]]:
    """Each rival's median seconds, and its last result."""
    seconds: list[list[float]] = [[] for _ in rivals]
    results = []
    for _ in range(runs):
        for timings, rival in zip(seconds, rivals, strict=True):
            started = time.perf_counter()
            results.append(rival())
            timings.append(time.perf_counter() - started)
    return list(zip(map(statistics.median, seconds), results[-len(rivals) :], strict=True))


def time_frame(name: str, runs: int) -> None:
    records, partitions, shape, convert = CASES[name]
    frame = shape(events(records, partitions, seed=1))
    data = convert(frame)
    (ours, result), (peer, rows) = race(
        runs, lambda: arrears.disorder(data, **OPTIONS).to_dict(), partial(in_polars, frame.lazy())
    )
    check_agreement(result, rows)
    print(f"| {name} | {records:,} | {ours:.4f} s | {peer:.4f} s | {peer / ours:.1f}× |", flush=True)


def time_recorder(runs: int) -> None:
    records = events(200_000, 24, seed=1, minutes=10).select(
        "partition", pl.col("event_time").dt.epoch("ms"), "network"
    )
    rows, recorder = records.rows(), arrears.Recorder("network")
    samples = next(family.samples for family in recorder.collect() if family.type == "histogram")
    bounds = [float(sample.labels["le"]) for sample in samples if "le" in sample.labels]
    histogram = prometheus_client.Histogram("disorder", "Disorder.", ["network"], buckets=bounds, registry=None)
    children = {network: histogram.labels(network) for network in records["network"].unique()}

    def ours() -> None:
        for partition in range(24):
            recorder.forget(partition)
        for partition, event_time, network in rows:
            recorder.record(partition, event_time, network)

    def by_hand() -> None:
        fronts = [0] * 24
        for partition, event_time, network in rows:
            front = fronts[partition] = max(fronts[partition], event_time)
            children[network].observe((front - event_time) / 1000)

    recorded, observed = (seconds / len(rows) * 1e9 for seconds, _ in race(runs, ours, by_hand))
    print(f"\nRecorder: {recorded:.0f} ns a record. prometheus_client: {observed:.0f} ns, {observed / recorded:.1f}×.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="", help="only cases whose name has this text")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    print("| Table | Records | arrears | Polars | Ratio |\n|---|--:|--:|--:|--:|")
    for name in CASES:
        if args.only in name:
            time_frame(name, args.runs)
    if args.only in "Recorder":
        time_recorder(args.runs)


if __name__ == "__main__":
    main()
