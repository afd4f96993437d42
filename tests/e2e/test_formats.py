"""Avro, Protobuf and Parquet, against fastavro, Google's protobuf, pyarrow and DuckDB."""

import io
import json
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from google.protobuf import json_format, proto
from support.brokers import Mosquitto
from support.formats import (
    PRINT,
    avro_datum,
    avro_file,
    avro_rows,
    copying,
    parts,
    proto_class,
    record,
)
from support.program import Millrace, Row

MOMENT = datetime(1969, 7, 20, 20, 17, 40, 123000, tzinfo=UTC)
DECIMAL = {"logicalType": "decimal", "precision": 9, "scale": 2}
ORDER = record(
    "Order",
    id="long",
    paid="boolean",
    weight="float",
    note=["null", "string"],
    tag={"type": "fixed", "name": "Tag", "size": 2},
    state={"type": "enum", "name": "State", "symbols": ["NEW", "SENT"]},
    price={"type": "bytes"} | DECIMAL,
    refund={"type": "fixed", "name": "Refund", "size": 20} | DECIMAL,
    day={"type": "int", "logicalType": "date"},
    at={"type": "long", "logicalType": "timestamp-millis"},
    lines={"type": "array", "items": record("Line", sku="string", count="int")},
    rates={"type": "map", "values": "double"},
    parent=["null", record("Link", id="long", parent=["null", "Link"])],
)
AN_ORDER = {
    "id": -(2**63),
    "paid": True,
    "weight": 0.5,
    "note": "zwölf",
    "tag": b"\x00\xff",
    "state": "SENT",
    "price": Decimal("1.28"),
    "refund": Decimal("-1.29"),
    "day": date(1969, 7, 20),
    "at": MOMENT,
    "lines": [{"sku": "a", "count": 2}, {"sku": "", "count": -1}],
    "rates": {"eur": 1.5},
    "parent": {"id": 1, "parent": {"id": 2, "parent": None}},
}
ORDERS = [AN_ORDER, AN_ORDER | {"id": 2, "note": None, "lines": [], "rates": {}, "parent": None}]
AS_JSON = {
    "tag": "AP8=",
    "price": 1.28,
    "refund": -1.29,
    "day": "1969-07-20",
    "at": "1969-07-20T20:17:40.123Z",
}


def from_file(millrace: Millrace, name: str, content: bytes, **settings: Any) -> Row:
    (millrace.folder / name).write_bytes(content)
    return {"file": {"path": name}} | settings


def to_files(**settings: Any) -> Row:
    return {"file": {"path": "out"}} | settings


def reasons(millrace: Millrace) -> list[str]:
    return [letter["reason"] for letter in millrace.dead_letters()]


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard"])
def test_avro_files_give_the_columns_of_their_schema(millrace: Millrace, codec: str) -> None:
    content = avro_file(ORDER, ORDERS, codec=codec)
    source = from_file(millrace, "in.avro", content, avro={"schema": ORDER})
    assert millrace.run(copying(source)).rows == [order | AS_JSON for order in ORDERS]


@pytest.mark.parametrize("compression", [None, "gzip", "zstd"])
def test_avro_is_written_in_the_given_schema(millrace: Millrace, compression: str | None) -> None:
    avro, orders = {"schema": json.dumps(ORDER)}, ORDERS * 1500
    source = from_file(millrace, "in.avro", avro_file(ORDER, orders), avro=avro)
    sink = {"file": {"path": "out", "compression": compression}, "avro": avro}
    millrace.run(copying(source, sink))
    assert avro_rows(millrace.folder / "out") == orders


def test_an_avro_sink_derives_a_schema(millrace: Millrace) -> None:
    columns = """id bigint unsigned, at timestamp, doc json, price decimal(5, 2),
        pos struct<pos struct<x float>, tags array<string>>, counts map<int, smallint>"""
    row = {"id": 2**64 - 1, "pos": {"pos": {"x": 0.5}, "tags": ["a", None]}, "counts": {"1": 2}}
    given = row | {"at": MOMENT.isoformat(), "doc": {"a": [1]}, "price": 1.5}
    source = from_file(millrace, "in", f"{json.dumps(given)}\n{{}}".encode(), schema=columns)
    millrace.run(copying(source, to_files(format="avro")))
    expected = row | {"at": MOMENT, "doc": '{"a":[1]}', "price": Decimal("1.50")}
    assert avro_rows(millrace.folder / "out") == [expected, dict.fromkeys(expected)]


