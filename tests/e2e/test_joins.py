"""Joins give what DuckDB gives, at any width, in disorder and through kills."""

import json
import random
import time
from collections import Counter
from collections.abc import Iterable

import duckdb
import pytest
from support.brokers import Kafka
from support.program import Millrace, Row

COLUMNS = "k bigint, v bigint, t bigint"
BY_T = "eventTime: {column: to_timestamp(t), lag: 20s}"
PAIR = "a.k as ak, a.v as av, a.t as ta, b.k as bk, b.v as bv, b.t as tb"
MATCH = "a.k = b.k and a.v % 5 <> 0 and b.v % 7 <> 0 and (a.v + b.v) % 3 <> 0"
KINDS = "inner", "left", "right", "full"

WINDOWS = """
    select s, p.* from range(-60, 700, {every}) as starts(s), lateral (
        select {pair} from (from a where t >= s and t < s + {size}) as a
        {kind} join (from b where t >= s and t < s + {size}) as b on {match}
    ) as p
"""
LAST_ROWS = """
    select {pair} from a {kind} join (
        select a.v as seen_by, b.* from a join b on a.k = b.k and b.t <= a.t
        qualify row_number() over (partition by a.v order by b.t desc) <= 3
    ) as b on b.seen_by = a.v and {match}
"""
CASES = {
    "within": (
        "within: 6s",
        KINDS,
        "select {pair} from a {kind} join b on {match} and abs(a.t - b.t) <= 6",
    ),
    "forever": ("within: forever", KINDS, "select {pair} from a {kind} join b on {match}"),
    "tumbling": (
        "window: {tumbling: 30s}",
        KINDS,
        WINDOWS.replace("{every}", "30").replace("{size}", "30"),
    ),
    "sliding": (
        "window: {sliding: 30s, every: 20s}",
        KINDS,
        WINDOWS.replace("{every}", "20").replace("{size}", "30"),
    ),
    "last rows": ("last: 3 rows", KINDS[:2], LAST_ROWS),
    "last span": (
        "last: 9s",
        KINDS[:2],
        "select {pair} from a {kind} join b on {match} and b.t between a.t - 9 and a.t",
    ),
}


def bag(rows: Iterable[Row]) -> Counter[tuple[object, ...]]:
    return Counter(tuple(row.values()) for row in rows)


def write_sides(millrace: Millrace) -> duckdb.DuckDBPyConnection:
    """Two files for each side, out of order within the lag. No side has a `v` or `t` twice."""
    chance, database = random.Random(4), duckdb.connect()
    for side in "ab":
        times = sorted(chance.sample(range(600), 300), key=lambda t: t + chance.uniform(0, 19))
        rows = [
            {"k": chance.choice([None, *range(6)]), "v": v, "t": t} for v, t in enumerate(times)
        ]
        for part in range(2):
            lines = (json.dumps(row) + "\n" for row in rows[part::2])
            (millrace.folder / f"{side}{part}.json").write_text("".join(lines))
        files = str(millrace.folder / f"{side}?.json")
        database.execute(f"create table {side} as from read_json(?)", [files])
    return database


def require_as_duckdb(
    millrace: Millrace, database: duckdb.DuckDBPyConnection, case: str, folder: str = ""
) -> None:
    _, kinds, query = CASES[case]
    for kind in kinds:
        expected = Counter(database.sql(query.format(pair=PAIR, kind=kind, match=MATCH)).fetchall())
        assert expected
        assert bag(millrace.written(f"{folder}{case}/{kind}")) == expected, (case, kind)


