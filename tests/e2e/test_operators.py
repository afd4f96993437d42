"""The operators that a job calls by name: barrier, pair, switch, gate and dynamicFilter."""

import json
import random
import time
from collections import defaultdict, deque

import pytest
from support.brokers import Mosquitto
from support.program import Millrace, Row, json_lines

PRINT = "{name: out, sink: {print: {}}}"


def job(*steps: str) -> str:
    return "checkpoint: {interval: 50ms}\nsteps:\n" + "".join(f"- {step}\n" for step in steps)


def operator(name: str, settings: str = "", inputs: str = "a, b", step: str = "x") -> str:
    return f"{{name: {step}, from: [{inputs}], operator: {{name: {name}, with: {{{settings}}}}}}}"


def values(name: str, rows: list[object]) -> str:
    return f"{{name: {name}, source: {{values: {json.dumps(rows)}}}}}"


def counter(name: str, count: int) -> str:
    return f"{{name: {name}, source: {{generate: {{count: {count}}}}}}}"


def timed_files(millrace: Millrace, name: str, seed: int, count: int) -> tuple[str, list[Row]]:
    """A source of three files that are out of order within its lag, and its rows in order."""
    chance = random.Random(seed)
    rows = [{"t": 2 * n + seed, "k": chance.randrange(5), "v": n} for n in range(count)]
    shuffled = sorted(rows, key=lambda row: row["t"] + chance.randrange(20))
    for part in range(3):
        lines = (json.dumps(row) + "\n" for row in shuffled[part::3])
        (millrace.folder / f"{name}{part}.jsonl").write_text("".join(lines))
    source = f"""file: {{path: "{name}?.jsonl"}}, schema: "t bigint, k bigint, v bigint",
        eventTime: {{column: to_timestamp(t), lag: 30s}}"""
    return f"{{name: {name}, source: {{{source}}}}}", rows


def in_turn(a: list[Row], b: list[Row]) -> list[tuple[str, Row]]:
    return sorted([("a", row) for row in a] + [("b", row) for row in b], key=lambda it: it[1]["t"])


@pytest.mark.parametrize("width", [1, 3])
def test_a_barrier_matches_the_nth_rows_of_each_key_in_time(millrace: Millrace, width: int) -> None:
    (a, a_rows), (b, b_rows) = (
        timed_files(millrace, "a", 0, 900),
        timed_files(millrace, "b", 1, 800),
    )
    outcome = millrace.run(
        job(a, b, operator("barrier", "by: k"), PRINT), "--width", width, status=3
    )

    expected = [
        {"a_t": one["t"], "k": k, "a_v": one["v"], "b_t": other["t"], "b_v": other["v"]}
        for k in range(5)
        for one, other in zip(
            *([row for row in rows if row["k"] == k] for rows in (a_rows, b_rows)), strict=False
        )
    ]
    assert outcome.rows == sorted(expected, key=lambda row: max(row["a_t"], row["b_t"]))
    assert len(millrace.dead_letters()) == 1700 - 2 * len(expected)


def test_a_pair_alternates_and_rejects_what_is_left_whole(millrace: Millrace) -> None:
    a = values("a", [{"n": 1, "side": "a"}, {"n": 2, "side": "a"}, {"n": 3, "side": "a"}])
    b = values("b", [{"side": "b", "n": 10}, {"side": "b", "n": 20}])
    outcome = millrace.run(job(a, b, operator("pair"), "{name: n, select: n}", PRINT), status=3)
    assert [row["n"] for row in outcome.rows] == [1, 10, 2, 20]
    [letter] = millrace.dead_letters()
    assert letter["reason"] == "`b` has ended without a partner for this row"
    assert json.loads(letter["record"]) == {"n": 3, "side": "a"}


def test_an_input_that_runs_ahead_is_paused_and_loses_nothing(millrace: Millrace) -> None:
    steps = counter("a", 60000), counter("numbers", 60000), "{name: b, throttle: 100000/s}"
    rows = millrace.run(job(*steps, operator("barrier", "maxWaiting: 10"), PRINT)).rows
    assert rows == [{"a_seq": n, "b_seq": n} for n in range(60000)]


