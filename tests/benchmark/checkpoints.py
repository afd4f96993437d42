"""Fills each kind of keyed state, changes 1% of it between checkpoints, and shows what they cost.

What a checkpoint writes is a share of the state at its smallest. Its stall is the longest that its
barrier held any task up. On a busy machine checkpoints come late, and more than 1% changes.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import mean
from typing import Any

import yaml

Json = dict[str, Any]

# Rows come one for each millisecond of event time. First each has a new key `k`, and then a random
# one of those. State that goes by `seq` instead loses its oldest rows as fast as it gets new ones.
KINDS: Json = yaml.safe_load("""
running aggregate: {bytes: 114, step: {aggregate: {by: k, compute: &sums "count(*), max(v)"}}}
over: {bytes: 107, step: {select: "sum(v) over (partition by k) as total"}}
time window: {bytes: 34, step: {aggregate: {window: {tumbling: 100d}, by: k, compute: *sums}}}
session: {bytes: 114, step: {aggregate: {window: {session: 100d}, by: k, compute: *sums}}}
row window: {bytes: 150, step: {aggregate: {window: {sliding: 3 rows}, by: k, compute: *sums}}}
dedupe: {bytes: 42, step: {dedupe: {by: seq, within: $(keys)ms}}}
join, within:
  bytes: 62
  step: {join: {match: few.k = rows.seq, within: $(keys)ms, select: &both "few.v, rows.text"}}
join, outer:
  bytes: 105
  step: {join: {match: few.k = rows.seq, within: $(keys)ms, kind: right, select: *both}}
join, window:
  bytes: 62
  step: {join: {match: few.k = rows.k, window: {tumbling: 100d}, select: *both}}
