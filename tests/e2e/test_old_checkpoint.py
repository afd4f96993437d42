"""A checkpoint of format version 1 still resumes.

`checkpoint-v1.tar.xz` holds the folder of a job that was killed between a commit and its release.
A change that fails this test needs a new version of the format. The archive was made by

    MILLRACE_REMAKE_CHECKPOINT=1 tests/run -k old_checkpoint
"""

import json
import os
import tarfile
from pathlib import Path
from typing import Any

import duckdb
import pytest
from support.brokers import Mosquitto
from support.program import Millrace

ARCHIVE = Path(__file__).with_name("checkpoint-v1.tar.xz")
COUNT = 20_000
STAGED, JOURNALED = ["a", "b", "c"], ["d", "e"]

JOB = """
    checkpoint: {interval: 300ms}
    steps:
      - name: numbers
        source:
          generate:
            PACE
            select: seq, seq % 7 as k, 'w' || (seq * seq % 11) as word, to_timestamp(seq) as at
          eventTime: {column: at, lag: 20s}
      - {name: good, filter: 1 / (seq % 10) >= 0}
      - {name: thirds, filter: seq % 3 = 0}
      - {name: heard, source: {mqtt: {url: "SOURCE", topics: [in]}, schema: letter string}}
      - {name: told, sink: {mqtt: {url: "SINK", topic: out}}}
"""

BOTH = "from: [good, thirds], join: {select: 'good.seq as l, thirds.seq as r', match:"

# Each step's name, its fields, and the query that gives its rows.
STEPS = [
    ("copy", "from: [good], select: 'seq, word'", "select seq, word from good"),
    (
        "tumbling",
        """from: [good], aggregate: {window: {tumbling: 5000s}, by: word,
           compute: 'count(distinct k) as n, avg(seq) as mean'}""",
        "select word, count(distinct k) n, avg(seq) mean from good group by word, seq // 5000",
    ),
    (
        "sliding",
        """from: [good], aggregate: {window: {sliding: 200s, every: 100s}, by: k,
           compute: sum(seq) as total}""",
        "select k, sum(seq) total from good, range(2) t(i) group by k, seq // 100 - i",
    ),
    (
        "sessions",
        "from: [good], aggregate: {window: {session: 1h}, by: k, compute: sum(seq) as total}",
        "select k, sum(seq) total from good group by k",
    ),
    (
        "counted",
        """from: [good], aggregate: {window: {tumbling: 100 rows}, by: k,
           compute: sum(seq) as total}""",
        """select k, sum(seq) total from (from good select k, seq,
           row_number() over (partition by k order by seq) - 1 as n) group by k, n // 100""",
    ),
    (
        "moving",
        "from: [good], aggregate: {window: {sliding: 5 rows}, by: k, compute: sum(seq) as total}",
        "select k, sum(seq) over (partition by k order by seq rows 4 preceding) total from good",
    ),
    (
        "lagged",
        "from: [good], select: 'seq, lag(seq) over (partition by word) as earlier'",
        "select seq, lag(seq) over (partition by word order by seq) earlier from good",
    ),
    (
        "lowest",
        "from: [good], sort: {window: {tumbling: 5000s}, by: k, order: seq, limit: 3}",
        """select seq from good
           qualify row_number() over (partition by k, seq // 5000 order by seq) <= 3""",
    ),
    (
        "firsts",
        "from: [good], dedupe: {by: 'k, word', within: forever}",
        "select min(seq) seq from good group by k, word",
    ),
    (
        "near",
        f"{BOTH} good.k = thirds.k, kind: left, within: 8s}}",
        """select g.seq l, t.seq r from good g left join thirds t
           on g.k = t.k and t.seq between g.seq - 8 and g.seq + 8""",
    ),
    (
        "together",
        f"{BOTH} good.k = thirds.k, window: {{tumbling: 50s}}}}",
        """select g.seq l, t.seq r from good g join thirds t
           on g.k = t.k and g.seq // 50 = t.seq // 50""",
    ),
    (
        "latest",
        f"{BOTH} good.k = thirds.k, last: 1 rows}}",
        "select g.seq l, t.seq r from good g asof join thirds t on g.k = t.k and g.seq >= t.seq",
    ),
]

INPUTS = f"""
    create view good as select seq, seq % 7 k, 'w' || (seq * seq % 11) word
        from range({COUNT}) t(seq) where seq % 10 > 0;
    create view thirds as from good where seq % 3 = 0;
"""


def job(pace: str, source: Mosquitto, sink: Mosquitto) -> str:
    steps = "".join(
        f"      - {{name: {name}, {fields}}}\n"
        f"      - {{name: {name}-out, sink: {{file: {{path: out/{name}}}}}}}\n"
        for name, fields, _ in STEPS
    )
    return JOB.replace("PACE", pace).replace("SOURCE", source.url).replace("SINK", sink.url) + steps


def make_archive(millrace: Millrace) -> None:
    """A broker that is down keeps a checkpoint from being released, while the journal grows."""

    def snapshot() -> dict[str, Any]:
        newest = max(millrace.folder.glob(".millrace/job/manifests/*.json"))
        return json.loads(newest.read_text())["manifest"]["snapshot"]

    def journal() -> bytes:
        groups = millrace.folder.glob(".millrace/job/journal/*/*/*")
        return b"".join(group.read_bytes() for group in groups if group.name.isdigit())

    with Mosquitto() as source, Mosquitto() as sink:
        running = millrace.start(job("every: 5ms", source, sink), "--width", 2)
        running.await_running()
        running.wait_until("a closed window", lambda: millrace.written("out/sliding"))
        sink.kill()
        source.publish("in", messages(STAGED))
        running.await_log("`told`")
        source.publish("in", messages(JOURNALED))
        running.wait_until("the journal", lambda: messages(JOURNALED)[-1].encode() in journal())
        running.kill()
    assert snapshot()["dead_letters"]
    assert snapshot()["steps"]["told"]["staged"]
    assert all(snapshot()["steps"][name]["segments"] for name, _, _ in STEPS[1:])
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for folder in ".millrace", "out":
            archive.add(millrace.folder / folder, folder)


def messages(letters: list[str]) -> list[str]:
    return [json.dumps({"letter": letter}) for letter in letters]


def test_a_checkpoint_of_version_1_resumes(
    millrace: Millrace, tmp_path_factory: pytest.TempPathFactory
) -> None:
    if os.environ.get("MILLRACE_REMAKE_CHECKPOINT"):
        maker = Millrace(tmp_path_factory.mktemp("maker"))
        maker.processes = millrace.processes
        make_archive(maker)
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(millrace.folder)

    with Mosquitto() as broker, broker.subscribe("out") as inbox:
        running = millrace.start(job(f"count: {COUNT}", broker, broker), "--width", 3)
        told = [json.loads(message.payload)["letter"] for message in inbox.read(5)]
        running.wait_until("the end of the numbers", lambda: millrace.written("out/sessions"))
        assert "resuming from checkpoint" in running.interrupt(3).stderr

    assert sorted(told) == STAGED + JOURNALED
    assert len(millrace.dead_letters()) == COUNT // 10
    oracle = duckdb.connect().execute(INPUTS)
    for name, _, query in STEPS:
        expected = oracle.sql(query)
        found = [tuple(row[c] for c in expected.columns) for row in millrace.written(f"out/{name}")]
        assert sorted(found, key=repr) == sorted(expected.fetchall(), key=repr), name
