"""Reads, from the start and without Millrace, what the topics and volumes hold after a run."""

import json
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

import confluent_kafka as ck
from chaos.checker import Input, Row
from chaos.traffic import committed_reader, partitions_of
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]
from support.brokers import PATIENCE_SECONDS, Kafka


def committed(kafka: Kafka, topic: str) -> list[Input]:
    """All that a reader with `read_committed` can get now."""
    messages = []
    unfinished = set(kafka.partitions(topic))
    deadline = time.monotonic() + PATIENCE_SECONDS
    with closing(committed_reader(kafka, [topic])) as consumer:
        while unfinished:
            assert time.monotonic() < deadline, f"cannot read {topic} to its end"
            for it in consumer.consume(100_000, 0.1):
                partition, offset, error = it.partition() or 0, it.offset() or 0, it.error()
                if error is None:
                    messages.append(Input(topic, partition, offset, it.value() or b""))
                elif error.code() == ck.KafkaError._PARTITION_EOF:
                    unfinished.discard(partition)
    return messages


def blocked_partitions(kafka: Kafka, topics: Iterable[str]) -> list[str]:
    """Those in which an open transaction keeps readers from the end."""
    latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
    wanted = {partition: latest for partition in partitions_of(kafka, topics)}

    def ends(isolation: ck.IsolationLevel) -> dict[str, int]:
        answers = kafka.admin.list_offsets(wanted, isolation_level=isolation).items()
        return {f"{it.topic}/{it.partition}": end.result().offset for it, end in answers}

    written = ends(ck.IsolationLevel.READ_UNCOMMITTED)
    stable = ends(ck.IsolationLevel.READ_COMMITTED)
    return [partition for partition, end in written.items() if stable[partition] < end]


def finished_files(folder: Path) -> list[bytes]:
    """In the order of their names, without those that are removed meanwhile."""
    contents = []
    for file in sorted([*folder.glob("[!.]*.json"), *folder.glob("[!.]*.jsonl")]):
        with suppress(FileNotFoundError):
            contents.append(file.read_bytes())
    return contents


def rows_of(texts: Iterable[bytes]) -> list[Row]:
    return [json.loads(line) for text in texts for line in text.splitlines()]
