"""Nexmark's queries from Kafka to Kafka, exactly once, beside Flink and Kafka Streams.

The broker's own CPU time counts for no side. The plain loop of rdkafka and arrow-json, which q1 and
q2 should beat twice over, is not among the peers: the workspace does not depend on arrow-json.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import jobs
import nexmark_data
import rivals
import topics
from contest import Contender, Costs, Options, Run, contest
from measure import Cost, measure
from nexmark_sql import script
from oracle import Answer
from ratios import CPU, MEMORY, ratios
from results import Table
from rivals import FLINK, MILLRACE, STREAMS
from support.brokers import Kafka

TITLE = "Kafka to Kafka"
NAMES = ["q1", "q2", "tumble", "q5"]
ON_STREAMS = {"q1", "q2"}

Command = Callable[[str, str, Path], list[object]]
"""For a topic of bids, one for the output, and a folder to work in."""


def tables(options: Options) -> Iterator[Table]:
    data = nexmark_data.generated(options.events, options.events_per_second)
    with topics.broker(options.brokers) as brokers, topics.connected(brokers) as kafka:
        bids = topics.loaded(kafka, data / "bid.jsonl")
        contests = {it: _contest(it, data, kafka, bids, options) for it in options.chosen(NAMES)}
    yield ratios(TITLE, contests, CPU, FLINK, lambda _: 5)
    yield ratios(TITLE, contests, CPU, STREAMS, lambda _: 4)
    yield ratios(TITLE, contests, MEMORY, FLINK, lambda _: 4)
    yield ratios(TITLE, contests, MEMORY, STREAMS, lambda _: None)


def _contest(query: str, data: Path, kafka: Kafka, bids: str, options: Options) -> Costs:
    def millrace(bids: str, output: str, work: Path) -> list[object]:
        return jobs.command(jobs.on_kafka(query, kafka.brokers, bids, output, until="latest"), work)

    def flink(bids: str, output: str, work: Path) -> list[object]:
        return rivals.flink_on_kafka(query, kafka.brokers, bids, output, work)

    def streams(bids: str, output: str, work: Path) -> list[object]:
        return rivals.streams(query, kafka.brokers, bids, output, kafka.size(bids), work)

    def reading(bids: str, command: Command) -> Run:
        def run(work: Path, output: Path) -> Cost:
            with topics.connected(kafka.brokers) as briefly:
                topic = briefly.topic(topics.PARTITIONS)
                cost = measure(*command(bids, topic, work))
                topics.write_values(topics.committed(briefly, topic), output)
            return cost

        return run

    nothing = kafka.topic(topics.PARTITIONS)
    peers = {FLINK: flink} | ({STREAMS: streams} if query in ON_STREAMS else {})
    contenders = {MILLRACE: Contender(reading(bids, millrace))} | {
        peer: Contender(reading(bids, command), start_up=reading(nothing, command))
        for peer, command in peers.items()
        if peer in options.peers
    }
    return contest(f"{query} on Kafka", contenders, Answer(script(query, data)), options.rounds)
