"""What reaches a sink's destination, and when: through crashes, edits and outages."""

import json
import random
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import confluent_kafka as ck
import pytest
from support.brokers import Kafka, Mosquitto, wait_until
from support.program import Millrace, Process
from support.relay import KafkaRelay, Relay

QUICK = 0.5
"""How long to wait for a message too many, from a job that has ended or checkpoints often."""

MARK = "a-row-of-the-test"
"""Every row holds it, so that it can be looked for among the checkpoints."""


class Ambush(KafkaRelay):
    """Cuts the job off from Kafka at its next commit, which the broker gets or not."""

    END_TRANSACTION = 26

    def __init__(self, broker_port: int) -> None:
        super().__init__(broker_port)
        self._lets_it_arrive: bool | None = None
        self.has_struck = threading.Event()

    def lie_in_wait(self, lets_it_arrive: bool) -> None:
        self.has_struck.clear()
        self._lets_it_arrive = lets_it_arrive

    def _requests(self, job: socket.socket) -> Iterator[bytes]:
        with job.makefile("rb") as stream:
            while size := stream.read(4):
                request = size + stream.read(int.from_bytes(size))
                self.requests_pass.wait()
                is_commit = int.from_bytes(request[4:6]) == self.END_TRANSACTION
                if not is_commit or self._lets_it_arrive is None:
                    yield request
                    continue
                lets_it_arrive, self._lets_it_arrive = self._lets_it_arrive, None
                self._is_cut = True
                job.shutdown(socket.SHUT_WR)
                if lets_it_arrive:
                    yield request
                    time.sleep(0.2)
                self.cut()
                self.has_struck.set()


@pytest.fixture
def relay(kafka: Kafka) -> Iterator[Ambush]:
    if len(kafka.brokers) > 1:
        pytest.skip("a relay stands before one broker")
    with Ambush(int(kafka.brokers[0].rpartition(":")[2])) as relay:
        yield relay


