"""Times a purge and a restore on RabbitMQ, NATS and Redis, beside a plain loop over each broker's usual client.

    cargo build --release && scripts/brokers up rabbitmq nats redis && scripts/python bench/capture/purge.py

The loop is as safe as arrears: it takes 1,000 records, writes and syncs them, and only then has them removed. To
restore, it waits for the broker's confirmation of every 1,000. arrears is timed as a whole process, and the loop
without Python's start.
"""

import argparse
import asyncio
import os
import pickle
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, Protocol

import nats
import pika
import redis

ROOT = Path(__file__).resolve().parents[2]
PASSWORD = "adm1n-s3cret"
BATCH = 1000
Batch = list[Any]


def port(broker: str) -> int:
    return int(subprocess.check_output([ROOT / "scripts/brokers", "address", broker], text=True).split(":")[1])


class Backlog(Protocol):
    url: str

    def record(self, body: bytes) -> Any: ...
    def publish(self, batch: Batch) -> None: ...
    def purge(self, keep: Callable[[Batch], None]) -> None: ...
    def count(self) -> int: ...
    def delete(self) -> None: ...


class RabbitMq:
    def __init__(self, name: str, kind: str) -> None:
        self.name, self.url = name, f"rabbitmq://admin@127.0.0.1:{port('rabbitmq')}"
        amqp = f"amqp://admin:{PASSWORD}@127.0.0.1:{port('rabbitmq') + 1}/%2f?heartbeat=0"
        self.connection = pika.BlockingConnection(pika.URLParameters(amqp))
        self.channel: Any = self.connection.channel()
        self.sender = self.connection.channel()
        self.channel.queue_declare(name, durable=True, arguments={"x-queue-type": kind})
        # This client confirms only one record at a time, so a transaction is its way to batch.
        self.sender.tx_select()

    def record(self, body: bytes) -> Any:
        return body, pika.BasicProperties(delivery_mode=2, headers={"trace": "abc"})

    def publish(self, batch: Batch) -> None:
        for body, properties in batch:
            self.sender.basic_publish("", self.name, body, properties)
        self.sender.tx_commit()

    def purge(self, keep: Callable[[Batch], None]) -> None:
        left, batch = self.count(), []
        self.channel.basic_qos(prefetch_count=BATCH)
        for method, properties, body in self.channel.consume(self.name):
            batch.append((body, properties))
            if len(batch) == min(BATCH, left):
                keep(batch)
                self.channel.basic_ack(method.delivery_tag, multiple=True)
                left, batch = left - len(batch), []
                if not left:
                    break
        self.channel.cancel()

    def count(self) -> int:
        return int(self.channel.queue_declare(self.name, passive=True).method.message_count)

    def delete(self) -> None:
        self.channel.queue_delete(self.name)
        self.connection.close()


class Nats:
    def __init__(self, name: str) -> None:
        self.name, self.url, self.loop = name, f"nats://admin:@127.0.0.1:{port('nats')}", asyncio.new_event_loop()
        self.client = self.run(nats.connect(f"127.0.0.1:{port('nats')}", user="admin", password=PASSWORD))
        self.streams = self.client.jetstream(timeout=60)
        self.run(self.streams.add_stream(name=name, subjects=[name]))

    def run(self, work: Awaitable[Any]) -> Any:
        return self.loop.run_until_complete(work)

    def record(self, body: bytes) -> Any:
        return self.name, body, {"trace": "abc"}

    def publish(self, batch: Batch) -> None:
        async def send() -> None:
            sent = [await self.streams.publish_async(to, body, headers=headers) for to, body, headers in batch]
            await asyncio.gather(*sent)

        self.run(send())

    def purge(self, keep: Callable[[Batch], None]) -> None:
        config = nats.js.api.ConsumerConfig(ack_policy=nats.js.api.AckPolicy.ALL)
        reader, left = self.run(self.streams.pull_subscribe(self.name, config=config)), self.count()
        while left:
            messages = self.run(reader.fetch(min(BATCH, left), timeout=60))
            keep([(message.subject, message.data, message.headers) for message in messages])
            self.run(messages[-1].ack())
            left -= len(messages)
        self.run(self.streams.purge_stream(self.name, seq=messages[-1].metadata.sequence.stream + 1))

    def count(self) -> int:
        return int(self.run(self.streams.stream_info(self.name)).state.messages)

    def delete(self) -> None:
        self.run(self.streams.delete_stream(self.name))
        self.run(self.client.close())


