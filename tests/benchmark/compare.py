"""Measures Millrace beside its peers, checks every output against DuckDB, and prints the ratios.

Cost is the CPU time of all processes and threads. A peer's start-up, which is the same job on
empty input, is subtracted, and ours is not. Peers and data are kept in $MILLRACE_BENCHMARK_HOME.
A wrong answer fails the run, and a missed target does not.
"""

import argparse
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import part_json
import part_kafka
import part_latency
import part_nexmark
import part_width
import results
from cache import HOME
from chaos.options import positive
from contest import Options
from results import Table
from rivals import PEERS


class Part(Protocol):
    NAMES: list[str]

    def tables(self, options: Options) -> Iterator[Table]: ...


PARTS: dict[str, Part] = {
    "nexmark": part_nexmark,
    "kafka": part_kafka,
    "width": part_width,
    "latency": part_latency,
    "json": part_json,
}


def _parser() -> argparse.ArgumentParser:
    names = (f"  {name}: {' '.join(part.NAMES)}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        prog="run",
        description=__doc__,
        epilog="\n".join(["names for --only:", *names]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("part", nargs="?", choices=PARTS, help="(all)")
    add("--events", type=positive, default=20_000_000, help="(20 million; q7 and q20 at most 5)")
    add("--events-per-second", type=positive, default=10_000, help="of event time (10,000)")
    add("--rounds", type=positive, default=3, help="(3)")
    add("--only", nargs="+", metavar="NAME", help="queries, deliveries or shapes (all)")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="(all)")
    add("--brokers", type=lambda it: it.split(","), metavar="HOST:PORT,..", help="(its own)")
    add("--save", type=Path, default=HOME / "results.json", metavar="FILE", help="(%(default)s)")
    return parser


def main() -> None:
    parser = _parser()
    given = parser.parse_args()
    parts = [PARTS[given.part]] if given.part else list(PARTS.values())
    if unknown := set(given.only or []).difference(*(part.NAMES for part in parts)):
        parser.error(f"--only: nothing is named {', '.join(sorted(unknown))}")
    peers = [PEERS[name] for name in given.peers]
    options = Options(
        given.events, given.events_per_second, given.rounds, given.only, peers, given.brokers
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    given.save.parent.mkdir(parents=True, exist_ok=True)

    cores = len(os.sched_getaffinity(0))
    conditions = f"Events: {options.events:,}. Rounds: {options.rounds}. Cores: {cores}."
    print(conditions)
    tables = []
    for part in parts:
        if options.chosen(part.NAMES):
            for table in part.tables(options):
                if table.lines:
                    print(f"\n{table}")
                    tables.append(table)
            results.save(given.save, conditions, tables)


if __name__ == "__main__":
    main()
