"""Each part of the benchmark gets right answers on a small input. No time is judged."""

import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import chart
import pytest
import results
from contest import Contender, contest
from json_shapes import SHAPES
from measure import Cost, measure
from nexmark_sql import QUERIES
from oracle import Answer
from ratios import CPU, ratios, with_geometric_mean
from support.brokers import Kafka
from support.program import BINARY, ROOT

SMALL = "--events=5000", "--events-per-second=100", "--rounds=1"


def benchmark(folder: Path, *arguments: str) -> dict[str, list[str]]:
    """The names of the lines of each table."""
    done = subprocess.run(
        [ROOT / "tests/benchmark/run", *SMALL, "--save=results.json", *arguments],
        cwd=folder,
        env=os.environ | {"MILLRACE_BINARY": str(BINARY)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    checked = re.findall(r"([\d,]+) right rows", done.stderr)
    assert checked and "0" not in checked, done.stderr
    tables = results.load(folder / "results.json")
    assert all(str(table) in done.stdout for table in tables)
    return {table.title: [line.name for line in table.lines] for table in tables}


def test_each_query_runs_beside_duckdb(tmp_path: Path) -> None:
    tables = benchmark(tmp_path, "nexmark", "--peers=duckdb")
    assert tables["File to file: CPU time of DuckDB over Millrace"] == [*QUERIES, "geometric mean"]


def test_a_query_runs_beside_flink(tmp_path: Path) -> None:
    assert benchmark(tmp_path, "nexmark", "--peers=flink", "--only=q8") == {
        "File to file: CPU time of Flink over Millrace": ["q8"],
        "File to file: peak memory of Flink over Millrace": ["q8"],
    }


def test_a_query_runs_on_kafka_beside_both_peers(tmp_path: Path, kafka: Kafka) -> None:
    assert benchmark(tmp_path, "kafka", "--only=q1", f"--brokers={','.join(kafka.brokers)}") == {
        f"Kafka to Kafka: {quantity} of {peer} over Millrace": ["q1"]
        for quantity in ("CPU time", "peak memory")
        for peer in ("Flink", "Kafka Streams")
    }


def test_widths_are_compared(tmp_path: Path) -> None:
    [names] = benchmark(tmp_path, "width", "--only", "q5", "tumble-hot-key").values()
    assert names == ["q5", "tumble-hot-key"]


def test_latency_is_timed_under_each_delivery(tmp_path: Path, kafka: Kafka) -> None:
    [names] = benchmark(tmp_path, "latency", f"--brokers={','.join(kafka.brokers)}").values()
    assert names == ["atLeastOnce", "exactlyOnce", "exactlyOnce, to the commit"]
    _, appended, readable = results.load(tmp_path / "results.json")[0].lines
    assert 0 <= appended.score <= readable.score


def test_each_shape_of_json_is_read_as_duckdb_reads_it(tmp_path: Path) -> None:
    assert list(benchmark(tmp_path, "json").values()) == [list(SHAPES)]


def test_a_cost_has_the_commands_children_and_not_its_callers_memory() -> None:
    ballast = b"x" * (200 << 20)
    busy = "import time; held = b'x' * (50 << 20)\nwhile time.process_time() < 0.3: pass"
    cost = measure("sh", "-c", '"$@"; true', "sh", sys.executable, "-c", busy)
    assert cost.seconds >= 0.3
    assert 50 < cost.megabytes < len(ballast) >> 20
    with pytest.raises(SystemExit, match="the cause"):
        measure("sh", "-c", "echo the cause; false")


def costing(*seconds: float) -> list[Cost]:
    return [Cost(it, wall_seconds=1, megabytes=1, log="") for it in seconds]


def test_start_up_is_subtracted_and_a_wrong_answer_ends_the_contest() -> None:
    whole, start_up = costing(5, 2)
    contenders = {
        "ours": Contender(lambda *_: whole),
        "theirs": Contender(lambda *_: whole, start_up=lambda *_: start_up),
    }
    no_rows = Answer("CREATE VIEW answer AS SELECT 1 AS one WHERE false")
    assert contest("q", contenders, no_rows, 2) == {"ours": costing(5, 5), "theirs": costing(3, 3)}
    with pytest.raises(SystemExit, match="q, ours: 1 rows differ"):
        contest("q", contenders, Answer("CREATE VIEW answer AS SELECT 1 AS one"), 1)


def test_ratios_are_printed_and_drawn_beside_their_targets() -> None:
    contests = {
        "a<b": {"Millrace": costing(1, 2, 4), "Peer": costing(2, 2, 16)},
        "c": {"Millrace": costing(1, 1, 1), "Peer": costing(8, 9, 4)},
    }
    table = with_geometric_mean(ratios("Title", contests, CPU, "Peer", lambda _: 8), 3)
    rows = [re.split(r" *\| *", row)[1:-1] for row in str(table).splitlines()[4:]]
    assert rows == [
        ["a<b", "2.00", "2.00", "2.00 (1.00 to 4.00)", "at least 8", "no"],
        ["c", "1.00", "8.00", "8.00 (4.00 to 9.00)", "at least 8", "yes"],
        ["geometric mean", "", "", "4.00 (3.00 to 4.00)", "at least 3", "yes"],
    ]
    bars = ElementTree.fromstring(chart.svg([table])).findall(".//{*}rect[@class]")
    assert [bar.get("class") for bar in bars] == ["missed", "met", "met"]
    lengths = [int(bar.attrib["width"]) for bar in bars]
    assert [length / lengths[0] for length in lengths] == pytest.approx([1, 4, 2], rel=0.01)