def test_avro_resolves_each_writers_schema_as_fastavro_does(millrace: Millrace) -> None:
    def state(*symbols: str) -> Row:
        return {"type": "enum", "name": "State", "symbols": list(symbols), "default": "NEW"}

    old = record("R", count="int", gone="string", title="string", inner=record("I", a="int"))
    new = record("R", state=state("LOST", "NEW"), name="bytes", count="long")
    reader = record(
        "R",
        count="double",
        name=("string", {"aliases": ["title"]}),
        state=(state("NEW", "SENT"), {"default": "SENT"}),
        inner=(record("I", a="long", b=("int", {"default": 7})), {"default": {"a": 0, "b": 1}}),
    )
    files = [
        avro_file(old, [{"count": 1, "gone": "x", "title": "first", "inner": {"a": 5}}]),
        avro_file(new, [{"count": 2, "name": b"second", "state": "LOST"}]),
    ]
    for number, content in enumerate([*files, avro_file(record("R", count="int"), [{"count": 3}])]):
        from_file(millrace, f"{number}.avro", content)
    job = copying({"file": {"path": "*.avro"}, "avro": {"schema": reader}})
    expected = [row for file in files for row in fastavro.reader(io.BytesIO(file), reader)]
    assert millrace.run(job, status=3).rows == expected
    assert reasons(millrace) == [
        "column `name`: it is missing, and has no default in `avro.schema`"
    ]


def test_avro_values_are_converted_to_the_declared_columns(millrace: Millrace) -> None:
    schema = record("R", ID="long", at="string", unused="string")
    rows = [{"ID": n, "at": "2027-01-01 00:00:00", "unused": "x"} for n in (1, 300, 3)]
    columns = "id tinyint, at timestamp, extra string"
    source = from_file(millrace, "in.avro", avro_file(schema, rows), schema=columns)
    outcome = millrace.run(copying(source), status=3)
    assert outcome.rows == [{"id": n, "at": "2027-01-01T00:00:00Z", "extra": None} for n in (1, 3)]
    assert "has held the column `extra`" in outcome.stderr
    [letter] = millrace.dead_letters()
    assert (letter["origin"], letter["reason"]) == (
        "in.avro:2",
        "column `id`: `300` is out of range for its type",
    )


def test_a_row_that_an_avro_schema_refuses_is_rejected_alone(millrace: Millrace) -> None:
    schema = record(
        "R", n="int", either=["null", "long", "string"], unit=("string", {"default": "m"})
    )
    values = [{"n": 1, "either": "x"}, {"n": None}, {"n": 2**31}, {"n": 4}]
    millrace.run(copying({"values": values}, to_files(avro={"schema": schema})), status=3)
    assert avro_rows(millrace.folder / "out") == [
        {"n": 1, "either": "x", "unit": "m"},
        {"n": 4, "either": None, "unit": "m"},
    ]
    assert reasons(millrace) == [
        "column `n`: it is null, which the Avro schema does not allow",
        "column `n`: `2147483648` is out of range for its type",
    ]


def test_avro_messages_go_both_ways(millrace: Millrace, mosquitto: Mosquitto) -> None:
    avro, good = {"schema": ORDER}, [avro_datum(ORDER, order) for order in ORDERS]
    source = {"mqtt": {"url": mosquitto.url, "topics": ["in"]}, "avro": avro}
    sink = {"mqtt": {"url": mosquitto.url, "topic": "out"}, "avro": avro}
    with mosquitto.subscribe("out") as inbox:
        running = millrace.start(copying(source, sink))
        running.await_running()
        mosquitto.publish("in", [good[0], good[0][:-1], b"\0\0\0\0\1" + good[0], good[1]])
        payloads = [message.payload for message in inbox.read(2, quiet=0.2)]
    running.interrupt(None)
    assert [fastavro.schemaless_reader(io.BytesIO(p), ORDER) for p in payloads] == ORDERS
    cut, framed = reasons(millrace)
    assert "do not follow the Avro schema" in cut
    assert "set `avro.registry`" in framed


