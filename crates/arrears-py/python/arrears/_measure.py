"""The two questions that data is read for."""

from collections.abc import Sequence
from datetime import tzinfo

from . import _native
from ._data import Data, opened
from ._errors import warn
from ._options import Duration, Fields, Moment, text, texts
from ._results import Pricing, Profile


def disorder(
    data: Data,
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
    threads: int | None = None,
) -> Profile:
    """Measures how far out of order a source delivers, and who is responsible.

    Args:
        data: A file, folder, glob or s3:// address, a list of them, or a table with the Arrow stream interface.
        event_time: The field that says when each thing happened: a name or a dotted path. Without it, both times are
            guessed where their names make them obvious.
        receipt_time: The field that says when the accepting system wrote each record down.
        partition: The field that names the partition, each of which has a front of its own.
        by: Fields to break the figures down by, such as producer version or network.
        order: What gives arrival order: "file" for the order of the rows, "receipt", or a field such as an offset.
            By default, the receipt time if there is one.
        time_format: "s", "ms", "us", "ns", "excel" or a strftime pattern, or one for each time.
        tz: The zone of times that name none, and of the hour and weekday breakdowns.
        since: The first receipt time to take, or how long ago that was.
        until: The first receipt time to leave out, or how long ago that was.
        threads: How many to use, if not one for each core. Results do not depend on it.

    Raises:
        Error: The data or an argument cannot be used.
    """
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
        threads=threads,
    )
    with opened(data, fields) as (source, is_in_memory):
        answer, notes = _native.disorder(source, is_in_memory, fields)
    warn(notes)
    return Profile(answer)


def wait(
    data: Data,
    *,
    event_time: str | None = None,
    receipt_time: str | None = None,
    partition: str | None = None,
    by: str | Sequence[str] = (),
    engine: str | None = None,
    window: Duration | None = None,
    trigger: Duration | None = None,
    idle_timeout: Duration | None = None,
    wait: Duration | Sequence[Duration] = (),
    budget: Duration | None = None,
    max_loss: str | None = None,
    order: str | None = None,
    time_format: str | Sequence[str] = (),
    tz: str | tzinfo = "UTC",
    since: Moment | None = None,
    until: Moment | None = None,
    threads: int | None = None,
) -> Pricing:
    """Prices every watermark delay: what it would drop on your engine, and whose records.

    It takes every argument of `disorder`, and these. A duration is a timedelta, or text such as "30s".

    Args:
        engine: "flink", "spark", "kafka-streams" or "bounded". By default, each partition's own front.
        window: The length of the tumbling windows. Without it only late records are counted.
        trigger: Spark's trigger interval.
        idle_timeout: How long Flink lets a partition be silent before it stops holding the watermark.
        wait: Waits to price exactly.
        budget: The longest wait you can afford. Gives the loss.
        max_loss: The greatest share of records you can lose, such as "0.1%". Gives a wait that meets it on this data.

    Raises:
        Error: The data or an argument cannot be used.
    """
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
        threads=threads,
    )
    job = {
        "engine": text(engine),
        "window": text(window),
        "trigger": text(trigger),
        "idle_timeout": text(idle_timeout),
        "wait": texts(wait),
        "budget": text(budget),
        "max_loss": text(max_loss),
    }
    with opened(data, fields) as (source, is_in_memory):
        answer, notes = _native.wait(source, is_in_memory, fields, job)
    warn(notes)
    return Pricing(answer)
