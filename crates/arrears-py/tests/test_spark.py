"""arrears.spark on real PySpark, with two executor processes."""

import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from cluster import two_executors
from pyspark.sql import functions
from support import FIELDS, START_MS, changed, events, run_examples, shuffled

import arrears
import arrears.spark

EXECUTOR_MB = 512


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.sql.session.timeZone": "America/Los_Angeles",
        # Small inputs would otherwise end up in one task, and nothing would be merged.
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.shuffle.partitions": "4",
    }
    with two_executors(tmp_path_factory.mktemp("spark"), EXECUTOR_MB, settings) as session:
        yield session


@pytest.fixture
def read(spark, saved):
    """A table's rows as a DataFrame, in no order."""
    return lambda table: spark.read.parquet(str(saved(shuffled(table))))


def on_one_machine(table, **options):
    """Less the figure that spans partitions."""
    result = arrears.disorder(table, **options).to_dict()
    result.pop("merged", None)
    return result


def refusal(df, **options):
    with pytest.raises(arrears.Error) as raised:
        arrears.spark.disorder(df, **options)
    return str(raised.value)


def test_the_figures_are_those_of_one_machine_and_both_executors_work(spark, read):
    table = events(200_000, partitions=40)
    # Skew: one partition has most of the records. Another is null.
    table = changed(table, part=pc.if_else(pc.greater(table["part"], 12), 12, table["part"]))
    result = arrears.spark.disorder(read(table), **FIELDS, tz="Asia/Kolkata").to_dict()
    assert result == on_one_machine(table, **FIELDS, tz="Asia/Kolkata")
    assert "merged" not in result and len(result["by"]["partition"]) == 13 and result["skipped"] > 0
    executors = spark.sparkContext._jsc.sc().statusStore().executorList(True)
    readers = [
        executors.apply(index).id() for index in range(executors.size()) if executors.apply(index).totalShuffleRead()
    ]
    assert sorted(readers) == ["0", "1"]


def test_an_offset_breaks_ties_that_receipt_times_cannot(read, small):
    coarse = changed(small, received=pc.floor_temporal(small["received"], unit="second"))
    df = read(coarse)
    message = refusal(df, **FIELDS)
    assert "have the same `received` and different event times" in message and "with order=" in message
    assert arrears.spark.disorder(df, **FIELDS, order="offset").to_dict() == on_one_machine(
        coarse, **FIELDS, order="offset"
    )
    assert "or name the partition with partition=" in refusal(df, event_time="at", order="offset")


def test_a_duplicate_is_no_tie(read, small):
    doubled = pa.concat_tables([small, small[:100]])
    assert arrears.spark.disorder(read(doubled), **FIELDS).to_dict() == on_one_machine(doubled, **FIELDS)


def test_what_has_no_order_or_no_such_field_is_refused_before_any_work(spark, read, small):
    df = read(small)
    for order in None, "file":
        assert "a DataFrame has no row order" in refusal(df, event_time="at", partition="part", order=order)
    assert "there is no field `when` for event_time=. The fields are: id, at" in refusal(
        df, **{**FIELDS, "event_time": "when"}
    )
    assert "give it a column first" in refusal(df, **{**FIELDS, "partition": "network.id"})
    assert "streaming" in refusal(spark.readStream.format("rate").load(), event_time="timestamp", order="value")
    with pytest.raises(arrears.Error, match="arrears.spark.disorder"):
        arrears.disorder(df, **FIELDS)


def test_without_partitions_one_task_has_every_figure(read, small):
    fields = {"event_time": "at", "receipt_time": "received"}
    assert arrears.spark.disorder(read(small), **fields).to_dict() == arrears.disorder(small, **fields).to_dict()


