"""Bad input raises an ordinary exception, with the command's message in Python's words."""

import re

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from support import FIELDS, changed, run

import arrears


def refusal(call, *arguments, **options):
    with pytest.raises(arrears.Error) as raised:
        call(*arguments, **options)
    assert not re.search(r"--[a-z]", str(raised.value))
    return str(raised.value)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"event_time": "when"}, "the data: there is no field `when` for event_time=. The fields are: id, at, rec"),
        ({"by": "region"}, "there is no field `region` for by="),
        ({"receipt_time": None, "order": "receipt"}, 'order="receipt" needs receipt_time='),
        ({"receipt_time": None, "since": "2h"}, "since= and until= select by arrival, so they need receipt_time="),
        ({"since": "soon"}, "since= is `soon`. Give a time"),
        ({"until": "2020-01-01"}, "none of its 3,000 records was received between since= and until="),
        ({"event_time": "id"}, "the data, row 0: `id` is `0`, too small to tell its unit. Give time_format= s, ms"),
        ({"event_time": "network"}, "cannot be read"),
        ({"tz": "Mars"}, "invalid value `Mars` for tz=: give a zone"),
        ({"time_format": "iso"}, "invalid value `iso` for time_format="),
        ({"threads": 0}, "invalid value `0` for threads="),
        ({"engine": "storm"}, "engine= is `storm`. Give one of flink, spark, kafka-streams, bounded"),
        ({"engine": "spark"}, 'engine="spark" needs trigger=: the job'),
        ({"idle_timeout": "1s"}, 'idle_timeout= only applies to engine="flink"'),
        ({"window": "0s"}, "above zero"),
        ({"wait": [30]}, "invalid value `30` for wait=: give a number and a unit"),
        ({"max_loss": 0.1}, "invalid value `0.1` for max_loss=: give a percentage with its sign"),
    ],
)
def test_bad_arguments(options, words, small):
    assert words in refusal(arrears.wait, pl.from_arrow(small), **{**FIELDS, **options})


def test_bad_tables(small):
    def message(data, **options):
        return refusal(arrears.disorder, data, **options)

    assert message(small[:0], **FIELDS) == "the data: it is empty, with no records"
    assert "none of its 3,000 records has a value" in message(changed(small, at=pa.nulls(3000)), **FIELDS)
    assert "is of type List" in message(changed(small, network=pa.array([[1]] * 3000)), **FIELDS)
    assert "could be column" in message(small.append_column("at", small["id"]), **FIELDS)
    assert "cannot read the data as an Arrow table" in message(small["at"], event_time="at")
    assert 'insist with order="file"' in message(small[::-1], event_time="at")
    assert 'For example:\n  event_time="at", receipt_time="received"' in message(
        small.append_column("sent", small["at"])
    )


def test_an_unreadable_row_is_skipped_and_named(small):
    times = pc.strftime(small["at"]).to_pylist()
    times[2500] = "\x1b[2Jyesterday"
    result = arrears.disorder(pa.Table.from_batches(changed(small, at=pa.array(times)).to_batches(99)), **FIELDS)
    assert result.to_dict()["skipped_by_cause"]["unreadable"] == 1
    assert r"row 2500: `at` is `\u{1b}[2Jyesterday`" in " ".join(result.to_text().split())


def test_bad_files_get_the_commands_message(small, saved, tmp_path, capfd):
    whole = saved(small).read_bytes()
    for name, content in [("cut.parquet", whole[:-9]), ("holed.parquet", whole[:99] + whole[999:]), ("empty", b"")]:
        (tmp_path / name).write_bytes(content)
    for path in [*tmp_path.iterdir(), tmp_path / "missing"]:
        assert f"error: {refusal(arrears.disorder, path, **FIELDS)}\n" == run("disorder", path, **FIELDS).stderr
    assert "arrears.disorder(…).save(path)" in refusal(arrears.load, tmp_path / "empty")
    assert "reads no brokers" in refusal(arrears.disorder, "kafka://127.0.0.1:1/topic")
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("data", [None, 3, b"a.csv", {"at": [1]}, [{"at": 1}], pl.Series("at", [1])])
def test_what_is_no_data_is_a_type_error(data):
    with pytest.raises(TypeError, match="Give a path, a list of paths, or a table"):
        arrears.disorder(data)


def test_a_stream_that_fails_gives_its_own_exception_and_no_result(table):
    def batches():
        yield from table.to_batches(5000)
        raise ConnectionError("the cursor was lost")

    with pytest.raises(ConnectionError, match="the cursor was lost"):
        arrears.disorder(pa.RecordBatchReader.from_batches(table.schema, batches()), **FIELDS)


def test_a_stream_that_was_read_already_is_empty(small):
    reader = small.to_reader()
    arrears.disorder(reader, **FIELDS)
    assert "empty" in refusal(arrears.disorder, reader, **FIELDS)
