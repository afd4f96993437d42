"""The parts of Kafka's messages, both ways, against a real broker."""

import json
import random
import time
from typing import Any

import pytest
from support.brokers import Kafka
from support.program import Millrace

QUICK = 0.3
"""How long to wait for a message too many, from a job that has ended."""
MIDNIGHT = 1_600_041_600_000
"""2020-09-14T00:00:00Z in milliseconds."""


def job(source: str, *steps: str, sink: str = "print: {}") -> str:
    operations = [f"source: {{{source}}}", *steps, f"sink: {{{sink}}}"]
    return "steps:\n" + "".join(f"- {{name: s{n}, {it}}}\n" for n, it in enumerate(operations))


def reading(kafka: Kafka, topic: str) -> str:
    return f"kafka: {{brokers: {kafka.brokers}, topics: [{topic}], until: latest}}"


def writing(kafka: Kafka, settings: str) -> str:
    return f"kafka: {{brokers: {kafka.brokers}, {settings}}}"


def values(rows: list[Any]) -> str:
    return f"values: {json.dumps(rows)}"


def reasons(millrace: Millrace) -> list[str]:
    return [letter["reason"] for letter in millrace.dead_letters()]


def test_a_copy_keeps_keys_headers_timestamps_and_tombstones(
    millrace: Millrace, kafka: Kafka
) -> None:
    source, sink = kafka.topic(), kafka.topic()
    messages = [
        {"key": b"\xff\x00", "value": b"\x01", "headers": [("a", "é".encode()), ("b", None)]},
        {"key": b"gone", "value": None, "headers": [("a", b"")]},
        {"key": None, "value": b"", "headers": None},
        {"key": b"", "value": b"last", "headers": None},
    ]
    messages = [it | {"timestamp": MIDNIGHT + n} for n, it in enumerate(messages)]
    kafka.produce_each(source, messages)
    metadata = "{k: key, h: headers, at: timestamp, gone: tombstone}"
    settings = f"topic: {sink}, key: k, headers: h, timestamp: at, deleteWhen: gone"
    millrace.run(
        job(
            f"{reading(kafka, source)}, format: raw, keyFormat: raw, metadata: {metadata}",
            sink=f"{writing(kafka, settings)}, format: raw, value: payload",
        )
    )
    assert [
        {
            "key": it.key(),
            "value": it.value(),
            "headers": it.headers(),
            "timestamp": it.timestamp()[1],
        }
        for it in kafka.read(sink, 4, QUICK)
    ] == messages


def test_headers_are_a_map_of_text(millrace: Millrace, kafka: Kafka) -> None:
    topic = kafka.topic()
    kafka.produce(topic, ["{}"], headers=[("a", b"1"), ("bytes", b"\xff"), ("a", b"2")])
    source = f"{reading(kafka, topic)}, format: raw, metadata: {{h: headers}}"
    select = """select: "h['a'] as a, h['bytes'] as bytes, h['none'] as none" """
    assert millrace.run(job(source, select)).rows == [
        {"a": "2", "bytes": "base64:/w==", "none": None}
    ]


def test_a_sink_computes_each_part(millrace: Millrace, kafka: Kafka) -> None:
    topic = kafka.topic()
    rows = [
        {"id": 1, "at": "2020-09-14T00:00:00.0019Z", "op": "c"},
        {"id": 2, "at": None, "op": "d"},
        {"id": 3, "at": "1969-01-01T00:00:00Z", "op": "c"},
        {"id": 4, "at": "2200-01-01T00:00:00Z", "op": "c"},
    ]
    settings = f"""topic: {topic}, key: "named_struct('id', id)", timestamp: at,
        headers: {{twice: id * 2, origin: "'test'"}}, deleteWhen: op = 'd'"""
    started = time.time() * 1000
    millrace.run(job(values(rows), sink=f"{writing(kafka, settings)}, value: op"), status=3)
    created, deleted = kafka.read(topic, 2, QUICK)
    assert (created.key(), created.value()) == (b'{"id":1}', b'"c"')
    assert (deleted.key(), deleted.value()) == (b'{"id":2}', None)
    assert dict(deleted.headers()) == {"twice": b"4", "origin": b"test"}
    assert created.timestamp()[1] == MIDNIGHT + 1
    assert deleted.timestamp()[1] >= started
    early, ahead = reasons(millrace)
    assert "1970" in early
    assert "message.timestamp.after.max.ms" in ahead


def test_fields_of_keys_stay_with_their_rows(millrace: Millrace, kafka: Kafka) -> None:
    topic, dice = kafka.topic(), random.Random(1)
    keys, contents = [None, '{"id": %d}', "{%d"], [None, '{"n": %d}', "{%d"]
    kinds = [(dice.choice(keys), dice.choice(contents)) for _ in range(300)]
    kafka.produce_each(
        topic,
        (
            {"key": key and key % n, "value": value and value % n}
            for n, (key, value) in enumerate(kinds)
        ),
    )
    source = f"""{reading(kafka, topic)}, schema: n bigint, keySchema: id bigint,
        metadata: {{id: key.id, gone: tombstone, o: offset}}"""
    assert millrace.run(job(source), status=3).rows == [
        {"o": n, "id": key and n, "n": value and n, "gone": value is None}
        for n, (key, value) in enumerate(kinds)
        if "{%d" not in (key, value)
    ]
    in_key = ["in the message's key" in reason for reason in reasons(millrace)]
    assert in_key == [key == "{%d" for key, value in kinds if "{%d" in (key, value)]


