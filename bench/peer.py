#!/usr/bin/env python3
"""The disorder profile as a user would write it today, in DuckDB or Polars.

    peer.py {duckdb,duckdb-approx,polars} FILE

FILE has the columns of make_events.py. The work: a running maximum of event_time per partition
in file order, then count, count out of order, p50, p95, p99, p99.9 and maximum of the out-of-orderness,
overall and by partition, app_version, network, and the hour and weekday of receipt (UTC).

Prints JSON. `seconds` leaves out Python's start-up and imports. The exact modes are also the
reference answer: a percentile q is the value of rank ceil(q * count).
"""

import json
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from polars import LazyFrame

QUANTILES = [0.5, 0.95, 0.99, 0.999]
DIMENSIONS = ["partition", "app_version", "network", "hour", "weekday"]

Row = dict[str, Any]


def row(dimension: str | None, value: object, count: int, late: int, quantiles: list[int], maximum: int) -> Row:
    return {
        "by": dimension,
        "value": value,
        "count": count,
        "out_of_order": late,
        "quantiles_ms": quantiles,
        "max_ms": maximum,
    }


def with_duckdb(path: str, quantile: str) -> tuple[list[Row], float]:
    import duckdb

    started = time.perf_counter()
    types = (
        "{event_time: 'TIMESTAMP', received_at: 'TIMESTAMP', partition: 'INT', app_version: 'TEXT', network: 'TEXT'}"
    )
    source = {
        "parquet": "read_parquet($path)",
        "csv": f"read_csv($path, types={types})",
        "jsonl": f"read_ndjson($path, columns={types})",
    }[path.rsplit(".", 1)[1]]
    columns = ", ".join(f'"{name}"' for name in DIMENSIONS)
    sets = ", ".join(f'("{name}")' for name in DIMENSIONS)
    found = duckdb.execute(
        f"""
        WITH numbered AS (
            SELECT row_number() OVER () AS n, epoch_ms(event_time) AS t, epoch_ms(received_at) AS r,
                   "partition", app_version, network FROM {source}),
        measured AS (
            SELECT max(t) OVER (PARTITION BY "partition" ORDER BY n ROWS UNBOUNDED PRECEDING) - t AS ms,
                   "partition", app_version, network,
                   r // 3600000 % 24 AS hour, (r // 86400000 + 3) % 7 + 1 AS weekday FROM numbered)
        SELECT {columns}, count(*), count_if(ms > 0), {quantile}(ms, {QUANTILES}), max(ms)
        FROM measured GROUP BY GROUPING SETS ((), {sets})
        """,
        {"path": path},
    ).fetchall()
    rows = []
    for *keys, count, late, quantiles, maximum in found:
        named = ((name, value) for name, value in zip(DIMENSIONS, keys, strict=True) if value is not None)
        name, value = next(named, (None, None))
        rows.append(row(name, value, count, late, quantiles, maximum))
    return rows, started


def with_polars(path: str) -> tuple[list[Row], float]:
    import polars as pl

    started = time.perf_counter()
    # Reading the times as text and parsing them with a stated format is Polars' fastest way.
    types: dict[str, Any] = {
        "event_time": pl.String,
        "received_at": pl.String,
        "partition": pl.Int32,
        "app_version": pl.String,
        "network": pl.String,
    }
    times = pl.col("event_time", "received_at").str.to_datetime("%Y-%m-%dT%H:%M:%S%.3fZ", time_unit="ms", cache=False)
    sources: dict[str, Callable[[], pl.LazyFrame]] = {
        "parquet": lambda: pl.scan_parquet(path),
        "csv": lambda: pl.scan_csv(path, schema_overrides=types).with_columns(times),
        "jsonl": lambda: pl.scan_ndjson(path, schema=types).with_columns(times),
    }
    return in_polars(sources[path.rsplit(".", 1)[1]]()), started


def in_polars(source: "LazyFrame") -> list[Row]:
    import polars as pl

    t, r, ms = pl.col("event_time").cast(pl.Int64), pl.col("received_at").cast(pl.Int64), pl.col("ms")
    measured = (
        source.select(
            "partition",
            "app_version",
            "network",
            ms=t.cum_max().over("partition") - t,
            hour=r // 3_600_000 % 24,
            weekday=(r // 86_400_000 + 3) % 7 + 1,
        )
        .collect()
        .lazy()
    )
    figures = [pl.len(), (ms > 0).sum().alias("late"), ms.max().alias("max")]
    figures += [ms.quantile(q, "equiprobable").alias(str(q)) for q in QUANTILES]
    plans = [measured.select(pl.lit(None).alias("all"), *figures)]
    plans += [measured.group_by(name).agg(figures) for name in DIMENSIONS]
    return [
        row(name, value, count, late, [int(q) for q in quantiles], maximum)
        for name, frame in zip([None, *DIMENSIONS], pl.collect_all(plans), strict=True)
        for value, count, late, maximum, *quantiles in frame.rows()
    ]


def main() -> None:
    engines: dict[str, Callable[[str], tuple[list[Row], float]]] = {
        "duckdb": lambda path: with_duckdb(path, "quantile_disc"),
        "duckdb-approx": lambda path: with_duckdb(path, "approx_quantile"),
        "polars": with_polars,
    }
    if len(sys.argv) != 3 or sys.argv[1] not in engines:
        sys.exit(__doc__)
    rows, started = engines[sys.argv[1]](sys.argv[2])
    print(json.dumps({"seconds": round(time.perf_counter() - started, 3), "rows": rows}))


if __name__ == "__main__":
    main()
