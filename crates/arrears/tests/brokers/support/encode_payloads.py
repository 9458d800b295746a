"""Writes schemas into the current folder, and prints its events.json in each binary encoding, a character a byte."""

import importlib
import io
import json
import subprocess
import sys
from pathlib import Path

import fastavro

events = json.loads(Path("events.json").read_text())

AVRO = {
    "type": "record",
    "name": "Event",
    "fields": [
        # Zero, so that a bare record starts as a framed one does.
        {"name": "retries", "type": "int"},
        {"name": "network", "type": {"type": "enum", "name": "Network", "symbols": ["wifi", "cell"]}},
        {"name": "millis", "type": ["null", "long"]},
        {"name": "tags", "type": {"type": "map", "values": "string"}},
        {
            "name": "body",
            "type": {
                "type": "record",
                "name": "Body",
                "fields": [{"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}}],
            },
        },
    ],
}
Path("event.avsc").write_text(json.dumps(AVRO))
Path("event.proto").write_text("""
syntax = "proto3";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
enum Network { wifi = 0; cell = 1; }
message Body { google.protobuf.Timestamp at = 1; Body cause = 2; }
message Event {
  repeated double weights = 1;
  Network network = 2;
  google.protobuf.Int64Value millis = 3;
  map<string, string> tags = 4;
  Body body = 300;
}
""")
protoc = "-m grpc_tools.protoc -I. --python_out=. --include_imports --descriptor_set_out=event.desc event.proto"
subprocess.run([sys.executable, *protoc.split()], check=True)
sys.path.insert(0, ".")
messages = importlib.import_module("event_pb2")


def avro(event):
    buffer = io.BytesIO()
    fields = {"millis": event["at"], "tags": {"other": "x", **event, "at": "y"}, "body": {"at": event["at"]}}
    fastavro.schemaless_writer(buffer, AVRO, {"retries": 0, "network": event["network"], **fields})
    return buffer.getvalue()


def protobuf(event):
    message = messages.Event(weights=[1.5, 2], network=event["network"], tags={"a": "", "network": event["network"]})
    message.millis.value = event["at"]
    message.body.at.FromMilliseconds(event["at"])
    return message.SerializeToString()


SCHEMA_ID = b"\0\0\0\0\7"
SECOND_MESSAGE = b"\2\2"
encodings = [
    ("bare Avro", "event.avsc", b"", avro),
    ("framed Avro", "event.avsc", SCHEMA_ID, avro),
    ("single-object Avro", "event.avsc", b"\xc3\x01" + bytes(8), avro),
    ("bare Protobuf", "event.proto", b"", protobuf),
    ("framed Protobuf", "event.proto", SCHEMA_ID + SECOND_MESSAGE, protobuf),
    ("Protobuf by its descriptors", "event.desc", b"", protobuf),
]
json.dump(
    [
        {"name": name, "schema": schema, "payloads": [(framing + encode(event)).decode("latin-1") for event in events]}
        for name, schema, framing, encode in encodings
    ],
    sys.stdout,
)
