"""Writes events.jsonl of the current folder again in binary formats, with writers that share no code with arrears."""

import bz2
import gzip
import json
import lzma
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import cramjam
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

text = Path("events.jsonl").read_bytes()
rows = [json.loads(line) for line in text.splitlines()]
for row in rows:
    row.update(at=datetime.fromisoformat(row["at"]), received=datetime.fromisoformat(row["received"]))
flat, nested = Path("flat"), Path("nested")
flat.mkdir()
nested.mkdir()

(flat / "two-members.gz").write_bytes(gzip.compress(text[:1000]) + gzip.compress(text[1000:]))
(flat / "events.zst").write_bytes(bytes(cramjam.zstd.compress(text)))
(flat / "events.bz2").write_bytes(bz2.compress(text))
(flat / "events.xz").write_bytes(lzma.compress(text))

table = pa.Table.from_pylist(rows)
for codec in ["none", "snappy", "gzip", "brotli", "lz4", "zstd"]:
    pq.write_table(table, flat / f"{codec}.parquet", compression=codec, row_group_size=700)
pq.write_table(table, flat / "int96.parquet", use_deprecated_int96_timestamps=True)
pq.write_table(table, flat / "plain.parquet", use_dictionary=False, data_page_version="2.0")
(flat / "events.parquet.gz").write_bytes(gzip.compress((flat / "none.parquet").read_bytes()))
seconds = [int(row["at"].timestamp()) for row in rows]
for name, column in {
    "nanoseconds": table["at"].cast(pa.timestamp("ns")),
    "unsigned": pa.array(seconds, pa.uint32()),
    "double": pa.array(seconds, pa.float64()),
    "decimal": pa.array([Decimal(second) for second in seconds], pa.decimal128(16, 3)),
    "text": pa.array([str(row["at"]) for row in rows]),
}.items():
    pq.write_table(table.set_column(0, "at", column), flat / f"{name}.parquet")


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def write_avro(path, schema, records, codec="null"):
    with path.open("wb") as file:
        fastavro.writer(file, schema, records, codec=codec, sync_interval=2000)


millis = {"type": "long", "logicalType": "timestamp-millis"}
micros = {"type": "long", "logicalType": "timestamp-micros"}
for codec in ["null", "deflate", "snappy", "bzip2", "xz"]:
    schema = record("Event", at=millis, received=["null", micros], part="int", network="string")
    write_avro(flat / f"{codec}.avro", schema, rows, codec)

deep = [
    {
        "tags": [{"weight": 0.5}] * (index % 3),
        "body": {"at": row["at"], "source": {"part": row["part"]}},
        "payload": json.dumps({"received": row["received"].isoformat()}),
        "headers": {"other": "x", "network": row["network"]},
    }
    for index, row in enumerate(rows)
] + [{"tags": [], "body": None, "payload": None, "headers": {}}]
types = {
    "tags": pa.list_(pa.struct({"weight": pa.float32()})),
    "body": pa.struct({"at": pa.timestamp("ms", "UTC"), "source": pa.struct({"part": pa.int16()})}),
    "payload": pa.string(),
    "headers": pa.map_(pa.string(), pa.string()),
}
pq.write_table(pa.Table.from_pylist(deep, pa.schema(types)), nested / "events.parquet")
schema = record(
    "Envelope",
    tags={"type": "array", "items": record("Tag", weight="float")},
    body=["null", record("Body", at=millis, source=record("Source", part="long"))],
    payload=["string", "null"],
    headers={"type": "map", "values": "string"},
)
write_avro(nested / "events.avro", schema, deep)
(nested / "events.json").write_text(json.dumps(deep, default=str, indent=2))
