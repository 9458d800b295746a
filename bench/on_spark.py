"""Time arrears.spark beside the same profile in Spark SQL window functions, on two executors, and beside one process.

    scripts/python -m pip install . && scripts/python bench/on_spark.py [--records N]

All read one Parquet file. The benchmark fails unless every figure agrees with an exact query's. That check also warms
the JVMs. Each time is the median of the runs that follow, which take turns.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from cluster import two_executors
from disorder import check_agreement
from frames import OPTIONS, race
from make_events import events
from peer import DIMENSIONS, QUANTILES, Row, row
from pyspark.sql import DataFrame

import arrears.spark

EXACT = "array(" + ", ".join(f"percentile_disc({q}) WITHIN GROUP (ORDER BY ms)" for q in QUANTILES) + ")"
# This interpolates, so it serves only for timing. It is faster than both the above and approx_percentile.
FASTEST = f"percentile(ms, array({', '.join(map(str, QUANTILES))}))"


def in_sql(df: DataFrame, quantiles: str) -> list[Row]:
    found = df.sparkSession.sql(
        f"""
        WITH measured AS (
            SELECT max(unix_millis(event_time)) OVER (PARTITION BY partition ORDER BY offset ROWS UNBOUNDED PRECEDING)
                       - unix_millis(event_time) AS ms,
                   partition, app_version, network, hour(received_at) AS hour, weekday(received_at) + 1 AS weekday
            FROM {{events}})
        SELECT {", ".join(DIMENSIONS)}, count(*), count_if(ms > 0), {quantiles}, max(ms)
        FROM measured GROUP BY GROUPING SETS ((), {", ".join(f"({name})" for name in DIMENSIONS)})
        """,
        events=df,
    ).collect()
    rows = []
    for *keys, count, late, percentiles, maximum in found:
        named = ((name, value) for name, value in zip(DIMENSIONS, keys, strict=True) if value is not None)
        name, value = next(named, (None, None))
        rows.append(row(name, value, count, late, percentiles, maximum))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--records", type=int, default=8_000_000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    settings = {"spark.sql.session.timeZone": "UTC"}
    with tempfile.TemporaryDirectory() as folder, two_executors(Path(folder), 2048, settings) as spark:
        path = f"{folder}/events.parquet"
        frame = events(args.records, 24, seed=1).with_row_index("offset")
        frame.write_parquet(path, compression="snappy", row_group_size=500_000)
        df = spark.read.parquet(path)
        rivals: dict[str, Callable[[], Any]] = {
            "arrears.spark": lambda: arrears.spark.disorder(df, **OPTIONS, order="offset").to_dict(),
            "Spark SQL": partial(in_sql, df, FASTEST),
            "arrears.disorder, one process": lambda: arrears.disorder(path, **OPTIONS, order="offset").to_dict(),
        }
        check_agreement(rivals["arrears.spark"](), in_sql(df, EXACT))
        timings = [seconds for seconds, _ in race(args.runs, *rivals.values())]
    print("| Run | Time | Records a second | Time over arrears.spark's |\n|---|--:|--:|--:|")
    for name, seconds in zip(rivals, timings, strict=True):
        print(f"| {name} | {seconds:.2f} s | {args.records / seconds:,.0f} | {seconds / timings[0]:.2f} |")


if __name__ == "__main__":
    main()