def joins_of(case: str) -> str:
    """Each kind of a case, as steps that read `a` and `b`."""
    meeting, kinds, _ = CASES[case]
    start = "to_unixtime(window_start) as s, " if "window" in meeting else ""
    return "".join(
        f"""
          - name: {case.replace(" ", "_")}_{kind}
            from: [a, b]
            join: {{match: "{MATCH}", kind: {kind}, select: "{start}{PAIR}", {meeting}}}
          - {{name: {case.replace(" ", "_")}_{kind}_out, sink: {{file: {{path: {case}/{kind}}}}}}}"""
        for kind in kinds
    )


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("case", CASES)
def test_each_join_and_kind_equals_duckdb(millrace: Millrace, case: str, width: int) -> None:
    database = write_sides(millrace)
    job = f"""
        steps:
          - {{name: a, source: {{file: {{path: "a?.json"}}, schema: "{COLUMNS}", {BY_T}}}}}
          - {{name: b, source: {{file: {{path: "b?.json"}}, schema: "{COLUMNS}", {BY_T}}}}}
    """
    millrace.run(job + joins_of(case), "--width", width)
    require_as_duckdb(millrace, database, case)


def test_joins_are_exact_through_kills_and_rescales(millrace: Millrace) -> None:
    # Each run of five rows comes in reverse.
    side = "nullif(seq * {0} % 7, 0) as k, seq as v, 2 * (seq + 4 - 2 * (seq % 5)) + {1} as t"
    sides = {"a": side.format(3, 0), "b": side.format("seq", 2)}
    cases = "within", "forever", "sliding", "last rows"

    def job(pace: str) -> str:
        sources = "".join(
            f"""
          - {{name: {name}, source: {{generate: {{count: 300, {pace} select: "{sql}"}}, {BY_T}}}}}"""
            for name, sql in sides.items()
        )
        head = "\n        checkpoint: {interval: 30ms}\n        steps:"
        return head + sources + "".join(map(joins_of, cases))

    moments = random.Random(1)
    for width in 1, 3, 2:
        running = millrace.start(job("every: 30ms,"), "--width", width)
        running.await_running()
        time.sleep(moments.uniform(0.5, 1))
        running.kill()
    assert millrace.written("within/inner")
    assert "resum" in millrace.run(job(""), "--width", 3).stderr.lower()

    database = duckdb.connect()
    for name, sql in sides.items():
        database.execute(f"create table {name} as select {sql} from range(300) as numbers(seq)")
    for case in cases:
        require_as_duckdb(millrace, database, case)


def joining(join: str, left: object, right: object, settings: str = "") -> str:
    return f"""
        steps:
          - {{name: a, source: {{values: {json.dumps(left)}, {settings}}}}}
          - {{name: b, source: {{values: {json.dumps(right)}, {settings}}}}}
          - name: joined
            from: [a, b]
            join: {{{join}}}
          - {{name: out, sink: {{print: {{}}}}}}
    """


def test_by_default_the_key_is_given_once_and_other_clashes_are_renamed(millrace: Millrace) -> None:
    left, right = [{"id": 1, "v": 1}], [{"id": 1, "v": 2, "w": 3}, {"id": 2, "v": 4, "w": 5}]
    job = joining("match: a.id = b.id, kind: full, within: forever", left, right)
    assert sorted(millrace.run(job).rows, key=lambda row: row["id"]) == [
        {"id": 1, "v": 1, "b_v": 2, "w": 3},
        {"id": 2, "v": None, "b_v": 4, "w": 5},
    ]


def test_names_reach_into_sides_cases_structs_and_arrays(millrace: Millrace) -> None:
    job = """
        parameters: {least: {type: bigint, default: "1"}}
        steps:
          - name: order
            source:
              values: [{userId: 7, pos: {lat: 1.5}, tags: [3, 4], note: x}]
              schema: userId int, pos struct<lat double>, tags array<bigint>, note string
          - {name: all-users, source: {values: [{id: 7, name: Ada}, {id: 0, name: Bo}]}}
          - {name: users, split: {cases: [{name: known, when: id > 0}]}}
          - name: joined
            from: [order, users.known]
            join:
              match: known.id = order.userid and id >= $least
              table: {}
              select: >
                order.* except (pos, tags), order.pos.lat, order.tags[2] as second, name,
                array_transform(tags, name -> name + "known".id) as sums
          - {name: out, sink: {print: {}}}
    """
    assert millrace.run(job).rows == [
        {"userId": 7, "note": "x", "lat": 1.5, "second": 4, "name": "Ada", "sums": [10, 11]}
    ]


