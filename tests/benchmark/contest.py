"""The method: engines take turns at the same work, and every output must equal DuckDB's."""

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from cache import scratch
from measure import Cost
from oracle import Answer

Run = Callable[[Path, Path], Cost]
"""Given a folder to work in and one for its rows, runs an engine to the end of its input."""

Costs = dict[str, list[Cost]]
"""Of each contender, in each round."""


@dataclass(frozen=True)
class Options:
    events: int
    events_per_second: int
    rounds: int
    only: list[str] | None
    peers: list[str]
    brokers: list[str] | None

    def chosen(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self.only is None or name in self.only]


@dataclass(frozen=True)
class Contender:
    run: Run
    start_up: Run | None = None
    """The same job on empty input. Its CPU time is subtracted, which only peers are granted."""


def contest(title: str, contenders: Mapping[str, Contender], answer: Answer, rounds: int) -> Costs:
    """Takes turns in each round, so that a slow spell of the machine falls on all sides."""
    costs: Costs = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            who = f"{title}, {name}"
            cost = attempt(who, contender.run, answer)
            if contender.start_up:
                start_up = attempt(f"{who}, start-up", contender.start_up, None)
                # On a small input, noise can make the start-up seem to cost more than the whole.
                cost = replace(cost, seconds=max(0, cost.seconds - start_up.seconds))
            costs[name].append(cost)
    return costs


def attempt(who: str, run: Run, answer: Answer | None) -> Cost:
    with scratch() as work:
        output = work / "output"
        output.mkdir()
        cost = run(work, output)
        note = f"{cost.seconds:.2f} s of CPU in {cost.wall_seconds:.2f} s, {cost.megabytes:.0f} MiB"
        if answer:
            answer.check(who, output)
            note += f", {answer.rows:,} right rows"
    print(f"{who}: {note}", file=sys.stderr)
    return cost
