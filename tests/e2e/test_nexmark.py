"""The Nexmark examples equal DuckDB, and the benchmark runs."""

import re
import subprocess
import sys
from pathlib import Path

import nexmark
import operations
import oracle
import pytest
from support.program import BINARY, Millrace


@pytest.fixture(scope="module")
def data(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Events so sparse that they fill twenty windows, and that sessions end."""
    folder = tmp_path_factory.mktemp("nexmark")
    nexmark.generate(BINARY.parent, folder, events=20_000, per_second=100)
    return folder


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("query", oracle.QUERIES)
def test_a_query_equals_duckdb(millrace: Millrace, data: Path, query: str, width: int) -> None:
    output = millrace.folder / "output"
    settings = "--set", f"data={data}", "--set", f"output={output}", "--width", width
    millrace.run(nexmark.EXAMPLES / f"{query}.yaml", *settings)
    rows, wrong = oracle.compare(query, data, output)
    assert rows >= 10
    assert wrong == 0


def test_the_oracle_sees_a_missing_row(millrace: Millrace, data: Path) -> None:
    subprocess.run([sys.executable, oracle.__file__, "q2", data, millrace.folder], check=True)
    answer = millrace.folder / "answer.jsonl"
    lines = answer.read_text().splitlines(keepends=True)
    answer.write_text("".join(lines[1:]))
    assert oracle.compare("q2", data, millrace.folder) == (len(lines), 1)


def names_in_table(script: str, *options: str) -> list[str]:
    command = [sys.executable, script, BINARY.parent, *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return re.findall(r"^\| ([^|]+) \| \d", done.stdout, re.MULTILINE)


def test_the_benchmark_times_each_query() -> None:
    assert names_in_table(nexmark.__file__, "--events=5000", "--rounds=1") == list(oracle.QUERIES)


def test_the_benchmark_times_each_operation_and_format() -> None:
    names = names_in_table(operations.__file__, "--rows=300", "--keys=2")
    assert {*operations.OPERATIONS, *(f"write {name}" for name in operations.FORMATS)} < {*names}
