"""The lab's nodes and processes, and brokers that may be killed."""

import os
import shlex
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from chaos.traffic import QUIET
from confluent_kafka.admin import AdminClient
from support.brokers import Kafka
from support.cluster import LAB, execute

BROKER_SETTINGS = (
    "KAFKA_LAB_NAME=chaos",
    "KAFKA_LAB_PORT=21390",
    "KAFKA_LAB_JAVA_OPTIONS=-Xmx384m -XX:TieredStopAtLevel=1",
    # A dead broker's partitions get new leaders after this time.
    "KAFKA_LAB_PROPERTIES=broker.session.timeout.ms=4000\nbroker.heartbeat.interval.ms=500",
)


def lab(*arguments: str) -> str:
    return execute(LAB, *arguments).strip()


@contextmanager
def powered_off(node: str) -> Iterator[None]:
    number = node.removeprefix("node")
    try:
        lab("kill-node", number)
        yield
    finally:
        lab("start-node", number)


@contextmanager
def cut_off(node: str, reach: str = "all") -> Iterator[None]:
    """Silently drops `all` of a node's traffic, or that with the `api` server."""
    number = node.removeprefix("node")
    try:
        lab("partition", number, reach)
        yield
    finally:
        lab("heal", number)


class Process:
    """Takes signals at once, and none that were meant for it can reach a later one with its id."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._handle = os.pidfd_open(pid)

    def __del__(self) -> None:
        with suppress(AttributeError):
            os.close(self._handle)

    def kill(self) -> None:
        self._send(signal.SIGKILL)

    @contextmanager
    def paused(self) -> Iterator[None]:
        try:
            self._send(signal.SIGSTOP)
            yield
        finally:
            self._send(signal.SIGCONT)

    def _send(self, number: signal.Signals) -> None:
        # Another fault may have ended it.
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._handle, number)


def kafka_lab(*arguments: object) -> str:
    return execute("env", *BROKER_SETTINGS, LAB.with_name("kafka"), *map(str, arguments))


@dataclass(frozen=True)
class Brokers:
    kafka: Kafka
    numbers: range

    @contextmanager
    def killed(self, number: int) -> Iterator[None]:
        kafka_lab("kill", number)
        yield
        kafka_lab("start", number)

    @contextmanager
    def paused(self) -> Iterator[None]:
        processes = [Process(int(kafka_lab("pid", number))) for number in self.numbers]
        with ExitStack() as pauses:
            for process in processes:
                pauses.enter_context(process.paused())
            yield


@contextmanager
def own_brokers(count: int) -> Iterator[Brokers]:
    try:
        words = shlex.split(kafka_lab("up", count))
        exports = dict(word.split("=", 1) for word in words if "=" in word)
        local, for_pods = (exports[f"KAFKA_{it}"].split(",") for it in ("BROKERS", "POD_BROKERS"))
        kafka = Kafka(local, for_pods)
        kafka.admin = AdminClient(QUIET | {"bootstrap.servers": ",".join(local)})
        yield Brokers(kafka, range(1, count + 1))
    finally:
        kafka_lab("down")
