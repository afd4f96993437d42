"""Jobs whose rows take several ways, and whose results must still not depend on the width."""

from collections import Counter

import pytest

OUT = "{name: out, sink: {print: {}}}"


def generated(name, count, select, timed=False):
    event_time = ", eventTime: {column: at}" if timed else ""
    generate = f'{{count: {count}, select: "{select}"}}'
    return f"{{name: {name}, source: {{generate: {generate}{event_time}}}}}"


def job(*steps):
    return f"steps: [{', '.join(steps)}, {OUT}]"


@pytest.mark.parametrize("meeting", ["table: {}", "last: 1 row", "table: {deleteWhen: v = 29998}"])
def test_the_last_row_of_a_key_wins_also_behind_a_shuffle_and_a_queue(millrace, meeting):
    spec = job(
        generated("changes", 30_000, "seq as v, seq % 3 as k"),
        "{name: right, select: '*', routing: roundRobin, queue: {}}",
        generated("left", 3, "seq as k"),
        f"{{name: j, from: [left, right], join: {{match: left.k = right.k, select: v, {meeting}}}}}",
    )
    expected = {29_997, 29_998, 29_999} - ({29_998} if "delete" in meeting else set())
    assert {row["v"] for row in millrace.run(spec, "--width", 4).rows} == expected


def test_a_join_with_the_same_source_sees_no_later_row(millrace):
    spec = job(
        "{name: rows, source: {generate: {every: 0.1ms}}}",
        "{name: evens, filter: seq % 2 = 0}",
        "{name: j, from: [rows, evens], join: {last: 1 row, select: evens.seq}}",
    )
    process = millrace.start(spec, "--width", 3)
    process.wait_until("five rows", lambda: process.stdout.count("\n") > 5)
    assert [row["seq"] for row in process.interrupt().rows[:5]] == [0, 0, 2, 2, 4]


def test_the_elements_of_a_row_stay_on_its_side_of_a_marker(millrace):
    spec = job(
        "{name: lines, source: {values: [a b, c d., e f.]}}",
        "{name: marked, punctuate: {when: value like '%.', position: after}}",
        "{name: words, unnest: \"string_to_array(value, ' ') as word\"}",
        "{name: all, aggregate: {window: {tumbling: punctuation}, compute: count(*) as n}}",
    )
    assert [row["n"] for row in millrace.run(spec).rows] == [4, 2]


def test_of_two_rows_made_of_one_the_first_in_from_comes_first(millrace):
    spec = job(
        generated("rows", 30_000, "seq"),
        "{name: a, select: \"seq, 'a' as side\"}",
        "{name: b, from: [rows], select: \"seq, 'b' as side\"}",
        "{name: firsts, from: [b, a], dedupe: {by: seq, within: forever}}",
    )
    assert {row["side"] for row in millrace.run(spec, "--width", 3).rows} == {"b"}


@pytest.mark.parametrize(
    "step",
    [
        "aggregate: {window: {session: 2s}, by: seq, compute: count(*) as n}",
        "aggregate: {window: {sliding: 200s, every: 10s}, compute: count(*) as n}",
        "aggregate: {window: {tumbling: 200s, emitEvery: 10s}, compute: count(*) as n}",
        "sort: {window: {sliding: 40s, every: 10s}, order: seq}",
    ],
)
def test_no_race_decides_which_windows_a_straggler_enters(millrace, step):
    spec = job(
        generated("rows", 3000, "seq, to_timestamp(seq - seq % 10 / 9 * 25) as at", timed=True),
        "{name: dealt, select: '*', routing: roundRobin}",
        f"{{name: windows, {step}}}",
    )
    narrow, wide = (millrace.run(spec, "--width", width, status=None).rows for width in (1, 3))
    assert len(narrow) > 100
    assert sorted(narrow, key=str) == sorted(wide, key=str)


def test_equal_rows_are_sampled_one_by_one(millrace):
    spec = job(
        generated("rows", 4000, "seq, seq % 2 as k, to_timestamp(seq) as at", timed=True),
        "{name: firsts, dedupe: {by: seq, within: 1s}}",
        "{name: keys, select: k}",
        "{name: half, sample: 0.5}",
    )
    counts = Counter(row["k"] for row in millrace.run(spec).rows)
    assert all(900 < counts[k] < 1100 for k in (0, 1))


def test_a_window_that_the_end_closes_has_the_time_of_the_last_row(millrace):
    spec = job(
        generated("rows", 20_000, "seq, seq = 0 as k, to_timestamp(seq) as at", timed=True),
        "{name: a, aggregate: {window: {tumbling: 99999 rows}, by: k, compute: count(*) as n}}",
        "{name: b, aggregate: {window: {tumbling: 1s}, compute: count(*) as keys}}",
    )
    [row] = millrace.run(spec).rows
    assert (row["keys"], row["window_start"]) == (2, "1970-01-01T05:33:19Z")


def test_a_map_can_be_an_aggregate_s_argument(millrace):
    spec = job(
        generated("rows", 2, "map(['n'], [seq]) as m"),
        "{name: earlier, select: lag(m) over () as m}",
        "{name: last, aggregate: {compute: last_value(m) as m}}",
    )
    assert millrace.run(spec).rows == [{"m": None}, {"m": {"n": 0}}]
