"""Measures the longest gap in a job's output while it is rescaled, upgraded or loses pods."""

import argparse
import json
import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from random import Random
from statistics import median
from typing import NamedTuple

from chaos.job import Job, deployed
from chaos.lab import own_brokers
from chaos.options import parser, positive
from chaos.report import table
from chaos.storage import provided
from chaos.traffic import Feeder, Record, Tail, now_ms
from gap_events import EVENTS, Event, spread
from support.brokers import PATIENCE_SECONDS, Kafka
from support.cluster import Cluster, Object, eventually, installed
from support.cluster import job as stream_job

PARTITIONS = 4
PROFILE_BYTES = 200
ROWS_PER_UPDATE = 100
BURST_SECONDS = 0.025
CALM_SECONDS = 3
"""Before an event, and at its end."""
HEADING = (
    "Event",
    "Target s",
    "Median gap s",
    "Longest gap s",
    "Longest delay s",
    "Lost",
    "Repeated",
)


class Arrival(NamedTuple):
    """A row's first appearance in the output. Times are in milliseconds."""

    appended: int
    sent: int


class Measure(NamedTuple):
    gap: float
    delay: float
    lost: int
    repeated: int


class Load:
    """Rows that each look up one of `keys` profiles, and now and then a new profile."""

    def __init__(self, kafka: Kafka, keys: int) -> None:
        self.profiles, self.rows = kafka.topic(PARTITIONS), kafka.topic(PARTITIONS)
        self.output = kafka.topic(PARTITIONS, {"message.timestamp.type": "LogAppendTime"})
        self.keys = keys
        self._random = Random(0)

    def profile(self, key: int) -> Record:
        text = self._random.randbytes(PROFILE_BYTES // 2).hex()
        return Record(self.profiles, key % PARTITIONS, f'{{"k":{key},"profile":"{text}"}}')

    def records(self, seq: int) -> Iterator[Record]:
        key = self._random.randrange(self.keys)
        yield Record(self.rows, seq % PARTITIONS, f'{{"seq":{seq},"k":{key},"sent":{now_ms()}}}')
        if seq % ROWS_PER_UPDATE == 0:
            yield self.profile(key)

    def job(self, brokers: list[str], **spec: object) -> Object:
        """A profile that went missing would show as lost rows."""

        def source(topic: str, schema: str) -> Object:
            return {"kafka": {"brokers": brokers, "topics": [topic]}, "schema": schema}

        join = {"match": "events.k = profiles.k", "table": {}}
        select = "seq, sent, substr(profile, seq % 100 + 1, 8) as part"
        steps = [
            {"name": "profiles", "source": source(self.profiles, "k bigint, profile string")},
            {"name": "events", "source": source(self.rows, "seq bigint, k bigint, sent bigint")},
            {"name": "joined", "from": ["events", "profiles"], "join": join | {"select": select}},
            {"name": "out", "sink": {"kafka": {"brokers": brokers, "topic": self.output}}},
        ]
        return stream_job("gaps", width=2, steps=steps, **spec)


class Arrivals:
    """The rows that a tail has seen, by `seq`."""

    def __init__(self, tail: Tail) -> None:
        self.first: dict[int, Arrival] = {}
        self.repeated = 0
        (self._messages,) = tail.messages.values()

    def missing(self, seqs: range) -> int:
        fresh = self._messages[:]
        del self._messages[: len(fresh)]
        for message in fresh:
            row = json.loads(message.value() or b"")
            arrival = Arrival(message.timestamp()[1], row["sent"])
            self.repeated += row["seq"] in self.first
            self.first[row["seq"]] = min(arrival, self.first.get(row["seq"], arrival))
        return sum(seq not in self.first for seq in seqs)

    def await_all(self, seqs: range) -> int:
        """Gives the number of those that never came."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (missing := self.missing(seqs)) and time.monotonic() < deadline:
            time.sleep(0.5)
        return missing


@dataclass
class Bench:
    job: Job
    feeder: Feeder
    arrivals: Arrivals
    checked: int = 0

    def catch_up(self) -> int:
        """Waits for the rows fed so far, and a calm while after them. Gives the number lost."""
        lost = 0
        for pause in 0, CALM_SECONDS:
            time.sleep(pause)
            seqs = range(self.checked, self.feeder.count)
            lost += self.arrivals.await_all(seqs)
            self.checked = seqs.stop
        return lost

    def measure(self, event: Event) -> Measure:
        self.job.cluster.edit(self.job.name, width=event.width)
        self.job.await_settled()
        spread(self.job)
        lost = self.catch_up()
        # From a row that has come already, so that a gap at the very start counts.
        first, repeated = self.checked - 1, self.arrivals.repeated
        with event.cause(self.job):
            lost += self.catch_up()
        rows = [it for seq in range(first, self.checked) if (it := self.arrivals.first.get(seq))]
        gap = max(b - a for a, b in pairwise(sorted(row.appended for row in rows)))
        delay = max(row.appended - row.sent for row in rows)
        return Measure(gap / 1000, delay / 1000, lost, self.arrivals.repeated - repeated)


def measure_all(
    home: Cluster, kafka: Kafka, names: list[str], options: argparse.Namespace
) -> dict[str, list[Measure]]:
    """Runs one job through events that all want the same delivery."""
    is_exactly_once = EVENTS[names[0]].is_exactly_once
    delivery = "exactlyOnce" if is_exactly_once else "atLeastOnce"
    place = "rwx" if is_exactly_once and options.storage == "rwo" else options.storage
    load = Load(kafka, options.megabytes * 10**6 // PROFILE_BYTES)
    feeder, tail = Feeder(kafka, options.rate, load.records), Tail(kafka, [load.output])
    feeder.write(map(load.profile, range(load.keys)))
    measures: dict[str, list[Measure]] = {name: [] for name in names}
    with provided(place) as storage:
        manifest = load.job(kafka.pod_brokers, delivery=delivery, checkpoint=storage.checkpoint)
        with (
            deployed(home, manifest, *storage.objects) as job,
            feeder.running(BURST_SECONDS),
            tail.running(),
        ):
            bench = Bench(job, feeder, Arrivals(tail))
            assert bench.catch_up() == 0, "rows were lost before any event"
            size = eventually("a checkpoint", lambda: state_bytes(storage.read(job, "manifests")))
            print(f"{delivery} on {place}: {load.keys:,} keys, {size / 1e6:.0f} MB in a checkpoint")
            for name in names * options.times:
                measures[name].append(bench.measure(EVENTS[name]))
                print(f"{time.strftime('%X')} {name}: {measures[name][-1]}")
    return measures


def state_bytes(manifests: list[bytes]) -> int:
    """The size of the join's state in the last of them."""
    steps = json.loads(manifests[-1])["manifest"]["snapshot"]["steps"] if manifests else {}
    segments = steps.get("joined", {}).get("segments", [])
    return sum(blob["len"] for channel in segments for blob in channel["blobs"])


def summary(name: str, measures: list[Measure]) -> tuple[object, ...]:
    gaps, delays, lost, repeated = zip(*measures, strict=True)
    seconds = (f"{it:.2f}" for it in (median(gaps), max(gaps), max(delays)))
    return name, EVENTS[name].target_seconds or "", *seconds, sum(lost), sum(repeated)


def main() -> None:
    arguments = parser(__doc__, "event", EVENTS)
    arguments.add_argument("--megabytes", type=positive, default=100, help="of state (100)")
    arguments.add_argument("--rate", type=positive, default=2000, help="rows a second (2000)")
    arguments.add_argument("--times", type=positive, default=3, help="for each event (3)")
    options = arguments.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    measures: dict[str, list[Measure]] = {}
    with installed() as home:
        for calm in "none", "none-exactly-once":
            delivery = EVENTS[calm].is_exactly_once
            if names := [it for it in options.only if EVENTS[it].is_exactly_once == delivery]:
                with own_brokers(1) as brokers:
                    with_calm = list(dict.fromkeys([calm, *names]))
                    measures |= measure_all(home, brokers.kafka, with_calm, options)
    print(f"\n{table(HEADING, (summary(*it) for it in measures.items()))}")
    if any(it.lost for each in measures.values() for it in each):
        sys.exit("Rows were lost.")


if __name__ == "__main__":
    main()
