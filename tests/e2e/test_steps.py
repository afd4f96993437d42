"""What each step, routing and format gives, through `millrace run`."""

import json
import random
from collections import Counter, defaultdict

import pytest
from support import weather
from support.program import ROOT, Millrace

WEATHER = ROOT / "examples/weather/job.yaml"


def test_daily_weather_equals_duckdb_at_any_width(millrace: Millrace) -> None:
    narrow, wide = (millrace.run(WEATHER, "--width", width) for width in (1, 4))
    weather.assert_same_days(narrow.rows, weather.daily_answer())
    assert sorted(wide.stdout.splitlines()) == sorted(narrow.stdout.splitlines())


@pytest.mark.parametrize("width", [1, 4])
def test_one_file_sorted_by_station_needs_only_a_longer_lag(millrace: Millrace, width: int) -> None:
    files = [file.read_text().splitlines() for file in sorted(weather.READINGS.parent.iterdir())]
    whole = millrace.folder / "whole.csv"
    whole.write_text("\n".join([files[0][0], *(line for file in files for line in file[1:])]))
    options = ["--width", width, "--set", f"readings={whole}"]

    patient = millrace.run(WEATHER, *options, "--set", "lag=32d")
    weather.assert_same_days(patient.rows, weather.daily_answer())

    # By the time the second station starts, every day but the last has been emitted.
    millrace.run(WEATHER, *options, status=3)
    late = [line for file in files[1:] for line in file[1:] if "2013-02-01T" not in line]
    assert sorted(letter["record"] for letter in millrace.dead_letters("weather")) == sorted(late)


def routed(millrace: Millrace, routing: str) -> list[dict[str, int]]:
    return millrace.run(f"""
        width: 3
        steps:
          - name: numbers
            source: {{generate: {{count: 600, select: "seq % 300 as n, seq % 20 as k"}}}}
          - {{name: tagged, select: "*, channel() as c, width() as w", {routing}}}
          - {{name: out, sink: {{print: {{}}}}}}
    """).rows


def channels_by(rows: list[dict[str, int]], column: str) -> list[set[int]]:
    channels = defaultdict(set)
    for row in rows:
        channels[row[column]].add(row["c"])
    return list(channels.values())


def test_round_robin_deals_row_by_row_from_channel_0(millrace: Millrace) -> None:
    rows = routed(millrace, "routing: roundRobin")
    assert len(rows) == 600
    assert all(row["c"] == row["n"] % 3 and row["w"] == 3 for row in rows)


@pytest.mark.parametrize(
    ("routing", "column"), [("routing: hash", "n"), ("routing: key, routingKey: k + 1", "k")]
)
def test_equal_keys_meet_in_one_channel(millrace: Millrace, routing: str, column: str) -> None:
    rows = routed(millrace, routing)
    assert len(rows) == 600
    assert all(len(channels) == 1 for channels in channels_by(rows, column))
    assert {row["c"] for row in rows} == {0, 1, 2}


def test_broadcast_copies_each_row_to_every_channel(millrace: Millrace) -> None:
    copies = Counter((row["n"], row["c"]) for row in routed(millrace, "routing: broadcast"))
    assert copies == {(n, c): 2 for n in range(300) for c in range(3)}


def test_a_file_stays_together_and_in_order_across_regions(millrace: Millrace) -> None:
    for name in "abc":
        (millrace.folder / f"{name}.txt").write_text("".join(f"{n}\n" for n in range(20_000)))
    rows = millrace.run("""
        width: 2
        regions: {other: {width: 3}}
        steps:
          - {name: lines, source: {file: {path: "*.txt"}, metadata: {name: file}}}
          - {name: tagged, region: other, select: "name, cast(line as int) as n, channel() as c"}
          - {name: out, sink: {print: {}}}
    """).rows
    for channel, name in enumerate("abc"):
        own = [(row["n"], row["c"]) for row in rows if row["name"] == f"{name}.txt"]
        assert own == [(n, channel) for n in range(20_000)]


def test_idle_channels_are_pointed_out(millrace: Millrace) -> None:
    job = "steps: [{name: one, source: {values: [1]}}, {name: out, sink: {discard: {}}}]"
    assert "only 1 of the 4 channels" in millrace.run(job, "--width", 4).stderr


