"""SQL, the type `json` and schemas, through `millrace run`."""

import hashlib
import json
import random
from decimal import Decimal
from typing import Any

import duckdb
import pytest
from support.program import Millrace, Outcome


def run(
    millrace: Millrace,
    records: str,
    *steps: dict[str, Any],
    schema: str | None = None,
    file: str = "in.json",
    sink: dict[str, Any] | None = None,
    status: int = 0,
) -> Outcome:
    """Prints what `steps` make of a file of `records`."""
    (millrace.folder / file).write_text(records)
    source = {"file": {"path": file}} | ({"schema": schema} if schema else {})
    chain = [{"source": source}, *steps, {"sink": {"print": {}} | (sink or {})}]
    named = [step | {"name": f"s{index}"} for index, step in enumerate(chain)]
    return millrace.run(f"steps: {json.dumps(named)}", status=status)


def lines(values: list[Any]) -> str:
    return "".join(json.dumps(value) + "\n" for value in values)


def reasons(millrace: Millrace) -> list[str]:
    return [letter["reason"] for letter in millrace.dead_letters()]


def any_value(dice: random.Random, depth: int) -> Any:
    match dice.randrange(7 if depth else 5):
        case 0:
            return dice.choice([None, True, False])
        case 1:
            return dice.randrange(-(2**63), 2**64)
        case 2:
            return dice.uniform(-10, 10)
        case 3 | 4:
            return "".join(dice.choices(' \t\n"\\{}[],:aé🌊', k=dice.randrange(6)))
        case 5:
            return [any_value(dice, depth - 1) for _ in range(dice.randrange(4))]
    return any_object(dice, depth - 1)


def any_object(dice: random.Random, depth: int) -> dict[str, Any]:
    keys = dice.sample(["a", "A", "b", "é", 'x "y"'], dice.randrange(6))
    return {key: any_value(dice, depth) for key in keys}


def child(value: Any, *path: str | int) -> Any:
    for step in path:
        if isinstance(step, str):
            value = value.get(step) if isinstance(value, dict) else None
        else:
            is_there = isinstance(value, list) and -len(value) <= step < len(value)
            value = value[step] if is_there else None
    return value


DOCUMENTS = [any_object(random.Random(seed), 3) for seed in range(500)]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_document_is_written_back_as_it_came(millrace: Millrace, indent: int | None) -> None:
    records = "\n".join(json.dumps(doc, indent=indent) for doc in DOCUMENTS)
    written = run(millrace, records, sink={"value": "doc"}).stdout
    assert written.splitlines() == [json.dumps(doc, separators=(",", ":")) for doc in DOCUMENTS]


@pytest.mark.parametrize("indent", [None, 2])
def test_only_an_array_of_objects_is_a_file_of_rows(millrace: Millrace, indent: int | None) -> None:
    for value, documents in ([{}, {"a": 1}], [{}, {"a": 1}]), ([[1], [2, 3]], [[[1], [2, 3]]]):
        records = json.dumps(value, indent=indent)
        assert run(millrace, records, sink={"value": "doc"}).rows == documents


def test_arrows_find_what_python_does(millrace: Millrace) -> None:
    paths = {
        "doc->'a'": ["a"],
        "doc.A": ["A"],
        "doc->'é'->'b'": ["é", "b"],
        "array_transform([0], i -> doc->'b'->i)[1]": ["b", 0],
        "doc['b'][0]": ["b", 0],
        "doc->'a'[1].b": ["a", 1, "b"],
        "doc->'b'->-1->'a'": ["b", -1, "a"],
        """doc->'x "y"'->2""": ['x "y"', 2],
        "doc->(substr('ab', 1 + channel(), 1))": ["a"],
    }
    select = ", ".join(f"{sql} as c{index}" for index, sql in enumerate(paths))
    rows = run(millrace, lines(DOCUMENTS), {"select": f"{select}, doc->>'a'"}).rows
    for doc, row in zip(DOCUMENTS, rows, strict=True):
        *found, text = row.values()
        assert found == [child(doc, *path) for path in paths.values()]
        a = doc.get("a")
        assert text == (a if isinstance(a, str | None) else json.dumps(a, separators=(",", ":")))


def test_a_document_that_does_not_fit_fails_alone(millrace: Millrace) -> None:
    records = lines([{"xs": [2**63 - 1, "2", None]}, {"xs": "none"}, {}, {"xs": [2**63, 3]}])
    steps = {"unnest": "doc->'xs' as x"}, {"select": "x::bigint as n"}
    rows = run(millrace, records + '{"xs": [4}', *steps, status=3).rows
    assert [row["n"] for row in rows] == [2**63 - 1, 2, None, 3]
    found = "\n".join(reasons(millrace))
    for reason in '`"none"` is not an array', "is out of range", "invalid JSON":
        assert reason in found


def test_nested_values_pass_through_csv(millrace: Millrace) -> None:
    schema = "stock map<string, int>, names map<int, string>, extra json, xs array<json>"
    rows = [
        {"stock": {"a,b": 1, "c": None}, "names": {"7": "x"}, "extra": {"k": '"'}, "xs": [1, "a"]},
        {"stock": {}, "names": None, "extra": "text", "xs": []},
    ]
    table = run(millrace, lines(rows), schema=schema, sink={"format": "csv"}).stdout
    assert run(millrace, table, schema=schema, file="in.csv").rows == rows
    select = {"select": "stock['a,b'], names[7], names[6 + stock['a,b']]"}
    looked_up = run(millrace, lines(rows), select, schema=schema).rows
    assert [list(row.values()) for row in looked_up] == [[1, "x", "x"], [None] * 3]


