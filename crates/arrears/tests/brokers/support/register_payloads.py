"""Registers schemas that refer to others, and prints the events.json in the current folder as their framed payloads.

Confluent's own client registers them and frames the Avro, and Google's library writes the Protobuf.
"""

import importlib
import json
import subprocess
import sys
from pathlib import Path

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

url, stem = sys.argv[1:]
events = json.loads(Path("events.json").read_text())
registry = SchemaRegistryClient({"url": url})


def record(name, **fields):
    return json.dumps({"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]})


def refer(name, schema):
    subject = f"{stem}-{name}"
    registry.register_schema(subject, schema)
    return [SchemaReference(name, subject, 1)]


def avro():
    moment = refer("Moment", Schema(record("Moment", at={"type": "long", "logicalType": "timestamp-millis"}), "AVRO"))
    body = refer("Body", Schema(record("Body", moment="Moment"), "AVRO", moment))
    # The schema changes half-way, and moves the field that is read.
    versions = [record("Event", body="Body"), record("Event", note="string", body="Body")]
    serializers = [AvroSerializer(registry, Schema(text, "AVRO", body)) for text in versions]
    context = SerializationContext(f"{stem}-avro", MessageField.VALUE)
    for index, at in enumerate(events):
        yield serializers[2 * index // len(events)]({"note": "x", "body": {"moment": {"at": at}}}, context)


def protobuf():
    head = 'syntax = "proto3"; package shop;'
    Path("moment.proto").write_text(
        head + 'import "google/protobuf/timestamp.proto"; message Moment { google.protobuf.Timestamp at = 1; }'
    )
    Path("event.proto").write_text(
        head + 'import "moment.proto"; message Body { Moment moment = 1; } message Event { Body body = 2; }'
    )
    protoc = "-m grpc_tools.protoc -I. --python_out=. moment.proto event.proto"
    subprocess.run([sys.executable, *protoc.split()], check=True)
    sys.path.insert(0, ".")
    event = importlib.import_module("event_pb2").Event
    moment = refer("moment.proto", Schema(Path("moment.proto").read_text(), "PROTOBUF"))
    schema = Schema(Path("event.proto").read_text(), "PROTOBUF", moment)
    schema_id = registry.register_schema(f"{stem}-protobuf-value", schema)
    second_message = b"\2\2"
    for at in events:
        message = event()
        message.body.moment.at.FromMilliseconds(at)
        yield b"\0" + schema_id.to_bytes(4, "big") + second_message + message.SerializeToString()


def protobuf_by_descriptor():
    event = importlib.import_module("event_pb2").Event
    serializer = ProtobufSerializer(event, registry)
    for at in events:
        message = event()
        message.body.moment.at.FromMilliseconds(at)
        yield serializer(message, SerializationContext(f"{stem}-descriptor", MessageField.VALUE))


encodings = (avro, protobuf, protobuf_by_descriptor)
json.dump([[payload.decode("latin-1") for payload in encode()] for encode in encodings], sys.stdout)