join, last: {bytes: 62, step: {join: {match: few.k = rows.k, last: 1 row, select: *both}}}
join, table: {bytes: 62, step: {join: {match: few.k = rows.k, table: {}, select: *both}}}
""")
SCRAMBLED = "(seq * 48271 % 2147483647)"
RANDOM_KEY = f"{SCRAMBLED} * {SCRAMBLED} % 2147483647 % $keys"
COLUMNS = """{seq} as seq, {k} as k, seq % 1009 as v, 'row number ' || seq as text,
    to_timestamp_millis({seq}) as at"""


@dataclass
class Checkpoint:
    number: int
    rows: int
    """How many have come so far."""
    blobs: dict[tuple[str, int], int]
    """The length of each segment, by its file and offset."""


def source(name: str, seq: str, k: str, **generate: object) -> Json:
    generate["select"] = COLUMNS.format(seq=seq, k=k)
    return {"name": name, "source": {"generate": generate, "eventTime": {"column": "at"}}}


def job(step: Json, keys: int, interval: int) -> Json:
    rate = keys // 100 // interval
    steps = [
        source("load", "seq", "seq", count=keys),
        source("changes", "seq + $keys", RANDOM_KEY, every=f"{1000 / rate:.6f}ms"),
        {"name": "rows", "from": ["load", "changes"], "select": "*"},
    ]
    if "join" in step:
        steps.append(source("few", f"$keys + seq * {2 * rate}", "-1", every="1s"))
    steps += [
        {"name": "state", "from": ["few", "rows"] if "join" in step else ["rows"]} | step,
        {"name": "out", "sink": {"discard": {}}},
    ]
    spec = {
        "parameters": {"keys": {"type": "bigint", "value": keys}},
        "checkpoint": {"interval": f"{interval}s"},
        "steps": steps,
    }
    head = {"apiVersion": "millrace.dev/v1alpha1", "kind": "StreamJob", "metadata": {"name": "job"}}
    return head | {"spec": spec}


def newest(state: Path) -> Checkpoint | None:
    try:
        manifest = json.loads(max(state.glob("**/manifests/*.json")).read_text())["manifest"]
    except (ValueError, FileNotFoundError):
        return None
    steps = manifest["snapshot"]["steps"]
    if "state" not in steps:
        return None
    blobs = [blob for channel in steps["state"]["segments"] for blob in channel["blobs"]]
    lengths = {(blob["file"], blob["offset"]): blob["len"] for blob in blobs}
    return Checkpoint(manifest["checkpoint"], steps["rows"]["counts"]["rows"], lengths)


def checkpoints(process: subprocess.Popen[bytes], state: Path) -> Iterator[Checkpoint]:
    """Each checkpoint of a job, for as long as that runs."""
    last = 0
    while process.poll() is None:
        if (checkpoint := newest(state)) and checkpoint.number > last:
            last = checkpoint.number
            yield checkpoint
        time.sleep(0.2)


def watch(program: Path, folder: Path, keys: int, count: int) -> tuple[list[Checkpoint], str]:
    """Runs the job in `folder` for `count` checkpoints of full state, and gives them and its log."""
    command: list[str | Path] = [program, "run", folder / "job.yaml", "--state", folder / "state"]
    environment = os.environ | {"RUST_LOG": "millrace_engine=debug"}
    seen: list[Checkpoint] = []
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stderr=log, env=environment) as process,
    ):
        try:
            for checkpoint in checkpoints(process, folder / "state"):
                is_calm = bool(seen) and checkpoint.rows - seen[-1].rows < keys // 50
                if len(seen) < 2 and not (is_calm and seen[-1].rows >= keys):
                    seen.clear()
                seen.append(checkpoint)
                if len(seen) > count + 1:
                    return seen[1:], (folder / "log").read_text()
        finally:
            process.send_signal(signal.SIGINT)
    sys.exit((folder / "log").read_text())


def table_line(name: str, keys: int, seen: list[Checkpoint], log: str) -> str:
    # Stored state also has rows that wait to be merged or dropped.
    size = min(keys * KINDS[name]["bytes"], *(sum(one.blobs.values()) for one in seen))
    steps = [
        (before, after) for before, after in pairwise(seen) if after.number == before.number + 1
    ]
    changed = [(after.rows - before.rows) / keys for before, after in steps]
    written = [
        sum(length for blob, length in after.blobs.items() if blob not in before.blobs) / size
        for before, after in steps
    ]
    stalls = dict.fromkeys(range(seen[1].number, seen[-1].number + 1), 0.0)
    for number, micros in re.findall(r"barrier (\d+) held rows up for (\d+)", log):
        if int(number) in stalls:
            stalls[int(number)] = max(stalls[int(number)], int(micros) / 1000)
    return (
        f"| {name} | {size / 1e6:.0f} | {mean(changed):.1%}, {max(changed):.1%} "
        f"| {mean(written):.1%}, {max(written):.1%} "
        f"| {mean(stalls.values()):.0f}, {max(stalls.values()):.0f} "
        f"| {max(len(checkpoint.blobs) for checkpoint in seen)} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the build folder, such as target/release")
    parser.add_argument("--megabytes", type=int, default=1000, help="of state, roughly")
    parser.add_argument("--checkpoints", type=int, default=100, help="once the state is full")
    parser.add_argument("--interval", type=int, default=1, help="between them, in seconds")
    parser.add_argument("--only", default="", help="a pattern for the names of the lines to run")
    arguments = parser.parse_args()

    print("Each pair of figures is a mean and a worst case.\n")
    print("| State | MB | Changed | Written | Stall in ms | Segments |")
    print("|---|---|---|---|---|---|")
    for name, kind in KINDS.items():
        if re.search(arguments.only, name):
            keys = arguments.megabytes * 1_000_000 // kind["bytes"]
            with tempfile.TemporaryDirectory(prefix="checkpoints-") as temporary:
                folder, program = Path(temporary), arguments.programs / "millrace"
                document = job(kind["step"], keys, arguments.interval)
                (folder / "job.yaml").write_text(json.dumps(document))
                seen, log = watch(program, folder, keys, arguments.checkpoints)
            print(table_line(name, keys, seen, log), flush=True)


if __name__ == "__main__":
    main()
