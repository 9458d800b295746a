"""Turns arguments into the text that a flag would have. The native module reads that as the commands do."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta, timezone, tzinfo
from typing import TypeAlias

from . import _native

Duration: TypeAlias = str | timedelta
"""Such as "500ms", "30s" or "1h30m"."""

Moment: TypeAlias = str | date | timedelta
"""A time, or how long ago."""

Path: TypeAlias = str | os.PathLike[str]


def text(value: object) -> str | None:
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1)}us"
    if isinstance(value, date):
        return value.isoformat()
    return None if value is None else str(value)


def texts(values: object) -> list[str]:
    """Takes one value or several."""
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return [spelled for spelled in map(text, several) if spelled is not None]


def zone(tz: str | tzinfo) -> str:
    if isinstance(tz, timezone):
        return str(timezone(tz.utcoffset(None))).removeprefix("UTC") or "UTC"
    return str(tz)


def path(typed: Path) -> str:
    return os.path.expanduser(typed)


@dataclass(frozen=True)
class Fields:
    """What to take from the data."""

    event_time: str | None
    receipt_time: str | None
    partition: str | None
    by: list[str]
    order: str | None
    time_format: list[str]
    tz: str
    since: str | None
    until: str | None
    threads: str | None

    @classmethod
    def of(cls, *, by: object, time_format: object, tz: str | tzinfo, **others: object) -> "Fields":
        spelled = {keyword: text(value) for keyword, value in others.items()}
        return cls(by=texts(by), time_format=texts(time_format), tz=zone(tz), **spelled)

    def needed(self, columns: list[str]) -> list[int]:
        """The columns worth reading: all of them if a time is to be guessed, or if a message will have to list them."""
        order = None if (self.order or "").strip().lower() in ("", "file", "receipt") else self.order
        names = [self.event_time, self.receipt_time, self.partition, order, *self.by]
        found = [_native.locate(name, columns) for name in names if name is not None]
        if self.event_time is None or None in found:
            return list(range(len(columns)))
        # A column of this name is taken as the partition, or gets a note.
        found.append(_native.locate("partition", columns) if self.partition is None else None)
        return sorted({place[0] for place in found if place})
