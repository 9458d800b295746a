"""Gets the caller's data ready for the native module, so that only the needed columns are converted or computed."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Protocol, TypeAlias

from . import _options
from ._errors import Error
from ._options import Fields, Path


class ArrowStream(Protocol):
    """A table with the Arrow stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class LazyFrame(Protocol):
    """A Polars query."""

    def collect_schema(self) -> object: ...


Data: TypeAlias = Path | Sequence[Path] | ArrowStream | LazyFrame


def _is(data: object, module: str, *classes: str) -> bool:
    """Imports nothing: the data's own library is loaded already."""
    return module in sys.modules and isinstance(data, tuple(getattr(sys.modules[module], name) for name in classes))


@contextmanager
def opened(data: Any, fields: Fields) -> Iterator[tuple[object, bool]]:
    """Gives paths or an Arrow stream, and whether all of that stream is in memory already."""
    if _is(data, "polars", "DataFrame", "LazyFrame"):
        yield _from_polars(data, fields), True
    elif _is(data, "pandas", "DataFrame"):
        yield _from_pandas(data, fields), True
    elif _is(data, "pyarrow", "Table", "RecordBatch"):
        yield data.select(fields.needed(data.column_names)), True
    elif _is(data, "pyarrow", "RecordBatchReader"):
        with relayed(data.schema, data) as reader:
            yield reader, False
    elif _is(data, "duckdb", "DuckDBPyRelation"):
        yield data.project(", ".join(f"#{index + 1}" for index in fields.needed(data.columns))), False
    elif _is(data, "pyspark.sql", "DataFrame"):
        raise Error("a Spark DataFrame has no row order. Measure it with arrears.spark.disorder()")
    elif hasattr(data, "__arrow_c_stream__") and not (_is(data, "pandas", "Series") or _is(data, "polars", "Series")):
        yield data, False
    else:
        yield _paths(data), False


@contextmanager
def relayed(schema: object, batches: Any) -> Iterator[object]:
    """A stream of `batches`. What they raise reaches the caller as itself, where Arrow would pass on only its text."""
    import pyarrow

    failures: list[BaseException] = []

    def relay() -> Iterator[object]:
        try:
            for batch in batches:  # noqa: UP028 - `yield from` would close the caller's reader.
                yield batch
        except GeneratorExit:
            raise
        except BaseException as failure:
            failures.append(failure)
            raise

    try:
        yield pyarrow.RecordBatchReader.from_batches(schema, relay())
    except Error:
        if failures:
            raise failures[0] from None
        raise


def _from_polars(frame: Any, fields: Fields) -> object:
    import polars

    def portable(kind: Any) -> Any:
        """Polars exports these types in ways of its own, which other Arrow libraries refuse."""
        if isinstance(kind, polars.Struct):
            return polars.Struct({field.name: portable(field.dtype) for field in kind.fields})
        if isinstance(kind, polars.List | polars.Array):
            return kind if portable(kind.inner) == kind.inner else polars.List(portable(kind.inner))
        return polars.String if kind in (polars.Null, polars.Int128, polars.UInt128) else kind

    needed = fields.needed(frame.collect_schema().names())
    frame = frame.select(polars.nth(needed)).collect() if isinstance(frame, polars.LazyFrame) else frame[:, needed]
    objects = [column for column in frame if column.dtype == polars.Object]
    spelled = [polars.Series(column.name, list(map(_options.text, column)), polars.String) for column in objects]
    cast = [column.cast(portable(column.dtype)) for column in frame if portable(column.dtype) != column.dtype]
    return frame.with_columns(*spelled, *cast) if spelled or cast else frame


def _from_pandas(frame: Any, fields: Fields) -> object:
    """A named index counts as a column."""
    import pyarrow

    levels = [(name, level) for level, name in enumerate(frame.index.names) if name not in (None, *frame.columns)]
    names = [str(name) for name in (*frame.columns, *(name for name, _ in levels))]
    needed, width = fields.needed(names), len(frame.columns)

    def converted(index: int) -> object:
        values = frame.iloc[:, index] if index < width else frame.index.get_level_values(levels[index - width][1])
        with suppress(pyarrow.ArrowException, OverflowError):
            array = pyarrow.array(values, from_pandas=True)
            # Among objects, PyArrow would give every time the first one's zone, and take a number as microseconds.
            if not (values.dtype == object and pyarrow.types.is_temporal(array.type)):
                return array
        # Values that may be of mixed kinds are read as a CSV file would spell them.
        return pyarrow.array(values.astype("string"), from_pandas=True)

    return pyarrow.table([converted(index) for index in needed], names=[names[index] for index in needed])


def _paths(data: Any) -> list[str]:
    several = data if isinstance(data, list | tuple | Iterator) else [data]
    paths = []
    for one in several:
        if not isinstance(one, str | os.PathLike):
            raise TypeError(
                f"cannot measure a {type(one).__name__}. Give a path, a list of paths, or a table with the Arrow "
                "stream interface, as those of Polars, pandas, PyArrow and DuckDB have"
            )
        if os.fspath(one).startswith("kafka://"):
            raise Error("this package reads no brokers. Use the arrears command, or a Recorder in your consumer")
        paths.append(_options.path(one))
    if not paths:
        raise Error("the list of paths is empty")
    return paths
