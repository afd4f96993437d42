"""Real Kafka and MQTT brokers, and clients for them that are independent of our connectors.

Kafka is the one in KAFKA_BROKERS. Each Mosquitto is a process of the test's own.
"""

import getpass
import os
import queue
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

import confluent_kafka as ck
import paho.mqtt.client as paho
import pytest
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec
from paho.mqtt.enums import CallbackAPIVersion

PATIENCE_SECONDS = 120
QUIET_SECONDS = 1.5
"""Longer than a checkpoint interval, so that a repeated message would have shown."""

T = TypeVar("T")


def wait_until(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)


def take(poll: Callable[[float], T | None], count: int) -> list[T]:
    """Waits for `count` items from `poll`, which is given the seconds that it may wait."""
    items: list[T] = []
    deadline = time.monotonic() + PATIENCE_SECONDS
    while len(items) < count:
        assert time.monotonic() < deadline, f"only {len(items)} of {count} messages came"
        if (item := poll(0.2)) is not None:
            items.append(item)
    return items


def take_exactly(poll: Callable[[float], T | None], count: int, quiet: float) -> list[T]:
    items = take(poll, count)
    assert poll(quiet) is None, f"more than {count} messages came"
    return items


class Kafka:
    """A cluster, and the topics that one test has made in it."""

    def __init__(self, brokers: list[str], pod_brokers: list[str]) -> None:
        self.brokers = brokers
        self.pod_brokers = pod_brokers
        """The same brokers as pods reach them. Empty if they cannot."""
        self._config: dict[str, Any] = {"bootstrap.servers": ",".join(brokers)}
        self.admin = AdminClient(self._config)
        self._topics: list[str] = []

    def topic(
        self, partitions: int = 1, config: dict[str, str] | None = None, name: str = ""
    ) -> str:
        """Creates a topic, by default with a name of its own."""
        name = name or f"test-{secrets.token_hex(6)}"
        wanted = NewTopic(name, partitions, config=config or {})
        self.admin.create_topics([wanted])[name].result(PATIENCE_SECONDS)
        self._topics.append(name)
        wait_until("the new topic", lambda: self.partitions(name))
        return name

    def partitions(self, topic: str) -> list[int]:
        return sorted(self.admin.list_topics(topic, PATIENCE_SECONDS).topics[topic].partitions)

    def size(self, topic: str) -> int:
        """How many offsets a topic has used, those of open transactions included."""
        ends = {ck.TopicPartition(topic, n): OffsetSpec.latest() for n in self.partitions(topic)}
        answers = self.admin.list_offsets(ends, isolation_level=ck.IsolationLevel.READ_UNCOMMITTED)
        return sum(answer.result(PATIENCE_SECONDS).offset for answer in answers.values())

    def producer(self, config: dict[str, Any] | None = None) -> ck.Producer:
        return ck.Producer(self._config | {"enable.idempotence": True} | (config or {}))

    def produce(self, topic: str, values: Iterable[str | bytes | None], **fields: Any) -> None:
        """Writes messages that share `fields`, such as `key`, `partition` or `timestamp`."""
        self.produce_each(topic, ({"value": value} | fields for value in values))

    def produce_each(self, topic: str, messages: Iterable[dict[str, Any]]) -> None:
        """Writes messages, each given as the arguments of `Producer.produce`."""
        errors: list[ck.KafkaError | None] = []
        producer = self.producer({"queue.buffering.max.messages": 0})
        for message in messages:
            producer.produce(topic, on_delivery=lambda error, _: errors.append(error), **message)
        assert producer.flush(PATIENCE_SECONDS) == 0
        assert not any(errors), next(filter(None, errors))

    def read(self, topic: str, count: int, quiet: float = QUIET_SECONDS) -> list[ck.Message]:
        """A topic's committed messages, of which there must come to be exactly `count`."""
        with self._reading(topic) as poll:
            return take_exactly(poll, count, quiet)

    def read_first(self, topic: str, count: int) -> list[ck.Message]:
        """The first `count` committed messages, whether or not more follow."""
        with self._reading(topic) as poll:
            return take(poll, count)

    def delete_topics(self) -> None:
        if self._topics:
            for deletion in self.admin.delete_topics(self._topics).values():
                deletion.result(PATIENCE_SECONDS)

    @contextmanager
    def _reading(self, topic: str) -> Iterator[Callable[[float], ck.Message | None]]:
        config = {
            "group.id": topic,
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": 50,
            "fetch.queue.backoff.ms": 10,
        }
        with closing(ck.Consumer(self._config | config)) as consumer:
            numbers = self.partitions(topic)
            consumer.assign([ck.TopicPartition(topic, n, ck.OFFSET_BEGINNING) for n in numbers])

            def poll(seconds: float) -> ck.Message | None:
                message = consumer.poll(seconds)
                assert message is None or not message.error(), message.error()
                return message

            yield poll