MONEY = {"shop/money.proto": 'syntax = "proto3"; package shop; message Money { sint64 cents = 1; }'}
SALE = """
    syntax = "proto3";
    package shop;
    import "google/protobuf/struct.proto";
    import "google/protobuf/timestamp.proto";
    import "google/protobuf/wrappers.proto";
    import "shop/money.proto";
    message Other {}
    message Sale {
      enum State { NEW = 0; SENT = 1; }
      uint64 id = 20;
      string name = 2;
      optional fixed32 count = 3;
      State state = 4;
      repeated Money prices = 5;
      map<int32, string> notes = 6;
      google.protobuf.Timestamp at = 7;
      google.protobuf.DoubleValue weight = 8;
      google.protobuf.Struct extra = 9;
      google.protobuf.Value anything = 13;
      oneof payment { bytes card = 10; bool cash = 11; }
      Sale parent = 12;
    }
"""
PROTOBUF = {"schema": SALE, "message": "Sale", "imports": MONEY}
A_SALE = {
    "id": 2**64 - 1,
    "name": "zwölf",
    "count": 0,
    "state": "SENT",
    "prices": [{"cents": -5}, {"cents": 0}],
    "notes": {"-1": "a", "2": "b"},
    "at": "1969-07-20T20:17:40.123456789Z",
    "weight": 0.0,
    "extra": {"a": [1.5, None, "x", {"b": True}]},
    "anything": "12",
    "card": "AP8=",
}


def delimited(messages: list[Any]) -> bytes:
    out = io.BytesIO()
    for message in messages:
        proto.serialize_length_prefixed(message, out)
    return out.getvalue()


def undelimited(kind: Any, content: bytes) -> list[Any]:
    file = io.BytesIO(content)
    return list(iter(lambda: proto.parse_length_prefixed(kind, file), None))


def test_protobuf_files_give_the_columns_of_their_message(millrace: Millrace) -> None:
    kind = proto_class(millrace.folder, "shop.Sale", SALE, MONEY)
    full, empty = json_format.ParseDict(A_SALE, kind()), kind()
    content = delimited([full]) + b"\x02\x12\x7f" + delimited([empty])
    source = from_file(millrace, "in.pb", content, protobuf=PROTOBUF)
    rows = millrace.run(copying(source), status=3).rows
    unset = dict.fromkeys([*A_SALE, "cash", "parent"])
    zeros = {"id": 0, "name": "", "state": "NEW", "prices": [], "notes": {}}
    assert rows == [unset | A_SALE, unset | zeros]
    assert list(rows[0])[:2] == ["id", "name"]
    assert [letter["origin"] for letter in millrace.dead_letters()] == ["in.pb:2"]


def test_protobuf_is_written_as_google_reads_it(millrace: Millrace) -> None:
    kind = proto_class(millrace.folder, "shop.Sale", SALE, MONEY)
    sales = [json_format.ParseDict(A_SALE | {"parent": {"id": 7}}, kind()), kind(), kind(state=9)]
    source = from_file(millrace, "in.pb", delimited(sales), protobuf=PROTOBUF)
    millrace.run(copying(source, to_files(protobuf=PROTOBUF)))
    written = b"".join(part.read_bytes() for part in parts(millrace.folder / "out"))
    assert undelimited(kind, written) == sales


def test_a_row_that_a_protobuf_message_refuses_is_rejected_alone(millrace: Millrace) -> None:
    values = [{"id": -1}, {"state": "LOST"}, {"card": "x", "cash": True}, {"id": 4}]
    millrace.run(copying({"values": values}, to_files(protobuf=PROTOBUF)), status=3)
    kind, [part] = (
        proto_class(millrace.folder, "shop.Sale", SALE, MONEY),
        parts(millrace.folder / "out"),
    )
    assert undelimited(kind, part.read_bytes()) == [kind(id=4)]
    assert reasons(millrace) == [
        "column `id`: `-1` is out of range for its type",
        "column `state`: `LOST` is not a symbol of the enum",
        "column `cash`: `card` has a value too, in the oneof `payment`",
    ]


def parquet_file(table: pa.Table, **options: Any) -> bytes:
    out = io.BytesIO()
    pq.write_table(table, out, **options)
    return out.getvalue()


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "zstd", "lz4"])
def test_parquet_is_converted_to_the_declared_columns(millrace: Millrace, compression: str) -> None:
    table = pa.table(
        {
            "unused": [[1], [], None],
            "ID": pa.array([1, 300, None], pa.uint16()),
            "name": pa.array(["a", "b", "a"]).dictionary_encode(),
            "at": pa.array([MOMENT] * 3, pa.timestamp("ms", "Asia/Tokyo")),
            "price": [Decimal("1.25"), Decimal("0.00"), None],
            "pos": [{"y": 1, "x": [1.0, None]}, None, {"y": None, "x": []}],
            "rates": pa.array([[("eur", 1)], [], None], pa.map_(pa.string(), pa.int8())),
        }
    )
    columns = """id tinyint, name string, at timestamp, price double, pos struct<x array<int>>,
        rates json, added string"""
    content = parquet_file(table, compression=compression)
    source = from_file(millrace, "in.parquet", content, schema=columns)
    shared = {"name": "a", "at": AS_JSON["at"], "added": None}
    assert millrace.run(copying(source), status=3).rows == [
        shared | {"id": 1, "price": 1.25, "pos": {"x": [1, None]}, "rates": {"eur": 1}},
        shared | {"id": None, "price": None, "pos": {"x": []}, "rates": None},
    ]
    [letter] = millrace.dead_letters()
    assert (letter["origin"], json.loads(letter["record"])["ID"]) == ("in.parquet:2", 300)


