"""Reading JSON of many shapes, beside DuckDB.

What is timed counts the values of every column, so that all are decoded and next to nothing is
written. A run that is not timed copies the rows, to compare the values themselves.
"""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import jobs
import json_shapes
import rivals
from contest import Contender, Costs, Options, attempt, contest
from json_shapes import SHAPES, Shape
from measure import Cost, measure
from oracle import Answer, read_json
from ratios import CPU, ratios
from results import Table
from rivals import DUCKDB, MILLRACE

NAMES = list(SHAPES)
BYTES_PER_EVENT = 20
"""Records differ a thousandfold in size, so `--events` sets the size of the files."""
DONE_WITH_DEAD_LETTERS = 3
ONE_WINDOW = {"tumbling": "36500d"}
"""Only the end of the input closes it."""


def tables(options: Options) -> Iterator[Table]:
    contests = {name: _contest(name, options) for name in options.chosen(NAMES)}
    yield ratios("Reading JSON", contests, CPU, DUCKDB, lambda it: 2 if SHAPES[it].is_usual else 1)


def _contest(name: str, options: Options) -> Costs:
    def millrace(step: jobs.Spec, work: Path, output: Path) -> Cost:
        schema = ", ".join(f"{column} {kind}" for column, kind in shape.columns.items())
        steps = [
            {"name": "rows", "source": {"file": {"path": str(file)}, "schema": schema}},
            {"name": "results"} | step,
            {"name": "output", "sink": {"file": {"path": str(output)}}},
        ]
        statuses = (0, DONE_WITH_DEAD_LETTERS) if shape.has_bad_rows else (0,)
        return measure(*jobs.command({"steps": steps}, work), statuses=statuses)

    def duckdb(file: Path, _work: Path, output: Path) -> Cost:
        return measure(*rivals.duckdb(_script(shape, file, counts), output))

    shape = SHAPES[name]
    file = json_shapes.generated(name, BYTES_PER_EVENT * options.events)
    copy = partial(millrace, {"select": "*"})
    attempt(f"{name}, copied by {MILLRACE}", copy, Answer(_script(shape, file, "*")))

    counts = ", ".join(f"count({column}) as {column}_count" for column in shape.columns)
    counting = {"aggregate": {"window": ONE_WINDOW, "compute": counts}}
    contenders = {MILLRACE: Contender(partial(millrace, counting))}
    if DUCKDB in options.peers:
        nothing = json_shapes.generated(name, 0)
        contenders[DUCKDB] = Contender(partial(duckdb, file), start_up=partial(duckdb, nothing))
    return contest(name, contenders, Answer(_script(shape, file, counts)), options.rounds)


def _script(shape: Shape, file: Path, select: str) -> str:
    types = {column: _duckdb_type(kind) for column, kind in shape.columns.items()}
    rows = read_json([file], types, lenient=shape.has_bad_rows)
    good = "WHERE id IS NOT NULL" if shape.has_bad_rows else ""
    return f"CREATE VIEW answer AS SELECT {select} FROM {rows} {good}"


def _duckdb_type(kind: str) -> str:
    """Rewrites `array<T>` as `T[]` and `struct<..>` as `struct(..)`, from the inside out."""
    while "<" in kind:
        kind = re.sub(r"struct<([^<>]*)>", r"struct(\1)", kind)
        kind = re.sub(r"array<([^<>]*)>", r"\1[]", kind)
    return kind
