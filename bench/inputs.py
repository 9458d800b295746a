"""The benchmark's inputs, each written once and then kept."""

import gzip
import json
import random
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from make_events import events, with_text_times, write

FIELDS = ["event_time", "received_at", "partition", "app_version", "network"]
DEPTH = 30


@dataclass(frozen=True)
class Input:
    name: str
    records: int
    write: Callable[[pl.DataFrame, str], object] = write
    has_peer: bool = False
    # What stands before each field's name.
    prefix: str = ""
    partitions: int = 24

    def path(self, folder: Path) -> Path:
        path = folder / self.name
        if not path.exists():
            draft = folder / f"draft-{self.name}"
            self.write(events(self.records, self.partitions, seed=1), str(draft))
            draft.rename(path)
        return path

    def flags(self) -> list[str]:
        flags = ["--event-time", "--receipt-time", "--partition", "--by", "--by"]
        return [word for flag, field in zip(flags, FIELDS, strict=True) for word in (flag, self.prefix + field)]


def shuffled(frame: pl.DataFrame, out: str) -> None:
    write(frame.sample(fraction=1, shuffle=True, seed=1), out)


def nested(frame: pl.DataFrame, out: str) -> None:
    body = frame if out.endswith(".parquet") else with_text_times(frame)
    write(body.select("event_id", pl.struct(pl.struct(pl.all()).alias("body")).alias("envelope")), out)


def json_in_a_string(frame: pl.DataFrame, out: str) -> None:
    write(with_text_times(frame).select(topic=pl.lit("events"), payload=pl.struct(pl.all()).struct.json_encode()), out)


def quoted(frame: pl.DataFrame, out: str) -> None:
    with_text_times(frame).write_csv(out, quote_style="always")


def json_array(frame: pl.DataFrame, out: str) -> None:
    with_text_times(frame).write_json(out)


def avro(frame: pl.DataFrame, out: str) -> None:
    frame = frame.with_columns(pl.col(pl.Datetime).dt.replace_time_zone(None))
    blocks = pl.concat(frame.iter_slices(1000), rechunk=False)
    blocks.write_avro(out, compression="snappy", name="Event")


def gzipped(frame: pl.DataFrame, out: str) -> None:
    plain = Path(out.removesuffix(".gz"))
    write(frame, str(plain))
    with plain.open("rb") as source, gzip.open(out, "wb", compresslevel=1) as target:
        shutil.copyfileobj(source, target)
    plain.unlink()


def zstd_lines(frame: pl.DataFrame, out: str) -> None:
    with_text_times(frame).write_ndjson(out, compression="zstd")


def small_files(suffix: str) -> Callable[[pl.DataFrame, str], None]:
    def write_parts(frame: pl.DataFrame, out: str) -> None:
        Path(out).mkdir(exist_ok=True)
        for number, part in enumerate(frame.iter_slices(500)):
            write(part, f"{out}/part-{number}.{suffix}")

    return write_parts


def wide(frame: pl.DataFrame, out: str) -> None:
    """Five hundred more columns, half of them before the wanted ones."""
    extra = [(pl.col("user_id") % (7 + number * number)).alias(f"feature_{number}") for number in range(500)]
    write(frame.select(*extra[:250], pl.all(), *extra[250:]), out)


def deep(frame: pl.DataFrame, out: str) -> None:
    frame = frame if out.endswith(".parquet") else with_text_times(frame)
    for level in range(DEPTH):
        frame = frame.select(level=pl.lit(level), inner=pl.struct(pl.all()))
    write(frame, out)


def long_labels(frame: pl.DataFrame, out: str) -> None:
    write(frame.with_columns(pl.col("app_version", "network").str.pad_start(400, "x")), out)


def many_values(frame: pl.DataFrame, out: str) -> None:
    write(frame.with_columns(app_version="build-" + (pl.col("user_id") % 9000).cast(pl.String)), out)


def text_times(frame: pl.DataFrame, out: str) -> None:
    write(with_text_times(frame), out)


def small_row_groups(frame: pl.DataFrame, out: str) -> None:
    frame.write_parquet(out, compression="snappy", row_group_size=500)


def zstd_parquet(frame: pl.DataFrame, out: str) -> None:
    frame.write_parquet(out, compression="zstd")


def any_key_order(frame: pl.DataFrame, out: str) -> None:
    """As a producer writes it that keeps its fields in a hash map."""
    keys, chance = frame.columns, random.Random(1)
    with open(out, "w") as file:
        for row in with_text_times(frame).iter_rows(named=True):
            chance.shuffle(keys)
            print(json.dumps({key: row[key] for key in keys}), file=file)


def ids_as_keys(frame: pl.DataFrame, out: str) -> None:
    """No two records have the same keys."""
    with open(out, "w") as file:
        for row in with_text_times(frame).iter_rows(named=True):
            print(json.dumps({"cart": {f"item-{row['user_id']}": row["amount"]}, **row}), file=file)


HEADLINE = [
    Input("events.parquet", 20_000_000, has_peer=True),
    Input("events.csv", 5_000_000, has_peer=True),
    Input("events.jsonl", 5_000_000, has_peer=True),
]

OTHERS = [
    Input("small.parquet", 1000, has_peer=True),
    Input("small.csv", 1000, has_peer=True),
    Input("small.jsonl", 1000, has_peer=True),
    Input("1000-partitions.parquet", 5_000_000, has_peer=True, partitions=1000),
    Input("quoted.csv", 2_000_000, quoted, has_peer=True),
    Input("unsorted.parquet", 20_000_000, shuffled),
    Input("million-partitions.parquet", 5_000_000, partitions=1_000_000),
    Input("nested.parquet", 5_000_000, nested, prefix="envelope.body."),
    Input("nested.jsonl", 2_000_000, nested, prefix="envelope.body."),
    Input("json-in-a-string.jsonl", 2_000_000, json_in_a_string, prefix="payload."),
    Input("array.json", 2_000_000, json_array),
    Input("snappy.avro", 5_000_000, avro),
    Input("events.csv.gz", 2_000_000, gzipped),
    Input("events.jsonl.zst", 2_000_000, zstd_lines),
    Input("4000-files", 2_000_000, small_files("csv")),
    Input("4000-parquet-files", 2_000_000, small_files("parquet")),
    Input("zstd.parquet", 5_000_000, zstd_parquet, has_peer=True),
    Input("small-row-groups.parquet", 2_000_000, small_row_groups, has_peer=True),
    Input("text-times.parquet", 5_000_000, text_times),
    Input("wide.parquet", 1_000_000, wide, has_peer=True),
    Input("wide.csv", 200_000, wide, has_peer=True),
    Input("wide.jsonl", 50_000, wide, has_peer=True),
    Input("deep.parquet", 2_000_000, deep, prefix="inner." * DEPTH),
    Input("deep.jsonl", 500_000, deep, prefix="inner." * DEPTH),
    Input("long-labels.parquet", 2_000_000, long_labels, has_peer=True),
    Input("long-labels.csv", 500_000, long_labels, has_peer=True),
    Input("9000-values.parquet", 5_000_000, many_values, has_peer=True),
    Input("9000-values.csv", 2_000_000, many_values, has_peer=True),
    Input("any-key-order.jsonl", 1_000_000, any_key_order, has_peer=True),
    Input("ids-as-keys.jsonl", 1_000_000, ids_as_keys, has_peer=True),
]