def test_a_tombstone_takes_the_time_of_the_rows_before_it(millrace: Millrace, kafka: Kafka) -> None:
    """Its own timestamp is years ahead of theirs. The column `gone` counts though nothing reads it."""
    topic = kafka.topic()
    first, second = (json.dumps({"at": f"2020-09-14T00:0{n}:00Z"}) for n in (0, 1))
    kafka.produce(topic, [first, None, None, "{}", second, None], key="k")
    source = f"""{reading(kafka, topic)}, schema: at timestamp, metadata: {{gone: tombstone}},
        eventTime: {{column: at, lag: 0s}}"""
    count = "aggregate: {window: {tumbling: 1m}, compute: count(*) as n}"
    rows = millrace.run(job(source, count), status=3).rows
    assert [(row["window_start"][11:16], row["n"]) for row in rows] == [("00:00", 3), ("00:01", 2)]
    assert reasons(millrace) == ["the row has no event time"]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compression_both_ways(millrace: Millrace, kafka: Kafka, codec: str) -> None:
    """The broker compresses what is read, and the sink's topic has no room for the plain text."""
    source = kafka.topic(config={"compression.type": codec})
    sink = kafka.topic(config={"max.message.bytes": "10000"})
    texts = [f"{n} " * 20_000 for n in range(5)]
    kafka.produce(source, texts)
    settings = f"topic: {sink}, properties: {{compression.type: {codec}}}"
    millrace.run(
        job(
            f"{reading(kafka, source)}, format: raw",
            sink=f"{writing(kafka, settings)}, format: raw",
        )
    )
    assert [message.value().decode() for message in kafka.read(sink, 5, QUICK)] == texts


def test_what_a_topic_is_known_to_refuse_is_rejected(millrace: Millrace, kafka: Kafka) -> None:
    topic = kafka.topic(config={"max.message.bytes": "1000", "cleanup.policy": "compact"})
    settings = f"topic: {topic}, key: 'nullif(seq, 7)'"
    value = """value: "repeat('x', case when seq = 9 then 1000 else 10 end)" """
    millrace.run(
        job("generate: {count: 2000}", sink=f"{writing(kafka, settings)}, {value}"), status=3
    )
    keys = [int(message.key()) for message in kafka.read(topic, 1998, QUICK)]
    assert keys == [seq for seq in range(2000) if seq not in (7, 9)]
    keyless, large = reasons(millrace)
    assert "the topic is compacted" in keyless
    assert "the topic's `max.message.bytes`" in large


def test_what_the_broker_refuses_is_set_aside_alone(millrace: Millrace, kafka: Kafka) -> None:
    """Neither the size after compression nor the age on arrival is known beforehand."""
    limits = {"max.message.bytes": "2000", "message.timestamp.before.max.ms": "3600000"}
    topic, noise = kafka.topic(3, limits), random.Random(1).randbytes(3000).hex()
    rows = [{"n": n, "text": "x", "at": None} for n in range(40)]
    rows[0]["at"] = rows[39]["at"] = "2020-09-14T00:00:00Z"
    rows[20]["text"] = noise
    settings = f"topic: {topic}, key: n, timestamp: at, properties: {{compression.type: gzip}}"
    millrace.run(job(values(rows), sink=writing(kafka, settings)), status=3)
    keys = sorted(int(message.key()) for message in kafka.read(topic, 37, QUICK))
    assert keys == [n for n in range(1, 39) if n != 20]
    letters = millrace.dead_letters()
    assert [json.loads(letter["record"])["n"] for letter in letters] == [0, 20, 39]
    assert ["too large" in letter["reason"] for letter in letters] == [False, True, False]


@pytest.mark.parametrize(
    ("source", "sink", "complaint"),
    [
        ("metadata: {id: key.id}", "", "as in `keySchema: id bigint`"),
        ("keySchema: id int, metadata: {id: key.idd}", "", "did you mean `id`"),
        ("keyFormat: text, keySchema: id int", "", "remove `keySchema`"),
        ("metadata: {h: header}", "", "did you mean `headers`"),
        ("", "deleteWhen: n > 1", "give `key` as well"),
        ("", "headers: n", "or SQL that gives a map"),
        ("", "timestamp: n", "to_timestamp_millis(n)"),
        ("", "properties: {sasl.password: x}", "the Secret that `secretRef` names"),
    ],
)
def test_mistakes_name_their_remedy(
    millrace: Millrace, source: str, sink: str, complaint: str
) -> None:
    source = f"kafka: {{brokers: ['k:1'], topics: [a]}}, schema: n int, {source}"
    sink = f"kafka: {{brokers: ['k:1'], topic: b, {sink}}}"
    assert complaint in millrace.check(job(source, sink=sink), status=2).stderr