class Redis:
    def __init__(self, name: str) -> None:
        self.name, self.url = name, f"redis://127.0.0.1:{port('redis')}"
        self.client: Any = redis.Redis("127.0.0.1", port("redis"), password=PASSWORD)

    def record(self, body: bytes) -> Any:
        return {"body": body, "trace": "abc"}

    def publish(self, batch: Batch) -> None:
        pipeline = self.client.pipeline(transaction=False)
        for fields in batch:
            pipeline.xadd(self.name, fields)
        pipeline.execute()

    def purge(self, keep: Callable[[Batch], None]) -> None:
        while entries := self.client.xrange(self.name, count=BATCH):
            keep([fields for _, fields in entries])
            milliseconds, counter = entries[-1][0].decode().split("-")
            self.client.xtrim(self.name, minid=f"{milliseconds}-{int(counter) + 1}", approximate=False)

    def count(self) -> int:
        return int(self.client.xlen(self.name))

    def delete(self) -> None:
        self.client.delete(self.name)


BACKLOGS: dict[str, Callable[[str], Backlog]] = {
    "RabbitMQ classic": partial(RabbitMq, kind="classic"),
    "RabbitMQ quorum": partial(RabbitMq, kind="quorum"),
    "NATS": Nats,
    "Redis": Redis,
}


def keep(file: IO[bytes], batch: Batch) -> None:
    pickle.dump(batch, file)
    file.flush()
    os.fdatasync(file.fileno())


def kept(file: IO[bytes]) -> Iterator[Batch]:
    end = file.tell()
    file.seek(0)
    while file.tell() < end:
        yield pickle.load(file)


def measure(backlog: Backlog, name: str, records: int, size: int, binary: Path) -> list[float]:
    """The seconds for the purge of arrears, its restore, the loop's purge, and the loop's restore."""
    for _ in range(records // BATCH):
        backlog.publish([backlog.record(os.urandom(size)) for _ in range(BATCH)])
    passwords = {f"ARREARS_{broker}_PASSWORD": PASSWORD for broker in ("RABBITMQ", "NATS", "REDIS")}
    with tempfile.TemporaryDirectory() as state, tempfile.TemporaryFile() as file:

        def arrears(*arguments: str) -> None:
            command = [str(binary), *arguments, "--execute", "--yes", "--state-dir", state, "--timeout", "60s"]
            subprocess.run(command, capture_output=True, check=True, env=os.environ | passwords)

        def restore() -> None:
            for batch in kept(file):
                backlog.publish(batch)

        times = []
        steps: list[Callable[[], None]] = [
            partial(arrears, "purge", backlog.url, "--topic", name),
            partial(arrears, "restore"),
            partial(backlog.purge, partial(keep, file)),
            restore,
        ]
        for step, expected in zip(steps, [0, records] * 2, strict=True):
            started = time.perf_counter()
            step()
            times.append(time.perf_counter() - started)
            # A quorum queue counts a transaction's records a little after it.
            time.sleep(1)
            if backlog.count() != expected:
                raise SystemExit(f"{name} has {backlog.count()} records, and should have {expected}")
    backlog.delete()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--bytes", type=int, default=200)
    parser.add_argument("--only", default="", help="only brokers whose name has this text")
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/arrears")
    args = parser.parse_args()
    print("| Broker | Purge | Loop | Ratio | Restore | Loop | Ratio |\n|---|--:|--:|--:|--:|--:|--:|")
    for label, backlog in BACKLOGS.items():
        if args.only in label:
            name = f"bench-{time.time_ns()}"
            purge, restore, taking, putting = measure(backlog(name), name, args.records, args.bytes, args.binary)
            pairs = (purge, taking), (restore, putting)
            cells = (f"{ours:.2f} s | {loop:.2f} s | {loop / ours:.1f}×" for ours, loop in pairs)
            print(f"| {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
