"""Disorder measured on Spark's executors, each of which needs this package and PyArrow."""

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import tzinfo
from functools import partial
from typing import NamedTuple

import pyarrow
from pyspark import TaskContext
from pyspark.sql import Column, DataFrame, functions, types

from . import _native
from ._data import relayed
from ._errors import Error, warn
from ._options import Fields, Moment
from ._results import Profile

__all__ = ["disorder"]

_SAMPLE_ROWS = 1000
# What one task returns. A refusal is a row, because Spark would retry an exception and bury its message.
_OUTCOME = "part binary, refusal string"


def disorder(
    df: DataFrame,
    *,
    event_time: str | None = None,
    receipt_time: str | None = None,
    partition: str | None = None,
    by: str | Sequence[str] = (),
    order: str | None = None,
    time_format: str | Sequence[str] = (),
    tz: str | tzinfo = "UTC",
    since: Moment | None = None,
    until: Moment | None = None,
) -> Profile:
    """Measures how far out of order a source delivers, with each partition on one executor.

    The arguments are those of `arrears.disorder`. A DataFrame has no row order, so give `order` a column such as the
    offset, or give `receipt_time`. Figures that span partitions are left out.

    Raises:
        Error: The data or an argument cannot be used, or nothing says which of two records arrived first.
    """
    if df.isStreaming:
        raise Error("a streaming DataFrame has no end. Read a stored span of it with spark.read")
    fields = Fields.of(
        event_time=event_time,
        receipt_time=receipt_time,
        partition=partition,
        by=by,
        order=order,
        time_format=time_format,
        tz=tz,
        since=since,
        until=until,
        threads=None,
    )
    leaves = _needed(list(_leaves(df.schema)), fields)
    sample = _sample(df, leaves, fields)
    settled, notes = _native.settle(sample, fields)
    warn(notes)
    fields = replace(fields, **settled)
    leaves = _needed(leaves, fields)

    rows = _select(df, leaves)
    grouped = rows.repartition(1) if fields.partition is None else rows.repartition(_group(leaves, fields.partition))
    outcomes = grouped.mapInArrow(partial(_measure, _names(leaves), sample, fields), _OUTCOME).collect()
    for outcome in outcomes:
        if outcome.refusal is not None:
            raise Error(outcome.refusal)
    return Profile(_native.join_parts([bytes(outcome.part) for outcome in outcomes], sample, fields))


class _Leaf(NamedTuple):
    """A column that is not a struct, under its dotted path."""

    name: str
    column: Column
    type: types.DataType


def _leaves(struct: types.StructType, parents: tuple[str, ...] = ()) -> Iterator[_Leaf]:
    for field in struct.fields:
        path = (*parents, field.name)
        if isinstance(field.dataType, types.StructType):
            yield from _leaves(field.dataType, path)
        else:
            quoted = ".".join("`" + name.replace("`", "``") + "`" for name in path)
            yield _Leaf(".".join(path), functions.col(quoted), field.dataType)


def _names(leaves: list[_Leaf]) -> list[str]:
    return [leaf.name for leaf in leaves]


def _needed(leaves: list[_Leaf], fields: Fields) -> list[_Leaf]:
    return [leaves[index] for index in fields.needed(_names(leaves))]


def _position(leaves: list[_Leaf], name: str) -> int | None:
    """That of the leaf which is the whole of a field, and does not merely hold it."""
    place = _native.locate(name, _names(leaves))
    return place[0] if place and not place[1] else None


def _select(df: DataFrame, leaves: list[_Leaf]) -> DataFrame:
    """The columns are named by position, because mapInArrow fails on a name with a dot."""
    return df.select([leaf.column.alias(f"c{position}") for position, leaf in enumerate(leaves)])


def _sample(df: DataFrame, leaves: list[_Leaf], fields: Fields) -> pyarrow.Table:
    """Rows from which every task settles what the times mean. Timestamps need none, which saves a job."""
    positions = [_position(leaves, name) for name in (fields.event_time, fields.receipt_time) if name is not None]
    times = [leaves[position] for position in positions if position is not None]
    typed = [leaf for leaf in times if isinstance(leaf.type, types.TimestampType | types.TimestampNTZType)]
    needs_rows = fields.event_time is None or len(typed) < len(positions)
    for leaf in times:
        df = df.where(leaf.column.isNotNull())
    return _select(df, leaves).limit(_SAMPLE_ROWS if needs_rows else 0).toArrow().rename_columns(_names(leaves))


def _group(leaves: list[_Leaf], partition: str) -> Column:
    """A key that is the same for all the values that name one partition, such as "3", " 3" and "3.0"."""
    position = _position(leaves, partition)
    if position is None:
        raise Error(
            f"partition= needs a column or a struct's field, and `{partition}` is neither. If it is inside a map or "
            "JSON, give it a column first, as with get_json_object"
        )
    column = functions.col(f"c{position}")
    if isinstance(leaves[position].type, types.NumericType):
        return column
    name = functions.substring_index(functions.btrim(column.cast("string"), functions.lit(" \t\n\f\r")), ".0", 1)
    return functions.when(name != "(none)", name).otherwise("")


def _measure(
    names: list[str], sample: pyarrow.Table, fields: Fields, batches: Iterator[pyarrow.RecordBatch]
) -> Iterator[pyarrow.RecordBatch]:
    """Runs on an executor. The native code sorts, since only it can order times in every spelling."""
    batches = (batch.rename_columns(names) for batch in batches)
    first = next(batches, None)
    if first is None:
        return
    task = TaskContext.get()
    fields = replace(fields, threads=str(max(1, int(task.cpus()))) if task else None)
    part, refusal = None, None
    try:
        with _spilling_beside_spark(), relayed(first.schema, itertools.chain([first], batches)) as rows:
            part = _native.measure_part(rows, sample, fields)
    except Error as error:
        refusal = str(error)
    yield pyarrow.record_batch({"part": pyarrow.array([part], "binary"), "refusal": pyarrow.array([refusal], "string")})


@contextmanager
def _spilling_beside_spark() -> Iterator[None]:
    """An executor's large disks are Spark's local folders, and its /tmp may be small."""
    folder, before = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0], os.environ.get("TMPDIR")
    if not folder or before:
        yield
        return
    os.environ["TMPDIR"] = folder
    try:
        yield
    finally:
        del os.environ["TMPDIR"]
