"""How the Kafka source meets changing topics, lost messages, outages and lag monitors."""

import json
import os
import secrets
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import confluent_kafka as ck
import pytest
from confluent_kafka import admin
from support.brokers import Kafka, wait_until
from support.credentials import Certificates, write_secret
from support.program import ROOT, Millrace, Process
from support.relay import KafkaRelay

RECREATED = "was deleted and created again"


def recording(brokers: list[str], topic: str, settings: str = "") -> str:
    return f"""
        checkpoint: {{interval: 50ms}}
        steps:
          - name: messages
            source:
              kafka: {{brokers: {brokers}, topics: [{topic}], {settings}}}
              schema: n bigint
          - {{name: out, sink: {{file: {{path: out}}}}}}
    """


def produce(kafka: Kafka, topic: str, *numbers: int, **fields: Any) -> None:
    kafka.produce(topic, [json.dumps({"n": n}) for n in numbers], **fields)


def running(millrace: Millrace, job: str | Path, *options: object) -> Process:
    process = millrace.start(job, *options)
    process.await_running()
    return process


def recorded(millrace: Millrace) -> list[int]:
    return sorted(row["n"] for row in millrace.written("out"))


def await_number(millrace: Millrace, process: Process, n: int) -> None:
    process.wait_until(f"row {n}", lambda: n in recorded(millrace))


def recreate(kafka: Kafka, topic: str, partitions: int = 1) -> None:
    kafka.admin.delete_topics([topic])[topic].result()
    wait_until("the deletion", lambda: not kafka.partitions(topic))
    kafka.admin.create_topics([admin.NewTopic(topic, partitions)])[topic].result()
    wait_until("the new topic", lambda: kafka.partitions(topic))


def group_offsets(kafka: Kafka, group: str, topic: str) -> list[int]:
    config = {"bootstrap.servers": ",".join(kafka.brokers), "group.id": group}
    with closing(ck.Consumer(config)) as consumer:
        places = [ck.TopicPartition(topic, n) for n in kafka.partitions(topic)]
        return [place.offset for place in consumer.committed(places, 60)]


@pytest.mark.parametrize("width", [1, 4])
def test_added_partitions_are_read_from_their_beginning_without_a_fault(
    millrace: Millrace, kafka: Kafka, width: int
) -> None:
    topic = kafka.topic()
    produce(kafka, topic, -1)
    process = running(millrace, recording(kafka.brokers, topic, "start: latest"), "--width", width)
    for added in 1, 2:
        kafka.admin.create_partitions([admin.NewPartitions(topic, added + 1)])[topic].result()
        wait_until("the partition", lambda added=added: added in kafka.partitions(topic))
        produce(kafka, topic, added, partition=added)
        await_number(millrace, process, added)
    assert "trying again" not in process.interrupt().stderr
    assert recorded(millrace) == [1, 2]


def test_a_pattern_finds_new_topics_from_their_beginning(millrace: Millrace, kafka: Kafka) -> None:
    other = kafka.topic()
    produce(kafka, other, 0)
    job = recording(kafka.brokers, f"'^{other}-[ab]$'", "start: latest")
    process = millrace.start(job, "--width", 2)
    process.await_log("no topic matches")
    for n, suffix in enumerate("ba", 1):
        produce(kafka, kafka.topic(name=f"{other}-{suffix}"), n)
        await_number(millrace, process, n)
    assert process.interrupt().stderr.count("trying again") == 1
    assert recorded(millrace) == [1, 2]


def test_expired_messages_stop_the_job_unless_it_may_skip(millrace: Millrace, kafka: Kafka) -> None:
    topic = kafka.topic()
    running(millrace, recording(kafka.brokers, topic)).interrupt()
    produce(kafka, topic, 0, 1, 2)
    for deletion in kafka.admin.delete_records([ck.TopicPartition(topic, 0, 2)]).values():
        deletion.result()

    cause = f"no longer has offset 0 of {topic}/0: offsets 0 to 1 expired"
    log = millrace.run(recording(kafka.brokers, topic), status=1).stderr
    for words in cause, "`onDataLoss: skip`", "`checkpoint.reset: {messages: LABEL}`":
        assert words in log
    assert recorded(millrace) == []

    process = millrace.start(recording(kafka.brokers, topic, "onDataLoss: skip"))
    await_number(millrace, process, 2)
    assert f"{cause} or were deleted unread; skipped to offset 2" in process.interrupt().stderr
    assert recorded(millrace) == [2]


def test_a_topic_recreated_while_the_job_is_down_stops_it_unless_it_may_skip(
    millrace: Millrace, kafka: Kafka
) -> None:
    topic = kafka.topic()
    produce(kafka, topic, 1)
    first = millrace.start(recording(kafka.brokers, topic))
    await_number(millrace, first, 1)
    first.interrupt()
    recreate(kafka, topic)
    produce(kafka, topic, 2, 3, 4)

    assert RECREATED in millrace.run(recording(kafka.brokers, topic), status=1).stderr
    assert recorded(millrace) == [1]
    skipping = recording(kafka.brokers, topic, "onDataLoss: skip, start: latest, until: latest")
    assert RECREATED in millrace.run(skipping).stderr
    assert recorded(millrace) == [1, 2, 3, 4]


