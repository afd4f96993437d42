"""What job.yaml must write for an input, worked out without Millrace, and how an output differs."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

Row = dict[str, Any]

LAG_MS = 100
WINDOW_MS = 500
WITHIN_MS = 2000

KEYS = {
    "sums": ("shop", "slot"),
    "paid": ("seq",),
    "files": ("seq",),
    "shares": ("seq",),
    "dead letters": ("step", "origin"),
}
"""The outputs, and the columns that tell their results apart."""


class Input(NamedTuple):
    """A message, as an input topic holds it."""

    topic: str
    partition: int
    offset: int
    value: bytes

    def dead_letter(self, step: str) -> Row:
        origin = f"{self.topic}/{self.partition}:{self.offset}"
        return {"step": step, "origin": origin, "record": self.value.decode()}


@dataclass(frozen=True)
class Finding:
    expected: int
    lost: list[Row]
    repeated: list[Row]
    wrong: list[Row]
    """Rows that should not be there, or not with these values."""

    @property
    def is_exact(self) -> bool:
        return not (self.lost or self.repeated or self.wrong)


def compare(expected: list[Row], written: Iterable[Row], key: tuple[str, ...]) -> Finding:
    def key_of(row: Row) -> tuple[object, ...]:
        return tuple(row.get(column) for column in key)

    due = {key_of(row): row for row in expected}
    assert len(due) == len(expected), "the input repeats a record"
    seen: Counter[tuple[object, ...]] = Counter()
    repeated, wrong = [], []
    for row in written:
        seen[key_of(row)] += 1
        if seen[key_of(row)] > 1:
            repeated.append(row)
        elif row != due.get(key_of(row)):
            wrong.append(row)
    lost = [row for row in expected if key_of(row) not in seen]
    return Finding(len(expected), lost, repeated, wrong)


def check(
    expected: Mapping[str, list[Row]], written: Mapping[str, list[Row]]
) -> dict[str, Finding]:
    return {name: compare(expected[name], written[name], key) for name, key in KEYS.items()}


def expect(orders: list[Input], payments: list[Input]) -> dict[str, list[Row]]:
    good_orders, bad_orders = decode(orders)
    good_payments, bad_payments = decode(payments)
    kept = {message: row for message, row in good_orders.items() if row["seq"] % 3}
    both_closed = min(watermark(good_orders), watermark(good_payments))
    paid = join(good_orders.values(), good_payments.values(), both_closed)
    return {
        "sums": sums(good_orders.values(), watermark(good_orders)),
        "paid": paid,
        "files": paid,
        "shares": [
            {"seq": row["seq"], "share": 1000 // row["amount"]}
            for row in kept.values()
            if row["amount"]
        ],
        "dead letters": [
            *(it.dead_letter(step) for it in bad_orders for step in ("orders", "orders_again")),
            *(it.dead_letter("payments") for it in bad_payments),
            *(it.dead_letter("shares") for it, row in kept.items() if not row["amount"]),
        ],
    }


def decode(messages: list[Input]) -> tuple[dict[Input, Row], list[Input]]:
    good, bad = {}, []
    for message in messages:
        try:
            good[message] = json.loads(message.value)
        except ValueError:
            bad.append(message)
    return good, bad


def watermark(rows: Mapping[Input, Row]) -> int:
    highest: dict[int, int] = defaultdict(int)
    for message, row in rows.items():
        highest[message.partition] = max(highest[message.partition], row["ms"])
    return min(highest.values()) - LAG_MS


def sums(orders: Iterable[Row], closed: int) -> list[Row]:
    windows = defaultdict(list)
    for order in orders:
        windows[order["shop"], order["ms"] // WINDOW_MS].append(order)
    return [
        {
            "shop": shop,
            "slot": slot,
            "orders": len(rows),
            "total": sum(row["amount"] for row in rows),
            "seq": max(row["seq"] for row in rows),
        }
        for (shop, slot), rows in windows.items()
        if (slot + 1) * WINDOW_MS <= closed
    ]


def join(orders: Iterable[Row], payments: Iterable[Row], closed: int) -> list[Row]:
    by_seq = {payment["seq"]: payment for payment in payments}
    results = []
    for order in orders:
        result = {"seq": order["seq"], "amount": order["amount"]}
        payment = by_seq.get(order["seq"])
        if payment and abs(payment["ms"] - order["ms"]) <= WITHIN_MS:
            results.append(result | {"paid": payment["paid"]})
        elif order["ms"] + WITHIN_MS < closed:
            results.append(result | {"paid": 0})
    return results
