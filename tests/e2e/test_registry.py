"""Avro and Protobuf with a schema registry, against Apicurio and Confluent's serializers."""

import base64
import json
import secrets
import socket
import struct

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from support.brokers import Kafka, Mosquitto
from support.formats import copying, proto_class, record
from support.program import Millrace, Process, Row
from support.registry import Registry

OUT = {"file": {"path": "out"}}
PLACE = record("Place", city="string")
FIRST = record("User", id="int", nick="string")
SECOND = record("User", id="long", home="Place")


@pytest.fixture
def topic() -> str:
    """A name of the test's own, as all tests share the registry."""
    return f"t{secrets.token_hex(6)}"


def of_values(topic: str) -> SerializationContext:
    return SerializationContext(topic, MessageField.VALUE)


def avro_message(registry: Registry, topic: str, schema: Row, row: Row) -> bytes:
    registry.client.register_schema("place", Schema(json.dumps(PLACE)))
    references = [SchemaReference("Place", "place", 1)] if schema == SECOND else []
    serializer = AvroSerializer(registry.client, Schema(json.dumps(schema), "AVRO", references))
    return serializer(row, of_values(topic))


def listening(millrace: Millrace, mosquitto: Mosquitto, settings: Row) -> Process:
    source = {"mqtt": {"url": mosquitto.url, "topics": ["in"]}} | settings
    running = millrace.start(copying(source, OUT))
    running.await_running()
    return running


def rows_of(millrace: Millrace, running: Process, count: int) -> list[Row]:
    running.wait_until(f"{count} rows", lambda: len(millrace.written("out")) >= count)
    running.interrupt(None)
    return millrace.written("out")


def test_avro_of_mixed_versions_is_read_in_order(
    millrace: Millrace, mosquitto: Mosquitto, registry: Registry, topic: str
) -> None:
    first = avro_message(registry, topic, FIRST, {"id": 1, "nick": "a"})
    second = avro_message(registry, topic, SECOND, {"id": 2**40, "home": {"city": "Ulm"}})
    reader = record(
        "User",
        id="long",
        nick=("string", {"default": "?"}),
        home=(["null", PLACE], {"default": None}),
    )
    avro = {"schema": reader, "registry": {"url": registry.url}}
    running = listening(millrace, mosquitto, {"avro": avro})
    mosquitto.publish("in", [b"{}", b"\0\x7f\0\0\0\2", first[:-1], *[first, second] * 50])

    pair = [
        {"id": 1, "nick": "a", "home": None},
        {"id": 2**40, "nick": "?", "home": {"city": "Ulm"}},
    ]
    assert rows_of(millrace, running, 100) == pair * 50
    assert [letter["reason"] for letter in millrace.dead_letters()] == [
        "the message does not start with the id of a schema",
        "the registry has no schema with the id 2130706432",
        "the bytes do not follow the Avro schema: they end too soon",
    ]
    assert len(registry.requests) == len(set(registry.requests)) == 4


def test_a_registry_that_is_down_delays_rows_and_rejects_none(
    millrace: Millrace, mosquitto: Mosquitto, registry: Registry, topic: str
) -> None:
    running = listening(
        millrace, mosquitto, {"avro": {"registry": {"url": registry.url}}, "schema": "id int"}
    )
    registry.is_down = True
    mosquitto.publish("in", [avro_message(registry, topic, FIRST, {"id": 1, "nick": "a"})])
    running.await_log("answers 503")
    registry.is_down = False
    assert rows_of(millrace, running, 1) == [{"id": 1}]
    assert millrace.dead_letters() == []


def test_a_registry_that_does_not_answer_is_reported(
    millrace: Millrace, mosquitto: Mosquitto
) -> None:
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        sink = {"mqtt": {"url": mosquitto.url, "topic": "out"}, "avro": {"registry": {"url": url}}}
        running = millrace.start(copying({"values": [{"id": 1}]}, sink))
        running.await_log(f"the schema registry at {url} does not answer")
        assert "trying again" in running.kill().stderr


def test_an_avro_sink_registers_what_it_derives_with_the_credentials_of_its_secret(
    millrace: Millrace, mosquitto: Mosquitto, registry: Registry, topic: str
) -> None:
    secret = millrace.folder / "secrets/registry"
    secret.mkdir(parents=True)
    (secret / "username").write_text("me\n")
    (secret / "password").write_text("mistaken")
    registry.authorization = f"Basic {base64.b64encode(b'me:sesame').decode()}"
    rows = [{"id": 1, "name": "a"}, {"id": 2, "name": None}]
    avro = {"registry": {"url": registry.url, "secretRef": {"name": "registry"}}}
    job = copying({"values": rows}, {"mqtt": {"url": mosquitto.url, "topic": topic}, "avro": avro})

    refused = millrace.run(job, status=1).stderr
    assert "answers 401" in refused
    assert "mistaken" not in refused
    (secret / "password").write_text("sesame")
    with mosquitto.subscribe(topic) as inbox:
        registry.is_down = True
        running = millrace.start(job)
        running.await_log("answers 503")
        registry.is_down = False
        running.wait()
        messages = inbox.read(2, quiet=0.2)
    read = AvroDeserializer(registry.client)
    assert [read(message.payload, of_values(topic)) for message in messages] == rows

    registry.requests.clear()
    millrace.run(job)
    assert registry.requests == [f"POST /subjects/{topic}-value"]


