"""Times each operation and format, and shows how its cost grows with rows, keys and window size."""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jobs
import yaml
from measure import Cost, measure

Step = dict[str, Any]
Scale = dict[str, int]

GROWTH = 10
OPERATIONS: dict[str, list[Step]] = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())

COLUMNS = """seq, seq % $keys as k, seq * 7919 % 1009 as v, 'row number ' || seq as text,
    to_timestamp_millis(seq) as at"""
SCHEMA = {"schema": "seq bigint, k bigint, v bigint, text string, at timestamp"}
PROTO = """syntax = "proto3";
    import "google/protobuf/timestamp.proto";
    message Row {
        int64 seq = 1; int64 k = 2; int64 v = 3; string text = 4; google.protobuf.Timestamp at = 5;
    }"""

# The settings of the sink and of the source, and the compression. A `raw` file is one row, so there
# is no reading of rows to time.
FORMATS: dict[str, tuple[Step, Step | None, str | None]] = {
    "json": ({}, SCHEMA, None),
    "json as one value": ({"value": "json_object('seq', seq, 'k', k, 'text', text)"}, {}, None),
    "json, gzip": ({}, SCHEMA, "gzip"),
    "json, zstd": ({}, SCHEMA, "zstd"),
    "csv": ({"format": "csv"}, {"format": "csv"} | SCHEMA, None),
    "text": ({"format": "text", "value": "text"}, {"format": "text"}, None),
    "raw": ({"format": "raw", "value": "text"}, None, None),
    "avro": ({"format": "avro"}, {"format": "avro"} | SCHEMA, None),
    "protobuf": (proto := {"format": "protobuf", "protobuf": {"schema": PROTO}}, proto, None),
    "parquet": ({"format": "parquet"}, {"format": "parquet"} | SCHEMA, None),
}
REGIONS = {"other": {}, "quick": {"lowLatency": True}}
DISCARD: Step = {"sink": {"discard": {}}}


def generated(name: str) -> Step:
    generate = {"count": "$(rows)", "select": COLUMNS}
    return {"name": name, "source": {"generate": generate, "eventTime": {"column": "at"}}}


def run(program: Path, steps: list[Step], scale: Scale, folder: Path) -> Cost:
    spec = {
        "parameters": {name: {"type": "bigint", "value": n} for name, n in scale.items()},
        "regions": {step["region"]: REGIONS[step["region"]] for step in steps if "region" in step},
        "steps": [{"name": f"step{n}"} | step for n, step in enumerate(steps)],
    }
    cost = measure(*jobs.command(spec, folder, program))
    if not re.search(rf"step{len(steps) - 1}: [1-9]\d* rows", cost.log):
        sys.exit(f"no rows reached the sink of {steps}:\n{cost.log}")
    return cost


def operation_lines(program: Path, name: str, scale: Scale) -> Iterator[tuple[str, Cost]]:
    steps = OPERATIONS[name]
    sources = "ba" if any("b" in step.get("from", []) for step in steps) else "a"
    with tempfile.TemporaryDirectory(prefix="operations-") as folder:
        yield name, run(program, [*map(generated, sources), *steps, DISCARD], scale, Path(folder))


def format_lines(program: Path, name: str, scale: Scale) -> Iterator[tuple[str, Cost]]:
    sink, source, compression = FORMATS[name]
    with tempfile.TemporaryDirectory(prefix="operations-") as folder:
        writing = {"sink": sink | {"file": {"path": "rows", "compression": compression}}}
        yield f"write {name}", run(program, [generated("a"), writing], scale, Path(folder))
        if source is not None:
            reading = {"source": source | {"file": {"path": "rows"}}}
            yield f"read {name}", run(program, [reading, DISCARD], scale, Path(folder))


def table_lines(program: Path, name: str, base: Scale) -> Iterator[str]:
    lines = operation_lines if name in OPERATIONS else format_lines
    steps = json.dumps(OPERATIONS.get(name))
    applies = {
        "rows": True,
        "keys": re.search(r"\bk\b", steps),
        "size": re.search(r"\$\(?size", steps),
    }
    grown = [
        dict(lines(program, name, base | {what: GROWTH * base[what]})) if applies[what] else {}
        for what in base
    ]
    for line, cost in dict(lines(program, name, base)).items():
        ratios = (
            f"{more.seconds / cost.seconds:.1f}, {more.megabytes / cost.megabytes:.1f}"
            if more
            else ""
            for more in (costs.get(line) for costs in grown)
        )
        yield f"| {line} | {cost.seconds:.2f} | {cost.megabytes:.0f} | {' | '.join(ratios)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the build folder, such as target/release")
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--keys", type=int, default=1000)
    parser.add_argument("--size", type=int, default=10, help="of a window, in seconds or rows")
    parser.add_argument("--only", default="", help="a pattern for the names of the lines to run")
    arguments = parser.parse_args()

    base = {what: getattr(arguments, what) for what in ("rows", "keys", "size")}
    grown = " | ".join(f"{GROWTH} × {what}: CPU, memory" for what in base)
    print(f"| Operation | CPU s | Peak MiB | {grown} |\n|---|---|---|---|---|---|")
    for name in [*OPERATIONS, *FORMATS]:
        if re.search(arguments.only, name):
            print(*table_lines(arguments.programs / "millrace", name, base), sep="\n", flush=True)


if __name__ == "__main__":
    main()
