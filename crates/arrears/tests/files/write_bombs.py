"""Writes small files that unpack to far more than a run may hold."""

import bz2
import gzip
import lzma
from pathlib import Path

import cramjam
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

MEGABYTE = 1 << 20
packers = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": cramjam.zstd.compress}
for suffix, pack in packers.items():
    filler = bytes(pack(b"x" * MEGABYTE)) * 2000
    Path(f"cell.csv.{suffix}").write_bytes(bytes(pack(b"at,part\n1774440000,")) + filler)
    Path(f"string.jsonl.{suffix}").write_bytes(bytes(pack(b'{"at":1774440000}\n{"at":"')) + filler)
Path("array.json.gz").write_bytes(gzip.compress(b'[{"at":') + gzip.compress(b"[" * MEGABYTE) * 2000)
Path("header.csv.gz").write_bytes(gzip.compress(b"at") + gzip.compress(b"," * MEGABYTE) * 2000)

schema = {"type": "record", "name": "E", "fields": [{"name": "at", "type": "long"}, {"name": "part", "type": "string"}]}
with open("block.avro", "wb") as file:
    fastavro.writer(file, schema, [{"at": 1774440000, "part": "x" * 450 * MEGABYTE}], codec="deflate")

options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
pq.write_table(pa.table({"at": [1774440000], "part": ["x" * 450 * MEGABYTE]}), "page.parquet", **options)

# Within every limit, but not all at once.
payloads = pa.table({"payload": ['{"at":1774440000,"text":"' + "x" * (MEGABYTE // 2) + '"}'] * 10})
pq.write_table(pa.concat_tables([payloads] * 100), "large-rows.parquet", write_batch_size=1, **options)
