"""Compressed files, resuming within a file, and watched directories."""

import gzip
import io
import json
import os
import random
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.formats import avro_file, copying, parts, record
from support.program import Millrace, Process, Row

OUT = {"file": {"path": "out"}}
PROTOBUF = {"protobuf": {"schema": 'syntax = "proto3"; message M { fixed32 n = 1; }'}}


def csv(numbers: Iterable[int]) -> bytes:
    return "".join(f"{line}\n" for line in ["n", *numbers]).encode()


def zstd(content: bytes) -> bytes:
    return pa.compress(content, "zstd", asbytes=True)


def parquet(numbers: Iterable[int]) -> bytes:
    out = io.BytesIO()
    pq.write_table(pa.table({"n": list(numbers)}), out, row_group_size=20_000)
    return out.getvalue()


def avro(numbers: Iterable[int]) -> bytes:
    rows = ({"n": n} for n in numbers)
    return avro_file(record("R", n="long"), rows, codec="deflate", sync_interval=60_000)


WRITERS: dict[str, Callable[[Iterable[int]], bytes]] = {
    "in.csv.gz": lambda numbers: gzip.compress(csv(numbers)),
    "in.CSV.zst": lambda numbers: zstd(csv(numbers)),
    "in.avro": avro,
    "in.parquet": parquet,
    "in.pb": lambda numbers: b"".join(b"\5\x0d" + n.to_bytes(4, "little") for n in numbers),
}


def reading(path: str, **settings: Any) -> Row:
    more = PROTOBUF if path.endswith(".pb") else {}
    return {"file": {"path": path} | settings, "schema": "n bigint"} | more


def numbers(millrace: Millrace) -> list[int]:
    return [row["n"] for row in millrace.written("out")]


def await_number(millrace: Millrace, running: Process, number: int) -> None:
    running.wait_until(f"the row {number}", lambda: number in numbers(millrace))


def test_a_directory_may_mix_compressions_and_a_file_may_have_several_members(
    millrace: Millrace,
) -> None:
    files = {
        "a.csv": csv([1]),
        "b.csv.gz": gzip.compress(csv([2])) + gzip.compress(b"3\n"),
        "c.csv.zst": zstd(csv([4])) + zstd(b"5\n"),
        "d.csv.gz": gzip.compress(csv([6]).decode().encode("utf-16")),
        "e.csv.gz": b"",
    }
    (millrace.folder / "in").mkdir()
    for name, content in files.items():
        (millrace.folder / "in" / name).write_bytes(content)
    millrace.run(copying(reading("in") | {"format": "csv"}, OUT))
    assert numbers(millrace) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(("compression", "extension"), [("gzip", "gz"), ("zstd", "zst")])
def test_parts_are_compressed(millrace: Millrace, compression: str, extension: str) -> None:
    sink = {"file": {"path": "out", "compression": compression}, "format": "csv"}
    millrace.run(copying({"values": [{"n": 1}, {"n": 2}]}, sink))
    [part] = parts(millrace.folder / "out")
    assert part.name.endswith(f".csv.{extension}")
    assert pa.input_stream(part, compression).read() == csv([1, 2])


@pytest.mark.parametrize("name", WRITERS)
def test_a_killed_job_resumes_within_a_file(millrace: Millrace, name: str) -> None:
    count = 100_000
    (millrace.folder / name).write_bytes(WRITERS[name](range(count)))
    job = copying(reading(name), OUT, {"throttle": "20000/s"}, {"filter": "n % 7 = 0"})
    for reached in 7_000, 28_000:
        running = millrace.start(job)
        await_number(millrace, running, reached)
        running.kill()
    assert len(numbers(millrace)) < count // 7
    millrace.run(job.replace("20000/s", "2000000/s"))
    assert numbers(millrace) == list(range(0, count, 7))


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_stops_the_job(millrace: Millrace, name: str) -> None:
    (millrace.folder / name).write_bytes(WRITERS[name](range(100))[:-3])
    outcome = millrace.run(copying(reading(name), OUT), status=1)
    assert f"cannot read {name}: the file is truncated" in outcome.stderr


@pytest.mark.parametrize("name", ["in.csv.gz", "in.csv.zst", "in.avro", "in.parquet"])
def test_a_file_in_another_format_stops_the_job(millrace: Millrace, name: str) -> None:
    (millrace.folder / name).write_bytes(csv(range(100)))
    assert "damaged, or in another format" in millrace.run(copying(reading(name)), status=1).stderr


def test_compression_bombs_meet_the_limit_of_a_record(millrace: Millrace) -> None:
    huge = b"x" * (65 << 20)
    (millrace.folder / "in.txt.zst").write_bytes(zstd(huge + b"\nnext\n"))
    assert millrace.run(copying({"file": {"path": "in.txt.zst"}}), status=3).rows == [
        {"line": "next"}
    ]
    bomb = avro_file(record("R", n="bytes"), [{"n": huge}], codec="zstandard")
    (millrace.folder / "in.avro").write_bytes(bomb)
    assert "limit of 64 MiB" in millrace.run(copying(reading("in.avro")), status=1).stderr


@pytest.fixture
def inbox(millrace: Millrace) -> Path:
    (millrace.folder / "in").mkdir()
    return millrace.folder / "in"


def watching(settle: str = "50ms") -> str:
    return copying(reading("in", watch=True, settle=settle) | {"format": "csv"}, OUT)


def drop(inbox: Path, name: str, content: bytes) -> None:
    (inbox / ".arriving").write_bytes(content)
    (inbox / ".arriving").rename(inbox / name)


