"""The Kafka source and sink, against a real broker."""

import json
import random
import time
from collections import defaultdict
from typing import Any

import confluent_kafka as ck
from support.brokers import Kafka
from support.program import Millrace

QUICK = 0.5
"""How long to wait for a message too many, from a job that has ended or checkpoints often."""


def printing(kafka: Kafka, topic: str, settings: str = "", metadata: str = "{}") -> str:
    return f"""
        checkpoint: {{interval: 50ms}}
        steps:
          - name: messages
            source:
              kafka: {{brokers: {kafka.brokers}, topics: [{topic}], {settings}}}
              schema: n bigint
              metadata: {metadata}
          - name: out
            sink: {{print: {{}}}}
    """


def numbered(*numbers: int) -> list[str]:
    return [json.dumps({"n": n}) for n in numbers]


def numbers_in(rows: list[dict[str, Any]]) -> list[int]:
    return [row["n"] for row in rows]


def transaction(kafka: Kafka, topic: str, *numbers: int) -> ck.Producer:
    """Writes messages in a transaction that is left open."""
    producer = kafka.producer({"transactional.id": f"{topic}-{numbers[0]}"})
    producer.list_topics(topic)
    producer.init_transactions()
    producer.begin_transaction()
    for value in numbered(*numbers):
        producer.produce(topic, value)
    producer.flush()
    return producer


def test_kafka_to_kafka_is_exact_through_kills_and_changes_of_width(
    millrace: Millrace, kafka: Kafka
) -> None:
    source, sink = kafka.topic(partitions=4), kafka.topic(partitions=3)
    job = f"""
        checkpoint: {{interval: 20ms}}
        steps:
          - name: messages
            source:
              kafka: {{brokers: {kafka.brokers}, topics: [{source}]}}
              schema: n bigint
          - name: out
            sink:
              kafka: {{brokers: {kafka.brokers}, topic: {sink}, key: n % 20}}
    """
    widths, wave = [3, 1, 4, 2, 2, 1], 10_000
    delays = random.Random(1)
    for number, width in enumerate(widths):
        numbers = range(number * wave, (number + 1) * wave)
        process = millrace.start(job, "--width", width)
        process.await_running()
        size = kafka.size(sink)
        kafka.produce_each(source, ({"value": numbered(n)[0], "partition": n % 4} for n in numbers))
        # Inside a transaction, or at some moment soon after one has begun.
        process.wait_until("output", lambda size=size: kafka.size(sink) > size)
        time.sleep(number % 2 * delays.uniform(0, 0.05))
        process.kill()

    millrace.start(job, "--width", 3)
    total = len(widths) * wave
    by_key = defaultdict(list)
    for message in kafka.read(sink, total):
        by_key[int(message.key())].append(json.loads(message.value())["n"])
    assert by_key == {key: list(range(key, total, 20)) for key in range(20)}


def test_a_release_that_fails_halfway_goes_on_after_its_marker(
    millrace: Millrace, kafka: Kafka
) -> None:
    """The last message's topic is missing at first, and one before it is refused for good."""
    topic = kafka.topic(config={"message.timestamp.before.max.ms": "3600000"})
    job = f"""
        steps:
          - name: rows
            source:
              generate: {{count: 20}}
          - name: out
            sink:
              kafka:
                brokers: {kafka.brokers}
                topicFrom: case when seq < 19 then '{topic}' else '{topic}-later' end
                timestamp: case when seq = 1 then '2020-01-01T00:00:00Z' end
                properties:
                  allow.auto.create.topics: true
                  topic.metadata.propagation.max.ms: 500
              value: seq
    """
    process = millrace.start(job)
    process.await_log(f"cannot write to `{topic}-later`")
    assert [message.value() for message in kafka.read_first(topic, 2)] == [b"0", b"2"]
    process.kill()

    later = kafka.topic(name=f"{topic}-later")
    millrace.run(job, status=3)
    messages = kafka.read(topic, 18, QUICK) + kafka.read(later, 1, QUICK)
    assert [int(message.value()) for message in messages] == [0, *range(2, 20)]
    assert [letter["record"] for letter in millrace.dead_letters()] == ["1"]


def test_only_committed_messages_are_read(millrace: Millrace, kafka: Kafka) -> None:
    topic = kafka.topic()
    transaction(kafka, topic, 1, 2).commit_transaction()
    transaction(kafka, topic, 3, 4).abort_transaction()
    kafka.produce(topic, numbered(5))
    transaction(kafka, topic, 6).abort_transaction()
    undecided = transaction(kafka, topic, 7)
    assert numbers_in(millrace.run(printing(kafka, topic, "until: latest")).rows) == [1, 2, 5]
    undecided.abort_transaction()


def test_start_at_a_time(millrace: Millrace, kafka: Kafka) -> None:
    topic = kafka.topic(partitions=3)
    midnight = 1_600_041_600_000
    for n, (partition, millis) in enumerate([(0, -1), (0, 0), (0, 1), (1, -1)]):
        kafka.produce(topic, numbered(n), partition=partition, timestamp=midnight + millis)
    job = printing(kafka, topic, "until: latest, start: '2020-09-14T00:00:00Z'")
    assert numbers_in(millrace.run(job).rows) == [1, 2]


def test_start_latest_is_settled_at_the_first_start(millrace: Millrace, kafka: Kafka) -> None:
    topic = kafka.topic()
    job = printing(kafka, topic, "start: latest")
    kafka.produce(topic, numbered(1))
    first = millrace.start(job)
    first.await_running()
    assert first.kill().rows == []

    kafka.produce(topic, numbered(2))
    second = millrace.start(job)
    second.wait_until("a row", lambda: second.stdout)
    assert numbers_in(second.interrupt().rows) == [2]