@pytest.mark.parametrize("failing", ["match: 6 / (x - y) <> 0", "select: 'x, y, 6 / (x - y) as z'"])
def test_a_pair_that_fails_is_rejected_alone(millrace: Millrace, failing: str) -> None:
    job = joining(f"{failing}, within: forever", [{"x": 1}, {"x": 2}], [{"y": 2}, {"y": 3}])
    rows = millrace.run(job, "--width", 3, status=3).rows
    assert sorted((row["x"], row["y"]) for row in rows) == [(1, 2), (1, 3), (2, 3)]
    [letter] = millrace.dead_letters()
    assert (letter["step"], json.loads(letter["record"])) == ("joined", {"a.x": 2, "b.y": 2})


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize(
    ("meeting", "joined"),
    [
        ("within: 1h", [100]),
        ("last: 1 row", [100]),
        ("window: {tumbling: 10s}", []),
        ("window: {tumbling: 1h}", [1, 100]),
        ("within: forever", [1, 100]),
    ],
)
def test_which_rows_are_late(
    millrace: Millrace, meeting: str, joined: list[int], width: int
) -> None:
    left, right = [{"k": 1, "t": 100}, {"k": 1, "t": 1}], [{"k": 1, "t": 0}]
    job = joining(f"match: a.k = b.k, {meeting}", left, right, BY_T)
    is_late = 1 not in joined
    rows = millrace.run(job, "--width", width, status=3 if is_late else 0).rows
    assert sorted(row["t"] for row in rows) == joined
    assert ["late" in letter["reason"] for letter in millrace.dead_letters()] == [True] * is_late


@pytest.mark.parametrize("width", [1, 3])
def test_a_stream_joins_its_own_windows_and_feeds_another(millrace: Millrace, width: int) -> None:
    database = write_sides(millrace)
    job = f"""
        steps:
          - {{name: a, source: {{file: {{path: "a?.json"}}, schema: "{COLUMNS}", {BY_T}}}}}
          - name: peaks
            aggregate: {{window: {{tumbling: 10s}}, compute: max(k) as peak}}
          - name: highest
            from: [a, peaks]
            join:
              match: k = peak and to_timestamp(t) between window_start and window_end
              kind: left
              within: 10s
          - name: counts
            aggregate: {{window: {{tumbling: 1m}}, compute: "count(*) as n, count(peak) as peaks"}}
          - {{name: shown, select: "to_unixtime(window_start) as s, n, peaks"}}
          - {{name: out, sink: {{print: {{}}}}}}
    """
    expected = database.sql("""
        with peaks as (select t // 10 * 10 as s, max(k) as peak from a group by all)
        select greatest(t, s + 9) // 60 * 60, count(*), count(peak)
        from a left join peaks on k = peak and t between s and s + 10 group by all
    """)
    assert bag(millrace.run(job, "--width", width).rows) == Counter(expected.fetchall())


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("meeting", ["last: 1 row", "table: {}"])
def test_a_lookup_waits_for_its_right_side(millrace: Millrace, meeting: str, width: int) -> None:
    job = f"""
        checkpoint: {{interval: 50ms}}
        steps:
          - {{name: a, source: {{generate: {{count: 12}}}}}}
          - {{name: b, source: {{generate: {{count: 50000, select: "seq % 10 as k, seq as v"}}}}}}
          - name: joined
            from: [a, b]
            join: {{match: seq = k and v <> 49993, kind: left, select: "seq, v", {meeting}}}
          - {{name: out, sink: {{print: {{}}}}}}
    """
    expected = [(k, 49990 + k if k < 10 and k != 3 else None) for k in range(12)]
    assert bag(millrace.run(job, "--width", width).rows) == Counter(expected)