def test_watched_files_are_read_once_through_kills_and_rescales(
    millrace: Millrace, inbox: Path
) -> None:
    dice, count = random.Random(1), 0
    for width in 1, 3, 2, 1:
        running, first = millrace.start(watching(), "--width", width), count
        for _ in range(4):
            size = dice.choice([1, 100, 12_000])
            drop(inbox, f"{dice.random()}.csv.gz", gzip.compress(csv(range(count, count + size))))
            count += size
        await_number(millrace, running, first)
        running.kill()
    running = millrace.start(watching())
    running.wait_until("all rows", lambda: len(numbers(millrace)) >= count)
    drop(inbox, "last.csv", csv([count]))
    await_number(millrace, running, count)
    assert running.interrupt().stderr.count("running") == 1
    assert sorted(numbers(millrace)) == list(range(count + 1))


def test_unfinished_files_are_left_until_they_are_whole(millrace: Millrace, inbox: Path) -> None:
    packed = gzip.compress(csv([4]))
    starts = {".a.csv": csv([1]), "b.csv.tmp": csv([2]), "c.csv": b"n\n3", "d.csv.gz": packed[:-9]}
    for name, content in (starts | {"e.csv": csv([5])}).items():
        (inbox / name).write_bytes(content)
    running = millrace.start(watching("1s"))
    await_number(millrace, running, 5)
    assert numbers(millrace) == [5]

    (inbox / "b.csv.tmp").rename(inbox / "b.csv")
    for name, rest in ("c.csv", b"3\n"), ("d.csv.gz", packed[-9:]):
        with (inbox / name).open("ab") as file:
            file.write(rest)
    running.wait_until("the other rows", lambda: len(numbers(millrace)) >= 4)
    running.interrupt()
    assert sorted(numbers(millrace)) == [2, 4, 5, 33]


def test_a_watched_file_may_grow_be_touched_or_be_replaced(millrace: Millrace, inbox: Path) -> None:
    running = millrace.start(watching())
    for content, newest in (csv([1]), 1), (csv([1, 2]), 2), (csv([3, 4]), 4), (b"n\n5", 5):
        drop(inbox, "a.csv", content)
        await_number(millrace, running, newest)
    drop(inbox, "b.csv", csv([6]))
    await_number(millrace, running, 6)
    os.utime(inbox / "b.csv", (0, 0))
    drop(inbox, "c.csv", csv([7]))
    await_number(millrace, running, 7)
    running.interrupt()
    assert numbers(millrace) == [1, 2, 3, 4, 5, 6, 7]


def test_a_bad_watched_file_is_rejected_and_the_job_goes_on(
    millrace: Millrace, inbox: Path
) -> None:
    drop(inbox, "a.csv", b"other\n1\n")
    drop(inbox, "b.csv.gz", gzip.compress(csv([2]))[:-9])
    running = millrace.start(watching())
    running.wait_until("two dead letters", lambda: len(letters(millrace)) == 2)
    drop(inbox, "a.csv", csv([1]))
    await_number(millrace, running, 1)
    running.interrupt(None)
    header, cut = millrace.dead_letters()
    assert (header["origin"], cut["origin"]) == ("in/a.csv:1", "in/b.csv.gz:1")
    assert "lacks `n`" in header["reason"]
    assert "truncated" in cut["reason"]


def letters(millrace: Millrace) -> list[Row]:
    return millrace.spawn("rejected", "--state", ".millrace/job").wait(None).rows


def test_a_directory_that_is_missing_is_awaited_and_its_files_are_not_forgotten(
    millrace: Millrace, inbox: Path
) -> None:
    drop(inbox, "a.csv", csv([1]))
    running = millrace.start(watching())
    await_number(millrace, running, 1)
    away = inbox.rename(millrace.folder / "away")
    running.await_log("waiting for")
    drop(away, "b.csv", csv([2]))
    shutil.move(away, inbox)
    await_number(millrace, running, 2)
    running.interrupt()
    assert numbers(millrace) == [1, 2]


def test_windows_close_as_watched_files_move_time_on(millrace: Millrace, inbox: Path) -> None:
    time = {"column": "to_timestamp(n)", "lag": "5s", "idleAfter": "200ms"}
    source = reading("in/*.json", watch=True, settle="0s") | {"eventTime": time}
    step = {"aggregate": {"window": {"tumbling": "10s"}, "compute": "sum(n) as n"}}
    running = millrace.start(copying(source, OUT, step), "--width", 2)
    for name, seconds, closed in ("a", [1, 2, 16], 3), ("b", [17, 21], 33):
        drop(inbox, f"{name}.json", "".join(json.dumps({"n": n}) + "\n" for n in seconds).encode())
        await_number(millrace, running, closed)
    running.interrupt()
    assert numbers(millrace) == [3, 33]


def test_the_files_of_a_directory_go_by_their_own_extensions(millrace: Millrace) -> None:
    files = {
        "a.csv.gz": gzip.compress(csv([1])),
        "b.avro": avro([2]),
        "c.parquet": parquet([3]),
        "d.log": b'{"n": 4}',
        "_metadata": parquet([5]),
    }
    (millrace.folder / "in").mkdir()
    for name, content in files.items():
        (millrace.folder / "in" / name).write_bytes(content)
    source = {"file": {"path": "in"}, "schema": "n int"}
    assert millrace.run(copying(source)).rows == [{"n": n} for n in (1, 2, 3, 4)]
    assert millrace.run(copying(source | {"format": "json"}), status=3).rows == [{"n": 4}]
    for wrong, message in [
        ({"schema": None}, "it is csv; say which columns to read"),
        ({"metadata": {"bytes": "payload"}}, "Parquet has no metadata `payload`"),
    ]:
        assert message in millrace.run(copying(source | wrong), "--fresh", status=1).stderr
