"""Windows, `sort`, `over` and `dedupe` on rows that come out of order, against DuckDB."""

import json
import math
import random
from datetime import UTC, datetime, timedelta

import duckdb
import pytest

START = datetime(2026, 10, 24, 21, 50, tzinfo=UTC)
SOURCE = """
  - name: rows
    source:
      file: {path: in/*.jsonl}
      schema: n bigint, k string, v bigint, x double, km double, at timestamp
      eventTime: {column: at, lag: 40s}
"""

# Ours, and DuckDB's where it differs. `{o}` puts its rows in order.
AGGREGATES = {
    "count(*)": None,
    "count(distinct v)": None,
    "sum(v) filter (where x > 0)": None,
    "sum(distinct v)": None,
    "sum(x)": None,
    "avg(x)": None,
    "avg(distinct x)": None,
    "min(v)": None,
    "max(k)": None,
    "median(x)": None,
    "percentile_cont(0.25) within group (order by x)": "quantile_cont(x, 0.25)",
    "stddev(x)": None,
    "stddev_pop(x)": None,
    "var_samp(x)": None,
    "var_pop(x)": None,
    "covar_samp(x, km)": None,
    "covar_pop(x, km)": None,
    "corr(x, km)": "nullif(corr(x, km), 'nan')",
    "regr_slope(x, km)": "nullif(regr_slope(x, km), 'nan')",
    "regr_count(x, v)": None,
    "regr_avgx(x, km)": None,
    "bit_and(v)": None,
    "bit_or(v)": None,
    "bit_xor(v)": None,
    "bool_and(x > -9)": None,
    "bool_or(x > 9)": None,
    "approx_distinct(v)": "count(distinct v)",
    "first_value(v)": "first(v {o})",
    "last_value(v)": "last(v {o})",
    "last_value(v) ignore nulls": "last(v {o}) filter (where v is not null)",
    "first_value(n order by v desc nulls last)": "first(n order by v desc nulls last, n)",
    "any_value(v)": "any_value(v {o})",
    "nth_value(n, 2)": "list(n {o})[2]",
    "array_agg(v)": "list(v {o})",
    "array_agg(distinct v)": "list(distinct v order by v)",
    "string_agg(cast(n as string), '+')": "string_agg(n::text, '+' {o})",
}


@pytest.fixture
def oracle(millrace):
    """Writes three files of rows that are up to 30 s out of order, and queries them."""
    chance, at, rows = random.Random(4), START, []
    for n in range(900):
        at += timedelta(seconds=chance.choice([1, 1, 2, 3, 30]))
        v = chance.choice([None, *range(6)])
        x = round(chance.uniform(-10, 10), 2)
        rows.append({"n": n, "k": chance.choice("abcde"), "v": v, "x": x, "km": n / 10, "at": at})
    rows.sort(key=lambda row: row["at"] + timedelta(seconds=chance.uniform(0, 30)))
    (millrace.folder / "in").mkdir()
    for part in range(3):
        lines = (json.dumps(row, default=datetime.isoformat) + "\n" for row in rows[part::3])
        (millrace.folder / f"in/{part}.jsonl").write_text("".join(lines))
    database = duckdb.connect()
    database.execute(f"""
        set timezone = 'UTC';
        create table t as select * exclude ("at"), "at"::timestamp as ts,
            row_number() over (partition by k order by n) as i
        from read_json('{millrace.folder}/in/*.jsonl')""")
    return lambda sql: database.execute(sql).fetchall()


def job(*steps):
    named = "".join(f"  - {{name: s{n}, {step}}}\n" for n, step in enumerate(steps))
    return f"steps:{SOURCE}{named}  - {{name: out, sink: {{print: {{}}}}}}"


def same(ours, theirs):
    if isinstance(theirs, float) and ours is not None:
        return math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-9)
    if isinstance(theirs, datetime):
        return ours == f"{theirs.isoformat()}Z"
    return ours == theirs


def assert_gives(millrace, spec, expected, identity):
    """`identity` is the number of first columns that tell rows apart."""
    assert len(expected) > 1
    expected = sorted(expected, key=lambda row: row[:identity])
    for width in (1, 3):
        rows = millrace.run(spec, "--width", width).rows
        rows.sort(key=lambda row: list(row.values())[:identity])
        assert len(rows) == len(expected)
        for row, wanted in zip(rows, expected, strict=True):
            pairs = zip(row.items(), wanted, strict=True)
            assert not [(item, theirs) for item, theirs in pairs if not same(item[1], theirs)], row


# Each gives the rows of every window, with a column `w` that tells a key's windows apart.
SESSIONS = """
    select *, sum(opens) over (partition by k order by n) as w from (
        select *, (ts > lag(ts) over (partition by k order by n) + interval 40 second)::int
            is distinct from 0 as o, o::int as opens from t)"""