def test_parquet_columns_that_are_not_used_are_not_read(millrace: Millrace) -> None:
    content = bytearray(parquet_file(pa.table({"a": ["x"] * 5, "b": range(5)})))
    chunk = pq.read_metadata(io.BytesIO(content)).row_group(0).column(0)
    content[4 : 4 + chunk.total_compressed_size] = b"\xff" * chunk.total_compressed_size
    source = from_file(millrace, "in.parquet", bytes(content), schema="a string, b int")
    for compute, expected in ("sum(b)", 10), ("count(*)", 5):
        step = {"aggregate": {"window": {"tumbling": "1000d"}, "compute": f"{compute} as n"}}
        assert [row["n"] for row in millrace.run(copying(source, PRINT, step)).rows] == [expected]
    assert "the file is damaged" in millrace.run(copying(source), status=1).stderr


@pytest.mark.parametrize("compression", [None, "gzip", "zstd"])
def test_parquet_is_written_as_others_read_it(millrace: Millrace, compression: str | None) -> None:
    columns = """id bigint unsigned, at timestamp, price decimal(5, 2), doc json,
        pos struct<doc json, tags array<string>>, counts map<string, int>"""
    given = {
        "id": 2**64 - 1,
        "at": MOMENT.isoformat(),
        "price": 1.5,
        "doc": [1],
        "counts": {"a": 1},
    }
    given["pos"] = {"doc": "x", "tags": ["a", None]}
    source = from_file(millrace, "in", f"{json.dumps(given)}\n{{}}".encode(), schema=columns)
    millrace.run(copying(source, {"file": {"path": "out.parquet", "compression": compression}}))

    [part] = parts(millrace.folder / "out.parquet")
    expected = given | {"at": MOMENT.replace(tzinfo=None), "price": Decimal("1.50"), "doc": "[1]"}
    expected["pos"] = {"doc": '"x"', "tags": ["a", None]}
    rows = duckdb.read_parquet(str(part))
    assert [dict(zip(rows.columns, row, strict=True)) for row in rows.fetchall()] == [
        expected,
        dict.fromkeys(expected),
    ]
    codec = pq.read_metadata(part).row_group(0).column(0).compression
    assert codec == (compression or "snappy").upper()


def test_sparks_timestamps_do_not_wrap_around(millrace: Millrace) -> None:
    times = [datetime(2020, 1, 1, microsecond=5, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)]
    table = pa.table({"spans": [[{"id": 1, "end": time}] for time in times], "at": times})
    content = parquet_file(table, use_deprecated_int96_timestamps=True)
    source = from_file(millrace, "in.parquet", content, schema="spans json, at string")
    assert millrace.run(copying(source)).rows == [
        {"spans": [{"id": 1, "end": time}], "at": time}
        for time in ("2020-01-01T00:00:00.000005Z", "9999-12-31T00:00:00Z")
    ]
    millrace.run(copying(source | {"schema": "at timestamp"}), status=3)
    assert "not within the years" in reasons(millrace)[0]


def test_parquets_uuids_are_text_or_bytes(millrace: Millrace) -> None:
    uuid, path = "0f8fad5b-d9cb-469f-a165-70867728950e", str(millrace.folder / "in.parquet")
    duckdb.sql(f"select unnest(['{uuid}', null])::uuid as a, a as b").write_parquet(path)
    source = {"file": {"path": path}, "schema": "a string, b binary"}
    rows = millrace.run(copying(source, PRINT, {"select": "a, encode(b, 'hex') as b"})).rows
    assert rows == [{"a": uuid, "b": uuid.replace("-", "")}, {"a": None, "b": None}]


