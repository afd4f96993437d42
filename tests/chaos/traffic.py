"""Writes numbered records to Kafka at a steady rate, and follows what a job makes of them."""

import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import confluent_kafka as ck
from support.brokers import PATIENCE_SECONDS, Kafka

POLL_SECONDS = 0.05
QUIET: dict[str, Any] = {"log_level": 0}
"""Brokers are expected to die."""


class Record(NamedTuple):
    topic: str
    partition: int
    value: str


def now_ms() -> int:
    return time.time_ns() // 1_000_000


@contextmanager
def repeating(step: Callable[[], object], every: float) -> Iterator[None]:
    """Calls `step` in the background. An error of its is raised at the end."""
    is_over = threading.Event()

    def repeat() -> None:
        while not is_over.wait(every):
            step()

    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(repeat)
        try:
            yield
        finally:
            is_over.set()
            outcome.result()


class Feeder:
    """An idempotent producer of the records that `records` gives for 0, 1, 2 and so on."""

    def __init__(self, kafka: Kafka, rate: int, records: Callable[[int], Iterable[Record]]) -> None:
        self.count = 0
        self._rate = rate
        self._records = records
        self._errors: list[ck.KafkaError] = []
        self._producer = kafka.producer(
            QUIET
            | {
                "queue.buffering.max.messages": 0,
                "reconnect.backoff.max.ms": 500,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self._errors.append(error),
            }
        )

    @contextmanager
    def running(self, every: float) -> Iterator[None]:
        """Sends in bursts, since it is requests that cost the brokers time, and not records."""
        start = time.monotonic()

        def catch_up() -> None:
            while self.count < (time.monotonic() - start) * self._rate:
                self._send(self._records(self.count))
                self.count += 1

        with repeating(catch_up, every):
            yield
        self.write([])

    def write(self, records: Iterable[Record]) -> None:
        """Waits until Kafka has these records and all before them."""
        self._send(records)
        assert self._producer.flush(PATIENCE_SECONDS) == 0, "Kafka does not take the input"
        assert not self._errors, self._errors[0]

    def _send(self, records: Iterable[Record]) -> None:
        for topic, partition, value in records:
            self._producer.produce(topic, value, partition=partition)


class Tail:
    """The committed messages of some topics so far."""

    def __init__(self, kafka: Kafka, topics: Iterable[str]) -> None:
        self.messages: dict[str, list[ck.Message]] = {topic: [] for topic in topics}
        self._kafka = kafka
        self._highest = dict.fromkeys(self.messages, -1)

    @contextmanager
    def running(self) -> Iterator[None]:
        with (
            closing(committed_reader(self._kafka, self.messages)) as consumer,
            repeating(lambda: self._take(consumer.consume(10_000, 0)), POLL_SECONDS),
        ):
            yield

    def count(self) -> int:
        return sum(map(len, self.messages.values()))

    def reaches(self, seq: int, seconds: float) -> bool:
        """Whether each topic comes to have a row of this `seq`, or a later one, in time."""
        deadline = time.monotonic() + seconds
        while min(self._highest.values()) < seq:
            if time.monotonic() > deadline:
                return False
            time.sleep(POLL_SECONDS)
        return True

    def _take(self, messages: list[ck.Message]) -> None:
        for message in messages:
            if not message.error():
                topic, seq = str(message.topic()), json.loads(message.value() or b"")["seq"]
                self.messages[topic].append(message)
                self._highest[topic] = max(self._highest[topic], seq)


def partitions_of(kafka: Kafka, topics: Iterable[str]) -> list[ck.TopicPartition]:
    return [
        ck.TopicPartition(topic, number, ck.OFFSET_BEGINNING)
        for topic in topics
        for number in kafka.partitions(topic)
    ]


def committed_reader(kafka: Kafka, topics: Iterable[str]) -> ck.Consumer:
    """Reads from the beginning, and tells of each partition's end with an error."""
    settings = {
        "bootstrap.servers": ",".join(kafka.brokers),
        "group.id": "chaos",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "isolation.level": "read_committed",
        "auto.offset.reset": "earliest",
        "reconnect.backoff.max.ms": 500,
        # A fetch for each message would take the processor from the job.
        "fetch.min.bytes": 1 << 20,
        "fetch.wait.max.ms": 200,
    }
    consumer = ck.Consumer(QUIET | settings)
    consumer.assign(partitions_of(kafka, topics))
    return consumer
