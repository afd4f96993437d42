"""Nexmark's queries from files to files, beside Flink and DuckDB."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import jobs
import nexmark_data
import rivals
from contest import Contender, Costs, Options, contest
from measure import Cost, measure
from nexmark_sql import QUERIES, script
from oracle import Answer
from ratios import CPU, MEMORY, ratios, with_geometric_mean
from results import Table
from rivals import DUCKDB, FLINK, MILLRACE

TITLE = "File to file"
NAMES = list(QUERIES)
MOST_EVENTS = {"q7": 5_000_000, "q20": 5_000_000}
"""Flink keeps every bid for these."""


def tables(options: Options) -> Iterator[Table]:
    contests = {query: _contest(query, options) for query in options.chosen(NAMES)}
    is_whole = len(contests) == len(NAMES)
    beside_flink = ratios(TITLE, contests, CPU, FLINK, lambda _: 8)
    beside_duckdb = ratios(TITLE, contests, CPU, DUCKDB, lambda _: 1)
    yield with_geometric_mean(beside_flink, 20 if is_whole else None)
    yield with_geometric_mean(beside_duckdb, 3 if is_whole else None)
    yield ratios(TITLE, contests, MEMORY, FLINK, lambda query: 2 if query == "q20" else 4)
    yield ratios(TITLE, contests, MEMORY, DUCKDB, lambda _: None)


def _contest(query: str, options: Options) -> Costs:
    def millrace(work: Path, output: Path) -> Cost:
        return measure(*jobs.command(jobs.on_files(query, data, output), work))

    def flink(data: Path, work: Path, output: Path) -> Cost:
        return measure(*rivals.flink_on_files(query, data, output, work))

    def duckdb(data: Path, _work: Path, output: Path) -> Cost:
        return measure(*rivals.duckdb(script(query, data), output))

    events = min(options.events, MOST_EVENTS.get(query, options.events))
    data = nexmark_data.generated(events, options.events_per_second)
    contenders = {MILLRACE: Contender(millrace)} | {
        peer: Contender(partial(run, data), start_up=partial(run, nexmark_data.nothing()))
        for peer, run in ((FLINK, flink), (DUCKDB, duckdb))
        if peer in options.peers
    }
    return contest(query, contenders, Answer(script(query, data)), options.rounds)