@pytest.mark.parametrize("width", [1, 3])
def test_a_switch_follows_event_time(millrace: Millrace, width: int) -> None:
    (a, a_rows), (b, b_rows) = (
        timed_files(millrace, "a", 0, 900),
        timed_files(millrace, "b", 1, 800),
    )
    switch = operator("switch", "openWhen: k = 0, maxWaiting: 4")
    outcome = millrace.run(job(a, b, switch, PRINT), "--width", width, status=3)

    waiting: deque[Row] = deque(maxlen=4)
    expected, is_open = [], False
    for side, row in in_turn(a_rows, b_rows):
        if side == "a":
            waiting.append(row)
        else:
            is_open = row["k"] == 0
        while is_open and waiting:
            expected.append(waiting.popleft())
    assert outcome.rows == expected
    assert len(millrace.dead_letters()) == 900 - len(expected)


def test_commands_among_the_rows_act_where_they_stand(millrace: Millrace) -> None:
    lines = values("lines", ["1", "open", "2", "close", "3", "open", "close", "4"])
    parts = "{name: is, split: {cases: [{name: number, when: value < 'a'}], otherwise: command}}"
    switch = operator("switch", "openWhen: value = 'open'", "is.number, is.command")
    outcome = millrace.run(job(lines, parts, switch, PRINT), "--width", 2, status=3)
    assert [row["value"] for row in outcome.rows] == ["1", "2", "3"]
    [letter] = millrace.dead_letters()
    assert letter["reason"].endswith("has ended without letting this row pass")


def test_a_closed_switch_pauses_its_source_and_survives_a_kill(
    millrace: Millrace, mosquitto: Mosquitto
) -> None:
    commands = (
        f"{{name: b, source: {{mqtt: {{url: '{mosquitto.url}', topics: [c]}}, format: text}}}}"
    )
    spec = job(
        counter("a", 3_000_000),
        "{name: last, filter: seq = 2999999}",
        "{name: seen, sink: {file: {path: seen}}}",
        commands,
        operator("switch", "openWhen: line = 'open', maxWaiting: 100"),
        "{name: some, filter: seq % 1000 = 999}",
        "{name: out, sink: {file: {path: out}}}",
    )
    running = millrace.start(spec)
    running.await_running()
    mosquitto.await_subscriptions()
    time.sleep(1)
    running.kill()
    assert millrace.written("seen") == millrace.written("out") == []

    running = millrace.start(spec, "--width", 2)
    mosquitto.publish("c", ["open"])
    running.wait_until("all rows", lambda: len(millrace.written("out")) >= 3000)
    running.interrupt()
    assert sorted(row["seq"] for row in millrace.written("out")) == list(
        range(999, 3_000_000, 1000)
    )


def test_a_gate_waits_for_acknowledgements_from_outside(
    millrace: Millrace, mosquitto: Mosquitto
) -> None:
    answers = (
        f"{{name: b, source: {{mqtt: {{url: '{mosquitto.url}', topics: [done]}}, schema: n int}}}}"
    )
    spec = job(counter("a", 9), answers, operator("gate", "maxUnacknowledged: 3, count: n"), PRINT)

    running = millrace.start(spec)
    running.wait_until("three rows", lambda: running.stdout.count("\n") >= 3)
    mosquitto.publish("done", ['{"n": 2}'])
    running.wait_until("five rows", lambda: running.stdout.count("\n") >= 5)
    assert running.interrupt().rows == [{"seq": n} for n in range(5)]

    running = millrace.start(spec, "--width", 3)
    mosquitto.publish("done", ['{"n": 1}'])
    running.wait_until("a row", lambda: json_lines(running.stdout))
    assert running.interrupt().rows == [{"seq": 5}]


