"""How long q1 takes over a row from Kafka to Kafka, at a steady rate, under each `delivery`.

A row's latency is the time between the broker's appending it to the input and to the output. As a
row in a transaction is appended before it can be read, `exactlyOnce` is also timed to the commit.
That takes the broker's clock to be this machine's.
"""

import json
import sys
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median, quantiles

import confluent_kafka as ck
import jobs
import nexmark_data
import topics
from cache import scratch
from chaos.traffic import Feeder, Record, now_ms, partitions_of, repeating
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]
from contest import Options
from nexmark_sql import script
from oracle import Answer
from results import Line, Table, Target
from support.brokers import PATIENCE_SECONDS, Kafka, wait_until
from support.program import Millrace

ROWS_PER_SECOND = 20_000
MOST_ROWS = 30 * ROWS_PER_SECOND
WARM_UP = 1 / 6
"""The share of the rows that is not timed, while clients connect and a new broker is cold."""
CHECKPOINT_SECONDS = 1
"""The default interval."""
BURST_SECONDS = 0.001
COMMIT_POLL_SECONDS = 0.02
STAMPED = {"message.timestamp.type": "LogAppendTime"}
TARGET_MS = {"atLeastOnce": 10, "exactlyOnce": 1200 * CHECKPOINT_SECONDS}
NAMES = list(TARGET_MS)


@dataclass(frozen=True)
class Timing:
    rows_per_second: float
    """As the input in fact arrived."""
    latencies_ms: list[int]


class Commits:
    """When the committed end of each partition of a topic was seen where."""

    def __init__(self, kafka: Kafka, topic: str) -> None:
        self._kafka = kafka
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        self._ends = dict.fromkeys(partitions_of(kafka, [topic]), latest)
        self._seen: dict[int | None, list[tuple[int, int]]] = defaultdict(list)
        """Offsets and times, by partition."""

    def look(self) -> None:
        level = ck.IsolationLevel.READ_COMMITTED
        for where, end in self._kafka.admin.list_offsets(self._ends, isolation_level=level).items():
            self._seen[where.partition].append((end.result(PATIENCE_SECONDS).offset, now_ms()))

    def readable_at(self, message: ck.Message) -> int:
        seen = self._seen[message.partition()]
        return seen[bisect_right(seen, message.offset() or 0, key=lambda it: it[0])][1]


def tables(options: Options) -> Iterator[Table]:
    bids = _numbered_bids(options)
    lines = []
    with scratch() as work, topics.broker(options.brokers) as brokers:
        nexmark_data.write_bids(work / "data", bids)
        answer = Answer(script("q1", work / "data"))
        for delivery in options.chosen(NAMES):
            rounds = [_round(delivery, brokers, bids, answer) for _ in range(options.rounds)]
            target = Target(TARGET_MS[delivery], is_ceiling=True)
            lines += [_line(name, [it[name] for it in rounds], target) for name in rounds[0]]
    yield Table(f"Kafka to Kafka at {ROWS_PER_SECOND:,} rows a second: latency", "p99, ms", lines)


def _numbered_bids(options: Options) -> list[bytes]:
    """Each has its number as its bidder, by which it is known in the output."""
    data = nexmark_data.generated(options.events, options.events_per_second)
    with (data / "bid.jsonl").open("rb") as lines:
        some = enumerate(islice(lines, MOST_ROWS))
        return [nexmark_data.with_field(bid.rstrip(), b"bidder", number) for number, bid in some]


def _round(
    delivery: str, brokers: list[str], bids: list[bytes], answer: Answer
) -> dict[str, Timing]:
    with scratch() as work, topics.connected(brokers) as kafka:
        source, sink = (kafka.topic(topics.PARTITIONS, STAMPED) for _ in range(2))
        spec = jobs.on_kafka("q1", brokers, source, sink) | {"delivery": delivery}
        commits = Commits(kafka, sink) if delivery == "exactlyOnce" else None
        with _running(spec, work), _watching(commits):
            _feed(kafka, source, bids)
            # Reading sooner would take the processor from the last rows.
            time.sleep(2 * CHECKPOINT_SECONDS)
            kafka.read_first(sink, len(bids))
        sent = {_number(it): it.timestamp()[1] for it in topics.committed(kafka, source)}
        results = list(topics.committed(kafka, sink))
        (work / "output").mkdir()
        topics.write_values(results, work / "output")
        answer.check(delivery, work / "output")
    print(f"{delivery}: {answer.rows:,} right rows", file=sys.stderr)

    first = int(WARM_UP * len(bids))
    timed = [(it, sent[number]) for it in results if (number := _number(it)) >= first]
    starts = [start for _, start in timed]
    rate = 1000 * len(starts) / max(1, max(starts) - min(starts))
    timings = {delivery: Timing(rate, [it.timestamp()[1] - start for it, start in timed])}
    if commits:
        latencies = [commits.readable_at(it) - start for it, start in timed]
        timings[f"{delivery}, to the commit"] = Timing(rate, latencies)
    return timings


@contextmanager
def _running(spec: jobs.Spec, work: Path) -> Iterator[None]:
    job = Millrace(work).start(jobs.written(spec, work))
    try:
        job.await_running()
        yield
        job.interrupt()
    finally:
        job.kill()


@contextmanager
def _watching(commits: Commits | None) -> Iterator[None]:
    if commits is None:
        yield
        return
    with repeating(commits.look, COMMIT_POLL_SECONDS):
        yield
    commits.look()


def _feed(kafka: Kafka, topic: str, bids: list[bytes]) -> None:
    def records(number: int) -> list[Record]:
        partition = number % topics.PARTITIONS
        return [Record(topic, partition, bid.decode()) for bid in bids[number : number + 1]]

    feeder = Feeder(kafka, ROWS_PER_SECOND, records)
    with feeder.running(BURST_SECONDS):
        wait_until("the input to be sent", lambda: feeder.count >= len(bids))


def _number(message: ck.Message) -> int:
    return int(json.loads(message.value() or b"")["bidder"])


def _line(name: str, rounds: list[Timing], target: Target) -> Line:
    figures = {
        "Rows a second": [it.rows_per_second for it in rounds],
        "Median, ms": [median(it.latencies_ms) for it in rounds],
    }
    p99s = [quantiles(it.latencies_ms, n=100, method="inclusive")[-1] for it in rounds]
    return Line(name, figures, p99s, target)
