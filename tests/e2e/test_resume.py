"""An interrupted run resumes where it was; a finished one starts over."""

import random
import time
from collections import Counter

from support.program import Millrace

WINDOWED = """
    checkpoint: {interval: 30ms}
    steps:
      - name: numbers
        source:
          generate: {every: 0.5ms, select: "seq, to_timestamp(seq) as at"}
          eventTime: {column: at}
      - {name: checked, routing: roundRobin, filter: 1 / (seq % 100) >= 0}
      - {name: copy, sink: {file: {path: copy}}}
      - name: sums
        from: [checked]
        aggregate: {window: {tumbling: 1000s}, by: seq % 50 as k, compute: sum(seq) as total}
      - {name: out, sink: {file: {path: sums}}}
"""

ENDLESS = """
    steps:
      - {name: numbers, source: {generate: {every: 1ms}}}
      - {name: out, sink: {print: {}}}
"""


def test_files_and_dead_letters_are_exact_through_kills_and_rescales(millrace: Millrace) -> None:
    moments, started = random.Random(1), time.monotonic()
    for width in 1, 4, 2, 5, 3, 1, 3:
        running = millrace.start(WINDOWED, "--width", width)
        running.await_running()
        time.sleep(moments.uniform(0, 0.2))
        running.kill()
    # More than the source can have reached at its pace, which the last run then drops.
    count = int(time.monotonic() - started + 1) * 2000
    last = WINDOWED.replace("every: 0.5ms", f"count: {count}")
    millrace.run(last, "--width", 2, status=3)

    good = [seq for seq in range(count) if seq % 100]
    assert sorted(row["seq"] for row in millrace.written("copy")) == good
    sums: Counter[tuple[int, int]] = Counter()
    for seq in good:
        sums[seq // 1000, seq % 50] += seq
    totals = [(k, total) for (_, k), total in sums.items()]
    assert sorted((row["k"], row["total"]) for row in millrace.written("sums")) == sorted(totals)
    assert len(millrace.dead_letters()) == count // 100
    assert not list(millrace.folder.glob("*/.part*"))


def printed_until_interrupted(millrace: Millrace, *options: str) -> list[int]:
    running = millrace.start(ENDLESS, *options)
    running.await_running()
    running.wait_until("a row", lambda: running.stdout)
    return [row["seq"] for row in running.interrupt().rows]


def test_an_interrupt_repeats_nothing_and_fresh_starts_over(millrace: Millrace) -> None:
    numbers = printed_until_interrupted(millrace) + printed_until_interrupted(millrace)
    assert numbers == list(range(len(numbers)))
    assert printed_until_interrupted(millrace, "--fresh")[0] == 0


def test_a_finished_run_starts_over(millrace: Millrace) -> None:
    job = "steps: [{name: in, source: {values: [a]}}, {name: out, sink: {print: {}}}]"
    assert millrace.run(job).rows == millrace.run(job).rows == [{"value": "a"}]


def test_a_second_run_leaves_the_first_alone(millrace: Millrace) -> None:
    first = millrace.start(ENDLESS)
    first.await_running()
    assert "another run" in millrace.run(ENDLESS, status=1).stderr
    first.interrupt()


OPEN_WINDOW = """
    checkpoint: {interval: 20ms}
    steps:
      - {name: rare, source: {generate: {every: 1h}}}
      - {name: held, aggregate: {window: {tumbling: 1000d}, compute: count(*) as n}}
      - {name: out, sink: {print: {}}}
"""


def hold_a_row(millrace: Millrace) -> None:
    running = millrace.start(OPEN_WINDOW)
    running.await_running()
    running.wait_until("state", lambda: list(millrace.folder.glob(".millrace/job/data/*state")))
    running.interrupt()


def test_an_edit_that_would_misread_state_is_refused(millrace: Millrace) -> None:
    hold_a_row(millrace)
    refusal = millrace.run(OPEN_WINDOW.replace("count(*)", "max(seq)"), status=2).stderr
    assert "`held`" in refusal
    assert "--fresh" in refusal

    ended = OPEN_WINDOW.replace("every: 1h", "count: 3").replace("as n", "as renamed")
    assert [row["renamed"] for row in millrace.run(ended).rows] == [3]


def test_a_step_loses_its_state_only_on_purpose(millrace: Millrace) -> None:
    hold_a_row(millrace)
    renamed = OPEN_WINDOW.replace("every: 1h", "count: 3").replace("held", "other")
    assert "`checkpoint.reset: {held: LABEL}`" in millrace.run(renamed, status=2).stderr

    outcome = millrace.run(renamed.replace("checkpoint: {", "checkpoint: {reset: {held: today}, "))
    assert [row["n"] for row in outcome.rows] == [2]
    assert "resuming from checkpoint" in outcome.stderr
    assert "`held` was reset" in outcome.stderr


def test_damaged_state_fails_the_job_instead_of_starting_it_empty(millrace: Millrace) -> None:
    hold_a_row(millrace)
    for file in millrace.folder.glob(".millrace/job/data/*"):
        file.write_bytes(bytes(file.stat().st_size))
    assert "corrupt" in millrace.run(OPEN_WINDOW, status=1).stderr


def test_an_idle_job_writes_nothing(millrace: Millrace) -> None:
    hold_a_row(millrace)
    running = millrace.start(OPEN_WINDOW)
    running.await_running()

    def stored() -> set[str]:
        before = None
        while before != (now := {f.name for f in millrace.folder.glob(".millrace/job/*/*")}):
            before = now
            time.sleep(0.3)
        return now

    settled = stored()
    time.sleep(0.5)
    assert stored() == settled


def test_a_source_that_has_ended_stays_ended(millrace: Millrace) -> None:
    job = """
        checkpoint: {interval: 20ms}
        steps:
          - {name: endless, source: {generate: {every: 1h}}}
          - {name: dropped, sink: {discard: {}}}
          - {name: lines, source: {file: {path: "*.txt"}}}
          - {name: counted, aggregate: {window: {tumbling: 1000d}, compute: count(*) as n}}
          - {name: out, sink: {file: {path: out}}}
    """
    (millrace.folder / "first.txt").write_text("a\nb\n")
    running = millrace.start(job)
    running.wait_until("the window to close", lambda: millrace.written("out"))
    running.interrupt()

    (millrace.folder / "first.txt").rename(millrace.folder / "second.txt")
    assert "lines: 2 rows" in millrace.run(job.replace("every: 1h", "count: 1")).stderr
    assert [row["n"] for row in millrace.written("out")] == [2]


LOOKUP = """
    checkpoint: {interval: 30ms, reset: {RESETS}}
    steps:
      - {name: names, source: {values: [{k: 0, a: first, b: second}]}}
      - {name: ticks, source: {generate: {every: 20ms, select: 0 as k}}}
      - name: named
        from: [ticks, names]
        join: {match: ticks.k = names.k, table: {}, select: COLUMN}
      - {name: out, sink: {print: {}}}
"""


def test_a_lookup_is_not_reset_without_its_table(millrace: Millrace) -> None:
    def job(column: str, resets: str) -> str:
        return LOOKUP.replace("COLUMN", column).replace("RESETS", resets)

    running = millrace.start(job("a", ""))
    running.wait_until("a row", lambda: "first" in running.stdout)
    running.interrupt()
    assert "reset `names` too" in millrace.run(job("b", "named: 1"), status=2).stderr
    edited = millrace.start(job("b", "named: 1, names: 1"))
    edited.wait_until("a row", lambda: "second" in edited.stdout)


def test_timers_give_nothing_after_the_last_checkpoint(millrace: Millrace) -> None:
    job = """
        steps:
          - {name: numbers, source: {generate: {count: 1500}}}
          - {name: slowly, throttle: 1000/s}
          - {name: out, sink: {print: {}}}
    """
    rows = []
    for _ in range(3):
        running = millrace.start(job)
        running.await_running()
        running.wait_until("a row", lambda running=running: running.stdout)
        rows += running.interrupt().rows
    rows += millrace.run(job).rows
    assert [row["seq"] for row in rows] == list(range(1500))
