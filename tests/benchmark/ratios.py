"""Turns the costs of contests into tables of ratios. A higher ratio is better for us."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import prod

from contest import Costs
from measure import Cost
from results import Line, Table, Target
from rivals import MILLRACE


@dataclass(frozen=True)
class Quantity:
    name: str
    unit: str
    of: Callable[[Cost], float]


CPU = Quantity("CPU time", "s", lambda cost: cost.seconds)
WALL = Quantity("wall time", "s", lambda cost: cost.wall_seconds)
MEMORY = Quantity("peak memory", "MiB", lambda cost: cost.megabytes)


def ratios(
    title: str,
    contests: Mapping[str, Costs],
    quantity: Quantity,
    theirs: str,
    target: Callable[[str], float | None],
    ours: str = MILLRACE,
) -> Table:
    """Has a line for each contest that `theirs` took part in. Ratios are taken within a round."""
    lines = []
    for name, costs in contests.items():
        if theirs in costs:
            own, other = (list(map(quantity.of, costs[side])) for side in (ours, theirs))
            figures = {f"{ours}, {quantity.unit}": own, f"{theirs}, {quantity.unit}": other}
            scores = [b / a for a, b in zip(own, other, strict=True)]
            lines.append(Line(name, figures, scores, _at_least(target(name))))
    return Table(f"{title}: {quantity.name} of {theirs} over {ours}", "Ratio", lines)


def with_geometric_mean(table: Table, target: float | None) -> Table:
    if len(table.lines) < 2:
        return table
    rounds = zip(*(line.scores for line in table.lines), strict=True)
    means = [prod(scores) ** (1 / len(scores)) for scores in rounds]
    return replace(
        table, lines=[*table.lines, Line("geometric mean", {}, means, _at_least(target))]
    )


def _at_least(bound: float | None) -> Target | None:
    return None if bound is None else Target(bound)