def test_a_schema_that_the_registry_finds_incompatible_stops_the_job(
    millrace: Millrace, mosquitto: Mosquitto, registry: Registry, topic: str
) -> None:
    registry.client.register_schema(topic, Schema(json.dumps(FIRST)))
    registry.client.set_compatibility(topic, "BACKWARD")
    avro = {
        "schema": record("User", id="string"),
        "registry": {"url": registry.url, "subject": topic},
    }
    sink = {"mqtt": {"url": mosquitto.url, "topic": "out"}, "avro": avro}
    assert "409 Conflict" in millrace.run(copying({"values": [{"id": "a"}]}, sink), status=1).stderr


UNITS = {"lab/unit.proto": 'syntax = "proto3"; package lab; enum Unit { C = 0; F = 1; }'}
READINGS = """
    syntax = "proto3";
    package lab;
    import "lab/unit.proto";
    message Ping { int32 id = 1; }
    message Batch {
      message Note { string text = 1; }
      message Reading { %s }
    }
"""
OLD = READINGS % "int32 id = 1; float temp = 2;"
NEW = READINGS % "int64 id = 1; float degrees = 2; Unit unit = 3;"


def test_protobuf_is_read_by_name_or_by_the_numbers_of_a_given_schema(
    millrace: Millrace, mosquitto: Mosquitto, registry: Registry, topic: str
) -> None:
    def message(text: str, name: str, indexes: bytes, **fields: object) -> bytes:
        """As Java's serializer writes it, which registers text where Python's has a descriptor."""
        [(file, units)] = UNITS.items()
        registry.client.register_schema(file, Schema(units, "PROTOBUF"))
        schema = Schema(text, "PROTOBUF", [SchemaReference(file, file, 1)])
        header = struct.pack(">bI", 0, registry.client.register_schema(topic, schema))
        kind = proto_class(millrace.folder, name, text, UNITS)
        return header + indexes + kind(**fields).SerializeToString()

    newest = proto_class(millrace.folder, "lab.Batch.Reading", NEW, UNITS)
    serialize = ProtobufSerializer(newest, registry.client)
    messages = [
        message(OLD, "lab.Ping", b"\0", id=9),
        message(OLD, "lab.Batch.Reading", b"\4\2\2", id=1, temp=1.5),
        serialize(newest(id=2**40, degrees=2.5, unit="F"), of_values(f"{topic}-python")),
    ]
    protobuf = {"registry": {"url": registry.url}}
    running = listening(
        millrace, mosquitto, {"protobuf": protobuf, "schema": "id bigint, unit string"}
    )
    mosquitto.publish("in", messages)
    by_name = [{"id": 9, "unit": None}, {"id": 1, "unit": None}, {"id": 2**40, "unit": "F"}]
    assert rows_of(millrace, running, 3) == by_name

    given = protobuf | {"schema": NEW, "message": "Reading", "imports": UNITS}
    running = listening(millrace, mosquitto, {"protobuf": given})
    mosquitto.publish("in", messages)
    by_number = [{"id": 1, "degrees": 1.5, "unit": "C"}, {"id": 2**40, "degrees": 2.5, "unit": "F"}]
    assert rows_of(millrace, running, 5)[3:] == by_number
    [letter] = millrace.dead_letters()
    assert letter["reason"] == "the message is a `lab.Ping`, not a `lab.Batch.Reading`"


@pytest.mark.parametrize("name", ["lab.Ping", "lab.Batch.Reading"])
def test_a_protobuf_sink_writes_what_confluents_serializer_does(
    millrace: Millrace, mosquitto: Mosquitto, registry: Registry, topic: str, name: str
) -> None:
    protobuf = {"schema": NEW, "message": name, "imports": UNITS, "registry": {"url": registry.url}}
    sink = {"mqtt": {"url": mosquitto.url, "topic": topic}, "protobuf": protobuf}
    with mosquitto.subscribe(topic) as inbox:
        millrace.run(copying({"values": [{"id": 7}]}, sink))
        [payload] = [message.payload for message in inbox.read(1, quiet=0)]

    stored = registry.client.get_latest_version(f"{topic}-value")
    assert [reference.subject for reference in stored.schema.references or []] == list(UNITS)
    assert payload[:5] == struct.pack(">bI", 0, stored.schema_id)
    kind = proto_class(millrace.folder, name, NEW, UNITS)
    assert ProtobufDeserializer(kind)(payload, of_values(topic)) == kind(id=7)
    theirs = ProtobufSerializer(kind, registry.client)(kind(id=7), of_values(f"{topic}-theirs"))
    assert payload[5:] == theirs[5:]


def test_kafka_keys_take_their_schemas_from_the_registry_of_the_values(
    millrace: Millrace, kafka: Kafka, registry: Registry
) -> None:
    topic = kafka.topic()
    key = avro_message(registry, f"{topic}-keys", PLACE, {"city": "Ulm"})
    kafka.produce(topic, [avro_message(registry, topic, FIRST, {"id": 1, "nick": "a"})], key=key)
    source = {
        "kafka": {"brokers": kafka.brokers, "topics": [topic], "until": "latest"},
        "avro": {"schema": FIRST, "registry": {"url": registry.url}},
        "keyFormat": "avro",
        "keySchema": "city string",
        "metadata": {"city": "key.city"},
    }
    assert millrace.run(copying(source)).rows == [{"id": 1, "nick": "a", "city": "Ulm"}]