PAIRS = "select b.*, a.i as w from t a join t b on a.k = b.k and b.i <= a.i and"
WINDOWS = {
    "{tumbling: 5m}": "select *, epoch(ts)::bigint // 300 as w from t",
    "{tumbling: 20 rows}": "select *, (i - 1) // 20 as w from t",
    "{sliding: 5 rows, every: 2 rows}": f"{PAIRS} b.i > a.i - 5 and a.i % 2 = 0",
    "{sliding: 30 rows, waitUntilFull: true}": f"{PAIRS} b.i > a.i - 30 and a.i >= 30",
    "{sliding: 2m}": f"{PAIRS} b.ts >= a.ts - interval 2 minute",
    "{sliding: 'delta(km, 2.3)'}": f"{PAIRS} b.n >= a.n - 23",
    "{session: 40s}": SESSIONS,
    "null": f"{PAIRS} true",
}


@pytest.mark.parametrize("window", WINDOWS)
def test_every_aggregate_over_each_kind_of_window(millrace, oracle, window):
    ours = ", ".join(f"{call} as c{n}" for n, call in enumerate(AGGREGATES))
    theirs = ", ".join((sql or call).format(o="order by n") for call, sql in AGGREGATES.items())
    names = ", ".join(f"c{n}" for n in range(len(AGGREGATES)))
    spec = job(
        f'aggregate: {{window: {window}, by: k, compute: "max(n) as newest, {ours}"}}',
        f'select: "newest, k, {names}"',
    )
    expected = oracle(f"select max(n), k, {theirs} from ({WINDOWS[window]}) group by k, w")
    assert_gives(millrace, spec, expected, identity=1)


def test_a_window_slides_by_time(millrace, oracle):
    spec = job(
        "aggregate: {window: {sliding: 25m, every: 1m}, by: k, "
        'compute: "sum(v) as total, median(x) as middle, last_value(n) as newest"}',
        'select: "window_start, k, total, middle, newest, window_end"',
    )
    expected = oracle("""
        select date_trunc('minute', ts) - to_minutes(back) as s, k, sum(v), median(x), max(n),
            s + interval 25 minute
        from t, range(25) r(back) group by s, k""")
    assert_gives(millrace, spec, expected, identity=2)


def test_days_follow_a_time_zone_and_give_early_results(millrace, oracle):
    window = "{tumbling: 1d, timeZone: Europe/Oslo, emitEvery: 15m}"
    spec = job(
        f'aggregate: {{window: {window}, by: k, compute: "max(n) as newest, count(*) as rows"}}',
        'select: "newest, final, k, rows, window_start, window_end"',
    )
    # The second day is the one of 25 hours.
    expected = oracle("""
        with days(s, e) as (values
            (timestamp '2026-10-23 22:00', timestamp '2026-10-24 22:00'),
            (timestamp '2026-10-24 22:00', timestamp '2026-10-25 23:00')),
        placed as (
            select *, time_bucket(interval 15 minute, ts) + interval 15 minute as tick,
                count(*) over (partition by k, s order by n) as so_far
            from t join days on ts >= s and ts < e)
        select max(n), false, k, max(so_far), s, e from placed where tick < e group by k, tick, s, e
        union all select max(n), true, k, count(*), s, e from placed group by k, s, e""")
    assert_gives(millrace, spec, expected, identity=2)


def test_over_sees_the_earlier_rows_of_its_key(millrace, oracle):
    calls = """
        x - lag(x) over ({w}) as step, lag(v, 2, -1) over ({w}) as earlier,
        row_number() over ({w}) as number, sum(v) over ({w}) as total,
        avg(x) over ({w} rows between 40 preceding and current row) as mean,
        count(*) over ({w} range interval '1 minute' preceding) as recent"""
    ours = " ".join(calls.format(w="partition by k order by ts").split())
    spec = job('select: "*, at as ts"', f'select: "n, {ours}"')
    expected = oracle(f"select n, {calls.format(w='partition by k order by ts')} from t")
    assert_gives(millrace, spec, expected, identity=1)


@pytest.mark.parametrize(
    ("window", "number"),
    [("{tumbling: 10m}", "epoch(ts)::bigint // 600"), ("{tumbling: 25 rows}", "(i - 1) // 25")],
)
def test_sort_gives_the_first_rows_with_their_ties(millrace, oracle, window, number):
    spec = job(
        f"sort: {{window: {window}, by: k, order: v desc, limit: 5, ties: true, rank: place}}",
        'select: "n, v, place"',
    )
    expected = oracle(f"""
        select n, v, rank() over (partition by k, {number} order by v desc) as place
        from t qualify place <= 5""")
    assert_gives(millrace, spec, expected, identity=1)