@pytest.fixture
def relay(kafka: Kafka) -> Iterator[KafkaRelay]:
    if len(kafka.brokers) > 1:
        pytest.skip("the relay stands in for a single broker")
    with KafkaRelay(int(kafka.brokers[0].rsplit(":")[-1])) as relay:
        yield relay


@pytest.mark.parametrize("is_unseen", [False, True])
@pytest.mark.parametrize("policy", ["fail", "skip"])
def test_a_topic_recreated_under_a_running_job_is_never_read_from_the_middle(
    millrace: Millrace, kafka: Kafka, relay: KafkaRelay, policy: str, is_unseen: bool
) -> None:
    """Unseen, the new topic has grown past the job's offset before the job can ask anything."""
    topic = kafka.topic(partitions=2)
    produce(kafka, topic, 1, partition=0)
    process = millrace.start(recording([relay.address], topic, f"onDataLoss: {policy}"))
    await_number(millrace, process, 1)
    if is_unseen:
        relay.requests_pass.clear()
    recreate(kafka, topic)
    produce(kafka, topic, 2, 3, 4)
    relay.mend()

    if policy == "fail":
        assert RECREATED in process.wait(status=1).stderr
        assert recorded(millrace) == [1]
    else:
        await_number(millrace, process, 4)
        assert RECREATED in process.interrupt().stderr
        assert recorded(millrace) == [1, 2, 3, 4]


def test_a_group_shows_the_progress_and_is_never_read(millrace: Millrace, kafka: Kafka) -> None:
    topic, name = kafka.topic(partitions=2), f"job-{secrets.token_hex(4)}"
    group, job = f"millrace-{name}-messages", millrace.job(recording(kafka.brokers, topic), name)

    def move_group() -> None:
        places = [ck.TopicPartition(topic, n, 1) for n in (0, 1)]
        request = ck.ConsumerGroupTopicPartitions(group, places)
        kafka.admin.alter_consumer_group_offsets([request])[group].result()

    produce(kafka, topic, 1, 2, partition=0)
    move_group()
    process = millrace.start(job, "--width", 2)
    process.wait_until("the commit", lambda: group_offsets(kafka, group, topic) == [2, 0])

    # An idle job would put this right if it wrote anything.
    move_group()
    time.sleep(1.5)
    assert group_offsets(kafka, group, topic) == [1, 1]

    for n in 3, 4:
        produce(kafka, topic, n, partition=0)
        produce(kafka, topic, -n, partition=1)
        await_number(millrace, process, -n)
    process.interrupt()
    assert group_offsets(kafka, group, topic) == [4, 2]
    assert recorded(millrace) == [-4, -3, 1, 2, 3, 4]


def test_a_finite_run_leaves_its_last_offsets_in_the_group(
    millrace: Millrace, kafka: Kafka
) -> None:
    topic = kafka.topic(partitions=3)
    for partition in range(3):
        produce(kafka, topic, *range(partition * 5), partition=partition)
    settings = f"until: latest, consumerGroup: {topic}"
    millrace.run(recording(kafka.brokers, topic, settings), "--width", 2)
    assert group_offsets(kafka, topic, topic) == [0, 5, 10]


def test_wrong_settings_are_named(millrace: Millrace) -> None:
    for settings, complaint in [
        ("onDataLoss: ignore", "write `fail` or `skip`"),
        ("consumerGroup: ''", "1 to 249 bytes"),
        ("properties: {group.id: mine}", "`consumerGroup`"),
    ]:
        job = recording(["127.0.0.1:9092"], "topic", settings)
        assert complaint in millrace.check(job, status=2).stderr


def counting(brokers: list[str], topic: str) -> str:
    """Counts the rows of each minute, of which `n` is the second."""
    return f"""
        checkpoint: {{interval: 50ms}}
        steps:
          - name: messages
            source:
              kafka: {{brokers: {brokers}, topics: [{topic}]}}
              schema: n bigint
              eventTime: {{column: to_timestamp_seconds(n), lag: 0s, idleAfter: never}}
          - {{name: out, sink: {{file: {{path: out}}}}}}
          - name: minutes
            from: [messages]
            aggregate:
              window: {{tumbling: 1m}}
              compute: min(n) as first, count(*) as count
          - {{name: counts, sink: {{file: {{path: counts}}}}}}
    """


def counts(millrace: Millrace) -> dict[int, int]:
    return {row["first"]: row["count"] for row in millrace.written("counts")}


