"""Disorder measured inside a consumer, for prometheus_client."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, Any

from . import _native
from ._options import texts, zone

if TYPE_CHECKING:
    from typing_extensions import Self


class Recorder(_native.Recorder):
    """Live histograms of one stream's disorder. Any thread may call `record`.

    It is a collector: pass it to `prometheus_client.REGISTRY.register`.

    Args:
        by: The names of the fields to break the histogram down by.
        labels: Labels for all its series, such as the topic.
        max_values: How many values of each field have series of their own. The rest are `(overflow)`.
        time_format: "s", "ms", "us", "ns" or a strftime pattern. By default a number's size gives its unit.
        tz: The zone of times that name none.
    """

    def __new__(
        cls,
        by: str | Sequence[str] = (),
        *,
        labels: Mapping[str, object] | None = None,
        max_values: int = _native.Recorder.DEFAULT_MAX_VALUES,
        time_format: str | None = None,
        tz: str | tzinfo = "UTC",
    ) -> "Self":
        spelled = {name: str(value) for name, value in (labels or {}).items()}
        return super().__new__(cls, texts(by), spelled, max_values, time_format, zone(tz))

    def collect(self) -> Iterable[Any]:
        """The metric families, for prometheus_client."""
        return Collector(self).collect()


class Collector:
    """Several recorders as one collector, since a registry takes each metric's name once. Their labels must differ."""

    def __init__(self, *recorders: Recorder) -> None:
        self._recorders: list[_native.Recorder] = list(recorders)

    def add(self, recorder: Recorder) -> None:
        """Takes one more, from the next scrape on."""
        self._recorders.append(recorder)

    def collect(self) -> Iterable[Any]:
        """The metric families, for prometheus_client."""
        from prometheus_client.parser import text_string_to_metric_families

        return text_string_to_metric_families(_native.scrape(self._recorders))