def test_later_steps_keep_a_sort_s_order_and_see_each_marker_once(millrace, oracle):
    spec = job(
        "sort: {window: {tumbling: 10m}, order: x desc, limit: 3}",
        "filter: x > 0, routing: roundRobin",
        'aggregate: {window: {tumbling: punctuation}, compute: "min(n) as m, array_agg(x) as top"}',
    )
    expected = oracle("""
        select min(n), list(x order by x desc) from (
            select *, epoch(ts)::bigint // 600 as w from t
            qualify row_number() over (partition by w order by x desc, n) <= 3)
        where x > 0 group by w""")
    assert_gives(millrace, spec, expected, identity=1)


@pytest.mark.parametrize(
    ("position", "number", "kept"),
    [("before", "n // 50", "true"), ("after", "(n + 49) // 50", "true")]
    + [("replace", "n // 50", "n % 50 > 0")],
)
def test_punctuation_ends_the_windows_of_all_keys(millrace, oracle, position, number, kept):
    spec = job(
        f"punctuate: {{when: n % 50 = 0, position: {position}}}",
        'aggregate: {window: {tumbling: punctuation}, by: k, compute: "min(n) as m, count(*) as c"}',
    )
    expected = oracle(f"select k, min(n), count(*) from t where {kept} group by k, {number}")
    assert_gives(millrace, spec, expected, identity=2)


def test_dedupe_keeps_the_first_row_in_time(millrace, oracle):
    spec = job("dedupe: {by: 'k, v', within: forever}", "select: n")
    assert_gives(millrace, spec, oracle("select min(n) from t group by k, v"), identity=1)


def test_rows_of_one_time_go_by_position_and_element(millrace):
    spec = """
    steps:
      - name: lines
        source:
          values: [{line: a b c, at: 1700000000}, {line: d e, at: 1700000000}]
          schema: line string, at timestamp
          eventTime: {column: at}
      - {name: words, unnest: "string_to_array(line, ' ') as word"}
      - {name: dealt, select: word, routing: roundRobin}
      - name: pairs
        aggregate: {window: {tumbling: 2 rows}, compute: "string_agg(word, '') as pair"}
      - {name: out, sink: {print: {}}}
    """
    assert [row["pair"] for row in millrace.run(spec, "--width", 3).rows] == ["ab", "cd", "e"]


@pytest.mark.parametrize("event_time", ["", "eventTime: {column: at, lag: 1s}"])
def test_windows_go_on_through_kills_and_rescales(millrace, event_time):
    count = 4000
    spec = f"""
    checkpoint: {{interval: 50ms}}
    steps:
      - name: rows
        source:
          generate:
            count: {count}
            every: 0.5ms
            select: seq, seq % 7 as k, to_timestamp_millis(seq * 10) as at
          {event_time}
      - {{name: firsts, dedupe: {{by: "k, seq / 14", within: forever}}}}
      - {{name: steps, select: "k, seq - lag(seq) over (partition by k) as step, seq"}}
      - name: sums
        aggregate:
          window: {{sliding: 20 rows}}
          by: k
          compute: max(seq) as seq, sum(step) as total
      - name: running
        aggregate: {{by: k, compute: "last_value(seq) as seq, count(distinct total) as totals"}}
      - {{name: out, sink: {{file: {{path: out}}}}}}
    """
    for width, rows in [(2, 300), (3, 900)]:
        process = millrace.start(spec, "--width", width)
        process.wait_until("some rows", lambda rows=rows: len(millrace.written("out")) > rows)
        process.kill()
    millrace.run(spec)
    expected = [(seq, min(seq // 14, 20)) for seq in range(count) if seq % 14 < 7]
    assert sorted((row["seq"], row["totals"]) for row in millrace.written("out")) == expected


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("aggregate: {window: {tumbling: 5 row s}, compute: count(*)}", "as in `200 rows`"),
        ("aggregate: {window: {tumbling: 1m, every: 1s}, compute: count(*)}", "`sliding` window"),
        ("aggregate: {window: {tumbling: punctuation}, compute: count(*)}", "no window marker"),
        ("aggregate: {window: {session: 1m, emitEvery: 1s}, compute: count(*)}", "by a span"),
        ("aggregate: {window: {tumbling: 1d, timeZone: Oslo}, compute: count(*)}", "time zone"),
        ("aggregate: {window: {tumbling: 'delta(k, 1)'}, compute: count(*)}", "needs a number"),
        ("aggregate: {by: k, compute: count(*)}, routing: roundRobin", "remove `routing`"),
        ("sort: {window: {tumbling: 1m}, order: '1'}", "name a column"),
        ("select: lead(v) over ()", "not come yet"),
        ("select: lag(v) over (order by x)", "remove `order by`"),
        ("select: lag(v) over (order by at desc)", "remove `order by`"),
        ("select: 'lag(v) over (), lag(x) over (partition by k)'", "a step for each"),
    ],
)
def test_a_mistake_is_named(millrace, step, message):
    assert message in millrace.check(job(step), status=2).stderr
