"""Times `arrears lag` on 1,000 queues or consumers against a plain loop over each broker's usual Python client.

    scripts/python bench/queues/poll.py [--arrears target/release/arrears] [--count 1000] [--runs 5] [BROKER...]

It starts and stops the test brokers, and checks every tool's counts against what it loaded. arrears is timed as a whole
command. A loop is timed inside this process, so it pays for neither Python's start nor its imports.
"""

import argparse
import asyncio
import json
import random
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import nats
import pika
import redis
import requests
from nats.js.api import ConsumerConfig, StorageType

ROOT = Path(__file__).resolve().parents[2]
BROKERS = str(ROOT / "scripts/brokers")
USER, PASSWORD = "admin", "adm1n-s3cret"
BODY = b"x" * 200
GROUPS_PER_STREAM = 10
RECORDS = 100

Counts = dict[str, int]
T = TypeVar("T")


@dataclass
class Loaded:
    """What waits for each group, and the loops that can read that."""

    waiting: Counts
    loops: dict[str, Callable[[], Counts]]


def backlogs(count: int) -> Counts:
    chance = random.Random(1)
    return {f"group-{number}": chance.randrange(1, RECORDS) for number in range(count)}


def stream_of(group: str) -> str:
    return f"stream-{int(group.split('-')[1]) // GROUPS_PER_STREAM}"


def load_rabbitmq(address: str, count: int) -> Loaded:
    host, port = address.split(":")
    waiting = backlogs(count)
    with pika.BlockingConnection(pika.URLParameters(f"amqp://{USER}:{PASSWORD}@{host}:{int(port) + 1}")) as connection:
        channel = connection.channel()
        for name, records in waiting.items():
            channel.queue_declare(name, durable=True)
            for _ in range(records):
                channel.basic_publish("", name, BODY, pika.BasicProperties(timestamp=int(time.time())))

    def loop() -> Counts:
        with requests.Session() as session:
            session.auth, session.trust_env = (USER, PASSWORD), False
            queues = (session.get(f"http://{address}/api/queues/%2F/{name}").json() for name in waiting)
            return {queue["name"]: queue.get("messages_ready") for queue in queues}

    def listing() -> Counts:
        with requests.Session() as session:
            session.auth, session.trust_env = (USER, PASSWORD), False
            session.get(f"http://{address}/api/consumers/%2F").json()
            queues = session.get(f"http://{address}/api/queues/%2F").json()
            return {queue["name"]: queue.get("messages_ready") for queue in queues}

    while listing() != waiting:
        time.sleep(2)
    return Loaded(waiting, {"requests, a call for each queue": loop, "requests, one full listing": listing})


def load_nats(address: str, count: int) -> Loaded:
    url, waiting = f"nats://{USER}:{PASSWORD}@{address}", backlogs(count)

    async def load() -> None:
        async with await nats.connect(url) as client:
            streams = client.jetstream(timeout=60)
            for stream in sorted(set(map(stream_of, waiting))):
                await streams.add_stream(name=stream, subjects=[stream], storage=StorageType.FILE)
                await asyncio.gather(*(streams.publish(stream, BODY) for _ in range(RECORDS)))
            for name, records in waiting.items():
                policy: Any = "by_start_sequence"
                config = ConsumerConfig(durable_name=name, deliver_policy=policy, opt_start_seq=RECORDS + 1 - records)
                await streams.add_consumer(stream_of(name), config)

    async def loop() -> Counts:
        counts = {}
        async with await nats.connect(url) as client:
            streams = client.jetstream()
            for stream in await streams.streams_info():
                name = stream.config.name or ""
                for consumer in await streams.consumers_info(name):
                    counts[consumer.name] = consumer.num_pending or 0
                    if consumer.delivered and consumer.num_pending:
                        await streams.get_msg(name, consumer.delivered.stream_seq + 1)
        return counts

    asyncio.run(load())
    return Loaded(waiting, {"nats-py, with ages": lambda: asyncio.run(loop())})


def load_redis(address: str, count: int) -> Loaded:
    url, waiting = f"redis://{USER}:{PASSWORD}@{address}", backlogs(count)
    server: Any = redis.Redis.from_url(url)
    for stream in set(map(stream_of, waiting)):
        for _ in range(RECORDS):
            server.xadd(stream, {"body": BODY})
    for name, records in waiting.items():
        server.xgroup_create(stream_of(name), name, "0")
        server.xreadgroup(name, "worker", {stream_of(name): ">"}, count=RECORDS - records, noack=True)

    def loop(is_checked: bool) -> Counts:
        counts = {}
        client: Any = redis.Redis.from_url(url)
        for stream in client.scan_iter(_type="stream", count=5000):
            for group in client.xinfo_groups(stream):
                client.xinfo_consumers(stream, group["name"])
                entries = client.xrange(stream, b"(" + group["last-delivered-id"], count=1000 if is_checked else 1)
                counts[group["name"].decode()] = len(entries) if is_checked else group["lag"]
        client.close()
        return counts

    loops = {"redis-py, counting entries": lambda: loop(True), "redis-py, trusting lag": lambda: loop(False)}
    return Loaded(waiting, dict(loops))


def read_with(arrears: str, url: str) -> Callable[[], bytes]:
    return lambda: subprocess.run([arrears, "lag", url, "--json"], check=True, stdout=subprocess.PIPE).stdout


def median_time(read: Callable[[], T], runs: int) -> tuple[float, T]:
    """The median of some runs that follow one to warm up, and the last answer."""
    answer, times = read(), []
    for _ in range(runs):
        started = time.perf_counter()
        answer = read()
        times.append(time.perf_counter() - started)
    return statistics.median(times), answer


def compare(broker: str, arrears: str, count: int, runs: int) -> None:
    address = subprocess.run([BROKERS, "address", broker], check=True, capture_output=True, text=True).stdout.strip()
    loaded = {"rabbitmq": load_rabbitmq, "nats": load_nats, "redis": load_redis}[broker](address, count)
    ours, output = median_time(read_with(arrears, f"{broker}://{USER}:{PASSWORD}@{address}"), runs)
    groups = json.loads(output)["groups"]
    assert {group["name"]: group["unread"] for group in groups} == loaded.waiting, "arrears miscounted"
    assert all(group["max_age_ms"] for group in groups), "arrears lacks an age"
    print(f"| {broker} | arrears | {ours * 1000:.0f} ms | 1 |", flush=True)
    for name, loop in loaded.loops.items():
        theirs, counts = median_time(loop, runs)
        assert counts == loaded.waiting, f"{name} miscounted"
        print(f"| {broker} | {name} | {theirs * 1000:.0f} ms | {theirs / ours:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("brokers", nargs="*", default=["rabbitmq", "nats", "redis"])
    parser.add_argument("--arrears", default=str(ROOT / "target/release/arrears"))
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=5)
    flags = parser.parse_args()
    for broker in flags.brokers:
        subprocess.run([BROKERS, "down", broker], check=True)
        subprocess.run([BROKERS, "up", broker], check=True)
        try:
            compare(broker, flags.arrears, flags.count, flags.runs)
        finally:
            subprocess.run([BROKERS, "down", broker], check=True)


if __name__ == "__main__":
    main()