def test_an_avro_block_that_hides_records_is_damaged(millrace: Millrace) -> None:
    marker = b"m" * 16
    content = avro_file(record("R", n="int"), [{"n": 1}] * 3, sync_marker=marker)
    content = content.replace(marker + avro_datum("int", 3), marker + avro_datum("int", 2))
    source = from_file(millrace, "in.avro", content, schema="n int")
    assert "more than the records that it counts" in millrace.run(copying(source), status=1).stderr


NESTED = [{"t": 1, "pos": {"lat": 2}}]
NESTED_FILES = {
    "in.json": json.dumps(NESTED).encode(),
    "in.avro": avro_file(record("R", t="int", pos=record("P", lat="int")), NESTED),
    "in.parquet": parquet_file(pa.Table.from_pylist(NESTED)),
}


@pytest.mark.parametrize("name", NESTED_FILES)
def test_columns_and_fields_that_no_record_holds_are_reported(
    millrace: Millrace, name: str
) -> None:
    columns = "T int, t int, pos struct<LAT int, lon int>"
    source = from_file(millrace, name, NESTED_FILES[name], schema=columns)
    outcome = millrace.run(copying(source, PRINT, {"select": '"T", pos'}))
    assert outcome.rows == [{"T": None, "pos": {"LAT": 2, "lon": None}}]
    assert re.findall("has held the column `(.*?)`", outcome.stderr) == ["T", "pos.lon"]


def test_a_misspelt_column_is_reported_on_a_quiet_topic(
    millrace: Millrace, mosquitto: Mosquitto
) -> None:
    source = {"mqtt": {"url": mosquitto.url, "topics": ["in"]}, "schema": "celcius double"}
    running = millrace.start(copying(source))
    running.await_running()
    mosquitto.publish("in", [b'{"celsius": 1}'])
    running.await_log("has held the column `celcius`")
    running.interrupt()


def test_a_json_value_is_written_under_its_own_name(millrace: Millrace) -> None:
    source = from_file(millrace, "in.json", b'{"a": 1}')
    as_csv = millrace.run(copying(source, PRINT | {"format": "csv", "value": "doc"})).stdout
    assert as_csv == 'doc\n"{""a"":1}"\n'
    millrace.run(copying(source, to_files(format="parquet", value="doc")))
    assert pq.read_table(millrace.folder / "out").to_pylist() == [{"doc": '{"a":1}'}]


VALUES = {"values": [{"n": 1}]}
BROKER = {"mqtt": {"url": "mqtt://127.0.0.1:1", "topics": ["in"]}}
REGISTRY = {"registry": {"url": "http://127.0.0.1:1"}}
AVRO = {"file": {"path": "in.avro"}}


@pytest.mark.parametrize(
    ("source", "sink", "message"),
    [
        (AVRO, PRINT, "say which columns to read"),
        (AVRO | {"avro": {"schema": "order.avsc"}}, PRINT, "give the schema itself"),
        (AVRO | {"avro": {"schema": ORDER}, "schema": "di int"}, PRINT, "no field `di`, only `id`"),
        (AVRO | {"avro": REGISTRY}, PRINT, "only messages use a registry"),
        (AVRO | {"avro": {}, "format": "json"}, PRINT, "these settings need `format: avro`"),
        (BROKER | {"format": "avro"}, PRINT, "need `avro.schema` or `avro.registry`"),
        (BROKER | {"format": "parquet"}, PRINT, "only files can be Parquet"),
        (BROKER | {"avro": {"registry": {"url": "http://u:p@127.0.0.1"}}}, PRINT, "`secretRef`"),
        (
            BROKER | {"protobuf": {"schema": "message M {\n  int a"}},
            PRINT,
            "invalid Protobuf schema",
        ),
        (BROKER | {"protobuf": {"schema": "message M {" * 9999}}, PRINT, "more than 100 deep"),
        (BROKER | {"protobuf": {"schema": SALE}}, PRINT, "'shop/money.proto' not found"),
        (BROKER | {"protobuf": PROTOBUF | {"message": "ale"}}, PRINT, "`shop.Other`, `shop.Sale`"),
        (VALUES, PRINT | {"format": "avro"}, "`print` cannot show this format"),
        (VALUES, to_files(format="protobuf"), "`protobuf.schema`"),
        (VALUES, to_files(protobuf=PROTOBUF), "no field `n`"),
        (VALUES, to_files(avro={"schema": record("R", n="int", m="int")}), "needs a column `m`"),
        ({"values": [{"a b": 1}]}, to_files(format="avro"), "rename the column `a b`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_are_refused(millrace: Millrace, source: Row, sink: Row, message: str) -> None:
    assert message in millrace.check(copying(source, sink), status=2).stderr