def test_a_finite_side_is_awaited_through_steps_that_hold_it(millrace: Millrace) -> None:
    job = """
        checkpoint: {interval: 20ms}
        steps:
          - {name: a, source: {values: [{k: 1}]}}
          - {name: early, source: {values: [{k: 1, v: 2}]}}
          - {name: b, routing: roundRobin, delay: 500ms}
          - {name: joined, from: [a, b], join: {match: a.k = b.k, last: 1 row}}
          - {name: out, sink: {print: {}}}
    """
    assert millrace.run(job, "--width", 2).rows == [{"k": 1, "v": 2}]


def test_a_row_can_delete_its_key_from_a_table(millrace: Millrace) -> None:
    changes = [(1, "c"), (2, "c"), (3, "d"), (1, "d"), (3, "c"), (None, "d")]
    job = joining(
        "match: a.k = b.k, table: {deleteWhen: b.op = 'd'}",
        [{"k": k} for k in (1, 2, 3)],
        [{"k": k, "op": op} for k, op in changes],
    )
    assert millrace.run(job, status=3).rows == [{"k": 2, "op": "c"}, {"k": 3, "op": "c"}]
    [letter] = millrace.dead_letters()
    assert "should delete a key" in letter["reason"]


@pytest.mark.parametrize(
    ("metadata", "between", "table"),
    [
        ("", "", ""),
        (", gone: tombstone", "- {name: b, select: 'id, after, gone'}", "deleteWhen: gone"),
    ],
    ids=["from the source", "through a select"],
)
def test_a_table_follows_a_topic_with_tombstones(
    millrace: Millrace, kafka: Kafka, metadata: str, between: str, table: str
) -> None:
    orders, customers = kafka.topic(), kafka.topic(partitions=2)
    job = f"""
        checkpoint: {{interval: 50ms}}
        steps:
          - name: a
            source: {{kafka: {{brokers: {kafka.brokers}, topics: [{orders}]}}, schema: customer int}}
          - name: {"changes" if between else "b"}
            source:
              kafka: {{brokers: {kafka.brokers}, topics: [{customers}]}}
              schema: after struct<name string>
              keySchema: id bigint
              metadata: {{id: key.id{metadata}}}
          {between}
          - name: joined
            from: [a, b]
            join: {{match: customer = id, kind: left, select: "customer, after.name", table: {{{table}}}}}
          - {{name: out, sink: {{file: {{path: out}}}}}}
    """

    def change(customer: int, name: str | None) -> None:
        value = name and json.dumps({"after": {"name": name}})
        kafka.produce(customers, [value], key=json.dumps({"id": customer}))

    def order(*numbers: int) -> None:
        kafka.produce(orders, [json.dumps({"customer": number}) for number in numbers])

    order(1, 2, 3)
    for customer, name in (1, "Ada"), (2, "Bo"), (3, "Cy"), (2, None), (3, "Cyd"):
        change(customer, name)
    running = millrace.start(job, "--width", 3)
    running.wait_until("the first orders", lambda: len(millrace.written("out")) == 3)
    assert bag(millrace.written("out")) == Counter([(1, "Ada"), (2, None), (3, "Cyd")])
    running.kill()

    running = millrace.start(job, "--width", 2)
    running.await_running()
    change(1, None)

    def orders_a_deleted_customer() -> bool:
        order(1)
        return (1, None) in bag(millrace.written("out"))

    running.wait_until("the delete", orders_a_deleted_customer)
    order(3)
    running.wait_until("the kept row", lambda: bag(millrace.written("out"))[3, "Cyd"] == 2)