def test_until_latest_is_settled_at_the_first_start(millrace: Millrace, kafka: Kafka) -> None:
    topic = kafka.topic()

    def job(ticks: int) -> str:
        """The second source keeps the job from ending."""
        return f"""
            checkpoint: {{interval: 50ms}}
            steps:
              - name: messages
                source:
                  kafka: {{brokers: {kafka.brokers}, topics: [{topic}], until: latest}}
                  schema: n bigint
              - {{name: out, sink: {{file: {{path: out}}}}}}
              - {{name: ticks, source: {{generate: {{count: {ticks}, every: 1h}}}}}}
              - {{name: nowhere, sink: {{discard: {{}}}}}}
        """

    kafka.produce(topic, numbered(1))
    first = millrace.start(job(ticks=2))
    first.wait_until("a row", lambda: millrace.written("out"))
    first.kill()
    kafka.produce(topic, numbered(2))
    millrace.run(job(ticks=1))
    assert numbers_in(millrace.written("out")) == [1]


def test_a_missing_topic_is_named(millrace: Millrace, kafka: Kafka) -> None:
    process = millrace.start(printing(kafka, "test-missing"))
    process.await_log("the topic `test-missing` does not exist")


def test_metadata_tombstones_and_bad_messages(millrace: Millrace, kafka: Kafka) -> None:
    topic = kafka.topic(partitions=2)
    messages = [(b"k", b'{"n": 0}'), (b"k", None), (b"k", b"{"), (b"\xff", b"{}"), (None, b"{}")]
    place = {"partition": 1, "timestamp": 1_600_041_600_000}
    kafka.produce_each(topic, ({"key": key, "value": value} | place for key, value in messages))
    metadata = "{t: topic, p: partition, o: offset, k: key, at: timestamp}"

    outcome = millrace.run(printing(kafka, topic, "until: latest", metadata), status=3)
    shared = {"t": topic, "p": 1, "at": "2020-09-14T00:00:00Z"}
    assert outcome.rows == [
        shared | {"n": 0, "o": 0, "k": "k"},
        shared | {"n": None, "o": 4, "k": None},
    ]
    assert "2 rejected, 1 skipped" in outcome.stderr
    letters = [(letter["origin"], letter["record"]) for letter in millrace.dead_letters()]
    assert letters == [(f"{topic}/1:2", "{"), (f"{topic}/1:3", "{}")]


def test_keys_go_where_the_java_client_puts_them(millrace: Millrace, kafka: Kafka) -> None:
    # What org.apache.kafka.common.utils.Utils.murmur2 gives.
    hashes = {
        "21": -973932308,
        "foobar": -790332482,
        "a-little-bit-long-string": -985981536,
        "a-little-bit-longer-string": -1486304829,
        "abc": 479470107,
    }
    topic = kafka.topic(partitions=7)
    millrace.run(f"""
        steps:
          - name: keys
            source: {{values: {list(hashes)}}}
          - name: out
            sink:
              kafka: {{brokers: {kafka.brokers}, topic: {topic}, key: value}}
    """)
    found = {it.key().decode(): it.partition() for it in kafka.read(topic, len(hashes), QUICK)}
    assert found == {key: (murmur & 0x7FFFFFFF) % 7 for key, murmur in hashes.items()}


def test_rows_that_kafka_would_refuse_are_rejected(millrace: Millrace, kafka: Kafka) -> None:
    topic = kafka.topic(config={"max.message.bytes": "2000"})
    sizes = [(topic, 1900), (topic, 1901), ("a b", 1), ("test-missing", 1), (None, 1), (topic, 0)]
    rows = json.dumps([{"target": target, "size": size} for target, size in sizes])
    job = f"""
        steps:
          - name: rows
            source: {{values: {rows}}}
          - name: out
            sink:
              kafka:
                brokers: {kafka.brokers}
                topicFrom: target
                properties: {{message.max.bytes: 2000}}
              value: repeat('x', size)
              format: text
    """
    millrace.run(job, status=3)
    assert [message.value() for message in kafka.read(topic, 2, QUICK)] == [b"x" * 1900, b""]
    causes = ["1901 bytes", "not a Kafka topic", "does not exist", "null"]
    for cause, letter in zip(causes, millrace.dead_letters(), strict=True):
        assert cause in letter["reason"]


def test_a_partition_that_runs_ahead_is_paused_and_loses_nothing(
    millrace: Millrace, kafka: Kafka
) -> None:
    # With so many partitions, each may lead by only 8,192 rows.
    topic, count = kafka.topic(partitions=32), 60_000
    early = ({"value": numbered(n)[0], "partition": 1} for n in range(count))
    late = ({"value": numbered(n)[0], "partition": 0} for n in range(count, 2 * count))
    kafka.produce_each(topic, late)
    kafka.produce_each(topic, early)
    outcome = millrace.run(f"""
        steps:
          - name: messages
            source:
              kafka: {{brokers: {kafka.brokers}, topics: [{topic}], until: latest}}
              schema: n bigint
              eventTime: {{column: to_timestamp_seconds(n)}}
          - {{name: steps, select: "n, n - lag(n) over () as step"}}
          - {{name: odd, filter: step <> 1 or n % 40000 = 39999}}
          - {{name: out, sink: {{print: {{}}}}}}
    """)
    assert numbers_in(outcome.rows) == [39_999, 79_999, 119_999]
