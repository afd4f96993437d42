"""Files of JSON lines in the shapes that users have, the same ones every time."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

from cache import cached

Row = dict[str, Any]

ORDER = {
    "id": "bigint",
    "customer": "string",
    "quantity": "bigint",
    "is_paid": "boolean",
    "placed": "timestamp",
    "note": "string",
}
NESTED = {
    "address": "struct<city string, position struct<lat double, lon double>>",
    "tags": "array<string>",
    "items": "array<struct<sku string, amount bigint>>",
}
FLOATS = dict.fromkeys(["price", "share", "lat", "lon", "tiny"], "double")
MORE_COLUMNS = {f"column_{n}": "bigint" if n % 2 else "string" for n in range(200 - len(ORDER))}

PLAIN = [
    "please",
    "leave",
    "the",
    "parcel",
    "at",
    "door",
    "by",
    "noon",
    "ring",
    "twice",
    "fragile",
    "gift",
    "wrap",
    "thanks",
]
ESCAPED = [*PLAIN, '"quoted"', "C:\\orders\\new", "line\nbreak", "tab\tstop", "caf\xe9", "😀"]
FOREIGN = [
    "Grüße",
    "façade",
    "señor",
    "доставка",
    "посылка",
    "注文",
    "ありがとう",
    "배송",
    "طلب",
    "😀",
    "📦",
    "door",
]


def _text(random: Random, words: int, vocabulary: list[str] = PLAIN) -> str:
    return " ".join(random.choices(vocabulary, k=words))


def _order(random: Random, number: int) -> Row:
    day, hour, minute = random.randint(1, 28), random.randrange(24), random.randrange(60)
    return {
        "id": number,
        "customer": f"customer-{random.randrange(100_000)}",
        "quantity": random.randrange(10 ** random.randint(1, 6)),
        "is_paid": random.random() < 0.8,
        "placed": f"2025-03-{day:02}T{hour:02}:{minute:02}:{random.randrange(60_000) / 1000:06.3f}Z",
        "note": _text(random, random.randint(2, 20)),
    }


def _compact(row: Row) -> str:
    return json.dumps(row, separators=(",", ":"), ensure_ascii=False)


def _nulls(random: Random, row: Row) -> str:
    return _compact({key: None if random.random() < 0.3 else it for key, it in row.items()})


def _missing(random: Random, row: Row) -> str:
    return _compact({key: it for key, it in row.items() if random.random() >= 0.3})


def _reordered(random: Random, row: Row) -> str:
    return _compact(dict(random.sample(list(row.items()), len(row))))


def _floats(random: Random, row: Row) -> str:
    price, share = round(random.uniform(0, 1000), 2), random.random()
    lat, lon = round(random.uniform(-90, 90), 6), round(random.uniform(-180, 180), 6)
    values = price, share, lat, lon, random.gauss(0, 1e-9)
    return _compact(row | dict(zip(FLOATS, values, strict=True)))


def _escapes(random: Random, row: Row) -> str:
    return json.dumps(row | {"note": _text(random, 12, ESCAPED)}, separators=(",", ":"))


def _non_ascii(random: Random, row: Row) -> str:
    return _compact(row | {"note": _text(random, 12, FOREIGN)})


def _nested(random: Random, row: Row) -> str:
    position = {"lat": round(random.uniform(-90, 90), 4), "lon": round(random.uniform(0, 180), 4)}
    items = [
        {"sku": f"sku-{random.randrange(5000)}", "amount": random.randint(1, 9)}
        for _ in range(random.randint(1, 4))
    ]
    address = {"city": _text(random, 1), "position": position}
    tags = random.sample(PLAIN, random.randrange(5))
    return _compact(row | {"address": address, "tags": tags, "items": items})


def _wide(random: Random, row: Row) -> str:
    more = {
        name: random.randrange(100_000) if kind == "bigint" else random.choice(PLAIN)
        for name, kind in MORE_COLUMNS.items()
    }
    return _compact(row | more)


def _large(random: Random, row: Row) -> str:
    return _compact(row | {"note": _text(random, 20_000)[:100_000]})


def _sometimes_bad(random: Random, row: Row) -> str:
    """Half of the bad rows are cut short, and half have an id that is no number."""
    line = _compact(row)
    if row["id"] % 200 == 50:
        return line[: random.randrange(1, len(line))]
    return _compact(row | {"id": "unknown"}) if row["id"] % 200 == 150 else line


@dataclass(frozen=True)
class Shape:
    line: Callable[[Random, Row], str]
    """Writes an order in this shape."""
    more_columns: dict[str, str] = field(default_factory=dict)
    is_usual: bool = False
    has_bad_rows: bool = False

    @property
    def columns(self) -> dict[str, str]:
        return ORDER | self.more_columns


SHAPES = {
    "compact": Shape(lambda _, row: _compact(row), is_usual=True),
    "spaces": Shape(lambda _, row: json.dumps(row), is_usual=True),
    "nulls": Shape(_nulls, is_usual=True),
    "missing-keys": Shape(_missing, is_usual=True),
    "reordered-keys": Shape(_reordered),
    "floats": Shape(_floats, FLOATS, is_usual=True),
    "escapes": Shape(_escapes),
    "non-ascii": Shape(_non_ascii, is_usual=True),
    "nested": Shape(_nested, NESTED),
    "200-columns": Shape(_wide, MORE_COLUMNS),
    "100-kb-records": Shape(_large),
    "bad-rows": Shape(_sometimes_bad, has_bad_rows=True),
}


def generated(name: str, size: int) -> Path:
    """A file with as few lines as make `size` bytes."""

    def fill(folder: Path) -> None:
        random, numbers = Random(name), count()
        with (folder / "rows.jsonl").open("wb") as file:
            while file.tell() < size:
                line = SHAPES[name].line(random, _order(random, next(numbers)))
                file.write(f"{line}\n".encode())

    return cached(f"json-{name}-{size}", [Path(__file__)], fill) / "rows.jsonl"
