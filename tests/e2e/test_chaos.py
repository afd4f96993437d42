"""A short round of tests/chaos, and proof that its checker can fail."""

import json
import os
from collections import Counter

import pytest
from chaos import checker, trial
from chaos.checker import Input, Row
from chaos.faults import KINDS
from chaos.schedule import schedule
from support.cluster import Cluster


@pytest.mark.skipif("MILLRACE_TEST_CONTEXT" in os.environ, reason="it kills the lab's nodes")
def test_each_kind_of_fault_loses_and_repeats_nothing(installation: Cluster) -> None:
    seed = 1
    rounds = schedule(seed, len(KINDS), list(KINDS), pairing=1)
    report = trial.run(installation, rounds, seed, "rwo")
    assert report.has_passed, str(report)
    assert Counter(blow.kind for blow in report.blows) == Counter(list(KINDS))


def topic(name: str, *rows: Row | str) -> list[Input]:
    texts = (row if isinstance(row, str) else json.dumps(row) for row in rows)
    return [Input(name, 0, offset, text.encode()) for offset, text in enumerate(texts)]


ORDERS = topic(
    "orders",
    {"seq": 1, "shop": 7, "amount": 30, "ms": 1000},
    {"seq": 2, "shop": 7, "amount": 0, "ms": 1499},
    "{",
    {"seq": 3, "shop": 7, "amount": 5, "ms": 1500},
    {"seq": 6, "shop": 7, "amount": 9, "ms": 9000},
)
PAYMENTS = topic("payments", {"seq": 1, "paid": 4, "ms": 3000}, {"seq": 3, "paid": 8, "ms": 9000})
PAID = [
    {"seq": 1, "amount": 30, "paid": 4},
    {"seq": 2, "amount": 0, "paid": 0},
    {"seq": 3, "amount": 5, "paid": 0},
]
WRITTEN: dict[str, list[Row]] = {
    "sums": [
        {"shop": 7, "slot": 2, "orders": 2, "total": 30, "seq": 2},
        {"shop": 7, "slot": 3, "orders": 1, "total": 5, "seq": 3},
    ],
    "paid": PAID,
    "files": PAID,
    "shares": [{"seq": 1, "share": 33}],
    "dead letters": [
        {"step": "orders", "origin": "orders/0:2", "record": "{"},
        {"step": "orders_again", "origin": "orders/0:2", "record": "{"},
        {"step": "shares", "origin": "orders/0:1", "record": ORDERS[1].value.decode()},
    ],
}


@pytest.mark.parametrize("output", WRITTEN)
def test_the_checker_finds_a_lost_a_repeated_and_a_wrong_result(output: str) -> None:
    def flaws(rows: list[Row]) -> dict[str, tuple[list[Row], ...]]:
        findings = checker.check(checker.expect(ORDERS, PAYMENTS), WRITTEN | {output: rows})
        return {
            name: (it.lost, it.repeated, it.wrong)
            for name, it in findings.items()
            if not it.is_exact
        }

    first, *rest = WRITTEN[output]
    altered = first | {list(first)[-1]: -1}
    assert flaws([*rest, first]) == {}
    assert flaws(rest) == {output: ([first], [], [])}
    assert flaws([first, *rest, first]) == {output: ([], [first], [])}
    assert flaws([altered, *rest]) == {output: ([], [], [altered])}


def test_a_seed_fixes_the_schedule() -> None:
    first, again, other = (schedule(seed, 200, list(KINDS)) for seed in (1, 1, 2))
    assert first == again != other
    assert sum(len(it.faults) for it in first) == 200
    assert {len(it.faults) for it in first} == {1, 2}