@pytest.mark.parametrize(("before", "after"), [(1, 3), (3, 1), (3, 2)])
def test_each_partition_keeps_its_watermark_through_a_kill_and_a_change_of_width(
    millrace: Millrace, kafka: Kafka, before: int, after: int
) -> None:
    topic = kafka.topic(partitions=3)
    job = counting(kafka.brokers, topic)
    for partition, n in enumerate([600, 10, 900]):
        produce(kafka, topic, n, partition=partition)
    first = millrace.start(job, "--width", before)
    first.wait_until("all rows", lambda: len(recorded(millrace)) == 3)
    first.kill()

    # These are far behind the other partitions, whose restored times alone let windows close.
    second = running(millrace, job, "--width", after)
    produce(kafka, topic, 20, 70, 700, partition=1)
    second.wait_until("two windows", lambda: len(counts(millrace)) == 2)
    second.interrupt()
    assert counts(millrace) == {10: 2, 70: 1}
    assert millrace.dead_letters() == []


@pytest.mark.parametrize("is_silent", [False, True])
def test_an_outage_holds_up_watermarks_but_not_checkpoints(
    millrace: Millrace, kafka: Kafka, relay: KafkaRelay, is_silent: bool
) -> None:
    """`ticks` would close the first minute if the topic were taken to be idle."""
    topic = kafka.topic()
    process = running(
        millrace,
        f"""
        checkpoint: {{interval: 50ms}}
        steps:
          - name: messages
            source:
              kafka: {{brokers: [{relay.address}], topics: [{topic}]}}
              schema: n bigint
              eventTime: {{column: to_timestamp_seconds(n), lag: 0s, idleAfter: 4s}}
          - name: ticks
            source:
              generate: {{every: 100ms, select: 1000 + seq as n}}
              eventTime: {{column: to_timestamp_seconds(n)}}
          - {{name: out, from: [messages, ticks], sink: {{file: {{path: out}}}}}}
          - name: minutes
            from: [messages, ticks]
            aggregate:
              window: {{tumbling: 1m}}
              compute: min(n) as first, count(*) as count
          - {{name: counts, sink: {{file: {{path: counts}}}}}}
        """,
    )
    produce(kafka, topic, 1)
    await_number(millrace, process, 1)
    if is_silent:
        relay.requests_pass.clear()
    else:
        relay.cut()
    process.await_log(f"Kafka at {relay.address}")
    await_number(millrace, process, recorded(millrace)[-1] + 50)
    produce(kafka, topic, 2)
    relay.mend()

    process.wait_until("the first minute", lambda: counts(millrace))
    assert process.interrupt().stderr.count("trying again") == 1
    assert counts(millrace)[1] == 2


def own_lab(*arguments: object) -> str:
    """Commands brokers that check the rights of whoever logs in, and that a test may kill."""
    rights = [
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:ANONYMOUS",
    ]
    environment = os.environ | {
        "KAFKA_LAB_NAME": "source",
        "KAFKA_LAB_PORT": "19390",
        "KAFKA_LAB_JAVA_OPTIONS": "-Xmx256m -XX:TieredStopAtLevel=1",
        "KAFKA_LAB_PROPERTIES": "\n".join(rights),
        "LAB_HOST": "",
    }
    command = [ROOT / "tests/lab/kafka", *map(str, arguments)]
    return subprocess.check_output(command, env=environment, text=True)


@pytest.fixture
def three_brokers(millrace: Millrace, kafka: Kafka) -> Iterator[dict[str, str]]:
    """Gives their variables. It asks for `kafka` to be skipped where there is no lab."""
    try:
        yield dict(word.split("=", 1) for word in shlex.split(own_lab("up", 3)) if "=" in word)
    finally:
        for process in millrace.processes:
            process.kill()
        own_lab("down")


def test_neither_a_forbidden_group_nor_a_killed_leader_stops_the_job(
    millrace: Millrace, three_brokers: dict[str, str]
) -> None:
    kafka = Kafka(three_brokers["KAFKA_BROKERS"].split(","), [])
    topic = kafka.topic(partitions=3)
    right_to_read = admin.AclBinding(
        admin.ResourceType.TOPIC,
        topic,
        admin.ResourcePatternType.LITERAL,
        "User:lab",
        "*",
        admin.AclOperation.READ,
        admin.AclPermissionType.ALLOW,
    )
    kafka.admin.create_acls([right_to_read])[right_to_read].result()
    trust = Certificates(Path(three_brokers["KAFKA_CERTIFICATES"])).trust
    login = {"username": "lab", "password": three_brokers["KAFKA_PASSWORD"]}
    brokers = three_brokers["KAFKA_SASL_BROKERS"].split(",")
    process = running(millrace, recording(brokers, topic, write_secret(millrace, trust | login)))
    for n in range(3):
        produce(kafka, topic, n, partition=n)
    process.await_log("grant it Read on the group")

    own_lab("kill", kafka.admin.list_topics(topic).topics[topic].partitions[0].leader)
    for n in range(3):
        produce(kafka, topic, 3 + n, partition=n)
    process.wait_until("all rows", lambda: len(recorded(millrace)) >= 6)
    # A new assignment would have told of the group again.
    assert process.interrupt().stderr.count("grant it Read on the group") == 1
    assert recorded(millrace) == list(range(6))
