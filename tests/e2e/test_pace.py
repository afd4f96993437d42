"""What holds rows back or hurries them: throttles, delays, queues, idleness and low latency."""

import re
import time
from datetime import datetime

import pytest


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def test_a_throttle_keeps_its_rate_at_any_width_and_drops_nothing(millrace):
    rows = millrace.run(
        """
        width: 3
        steps:
          - {name: rows, source: {generate: {count: 30, select: "seq, now() as made"}}}
          - {name: dealt, select: "*", routing: roundRobin}
          - {name: slow, throttle: 50/s}
          - {name: seen, select: "*, now() as seen"}
          - {name: out, sink: {print: {}}}
        """
    ).rows
    assert sorted(row["seq"] for row in rows) == list(range(30))
    waits = sorted(seconds(row["seen"]) - seconds(row["made"]) for row in rows)
    assert all(wait >= index / 50 - 0.001 for index, wait in enumerate(waits))


def test_rows_behind_a_throttle_pause_their_source_and_outlive_a_kill(millrace):
    spec = """
    checkpoint: {interval: 50ms}
    steps:
      - {name: rows, source: {generate: {}}}
      - {name: slow, throttle: 200/s}
      - {name: out, sink: {file: {path: out}}}
    """
    process = millrace.start(spec, "--width", 2)
    process.wait_until("some rows", lambda: len(millrace.written("out")) > 20)
    process.kill()
    process = millrace.start(spec)
    process.wait_until("more rows", lambda: len(millrace.written("out")) > 100)
    read = int(re.search(r"rows: (\d+) rows", process.interrupt().stderr)[1])
    written = sorted(row["seq"] for row in millrace.written("out"))
    assert written == list(range(len(written)))
    assert read < 2_000_000


def test_a_delay_holds_rows_and_makes_none_late(millrace):
    rows = millrace.run(
        """
        steps:
          - {name: rows, source: {generate: {count: 6, every: 40ms, select: now() as made}}}
          - {name: later, delay: 300ms}
          - {name: seen, select: "*, now() as seen"}
          - name: windows
            aggregate: {window: {tumbling: 10ms}, by: "made, seen", compute: count(*) as n}
          - {name: out, sink: {print: {}}}
        """
    ).rows
    assert sum(row["n"] for row in rows) == 6
    assert all(seconds(row["seen"]) - seconds(row["made"]) >= 0.299 for row in rows)


@pytest.mark.parametrize(
    ("policy", "kept"),
    [("wait", range(20)), ("dropLast", range(4)), ("dropFirst", [0, 17, 18, 19])],
)
def test_a_full_queue_follows_its_policy_and_counts_drops(millrace, policy, kept):
    outcome = millrace.run(f"""
        steps:
          - {{name: rows, source: {{generate: {{count: 20}}}}}}
          - {{name: slow, throttle: 100/s, queue: {{size: 3, whenFull: {policy}}}}}
          - {{name: out, sink: {{print: {{}}}}}}
        """)
    assert [row["seq"] for row in outcome.rows] == list(kept)
    assert ("16 skipped" in outcome.stderr) == (policy != "wait")


def test_a_dropping_queue_keeps_a_slow_branch_from_holding_up_another(millrace):
    process = millrace.start("""
        checkpoint: {interval: 50ms}
        steps:
          - {name: rows, source: {generate: {count: 3000000}}}
          - {name: last, filter: seq = 2999999}
          - {name: fast, sink: {print: {}}}
          - {name: lossy, from: [rows], select: seq, queue: {size: 10, whenFull: dropLast}}
          - {name: slow, throttle: 1/h}
          - {name: nowhere, sink: {discard: {}}}
        """)
    process.wait_until("the fast branch to end", lambda: "2999999" in process.stdout)
    assert re.search(
        r"lossy \(queue from rows\): \d+ rows, \d+ skipped", process.interrupt().stderr
    )


def test_a_waiting_queue_loses_nothing(millrace):
    outcome = millrace.run("""
        width: 2
        steps:
          - {name: rows, source: {generate: {count: 1000000}}}
          - name: total
            queue: {size: 10}
            aggregate: {window: {tumbling: 1000000 rows}, compute: sum(seq) as total}
          - {name: out, sink: {print: {}}}
        """)
    assert outcome.rows == [{"total": 999_999 * 500_000}]


