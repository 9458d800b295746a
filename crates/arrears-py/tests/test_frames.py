"""Every kind of table gives the JSON that the command gives for the same records in a file."""

import json
import sqlite3
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from support import FIELDS, changed, command, shuffled

import arrears

JOB = {"engine": "flink", "window": "10s", "idle_timeout": "1m", "wait": ["0s", "5s"], "budget": "1m", "max_loss": "1%"}


def retyped(table, **types):
    return changed(table, **{name: table[name].cast(kind) for name, kind in types.items()})


def read_once(table, rows):
    return pa.RecordBatchReader.from_batches(table.schema, iter(table.to_batches(rows)))


def with_a_dictionary_for_each_chunk(table):
    chunks = [batch["network"].dictionary_encode(null_encoding="encode") for batch in table.to_batches(1000)]
    return changed(table, network=pa.chunked_array(chunks))


def in_duckdb(table, columns="*"):
    connection = duckdb.connect()
    connection.execute("SET TimeZone = 'America/New_York'")
    connection.from_arrow(table).create("events")
    return connection.sql(f"SELECT {columns} FROM events")


class OnlyTheInterface:
    def __init__(self, table):
        self.__arrow_c_stream__ = table.__arrow_c_stream__


KINDS = {
    "pyarrow": lambda table: table,
    "pyarrow batch": lambda table: table.combine_chunks().to_batches()[0],
    "pyarrow small chunks": lambda table: pa.Table.from_batches(table.to_batches(37)),
    "pyarrow slice": lambda table: pa.concat_tables([table[:13], table, table[:5]]).combine_chunks()[13:-5],
    "pyarrow views": lambda table: retyped(table, network=pa.string_view(), version=pa.large_string(), part=pa.uint8()),
    "pyarrow dictionaries": with_a_dictionary_for_each_chunk,
    "pyarrow nanoseconds": lambda table: retyped(
        table, at=pa.timestamp("ns", "Asia/Kolkata"), received=pa.timestamp("ns"), network=pa.binary()
    ),
    "pyarrow epoch numbers": lambda table: retyped(table, at=pa.int64(), received=pa.int64(), part=pa.int16()),
    "pyarrow reader": lambda table: read_once(table, 5000),
    "pyarrow reader of small batches": lambda table: read_once(table, 37),
    "pyarrow reader of one batch": lambda table: read_once(table.combine_chunks(), None),
    "any other stream": OnlyTheInterface,
    "polars": pl.from_arrow,
    "polars lazy": lambda table: pl.from_arrow(table).lazy(),
    "polars batches": lambda table: pl.from_arrow(table).lazy().collect_batches(),
    "polars categories": lambda table: pl.from_arrow(table).with_columns(
        pl.col("network").cast(pl.Categorical),
        pl.col("part").cast(pl.Int128),
        pl.col("version").cast(pl.Enum(["unused", "5.2", "5.1"])),
        pl.col("at").dt.convert_time_zone("Europe/Berlin").dt.cast_time_unit("ns"),
    ),
    "polars text": lambda table: pl.from_arrow(table).with_columns(pl.col(pl.Datetime).dt.to_string("iso:strict")),
    "pandas": lambda table: table.to_pandas(),
    "pandas objects": lambda table: table.to_pandas().astype({"network": object}).assign(unreadable=object()),
    "pandas categories": lambda table: table.to_pandas().astype({"network": "category", "part": "Int64"}),
    "pandas arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas index": lambda table: table.to_pandas().set_index(["received", "network"]),
    "pandas index beside its column": lambda table: table.to_pandas().set_index("at", drop=False),
    "duckdb": in_duckdb,
    "duckdb types": lambda table: in_duckdb(
        table, "* REPLACE (version::ENUM('5.1', '5.2') AS version, part::HUGEINT AS part, epoch_ns(\"at\") AS \"at\")"
    ),
}


@pytest.fixture(scope="module")
def expected(table, saved):
    return command("disorder", saved(table), **FIELDS)


@pytest.mark.parametrize("kind", KINDS)
def test_disorder_is_the_commands(kind, table, expected):
    assert expected["skipped"] > 0 and "(none)" in expected["by"]["partition"]
    # Compared as text, so that the order of keys counts too.
    assert json.dumps(arrears.disorder(KINDS[kind](table), **FIELDS).to_dict()) == json.dumps(expected)


@pytest.mark.parametrize("kind", ["pyarrow", "pyarrow reader", "polars", "pandas", "duckdb"])
def test_rows_are_put_in_receipt_order(kind, table, expected):
    assert arrears.disorder(KINDS[kind](shuffled(table)), **FIELDS, threads=3).to_dict() == expected


def test_a_stream_that_falls_out_of_order_only_at_its_end(table, expected):
    late = pa.concat_tables([table[1:], table[:1]])
    assert arrears.disorder(read_once(late, 5000), **FIELDS).to_dict() == expected


def test_a_duckdb_relation_keeps_its_own_order(table, saved):
    fields = {"event_time": "at", "partition": "part"}
    relation = in_duckdb(shuffled(table)).order("id")
    assert arrears.disorder(relation, **fields).to_dict() == command("disorder", saved(table), **fields)


def test_wait_is_the_commands(table, saved):
    expected = command("wait", saved(table), **FIELDS, **JOB)
    assert expected["waits"][0]["dropped"] > expected["budget"]["dropped"] > 0
    for kind in ["pyarrow reader", "polars", "pandas", "duckdb"]:
        assert arrears.wait(KINDS[kind](table), **FIELDS, **JOB).to_dict() == expected, kind


