"""A broker for the benchmark, and moving JSON lines into and out of its topics."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import confluent_kafka as ck
from chaos.traffic import committed_reader
from support.brokers import PATIENCE_SECONDS, Kafka
from support.cluster import LAB, execute

PARTITIONS = 4
MESSAGES_AT_ONCE = 200_000
OWN_BROKER = "KAFKA_LAB_NAME=benchmark", "KAFKA_LAB_PORT=21590", "LAB_HOST="


@contextmanager
def broker(given: list[str] | None) -> Iterator[list[str]]:
    """The addresses that are given, or else those of a broker that ends with the context."""
    if given:
        yield given
        return
    lab = "env", *OWN_BROKER, LAB.with_name("kafka")
    try:
        exports = dict(word.partition("=")[::2] for word in shlex.split(execute(*lab, "up")))
        yield [exports["KAFKA_BROKERS"]]
    finally:
        execute(*lab, "down")


@contextmanager
def connected(brokers: list[str]) -> Iterator[Kafka]:
    """The topics that it makes end with the context."""
    kafka = Kafka(brokers, [])
    try:
        yield kafka
    finally:
        kafka.delete_topics()


def loaded(kafka: Kafka, file: Path) -> str:
    """A new topic. The lines are dealt in turn, so that its partitions advance in time together."""
    topic = kafka.topic(PARTITIONS)
    with file.open("rb") as lines:
        messages = (
            {"value": line.rstrip(), "partition": number % PARTITIONS}
            for number, line in enumerate(lines)
        )
        while some := list(islice(messages, MESSAGES_AT_ONCE)):
            kafka.produce_each(topic, some)
    return topic


def committed(kafka: Kafka, topic: str) -> Iterator[ck.Message]:
    """Up to the present end of each partition."""
    unfinished = set(kafka.partitions(topic))
    with closing(committed_reader(kafka, [topic])) as consumer:
        while unfinished:
            message = consumer.poll(PATIENCE_SECONDS)
            assert message is not None, f"{topic} cannot be read to its end"
            if (error := message.error()) is None:
                yield message
            elif error.code() == ck.KafkaError._PARTITION_EOF:
                unfinished -= {message.partition()}
            else:
                raise ck.KafkaException(error)


def write_values(messages: Iterable[ck.Message], folder: Path) -> None:
    with (folder / "messages.jsonl").open("wb") as file:
        file.writelines((message.value() or b"") + b"\n" for message in messages)