def test_a_source_that_runs_ahead_is_paused(millrace):
    process = millrace.start("""
        steps:
          - name: slow
            source:
              generate: {every: 10ms, select: "seq, to_timestamp_millis(seq) as at"}
              eventTime: {column: at, lag: 0s}
          - name: fast
            source:
              generate: {select: "seq, to_timestamp_millis(seq) as at"}
              eventTime: {column: at, lag: 0s}
          - {name: firsts, from: [slow, fast], dedupe: {by: seq, within: 1s}}
          - {name: out, sink: {print: {}}}
        """)
    process.wait_until("some rows", lambda: '"seq":150,' in process.stdout)
    assert int(re.search(r"fast: (\d+) rows", process.interrupt().stderr)[1]) < 1_000_000


IDLE = """
steps:
  - name: rows
    source:
      generate: {{every: 1h, select: "seq, timestamp '2020-01-01 00:00:00' as at"}}
      eventTime: {{column: at, lag: 100ms, idleAfter: 100ms, whenIdle: {when_idle}}}
  - {{name: step, {step}}}
  - {{name: out, sink: {{print: {{}}}}}}
"""


@pytest.mark.parametrize(
    ("when_idle", "step"),
    [
        ("hold", "select: row_number() over () as n"),
        ("advance", "aggregate: {window: {session: 500ms}, compute: count(*) as n}"),
    ],
)
def test_an_idle_source_lets_its_last_row_out(millrace, when_idle, step):
    process = millrace.start(IDLE.format(when_idle=when_idle, step=step))
    process.wait_until("the row", lambda: '"n":1' in process.stdout)


def test_time_stands_still_in_an_idle_source_unless_it_is_told_otherwise(millrace):
    step = "aggregate: {window: {session: 50ms}, compute: count(*) as n}"
    process = millrace.start(IDLE.format(when_idle="hold", step=step))
    process.await_running()
    time.sleep(0.5)
    assert process.interrupt().rows == []


LOW_LATENCY = """
checkpoint: {interval: 1h}
regions: {main: {lowLatency: true}}
steps:
  - {name: rows, source: {generate: {every: 20ms}}}
  - {name: counts, aggregate: {by: seq % 2 as odd, compute: count(*) as n}}
  - {name: out, sink: {file: {path: out}}}
"""


def test_low_latency_output_waits_for_no_checkpoint_interval(millrace):
    process = millrace.start(LOW_LATENCY)
    process.wait_until("committed rows", lambda: len(millrace.written("out")) > 5)


def test_a_shuffle_inside_a_low_latency_region_is_refused(millrace):
    assert "would shuffle" in millrace.check(LOW_LATENCY, "--width", 2, status=2).stderr


def test_files_that_cover_the_same_time_are_read_side_by_side(millrace):
    count, files = 150_000, 3
    (millrace.folder / "in").mkdir()
    for file in range(files):
        lines = (f"{n},{1_700_000_000 + n}\n" for n in range(file, count * files, files))
        (millrace.folder / f"in/{file}.csv").write_text("n,at\n" + "".join(lines))
    outcome = millrace.run("""
        steps:
          - name: rows
            source:
              file: {path: in/*.csv}
              schema: n bigint, at timestamp
              eventTime: {column: at}
          - {name: steps, select: "n, n - lag(n) over () as step"}
          - {name: odd, filter: step <> 1 or n % 100000 = 0}
          - {name: out, sink: {print: {}}}
        """)
    assert [row["n"] for row in outcome.rows] == list(range(0, count * files, 100_000))


def test_watched_files_that_are_ready_together_make_each_other_no_row_late(millrace):
    (millrace.folder / "in").mkdir()
    for name in "abc":
        (millrace.folder / f"in/{name}.csv").write_text("at\n1700000000\n1700000600\n")
    process = millrace.start("""
        steps:
          - name: rows
            source:
              file: {path: in/*.csv, watch: true, settle: 100ms}
              schema: at timestamp
              eventTime: {column: at}
          - {name: counts, aggregate: {window: {tumbling: 1m}, compute: count(*) as n}}
          - {name: out, sink: {print: {}}}
        """)
    process.wait_until("the first window", lambda: process.stdout.endswith("\n"))
    assert [row["n"] for row in process.interrupt().rows] == [3]
