import pyarrow.parquet as pq
import pytest
from support import events


@pytest.fixture(scope="session")
def table():
    """Longer than the part of a stream that is kept for a second look."""
    return events(140_000)


@pytest.fixture(scope="session")
def small():
    return events(3000)


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Writes a table as a Parquet file."""

    def save(table):
        path = tmp_path_factory.mktemp("events") / "events.parquet"
        pq.write_table(table, path)
        return path

    return save