class Pipe:
    """Two topics, and jobs that pass the numbers that are no multiple of 3 from one to the other."""

    def __init__(self, kafka: Kafka, sink_brokers: list[str]) -> None:
        self.kafka, self.sink_brokers = kafka, sink_brokers
        self.source, self.sink = kafka.topic(partitions=3), kafka.topic(partitions=2)
        self.fed = 0

    def job(self, delivery: str = "exactlyOnce", keep: str = "n % 3 > 0", extra: str = "") -> str:
        return f"""
            delivery: {delivery}
            checkpoint: {{interval: 50ms}}
            steps:
              - name: messages
                source:
                  kafka: {{brokers: {self.kafka.brokers}, topics: [{self.source}]}}
                  schema: n bigint, mark string
              - {{name: kept, filter: "{keep}"}}
              - name: out
                sink:
                  kafka: {{brokers: {self.sink_brokers}, topic: {self.sink}, key: n, {extra}}}
        """

    def feed(self, count: int) -> None:
        """Writes the next numbers in one transaction, so that they become readable together."""
        numbers, self.fed = range(self.fed, self.fed + count), self.fed + count
        producer = self.kafka.producer({"transactional.id": self.source})
        producer.list_topics(self.source)
        producer.init_transactions()
        producer.begin_transaction()
        for n in numbers:
            producer.produce(self.source, row(n), partition=n // 3 % 3)
        producer.commit_transaction()

    def assert_exact(self) -> None:
        expected = [n for n in range(self.fed) if n % 3]
        assert sorted(keys(self.kafka.read(self.sink, len(expected), QUICK))) == expected


def row(n: int) -> str:
    return json.dumps({"n": n, "mark": MARK})


def keys(messages: list[ck.Message]) -> list[int]:
    return [int(message.key()) for message in messages]


def holds_rows(state: Path) -> bool:
    files = (file for file in state.rglob("*") if file.is_file())
    return any(MARK.encode() in file.read_bytes() for file in files)


def crash_at_a_commit(process: Process, relay: Ambush) -> None:
    process.wait_until("a commit", relay.has_struck.is_set)
    process.kill()
    relay.mend()


def crash_with_output(millrace: Millrace, pipe: Pipe, relay: Ambush, job: str) -> None:
    """Leaves a checkpoint whose output is in an open transaction."""
    process = millrace.start(job)
    process.await_running()
    relay.lie_in_wait(lets_it_arrive=False)
    pipe.feed(90)
    crash_at_a_commit(process, relay)


def test_at_least_once_emits_without_a_checkpoint(
    millrace: Millrace, kafka: Kafka, mosquitto: Mosquitto
) -> None:
    source, sink = kafka.topic(), kafka.topic()
    job = f"""
        delivery: atLeastOnce
        checkpoint: {{interval: 1h}}
        steps:
          - name: in
            source: {{kafka: {{brokers: {kafka.brokers}, topics: [{source}]}}, schema: n bigint}}
          - {{name: a, sink: {{kafka: {{brokers: {kafka.brokers}, topic: {sink}, key: n}}}}}}
          - {{name: b, from: [in], sink: {{mqtt: {{url: "{mosquitto.url}", topic: b}}, value: n}}}}
          - {{name: c, from: [in], sink: {{file: {{path: out}}}}}}
    """
    guarantees = millrace.check(job).stderr
    for line in ["a: at least once", "b: at least once", "c: exactly once"]:
        assert line in guarantees
    with mosquitto.subscribe("b") as inbox:
        process = millrace.start(job)
        process.await_running()
        kafka.produce(source, map(row, range(50)))
        assert keys(kafka.read(sink, 50, QUICK)) == list(range(50))
        assert [int(message.payload) for message in inbox.read(50, 0)] == list(range(50))
    assert millrace.written("out") == []
    process.interrupt()
    assert len(millrace.written("out")) == 50


def test_at_least_once_takes_no_checkpoint_ahead_of_its_output(
    millrace: Millrace, kafka: Kafka, relay: Ambush
) -> None:
    pipe = Pipe(kafka, [relay.address])
    process = millrace.start(pipe.job("atLeastOnce"), "--width", 2)
    pipe.feed(90)
    kafka.read_first(pipe.sink, 60)
    relay.cut()
    pipe.feed(90)
    process.await_log("no acknowledgement")
    assert not holds_rows(millrace.folder / ".millrace")
    process.kill()
    relay.mend()

    # The other delivery goes on from there.
    millrace.start(pipe.job())
    expected = {n for n in range(180) if n % 3}
    count = len(expected)
    while set(keys(kafka.read_first(pipe.sink, count))) != expected:
        count += 1


def test_at_least_once_sets_aside_what_the_broker_refuses(millrace: Millrace, kafka: Kafka) -> None:
    topic = kafka.topic(config={"message.timestamp.before.max.ms": "3600000"})
    job = f"""
        delivery: atLeastOnce
        steps:
          - {{name: rows, source: {{generate: {{count: 20}}}}}}
          - name: out
            sink:
              kafka:
                brokers: {kafka.brokers}
                topic: {topic}
                key: seq
                timestamp: case when seq in (1, 19) then '2020-01-01T00:00:00Z' end
              value: seq
    """
    millrace.run(job, status=3)
    assert set(keys(kafka.read_first(topic, kafka.size(topic)))) == {0, *range(2, 19)}
    assert [letter["record"] for letter in millrace.dead_letters()] == ["1", "19"]


@pytest.mark.parametrize(
    ("keep", "stages_rows", "delivery"),
    [
        ("n % 3 > 0", False, "exactlyOnce"),
        ("n % 3 > 0", False, "atLeastOnce"),
        ("n % 3 > 0 and random() < 2", True, "atLeastOnce"),
        ("n % 3 > 0 and channel() < 9", True, "exactlyOnce"),
    ],
)
def test_output_that_a_crash_left_unwritten_is_written_once(
    millrace: Millrace, kafka: Kafka, relay: Ambush, keep: str, stages_rows: bool, delivery: str
) -> None:
    pipe = Pipe(kafka, [relay.address])
    crash_with_output(millrace, pipe, relay, pipe.job(keep=keep))
    assert holds_rows(millrace.folder / ".millrace") == stages_rows
    pipe.feed(30)
    millrace.start(pipe.job(delivery, keep), "--width", 2)
    pipe.assert_exact()


def test_output_that_is_written_needs_no_replay(
    millrace: Millrace, kafka: Kafka, relay: Ambush
) -> None:
    """The edit would make a replay fail."""
    pipe = Pipe(kafka, [relay.address])
    process = millrace.start(pipe.job())
    process.await_running()
    relay.lie_in_wait(lets_it_arrive=True)
    pipe.feed(3)
    crash_at_a_commit(process, relay)
    millrace.start(pipe.job(keep="false")).await_running()
    pipe.assert_exact()


def test_a_replay_that_cannot_give_the_output_fails_with_the_cause(
    millrace: Millrace, kafka: Kafka, relay: Ambush
) -> None:
    pipe = Pipe(kafka, [relay.address])
    crash_with_output(millrace, pipe, relay, pipe.job())
    for keep, cause in [("n % 3 <> 1", "give other rows"), ("random() < 2", "no longer come")]:
        assert cause in millrace.run(pipe.job(keep=keep), status=1).stderr
    ends = [ck.TopicPartition(pipe.source, n, ck.OFFSET_END) for n in range(3)]
    for deletion in kafka.admin.delete_records(ends).values():
        deletion.result()
    complaint = millrace.run(pipe.job(), status=1).stderr
    assert "cannot be made again from `messages`" in complaint
    assert "offset 0" in complaint

    # Some offsets beyond the checkpoint may be gone too.
    way_out = "checkpoint: {reset: {out: lost, messages: lost}, "
    millrace.start(pipe.job().replace("checkpoint: {", way_out)).await_running()
    kafka.read(pipe.sink, 0, QUICK)


def file_job(brokers: list[str], topic: str, settings: str = "") -> str:
    return f"""
        checkpoint: {{interval: 10ms}}
        steps:
          - {{name: lines, source: {{file: {{path: in}}, schema: "n bigint, mark string"}}}}
          - {{name: twice, unnest: "[2 * n, 2 * n + 1] as n"}}
          - {{name: fragile, select: "n, mark, 1 / (n % 1000) as fails"}}
          - {{name: out, sink: {{kafka: {{brokers: {brokers}, topic: {topic}, key: n, {settings}}}}}}}
    """


def write_files(millrace: Millrace, files: int, lines: int) -> list[int]:
    """Gives the numbers that `file_job` makes of them. Each file has a line that is not JSON."""
    (millrace.folder / "in").mkdir()
    for file in range(files):
        rows = [row(n) for n in range(file * lines, (file + 1) * lines)]
        rows.insert(lines // 2, "{")
        (millrace.folder / f"in/{file}.jsonl").write_text("\n".join(rows) + "\n")
    return [n for n in range(2 * files * lines) if n % 1000]


def test_files_to_kafka_are_exact_through_kills_at_many_moments(
    millrace: Millrace, kafka: Kafka, relay: Ambush
) -> None:
    topic, expected = kafka.topic(partitions=2), write_files(millrace, files=4, lines=20_000)
    job, chance = file_job([relay.address], topic), random.Random(1)
    for _ in range(8):
        size, width = kafka.size(topic), chance.randint(1, 3)
        process = millrace.start(job, "--width", width)
        wait_until(
            "output", lambda p=process, s=size: kafka.size(topic) > s or "completed" in p.stderr
        )
        time.sleep(chance.uniform(0, 0.05))
        if "completed" in process.kill().stderr:
            break
    else:
        millrace.run(job, status=3)
    assert sorted(keys(kafka.read(topic, len(expected), QUICK))) == expected
    assert len(millrace.dead_letters()) == 4 + 160


def test_a_changed_file_fails_its_replay(millrace: Millrace, kafka: Kafka, relay: Ambush) -> None:
    topic, expected = kafka.topic(), write_files(millrace, files=1, lines=10)
    job, file = file_job([relay.address], topic), millrace.folder / "in/0.jsonl"
    relay.lie_in_wait(lets_it_arrive=False)
    crash_at_a_commit(millrace.start(job), relay)
    original = file.read_text()
    for text, cause in [(original.replace("7", "8"), "other rows"), (row(0), "lacks 10 records")]:
        file.write_text(text)
        assert cause in millrace.run(job, status=1).stderr
    file.write_text(original)
    millrace.run(job, status=3)
    assert keys(kafka.read(topic, len(expected), QUICK)) == expected


def test_a_refused_transaction_is_replayed_in_smaller_ones(
    millrace: Millrace, kafka: Kafka, relay: Ambush
) -> None:
    """The first of those is committed unbeknown to the job, which then dies."""
    topic = kafka.topic(config={"message.timestamp.before.max.ms": "3600000"})
    expected = write_files(millrace, files=2, lines=10)
    job = file_job([relay.address], topic, "timestamp: case when n = 13 then '2020-01-01' end")
    relay.lie_in_wait(lets_it_arrive=True)
    crash_at_a_commit(millrace.start(job), relay)
    millrace.run(job, "--width", 2, status=3)
    expected.remove(13)
    assert sorted(keys(kafka.read(topic, len(expected), QUICK))) == expected
    assert ["Kafka refused" in it["reason"] for it in millrace.dead_letters()].count(True) == 1


def test_writers_that_a_scale_down_removes_block_no_reader(
    millrace: Millrace, kafka: Kafka, relay: Ambush
) -> None:
    pipe = Pipe(kafka, [relay.address])
    job = pipe.job(extra="properties: {transaction.timeout.ms: 600000}")
    process = millrace.start(job, "--width", 3)
    process.await_running()
    relay.lie_in_wait(lets_it_arrive=False)
    kafka.produce(pipe.source, [row(1)], partition=2)
    crash_at_a_commit(process, relay)
    millrace.start(job, "--width", 1)
    kafka.produce(pipe.source, [row(2)], partition=0)
    assert sorted(keys(kafka.read(pipe.sink, 2, QUICK))) == [1, 2]


WITNESS = "      - {name: witness, from: [messages], sink: {file: {path: witness}}}\n"


def assignments(millrace: Millrace) -> int:
    """How many have written a part for the step `WITNESS`."""
    parts = (millrace.folder / "witness").glob("part-*")
    return len({tuple(part.name.split("-")[3:5]) for part in parts})


@pytest.mark.parametrize("lets_it_arrive", [False, True])
def test_an_outage_at_a_commit_is_sat_out_in_place(
    millrace: Millrace, kafka: Kafka, relay: Ambush, lets_it_arrive: bool
) -> None:
    """It lasts until the commit has timed out, and the transaction with it."""
    pipe = Pipe(kafka, [relay.address])
    job = pipe.job(extra="properties: {transaction.timeout.ms: 2000}") + WITNESS
    process = millrace.start(job)
    process.await_running()
    relay.lie_in_wait(lets_it_arrive)
    pipe.feed(90)
    process.await_log("cannot commit a transaction")
    pipe.feed(90)
    relay.mend()
    pipe.assert_exact()
    process.interrupt()
    assert assignments(millrace) == 1


@pytest.mark.parametrize("delivery", ["exactlyOnce", "atLeastOnce"])
def test_an_mqtt_broker_that_is_away_is_awaited_in_place(
    millrace: Millrace, kafka: Kafka, mosquitto: Mosquitto, delivery: str
) -> None:
    source = kafka.topic()
    with Relay(mosquitto.port) as relay, mosquitto.subscribe("out") as inbox:
        process = millrace.start(f"""
            delivery: {delivery}
            checkpoint: {{interval: 50ms}}
            steps:
              - name: messages
                source: {{kafka: {{brokers: {kafka.brokers}, topics: [{source}]}}, schema: n int}}
              - {{name: out, sink: {{mqtt: {{url: "mqtt://{relay.address}", topic: out}}, value: n}}}}
        {WITNESS}""")
        kafka.produce(source, [row(0)])
        process.wait_until("a checkpoint", lambda: millrace.written("witness"))
        first = inbox.read(1, QUICK)
        relay.cut()
        kafka.produce(source, map(row, range(1, 50)))
        process.await_log("the MQTT broker at")
        relay.mend()
        assert [int(it.payload) for it in first + inbox.read(49, QUICK)] == list(range(50))
        process.interrupt()
    assert assignments(millrace) == 1