MISTAKEN = """
    steps:
      - {{name: a, source: {{values: [{{k: 1, x: 1}}]}}}}
      - {{name: b, source: {{values: [{{k: 1}}]}}}}
      - {{name: b2, select: k}}
      - {{name: timed, source: {{values: [{{k: 1}}], eventTime: {{column: to_timestamp(k)}}}}}}
      - {{name: topic, source: {{kafka: {{brokers: ["127.0.0.1:1"], topics: [t]}}, schema: k int}}}}
      - {{name: shaped, select: k}}
      - {{name: watched, source: {{file: {{path: "*.csv", watch: true}}, schema: k int}}}}
      - {{name: a_in_b, from: [a, b], join: {{match: a.k = b.k, table: {{}}}}}}
      - {{name: joined, from: [{inputs}], join: {{{join}}}}}
      - {{name: out, sink: {{print: {{}}}}}}
"""


@pytest.mark.parametrize(
    ("inputs", "join", "message"),
    [
        ("a", "within: 1s", "from: a join reads two inputs"),
        ("a, b", "match: a.k = b.k", "join: give one of `window`, `within`, `last`, `table`"),
        ("a, b", "within: 1s, last: 1 row", "last: give `within` or `last`, not both"),
        ("a, b", "match: k = 1, within: 1s", "match: both inputs have `k`; write `a.k` or `b.k`"),
        (
            "a, b",
            "match: a.xx = b.k, within: 1s",
            "match: there is no column `a.xx`; did you mean `a.x`?",
        ),
        ("a, b", "match: a.k, within: 1s", "match: this must be true or false"),
        ("a, b", "select: 'a.*, b.*', within: 1s", "select: two columns would be called `k`"),
        ("a, b", "select: c.*, within: 1s", "select: there is no input `c`"),
        ("a, b", "window: {tumbling: 5 rows}", "window: a join's window goes by time"),
        ("a, b", "window: {session: 5s}", "window: a join's window goes by time"),
        ("a, b", "window: {tumbling: 'delta(x, 1)'}", "window: a join's window goes by time"),
        ("a, b", "window: {tumbling: 5s, emitEvery: 1s}", "emitEvery: a join gives no early rows"),
        ("a, b", "last: 0 rows", "last: write a number of rows"),
        (
            "a, b",
            "last: 1 row, kind: full",
            "kind: with `last` or `table`, right rows give nothing",
        ),
        ("a, topic", "within: forever, kind: left", "within: `topic` never ends"),
        ("a, watched", "within: forever, kind: full", "within: `watched` never ends"),
        ("timed, b", "within: 1s", "within: `timed` has event time and `b` has none"),
        ("b, b2", "table: {}", "from: `b` waits until `b2` is loaded"),
        ("b, a", "last: 1 row", "but `a_in_b` makes it wait for a source"),
        ("a, shaped", "table: {}", "table: tombstones do not pass the steps"),
    ],
)
def test_a_join_that_cannot_work_is_refused(
    millrace: Millrace, inputs: str, join: str, message: str
) -> None:
    assert message in millrace.check(MISTAKEN.format(inputs=inputs, join=join), status=2).stderr


def test_other_readers_of_a_table_s_source_see_no_tombstone(
    millrace: Millrace, kafka: Kafka
) -> None:
    customers = kafka.topic()
    kafka.produce(customers, ['{"name": "Ada"}', None], key='{"id": 1}')
    outcome = millrace.run(f"""
        steps:
          - {{name: orders, source: {{values: [1]}}}}
          - name: customers
            source:
              kafka: {{brokers: {kafka.brokers}, topics: [{customers}], until: latest}}
              schema: name string
              keySchema: id bigint
              metadata: {{id: key.id}}
          - {{name: copy, sink: {{file: {{path: out}}}}}}
          - name: joined
            from: [orders, customers]
            join: {{match: value = id, kind: left, select: name, table: {{}}}}
          - {{name: out, sink: {{print: {{}}}}}}
    """)
    assert outcome.rows == [{"name": None}]
    assert millrace.written("out") == [{"name": "Ada", "id": 1}]