def test_paths_are_read_as_the_command_reads_them(small, saved, monkeypatch):
    path = saved(small)
    monkeypatch.setenv("HOME", str(path.parent))
    expected = command("disorder", path, **FIELDS)
    for data in [path, str(path), [path], path.parent, path.parent.glob("*"), "~/*.parquet"]:
        assert arrears.disorder(data, **FIELDS).to_dict() == expected


@pytest.mark.parametrize("convert", [lambda table: table, pl.from_arrow, pa.Table.to_pandas, in_duckdb])
def test_paths_lead_into_structs_and_json(convert, small, saved):
    body = pa.StructArray.from_arrays(
        [small["at"].combine_chunks(), small["network"].combine_chunks()],
        ["at", "network"],
        mask=pa.array([row % 500 == 1 for row in range(len(small))]),
    )
    payload = [json.dumps({"version": version}) for version in small["version"].to_pylist()]
    nested = pa.table({"Body": body, "payload": payload, "received": small["received"]})[7:]
    fields = {"event_time": "body.at", "receipt_time": "received", "by": ["body.network", "payload.version"]}
    assert arrears.disorder(convert(nested), **fields).to_dict() == command("disorder", saved(nested), **fields)


@pytest.mark.parametrize(
    "options",
    [
        {"event_time": "at", "partition": "part"},
        {"event_time": "at", "partition": "part", "order": "offset"},
        {"event_time": "at", "order": "id"},
        {**FIELDS, "order": "file", "tz": "America/Sao_Paulo"},
        {**FIELDS, "since": "2026-03-25T13:00:00Z", "until": "2026-03-25 19:00", "tz": "+02:00"},
    ],
)
def test_options_mean_what_the_flags_mean(options, table, saved):
    expected = command("disorder", saved(table), **options)
    assert arrears.disorder(pl.from_arrow(table), **options).to_dict() == expected
    assert arrears.disorder(read_once(table, 5000), **options).to_dict() == expected


def test_options_take_pythons_own_types(small):
    def measured(**options):
        return arrears.wait(small, **{**FIELDS, **options}).to_dict()

    start = datetime(2026, 3, 25, 12, 2, tzinfo=UTC)
    assert measured(since=start, by="network") == measured(since="2026-03-25T12:02:00Z", by=("network",)) != measured()
    assert measured(wait=timedelta(seconds=1.5), window=pd.Timedelta("1min")) == measured(wait=["1500ms"], window="1m")
    assert measured(until=timedelta(0)) == measured(until="0s")
    for tz, name in [
        (UTC, "UTC"),
        (ZoneInfo("Asia/Tokyo"), "Asia/Tokyo"),
        (timezone(timedelta(hours=-3), "X"), "-03:00"),
    ]:
        assert (
            arrears.disorder(small, **FIELDS, tz=tz).to_dict() == arrears.disorder(small, **FIELDS, tz=name).to_dict()
        )


def test_times_without_a_zone_are_in_tz(small):
    local = changed(small, at=pc.local_timestamp(small["at"].cast(pa.timestamp("ms", "Asia/Tokyo"))))
    expected = arrears.disorder(small, **FIELDS, tz="Asia/Tokyo").to_dict()
    assert arrears.disorder(local.to_pandas(), **FIELDS, tz="Asia/Tokyo").to_dict() == expected


def test_a_named_range_index_and_mixed_values():
    frame = pd.DataFrame({"at": pd.to_datetime([1774440009, 1774440001], unit="s"), 7: ["a", 1]})
    frame.index = pd.RangeIndex(1, -1, -1, name="offset")
    result = arrears.disorder(frame, event_time="at", order="offset", by="7").to_dict()
    assert (result["disorder"]["max_ms"], sorted(result["by"]["7"])) == (0, ["1", "a"])


def test_objects_of_mixed_kinds_each_keep_their_meaning():
    noon = [datetime(2026, 3, 25, 12, tzinfo=UTC), datetime.fromisoformat("2026-03-25 13:00"), 1774440000, None]
    for times in noon[:2], noon[1::-1], noon:
        for frame in pd.DataFrame({"at": times}), pl.DataFrame({"at": pl.Series(times, dtype=pl.Object)}):
            result = arrears.disorder(frame, event_time="at", tz="+01:00").to_dict()
            assert result["span"] == {"first": "2026-03-25T12:00:00Z", "last": "2026-03-25T12:00:00Z"}


def test_a_column_of_nothing_but_nulls(small):
    frame = pl.from_arrow(small).with_columns(nothing=None, body=pl.struct("at", nothing=None, empty=pl.lit([])))
    for data in [frame, frame.to_arrow(), frame.to_pandas()]:
        result = arrears.disorder(data, event_time="body.at", by=["nothing", "body.nothing"]).to_dict()
        assert list(result["by"]["nothing"]) == list(result["by"]["body.nothing"]) == ["(none)"]


def test_guesses_are_warnings_with_the_arguments_to_paste(small):
    frame = pl.from_arrow(small).rename({"at": "event_time", "part": "partition"})
    with pytest.warns(arrears.Note) as notes:
        arrears.disorder(frame)
    assert [str(note.message) for note in notes] == [
        'Going by the field names: event_time="event_time", receipt_time="received"',
        'All records share one front. For a front on each partition, add partition="partition"',
    ]
    assert notes[0].filename == __file__
    with pytest.warns(arrears.Note, match="Taking the field `partition`"):
        assert len(arrears.disorder(frame, event_time="event_time").to_dict()["by"]["partition"]) == 5


def test_a_generator_runs_on_the_callers_thread(table, expected):
    only_on_this_thread = sqlite3.connect(":memory:")
    batches = (batch for batch in table.to_batches(5000) if only_on_this_thread.execute("SELECT 1"))
    assert arrears.disorder(pa.RecordBatchReader.from_batches(table.schema, batches), **FIELDS).to_dict() == expected