def test_times_and_partitions_as_text_in_structs_and_json(read, small):
    """Spark would sort these receipt times wrongly, and would part the spellings of one partition."""
    zones = [pc.strftime(small["received"].cast(pa.timestamp("ms", zone)), "%FT%T%z") for zone in ("+09:00", "-05:00")]
    spellings = {0: ["0", " 0", "0.0"], 1: ["1", "1\t"], 2: ["2"], 4: ["4.0 ", "4"], None: [None, "", " ", "(none)"]}
    parts = [spellings[part][row % len(spellings[part])] for row, part in enumerate(small["part"].to_pylist())]
    table = pa.table(
        {
            "payload": [json.dumps({"at": at}) for at in small["at"].cast(pa.int64()).to_pylist()],
            "received.at": pc.if_else(np.arange(len(small)) % 2 == 0, *zones),
            "me`ta": pa.StructArray.from_arrays([pa.array(parts), pa.array([[1]] * len(parts))], ["Part", "list"]),
        }
    )
    fields = {"event_time": "payload.at", "receipt_time": "received.at", "partition": "me`ta.part"}
    result = arrears.spark.disorder(read(table), **fields).to_dict()
    assert result == on_one_machine(table, **fields) and len(result["by"]["partition"]) == 5


def test_times_without_a_zone_are_in_tz_and_guesses_are_made_once(read, small):
    table = changed(small, at=pc.local_timestamp(small["at"].cast(pa.timestamp("ms", "Asia/Tokyo"))))
    options = {"partition": "part", "tz": "Asia/Tokyo", "since": "2026-03-25 21:03"}
    with pytest.warns(arrears.Note, match='event_time="at", receipt_time="received"'):
        result = arrears.spark.disorder(read(table), **options).to_dict()
    assert result == on_one_machine(table, event_time="at", receipt_time="received", **options)


def test_skipped_records_are_judged_over_all_tasks(read, small):
    """A small partition with no readable time at all, in a task of its own."""
    text = changed(small, at=pc.strftime(small["at"]), part=pa.array([0] * len(small)))
    broken = changed(text[:20], at=pa.array(["soon"] * 20), part=pa.array(range(1, 21)))
    result = arrears.spark.disorder(read(pa.concat_tables([text, broken])), **FIELDS).to_dict()
    assert result["skipped_by_cause"] == {"lacking_a_time": 1, "unreadable": 20}
    assert "60 of 3,060 records" in refusal(read(pa.concat_tables([text, *[broken] * 3])), **FIELDS)
    assert "it is empty" in refusal(read(small).where("id < 0"), **FIELDS)


def test_fast_clocks_are_counted_only_where_a_receipt_time_shows_them(read, small):
    lead = pa.array((np.arange(len(small)) % 700 == 350) * 3_600_000, pa.duration("ms"))
    table = changed(small, at=pc.add(small["at"], lead))
    df, by_offset = read(table), {"event_time": "at", "partition": "part", "order": "offset"}
    result = arrears.spark.disorder(df, **FIELDS).to_dict()
    assert result == on_one_machine(table, **FIELDS) and result["findings"][0]["kind"] == "future_dated"
    expected = on_one_machine(table, **by_offset)
    result = arrears.spark.disorder(df, **by_offset).to_dict()
    counted, uncounted = expected["findings"].pop(0), result["findings"].pop(0)
    assert counted["kind"] == uncounted["kind"] == "future_dated"
    assert "without" in counted and set(uncounted) == {"kind", "message"}
    assert result == {**expected, "populations": []}


def test_the_examples_run(spark, tmp_path):
    run_examples("spark.md", tmp_path, spark=spark)


@pytest.mark.full
def test_a_partition_larger_than_an_executors_memory_streams(spark):
    records = 30_000_000
    assert records * 20 > EXECUTOR_MB << 20
    received = functions.lit(START_MS) + (functions.col("id") * 7919) % records
    at = functions.when(received % 10 == 5, received - 3).otherwise(received)
    df = spark.range(records, numPartitions=8).select(
        at.alias("at"), received.alias("received"), functions.lit(0).alias("part")
    )
    result = arrears.spark.disorder(df, event_time="at", receipt_time="received", partition="part").to_dict()
    assert [result["disorder"][key] for key in ("count", "out_of_order", "max_ms")] == [records, records // 10, 2]
    peaks = list(worker_peaks_mb(os.getpid()))
    assert peaks and max(peaks) < EXECUTOR_MB * 3 // 4


def worker_peaks_mb(process):
    """The peak memory of each Python worker under a process, on Linux."""
    folder = Path("/proc", str(process))
    if b"pyspark.daemon" in (folder / "cmdline").read_bytes():
        yield int((folder / "status").read_text().split("VmHWM:")[1].split()[0]) >> 10
    for children in folder.glob("task/*/children"):
        for child in children.read_text().split():
            yield from worker_peaks_mb(child)