def test_a_gate_rejects_what_no_acknowledgement_frees(millrace: Millrace) -> None:
    gate = operator("gate", "maxUnacknowledged: 2, count: value")
    outcome = millrace.run(job(counter("a", 7), values("b", [1, -1, 2]), gate, PRINT), status=3)
    assert [row["seq"] for row in outcome.rows] == [0, 1, 2, 3, 4]
    assert sorted(letter["reason"][:7] for letter in millrace.dead_letters()) == [
        "`b` has",
        "`b` has",
        "`count`",
    ]


@pytest.mark.parametrize("width", [1, 3])
def test_a_dynamic_filter_follows_event_time(millrace: Millrace, width: int) -> None:
    (a, a_rows), (b, b_rows) = (
        timed_files(millrace, "a", 0, 900),
        timed_files(millrace, "b", 1, 800),
    )
    chosen = operator("dynamicFilter", "by: k, deleteWhen: v % 3 = 0")
    rows = millrace.run(job(a, b, chosen, PRINT), "--width", width).rows

    is_permitted: defaultdict[int, bool] = defaultdict(bool)
    expected = []
    for side, row in in_turn(a_rows, b_rows):
        if side == "b":
            is_permitted[row["k"]] = row["v"] % 3 != 0
        elif is_permitted[row["k"]]:
            expected.append(row)
    assert sorted(rows, key=lambda row: row["t"]) == expected


def test_permitted_keys_survive_kills_and_rescales(millrace: Millrace) -> None:
    def spec(numbers: str) -> str:
        return job(
            f"{{name: a, source: {{generate: {{{numbers}}}}}}}",
            values("b", list(range(0, 100, 7))),
            operator("dynamicFilter", "by: seq % 100, controlBy: value"),
            "{name: out, sink: {file: {path: out}}}",
        )

    for width in 1, 4, 2:
        before = len(millrace.written("out"))
        running = millrace.start(spec("every: 1ms, count: 50000"), "--width", width)
        running.wait_until("more rows", lambda n=before: len(millrace.written("out")) > n)
        running.kill()
    millrace.run(spec("count: 50000"), "--width", 3)
    kept = sorted(row["seq"] for row in millrace.written("out"))
    assert kept == [n for n in range(50000) if n % 100 % 7 == 0]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([operator("barier")], "operator.name: there is no operator `barier`; did you mean"),
        ([operator("pair", "key: seq")], "operator.with.key: unknown field `key`"),
        ([operator("switch")], "operator.with: missing field `openWhen`"),
        ([operator("barrier", inputs="a")], "from: `barrier` needs two or more inputs"),
        ([operator("gate", "maxUnacknowledged: 1", "a")], "from: `gate` needs two inputs"),
        ([operator("gate", "maxUnacknowledged: 0")], "maxUnacknowledged: `0` is not a whole"),
        ([operator("barrier", "by: seq")], "with.by: in `b`, there is no column `seq`"),
        ([operator("pair")], "`a` has `seq bigint` and `b` does not"),
        (
            [operator("dynamicFilter", "by: seq, controlBy: value")],
            "the key is (bigint) in `a`, but (string) in `b`",
        ),
        (
            [
                "{name: c, from: [a], filter: seq > 1}",
                operator("switch", "openWhen: seq = 2, whenFull: wait", "a, c"),
            ],
            "whenFull: the inputs share a source",
        ),
        (
            [operator("barrier", step="y"), "{name: o, sink: {discard: {}}}", operator("barrier")],
            "while `x` may make that one wait in turn",
        ),
        (
            [
                operator("dynamicFilter", "by: '1'", "b, a", step="y"),
                "{name: o, sink: {discard: {}}}",
                operator("dynamicFilter", "by: '1'"),
            ],
            "from: the last input is read first, but `y` makes it wait",
        ),
        (
            [operator("dynamicFilter", "by: '1'").replace("from:", "queue: {}, from:")],
            "queue: a queue would let rows overtake",
        ),
    ],
)
def test_mistakes_are_refused(millrace: Millrace, steps: list[str], message: str) -> None:
    spec = job(counter("a", 3), values("b", ["on"]), *steps, PRINT)
    assert message in millrace.check(spec, status=2).stderr
