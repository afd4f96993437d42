"""The input of job.yaml: orders, payments for most of them, and a few bad records."""

import json
from collections.abc import Iterator
from random import Random

from chaos.checker import LAG_MS
from chaos.traffic import Record, now_ms

INPUTS = "orders", "payments"
PARTITIONS = 4
RATE = 200
SHOPS = 23
PAID_AFTER = RATE
"""Orders wait a second for their payments, so that the join always holds state."""


class Workload:
    def __init__(self, seed: int) -> None:
        self._random = Random(seed)

    def records(self, seq: int) -> Iterator[Record]:
        draw = self._random.randrange
        # An amount of 0 fails a division.
        order = {"seq": seq, "shop": draw(SHOPS), "amount": draw(100)}
        yield self._record("orders", order)
        if seq >= PAID_AFTER and draw(5):
            yield self._record("payments", {"seq": seq - PAID_AFTER, "paid": draw(1, 100)})

    def _record(self, topic: str, row: dict[str, int]) -> Record:
        """Out of order but never late, and now and then cut short."""
        draw = self._random.randrange
        value = json.dumps(row | {"ms": now_ms() - draw(LAG_MS // 2)})
        return Record(topic, draw(PARTITIONS), value if draw(200) else value[:-5])


def closing_records() -> Iterator[Record]:
    """They bring the time of every partition up to now."""
    ms = now_ms()
    for partition in range(PARTITIONS):
        row = {"seq": 3 * 10**9 + 3 * partition, "shop": 0, "amount": 1, "paid": 1, "ms": ms}
        for topic in INPUTS:
            yield Record(topic, partition, json.dumps(row))
