"""How much sooner a job that reads several files ends at width 2 than at width 1."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import jobs
import nexmark_data
from contest import Contender, Costs, Options, contest
from measure import Cost, measure
from nexmark_sql import script
from oracle import Answer
from ratios import WALL, ratios
from results import Table

HOT_KEY = "-hot-key"
"""After a query's name: one auction has half of the bids."""
NAMES = ["q1", "tumble", "q5", f"tumble{HOT_KEY}", f"q5{HOT_KEY}"]


def tables(options: Options) -> Iterator[Table]:
    contests = {name: _contest(name, options) for name in options.chosen(NAMES)}
    title = f"From {nexmark_data.PARTS} files"
    yield ratios(title, contests, WALL, "width 1", lambda _: 1.7, ours="width 2")


def _contest(name: str, options: Options) -> Costs:
    def run(width: int, work: Path, output: Path) -> Cost:
        return measure(*jobs.command(jobs.on_files(query, data, output) | {"width": width}, work))

    query = name.removesuffix(HOT_KEY)
    whole = nexmark_data.generated(options.events, options.events_per_second)
    data = nexmark_data.dealt(whole, has_hot_key=name.endswith(HOT_KEY))
    contenders = {f"width {width}": Contender(partial(run, width)) for width in (1, 2)}
    return contest(name, contenders, Answer(script(query, data)), options.rounds)
