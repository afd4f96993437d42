"""The Nexmark examples equal DuckDB, and the benchmark of operations runs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import jobs
import nexmark_data
import operations
import pytest
import rivals
from measure import measure
from nexmark_sql import QUERIES, script
from oracle import Answer
from support.program import BINARY, Millrace


@pytest.fixture(scope="module")
def data(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Events so sparse that they fill twenty windows, and that sessions end."""
    folder = tmp_path_factory.mktemp("nexmark")
    measure(nexmark_data.GENERATOR, folder, 20_000, 100)
    return folder


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("query", QUERIES)
def test_a_query_equals_duckdb(millrace: Millrace, data: Path, query: str, width: int) -> None:
    output = millrace.folder / "output"
    settings = "--set", f"data={data}", "--set", f"output={output}", "--width", width
    millrace.run(jobs.EXAMPLES / f"{query}.yaml", *settings)
    answer = Answer(script(query, data))
    assert answer.rows >= 10
    assert answer.differences(output) == 0


def test_the_oracle_sees_missing_repeated_and_changed_rows(data: Path, tmp_path: Path) -> None:
    answer = Answer(script("q1", data))
    assert answer.differences(tmp_path) == answer.rows

    measure(*rivals.duckdb(script("q1", data), tmp_path))
    file = tmp_path / "answer.jsonl"
    first, *rest = file.read_bytes().splitlines(keepends=True)
    changed = nexmark_data.with_field(first, b"bidder", 1)
    for instead, wrong in ([first], 0), ([], 1), ([first] * 3, 2), ([changed], 2):
        file.write_bytes(b"".join(instead + rest))
        assert answer.differences(tmp_path) == wrong
    with pytest.raises(SystemExit, match="a peer: 2 rows differ"):
        answer.check("a peer", tmp_path)


def test_the_benchmark_times_each_operation_and_format() -> None:
    command = [sys.executable, operations.__file__, BINARY.parent, "--rows=300", "--keys=2"]
    paths = {"PYTHONPATH": str(Path(__file__).parent)}
    done = subprocess.run(
        command, env=os.environ | paths, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    names = re.findall(r"^\| ([^|]+) \| \d", done.stdout, re.MULTILINE)
    assert {*operations.OPERATIONS, *(f"write {name}" for name in operations.FORMATS)} < {*names}
