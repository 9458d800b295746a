"""The recorder, under prometheus_client."""

import subprocess
import threading
from collections import Counter
from datetime import UTC, datetime
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pandas as pd
import pytest
from prometheus_client import CollectorRegistry, start_http_server
from support import FIELDS, ROOT

import arrears


def registered(collector):
    registry = CollectorRegistry(auto_describe=True)
    registry.register(collector)
    return registry


def test_it_counts_what_disorder_counts(small):
    recorder = arrears.Recorder(FIELDS["by"], labels={"topic": "orders"})
    registry = registered(recorder)
    delays = [recorder.record(row["part"], row["at"], row["network"], row["version"]) for row in small.to_pylist()]

    def sample(name, **labels):
        return registry.get_sample_value(f"arrears_disorder_{name}", {"topic": "orders", **labels})

    profile = arrears.disorder(small, **FIELDS).to_dict()
    assert sample("skipped_records_total") == profile["skipped"] == delays.count(None) > 0
    delays = [delay for delay in delays if delay is not None]
    assert round(max(delays) * 1000) == profile["disorder"]["max_ms"]
    assert sample("seconds_sum") == pytest.approx(sum(delays))
    assert sample("seconds_bucket", le="5") == sum(delay <= 5 for delay in delays)
    for field in FIELDS["by"]:
        for value, figures in profile["by"][field].items():
            count = sample("by_seconds_count", field=field, value=value)
            in_order = sample("by_seconds_bucket", field=field, value=value, le="0")
            assert (count, count - in_order) == (figures["count"], figures["out_of_order"])


@pytest.mark.parametrize(
    "time",
    [
        1774440000,
        1774440000.0,
        1774440000_000,
        1774440000_000_000_000,
        np.int64(1774440000_000),
        np.datetime64("2026-03-25T13:00:00"),
        "2026-03-25T14:00:00+02:00",
        b"1774440000000",
        datetime(2026, 3, 25, 12, tzinfo=UTC),
        datetime(2026, 3, 25, 13),
        pd.Timestamp("2026-03-25 21:00", tz="Asia/Tokyo"),
    ],
)
def test_times_in_any_spelling(time):
    recorder = arrears.Recorder(tz="Europe/Berlin")
    recorder.record(("orders", 0), "2026-03-25T12:00:02.5Z")
    assert recorder.record(("orders", 0), time) == 2.5


def test_a_bad_time_is_skipped_and_moves_no_front():
    recorder = arrears.Recorder()
    bad = [None, -1, 0, 10**30, float("nan"), float("inf"), "soon", "04/03/2026 10:00", "\ud800", pd.NaT, {}, True]
    assert [recorder.record(0, time) for time in bad] == [None] * len(bad)
    assert recorder.record(0, 1774440000) == 0
    assert registered(recorder).get_sample_value("arrears_disorder_skipped_records_total") == len(bad)


def test_time_format_and_forget():
    recorder = arrears.Recorder(time_format="ms")
    assert [recorder.record("shard-1", time) for time in (900, 400)] == [0, 0.5]
    recorder.forget("shard-1")
    assert recorder.record("shard-1", 100) == 0


def test_mistakes_in_the_call_raise():
    with pytest.raises(TypeError, match="a value for each field of by=: 1, not 0"):
        arrears.Recorder("network").record(0, 1774440000)
    with pytest.raises(arrears.Error, match="`le` cannot name a label"):
        arrears.Recorder(labels={"le": 1})


def test_threads_lose_no_record():
    recorder = arrears.Recorder("thread", max_values=2)

    def consume(thread):
        for second in range(5000):
            recorder.record(thread, 1774440000 + second, thread)

    threads = [threading.Thread(target=consume, args=[number]) for number in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    samples = [sample for family in recorder.collect() for sample in family.samples if sample.labels.get("le") == "0"]
    assert sorted(sample.value for sample in samples) == [5000, 5000, 10_000, 20_000]


def test_promtool_accepts_a_scrape_of_several_recorders():
    values = ['"} 1\n\\ x', b"\xffheader", "\ud800", None, 5, "żółć"]
    collector = arrears.Collector()
    registry = registered(collector)
    for topic in "orders", "clicks":
        collector.add(recorder := arrears.Recorder("any field", labels={"topic": topic}))
        for value in values:
            recorder.record(0, 1774440000, value)
    server, thread = start_http_server(0, addr="127.0.0.1", registry=registry)
    try:
        body = build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{server.server_port}/metrics").read()
    finally:
        server.shutdown()
        server.server_close()
        thread.join()
    folder = subprocess.check_output([ROOT / "scripts/setup", "prometheus"], text=True).strip()
    subprocess.run([f"{folder}/promtool", "check", "metrics"], input=body, check=True)
    samples = [sample for family in registry.collect() for sample in family.samples]
    seen = Counter(sample.labels["value"] for sample in samples if sample.name.endswith("by_seconds_count"))
    assert len(seen) == len(values) and set(seen.values()) == {2}
    assert {'"} 1\n\\ x', "\\xffheader", "(none)", "5", "żółć"} < set(seen)