@pytest.mark.parametrize("width", [1, 3])
def test_fan_out_and_union(millrace: Millrace, width: int) -> None:
    job = """
        steps:
          - {name: numbers, source: {values: [1, 2, 3, 4]}}
          - {name: even, filter: value % 2 = 0}
          - {name: labelled, select: "value, 'even' as kind"}
          - {name: all, from: [numbers], select: "'any' as kind, value * 10 as value"}
          - {name: out, from: [labelled, all, all], sink: {print: {}, format: csv}}
    """
    header, *lines = millrace.run(job, "--width", width).stdout.splitlines()
    assert header == "value,kind"
    assert sorted(lines) == ["10,any", "2,even", "20,any", "30,any", "4,even", "40,any"]


@pytest.mark.parametrize("width", [1, 3])
def test_word_count(millrace: Millrace, width: int) -> None:
    choose = random.Random(2)
    lines = [choose.choices("abcdé", k=choose.choice([1, 3, 9000])) for _ in range(20)]
    (millrace.folder / "in.txt").write_text("\n".join(map(" ".join, lines)))
    job = """
        steps:
          - name: lines
            source: {file: {path: in.txt}, eventTime: {column: "timestamp '2020-01-01'"}}
          - {name: words, routing: roundRobin, unnest: "string_to_array(line, ' ') as word"}
          - {name: counts, aggregate: {window: {tumbling: 1d}, by: word, compute: count(*) as n}}
          - {name: out, sink: {print: {}}}
    """
    counts = {row["word"]: row["n"] for row in millrace.run(job, "--width", width).rows}
    assert counts == Counter(word for line in lines for word in line)


def test_unnest_keeps_the_other_columns_and_skips_empty_arrays(millrace: Millrace) -> None:
    rows = millrace.run("""
        steps:
          - name: in
            source:
              values: [{tags: [a, null], id: 1}, {tags: [], id: 2}, {id: 3}, {tags: [b], id: 4}]
          - {name: each, unnest: tags}
          - {name: out, sink: {print: {}}}
    """).rows
    assert rows == [{"id": 1, "tags": "a"}, {"id": 1, "tags": None}, {"id": 4, "tags": "b"}]


@pytest.mark.parametrize("width", [1, 3])
def test_a_split_sends_each_row_to_its_first_case(millrace: Millrace, width: int) -> None:
    job = """
        steps:
          - {name: in, source: {values: [0, 1, 2, 3, 4, 6, 7, null]}}
          - name: by
            routing: hash
            split:
              cases:
                - {name: zero, when: value = 0}
                - {name: divisor, when: 6 % value = 0}
                - {name: even, when: value % 2 = 0}
              otherwise: rest
          - {name: a, from: [by.divisor], sink: {file: {path: divisor}}}
          - {name: b, from: [by.zero, by.even], sink: {file: {path: even}}}
          - {name: c, from: [by.rest], sink: {file: {path: rest}}}
    """
    assert "by: 8 rows" in millrace.run(job, "--width", width).stderr
    for output, values in {"divisor": [1, 2, 3, 6], "even": [0, 4], "rest": [7, None]}.items():
        assert sorted(millrace.written(output), key=str) == [{"value": value} for value in values]


def test_samples_are_independent_and_the_same_at_any_width(millrace: Millrace) -> None:
    job = """
        steps:
          - {name: in, source: {generate: {count: 40000, select: seq % 2 as n}}}
          - {name: half, routing: roundRobin, sample: 0.5}
          - {name: tenth, sample: 0.2}
          - {name: out, sink: {print: {}}}
    """
    narrow, wide = (Counter(millrace.run(job, "--width", w).stdout.split()) for w in (1, 3))
    assert narrow == wide
    # 2,000 of each are expected, with a standard deviation of 42.
    assert [abs(count - 2000) < 170 for count in narrow.values()] == [True, True]


def test_parameters_are_typed_values_and_never_sql(millrace: Millrace) -> None:
    job = """
        parameters:
          limit: {type: double, default: "2"}
          name: {type: string}
          workers: {default: 2}
        regions: {other: {width: $(workers)}}
        steps:
          - {name: rows, source: {generate: {count: $(workers)}}}
          - {name: seen, region: other, select: "seq + $limit as x, $name as name, width() as w"}
          - {name: out, sink: {print: {}}}
    """
    name = "x' or $(workers) --"
    rows = millrace.run(job, "--set", f"name={name}", "--set", "workers=3").rows
    assert rows == [{"x": x, "name": name, "w": 3} for x in (2.0, 3.0, 4.0)]