def test_every_rule_of_an_spl_type_is_kept(millrace: Millrace) -> None:
    schema = """tuple<rstring[3] id, enum{low, high} level, set<tuple<int8 a, set<ustring> b>> s,
        map<rstring, list<uint64>[2]>[1] m, decimal128 d, complex64 z, optional<timestamp> at>"""
    good = {
        "id": "éa",
        "level": "low",
        "s": [{"a": 1, "b": ["x", "y"]}, {"a": 1, "b": ["xy"]}],
        "m": {"k": [2**64 - 1, 0]},
        "d": "0.1234567890123456789012345678901234",
        "z": {"real": 1.5, "imag": -2.0},
    }
    flaws = [
        ({"id": "éé"}, "more than the 3 bytes"),
        ({"id": None}, "`id`: `null` or a missing value needs the type `optional<...>`"),
        ({"level": "LOW"}, "members, low, high"),
        ({"s": [{"a": 1, "b": ["x", "y"]}, {"b": ["y", "x"], "a": "1"}]}, "repeats an item"),
        ({"s": [{"b": []}]}, "`s[0].a`: `null`"),
        ({"m": {"k": [1, 2, 3]}}, "more than the 2 items"),
        ({"m": {"k": [], "l": []}}, "more than the 1 items"),
        ({"m": {"k": [None]}}, "`m.k[0]`: `null`"),
        ({"d": "many"}, "is not a number"),
        ({"z": {"real": 1}}, "`z.imag`: `null`"),
    ]
    records = lines([record for flaw, _ in flaws for record in (good | flaw, good)])
    rows = run(millrace, records, schema=schema, status=3).rows
    assert rows == [good | {"at": None}] * len(flaws)
    for found, (_, reason) in zip(reasons(millrace), flaws, strict=True):
        assert reason in found


def test_an_ambiguous_date_asks_for_the_format_that_reads_it(millrace: Millrace) -> None:
    table = "at;day\n01/02/2025 13:04;2.1.25\n"
    run(millrace, table, schema="at timestamp, day date", file="in.csv", status=3)
    assert "format '%d/%m/%Y %H:%M'" in reasons(millrace)[0]
    schema = "at timestamp format '%d/%m/%Y %H:%M', day date format '%m.%d.%y'"
    assert run(millrace, table, schema=schema, file="in.csv").rows == [
        {"at": "2025-02-01T13:04:00Z", "day": "2025-02-01"}
    ]


def test_a_column_that_no_record_holds_is_reported(millrace: Millrace) -> None:
    records = lines([{"celsius": 1, "pos": {"lat": 2}}, {"note": None}])
    schema = "celcius double, note string, pos struct<lat double, lon double>"
    warnings = [w for w in run(millrace, records, schema=schema).stderr.splitlines() if "held" in w]
    assert len(warnings) == 2
    assert "`celcius`" in warnings[0]
    assert "`celsius`" in warnings[0]
    assert "`pos.lon`" in warnings[1]


def test_expressions_equal_duckdb(millrace: Millrace) -> None:
    dice = random.Random(1)
    bids = [
        {
            "price": dice.randrange(10 ** dice.randrange(1, 17)),
            "ts": f"2025-{dice.randint(1, 12):02}-{dice.randint(1, 28):02} {hour % 24:02}:07:09",
            "url": "https://a.example/" + "/".join(dice.choices(["b", "", "x&id=7&y"], k=hour % 4)),
        }
        for hour in range(200)
    ]
    parts = "year quarter month week day dayofweek dayofyear hour minute second"
    expressions = [
        "price * 0.908",
        "price * 0.908 > 1000000 and price * 0.908 < 50000000",
        "0.25 - price",
        *(f"{part}(ts)" for part in parts.split()),
        "case when regexp_matches(url, '(&|^)id=') then regexp_extract(url, '(&|^)id=([^&]*)', 2) end",
        "string_split(url, '/')[5]",
        "split_part(url, '/', 5)",
        "list_transform(list_filter(string_split(url, '/'), p -> p <> ''), p -> length(p) + price)",
    ]
    select = ", ".join(f"{sql} as c{index}" for index, sql in enumerate(expressions))
    schema = "price bigint, ts timestamp, url string"
    output = run(millrace, lines(bids), {"select": select}, schema=schema).stdout
    found = [tuple(json.loads(row, parse_float=Decimal).values()) for row in output.splitlines()]
    columns = {"price": "bigint", "ts": "timestamp", "url": "varchar"}
    source = f"read_json('{millrace.folder}/in.json', columns = {columns})"
    assert (
        found
        == duckdb.sql(f"select {select.replace('p ->', 'lambda p:')} from {source}").fetchall()
    )


def test_hashes_equal_pythons(millrace: Millrace) -> None:
    texts = ["", "abc", "zwölf 🌊" * 20]
    select = {"select": "md5(text) as md5, encode(sha256(text), 'hex') as sha256"}
    records = lines([{"text": text} for text in [*texts, None]])
    *rows, null = run(millrace, records, select, schema="text string").rows
    assert null == {"md5": None, "sha256": None}
    assert rows == [
        {name: hashlib.new(name, text.encode()).hexdigest() for name in null} for text in texts
    ]
