"""A row that cannot be processed neither stops the job nor vanishes."""

import base64

import pytest
from support.program import Millrace

LINES = [
    b'{"n": 4, "at": "2020-01-01T00:00:01Z", "unused": 1}',
    b'{"n": 4, "at": ',
    b'{"n": "many", "at": "2020-01-01T00:00:01Z"}',
    b'{"n": 0, "at": "2020-01-01T00:00:02Z", "unused": 2}',
    b'{"n": 4}',
    b'{"n": 4, "at": "2200-01-01T00:00:00Z"}',
    b'{"n": 2, "at": "2020-01-01T00:01:00Z"}',
    b'{"n": 1, "at": "2020-01-01T00:00:03Z", "unused": 3}',
    b"\xff\x00",
]

JOB = """
    steps:
      - name: in
        source:
          file: {path: in.jsonl}
          schema: n bigint, at timestamp, unused int
          eventTime: {column: at}
      - {name: divided, select: 8 / n as n}
      - {name: summed, aggregate: {window: {tumbling: 10s}, compute: sum(n) as total}}
      - {name: out, sink: {print: {}}}
"""


@pytest.fixture(autouse=True)
def _input(millrace: Millrace) -> None:
    (millrace.folder / "in.jsonl").write_bytes(b"\n".join(LINES))


@pytest.mark.parametrize("width", [1, 3])
def test_each_bad_row_is_a_dead_letter_with_its_cause(millrace: Millrace, width: int) -> None:
    outcome = millrace.run(JOB, "--width", width, status=3)
    assert [row["total"] for row in outcome.rows] == [2, 4]
    assert "7 dead letters" in outcome.stderr

    letters = {letter["origin"]: letter for letter in millrace.dead_letters()}
    assert letters.pop("in.jsonl:9")["record"] == "base64:" + base64.b64encode(LINES[8]).decode()
    expected = {
        2: ("in", ""),
        3: ("in", "many"),
        4: ("divided", "zero"),
        5: ("in", "no event time"),
        6: ("in", "maxAhead"),
        8: ("summed", "late"),
    }
    assert len(letters) == len(expected)
    for line, (step, cause) in expected.items():
        letter = letters[f"in.jsonl:{line}"]
        assert (letter["step"], letter["record"]) == (step, LINES[line - 1].decode())
        assert cause in letter["reason"]


def test_rejected_rows_that_are_read_are_no_dead_letters(millrace: Millrace) -> None:
    readers = """
      - {name: bad, from: [in.rejected, divided.rejected, summed.rejected], select: origin}
      - {name: kept, sink: {file: {path: kept}}}
    """
    millrace.run(JOB.rstrip() + readers, "--width", 2)
    origins = sorted(row["origin"] for row in millrace.written("kept"))
    assert origins == [f"in.jsonl:{line}" for line in (2, 3, 4, 5, 6, 8, 9)]


def test_on_error_fail_stops_at_the_first(millrace: Millrace) -> None:
    job = JOB.replace("name: divided,", "name: divided, onError: fail,")
    stderr = millrace.run(job, status=1).stderr
    assert "`divided`" in stderr
    assert "in.jsonl:4" in stderr


@pytest.mark.parametrize(("kind", "big"), [("bigint", 2**63 - 1), ("decimal(38, 0)", 10**38 - 1)])
def test_a_sum_that_overflows_rejects_its_group_alone(
    millrace: Millrace, kind: str, big: int
) -> None:
    values = [("over", big), ("over", 1), ("fits", big), ("fits", big), ("fits", -big)]
    job = f"""
        steps:
          - name: in
            source:
              values: {[{"k": k, "v": str(v)} for k, v in values]}
              schema: k string, v {kind}
              eventTime: {{column: "timestamp '2020-01-01'"}}
          - {{name: sums, aggregate: {{window: {{tumbling: 1d}}, by: k, compute: sum(v) as v}}}}
          - {{name: out, sink: {{print: {{}}}}}}
    """
    assert [(row["k"], row["v"]) for row in millrace.run(job, status=3).rows] == [("fits", big)]
    (letter,) = millrace.dead_letters()
    assert "over" in letter["record"]
    assert str(big + 1) in letter["record"]


def test_dead_letters_can_be_cleared_and_a_new_run_has_its_own(millrace: Millrace) -> None:
    millrace.run(JOB, status=3)
    millrace.run(JOB, status=3)
    assert len(millrace.spawn("rejected", "--state", ".millrace/job", "--clear").wait().rows) == 7
    assert millrace.dead_letters() == []


def test_too_many_dead_letters_pause_the_job_until_they_are_cleared(millrace: Millrace) -> None:
    for number in range(40):
        (millrace.folder / f"{number}.log").write_bytes(b"x" * (10 << 20))
    running = millrace.start("""
        steps:
          - {name: in, source: {file: {path: "*.log"}}}
          - {name: never, filter: "1 / (octet_length(line) - octet_length(line)) = 1"}
          - {name: out, sink: {discard: {}}}
    """)
    running.await_log("paused")
    cleared = millrace.spawn("rejected", "--state", ".millrace/job", "--clear").wait().stdout
    assert "40 rejected" in running.wait(3).stderr
    assert cleared.count("\n") + len(millrace.dead_letters()) == 40


@pytest.mark.parametrize("routing", ["", ", routing: roundRobin"])
def test_the_same_rows_of_one_file_are_late_at_any_width(millrace: Millrace, routing: str) -> None:
    minutes = [0, 10, 0, 20, 10, 30, 20, 40, 30, 50, 40]
    lines = (f'{{"at": "2020-01-01T00:{minute:02}:00Z"}}' for minute in minutes)
    (millrace.folder / "in.jsonl").write_text("\n".join(lines))
    job = f"""
        steps:
          - name: in
            source: {{file: {{path: in.jsonl}}, schema: at timestamp, eventTime: {{column: at}}}}
          - {{name: spread, select: at{routing}}}
          - {{name: counted, aggregate: {{window: {{tumbling: 1m}}, compute: count(*) as n}}}}
          - {{name: out, sink: {{print: {{}}}}}}
    """
    for width in 1, 4, 4, 8:
        assert [row["n"] for row in millrace.run(job, "--width", width, status=3).rows] == [1] * 6