@pytest.mark.parametrize("width", [1, 3])
def test_windows_feed_windows(millrace: Millrace, width: int) -> None:
    job = """
        steps:
          - name: ticks
            source:
              generate: {count: 50000, select: "seq, to_timestamp_millis(seq * 10 - 1000) as at"}
              eventTime: {column: at, lag: 0s}
          - name: seconds
            aggregate: {window: {tumbling: 1s}, by: seq % 7 as k, compute: sum(seq) as total}
          - name: minutes
            aggregate: {window: {tumbling: 1m}, compute: "sum(total) as total, count(distinct k) as ks"}
          - {name: out, sink: {print: {}}}
    """
    totals: Counter[int] = Counter()
    for seq in range(50_000):
        totals[(seq * 10 - 1000) // 60_000] += seq
    rows = millrace.run(job, "--width", width).rows
    assert [(row["total"], row["ks"]) for row in rows] == [(total, 7) for total in totals.values()]
    assert rows[0]["window_start"] == "1969-12-31T23:59:00Z"


def test_without_event_time_windows_follow_the_clock(millrace: Millrace) -> None:
    running = millrace.start("""
        steps:
          - {name: rare, source: {generate: {every: 1h}}}
          - {name: counted, aggregate: {window: {tumbling: 200ms}, compute: count(*) as n}}
          - {name: out, sink: {print: {}}}
    """)
    running.wait_until("the window to close", lambda: running.stdout)
    assert [row["n"] for row in running.interrupt().rows] == [1]


def test_an_idle_source_holds_no_window_open(millrace: Millrace) -> None:
    running = millrace.start("""
        width: 2
        steps:
          - name: silent
            source:
              generate: {every: 1h, select: to_timestamp(seq) as at}
              eventTime: {column: at, idleAfter: 300ms}
          - name: busy
            source:
              generate: {every: 10ms, select: to_timestamp(seq) as at}
              eventTime: {column: at, lag: 0s}
          - {name: alone, from: [silent], aggregate: {window: {tumbling: 1s}, compute: count(*)}}
          - name: counted
            from: [silent, busy]
            aggregate: {window: {tumbling: 10s}, compute: count(*) as n}
          - {name: out, sink: {print: {}}}
    """)
    running.wait_until("two windows", lambda: running.stdout.count("\n") >= 2)
    assert [row["n"] for row in running.interrupt().rows[:2]] == [11, 10]


def test_nested_values_come_out_as_they_went_in(millrace: Millrace) -> None:
    records = [
        {"id": 2**63 - 1, "tags": ["é", None], "pos": {"lat": 1.5, "lon": None}},
        {"id": None, "tags": None, "pos": None},
    ]
    (millrace.folder / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    millrace.run("""
        width: 2
        steps:
          - name: in
            source:
              file: {path: in.jsonl}
              schema: id bigint, tags array<string>, pos struct<lat double, lon double>
          - {name: whole, routing: hash, sink: {file: {path: whole}}}
          - {name: part, from: [in], sink: {file: {path: part}, value: pos.lat}}
    """)
    assert sorted(millrace.written("whole"), key=str) == sorted(records, key=str)
    assert millrace.written("part") == [1.5, None]


def test_the_deepest_sql_that_is_allowed_runs(millrace: Millrace) -> None:
    steps = (
        f"{{name: x, select: 'value{'+value' * 250} as n'}}, {{name: out, sink: {{print: {{}}}}}}"
    )
    assert millrace.run(f"steps: [{{name: in, source: {{values: [2]}}}}, {steps}]").rows == [
        {"n": 502}
    ]


def test_raw_files_keep_their_bytes(millrace: Millrace) -> None:
    (millrace.folder / "in.bin").write_bytes(bytes(range(256)))
    millrace.run("""
        steps:
          - {name: in, source: {file: {path: in.bin}, format: raw}}
          - {name: out, sink: {file: {path: out}, format: raw}}
    """)
    assert [part.read_bytes() for part in millrace.folder.glob("out/*")] == [bytes(range(256))]