@pytest.fixture
def kafka() -> Iterator[Kafka]:
    def addresses(variable: str) -> list[str]:
        return [address for address in os.environ.get(variable, "").split(",") if address]

    if not addresses("KAFKA_BROKERS"):
        pytest.skip("no Kafka: use tests/run, or set KAFKA_BROKERS")
    cluster = Kafka(addresses("KAFKA_BROKERS"), addresses("KAFKA_POD_BROKERS"))
    yield cluster
    cluster.delete_topics()


def free_port(host: str = "127.0.0.1") -> int:
    with socket.create_server((host, 0)) as probe:
        return probe.getsockname()[1]


class Inbox:
    """What one subscription receives."""

    def __init__(self) -> None:
        self.messages: queue.SimpleQueue[paho.MQTTMessage] = queue.SimpleQueue()

    def poll(self, seconds: float) -> paho.MQTTMessage | None:
        try:
            return self.messages.get(timeout=seconds)
        except queue.Empty:
            return None

    def read(self, count: int, quiet: float = QUIET_SECONDS) -> list[paho.MQTTMessage]:
        """The next messages, of which there must come to be exactly `count`."""
        return take_exactly(self.poll, count, quiet)

    def read_first(self, count: int) -> list[paho.MQTTMessage]:
        """The next `count` messages, whether or not more follow."""
        return take(self.poll, count)


class Mosquitto:
    """A broker on a free port of `host`, whose queues are long and outlast `stop`."""

    def __init__(self, host: str = "127.0.0.1", settings: Iterable[str] = ()) -> None:
        """`settings` are further lines for mosquitto.conf."""
        program = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
        if program is None:
            pytest.skip("no MQTT broker: install mosquitto")
        self.port = free_port(host)
        self.host = host
        self.url = f"mqtt://{host}:{self.port}"
        self._program = program
        self._settings = list(settings)

    def __enter__(self) -> Self:
        self._home = Path(tempfile.mkdtemp(prefix="mosquitto-"))
        settings = [
            f"listener {self.port} {self.host}",
            f"user {getpass.getuser()}",
            "allow_anonymous true",
            "max_queued_messages 1000000",
            "set_tcp_nodelay true",
            "persistence true",
            f"persistence_location {self._home}/",
            f"log_dest file {self._home}/log",
            *(f"log_type {kind}" for kind in ("error", "warning", "notice", "subscribe")),
            *self._settings,
        ]
        (self._home / "mosquitto.conf").write_text("\n".join(settings) + "\n")
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self._home)

    def start(self) -> None:
        self._process = subprocess.Popen([self._program, "-c", self._home / "mosquitto.conf"])

        def is_listening() -> bool:
            assert self._process.poll() is None, f"mosquitto has ended: {self.log()}"
            with socket.socket() as probe:
                return probe.connect_ex((self.host, self.port)) == 0

        wait_until("mosquitto to listen", is_listening)

    def stop(self) -> None:
        """Stops the broker, which saves its sessions."""
        self._process.terminate()
        self._process.wait()

    def kill(self) -> None:
        """Stops the broker, which forgets all since it started."""
        self._process.kill()
        self._process.wait()

    def log(self) -> str:
        log = self._home / "log"
        return log.read_text() if log.exists() else ""

    def await_subscriptions(self, count: int = 1) -> None:
        """Waits until jobs have subscribed `count` times in all. Earlier messages reach nobody."""
        wait_until("a subscription", lambda: self.log().count(": millrace-") >= count)

    def publish(self, topic: str, payloads: Iterable[str | bytes], retain: bool = False) -> None:
        """Publishes with QoS 1, and waits until the broker has acknowledged all."""
        self.publish_each(((topic, payload) for payload in payloads), retain)

    def publish_each(
        self, messages: Iterable[tuple[str, str | bytes]], retain: bool = False
    ) -> None:
        """The same for pairs of topic and payload."""
        with self._client() as client:
            for number, (topic, payload) in enumerate(messages, 1):
                sent = client.publish(topic, payload, qos=1, retain=retain)
                # The client has only so many packet ids.
                if number % 1000 == 0:
                    sent.wait_for_publish(PATIENCE_SECONDS)
            sent.wait_for_publish(PATIENCE_SECONDS)
            assert sent.is_published()

    @contextmanager
    def subscribe(self, topic_filter: str) -> Iterator[Inbox]:
        """Collects messages with QoS 1, through restarts of the broker that keep sessions."""
        inbox = Inbox()
        granted: queue.SimpleQueue[bool] = queue.SimpleQueue()
        with self._client() as client:
            client.on_message = lambda _client, _data, message: inbox.messages.put(message)
            client.on_subscribe = lambda *_: granted.put(True)
            client.subscribe(topic_filter, qos=1)
            granted.get(timeout=PATIENCE_SECONDS)
            yield inbox

    @contextmanager
    def _client(self) -> Iterator[paho.Client]:
        name = f"test-{secrets.token_hex(6)}"
        client = paho.Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
        client.connect(self.host, self.port)
        client.loop_start()
        try:
            wait_until("a connection", client.is_connected)
            yield client
        finally:
            client.disconnect()
            client.loop_stop()


@pytest.fixture
def mosquitto() -> Iterator[Mosquitto]:
    with Mosquitto() as broker:
        yield broker
