"""DuckDB: the right answer, and a peer to beat.

A script is SQL that defines the view `answer`. As a program, `oracle.py SCRIPT FOLDER` writes that
view as JSON lines, on one thread.
"""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

import duckdb


def _literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def read_json(files: Iterable[Path], types: Mapping[str, str], lenient: bool = False) -> str:
    """SQL for files of JSON lines. If it is `lenient`, what cannot be read is null."""
    paths = ", ".join(map(_literal, files))
    columns = ", ".join(f"{_literal(name)}: {_literal(kind)}" for name, kind in types.items())
    return f"read_json([{paths}], format='nd', columns={{{columns}}}, ignore_errors={lenient})"


def _connect(script: str, threads: int) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(
        config={
            "threads": threads,
            "autoinstall_known_extensions": False,
            "preserve_insertion_order": False,
        }
    )
    db.execute("SET enable_progress_bar = false")
    db.execute(script)
    return db


class Answer:
    """The rows that a script gives, in any order. Values compare as DuckDB's types."""

    def __init__(self, script: str) -> None:
        self._script = script
        with _connect(script, threads=2) as db:
            self._types = {name: kind for name, kind, *_ in db.sql("DESCRIBE answer").fetchall()}
            self._digest = _digest(db, "answer")
        self.rows = self._digest[0]

    def differences(self, output: Path) -> int:
        """How many rows the finished files in `output` lack or have too many."""
        files = list(output.glob("[!.]*"))
        if not files:
            return self.rows
        with _connect(self._script, threads=2) as db:
            db.execute(f"CREATE VIEW got AS FROM {read_json(files, self._types)}")
            if _digest(db, "got") == self._digest:
                return 0
            lost, extra = "FROM answer EXCEPT ALL FROM got", "FROM got EXCEPT ALL FROM answer"
            return len(db.sql(f"({lost}) UNION ALL ({extra})"))

    def check(self, who: str, output: Path) -> None:
        if wrong := self.differences(output):
            sys.exit(f"{who}: {wrong:,} rows differ from DuckDB's {self.rows:,}")


def _digest(db: duckdb.DuckDBPyConnection, view: str) -> tuple[int, int]:
    """The count of rows and the sum of their hashes, which take no memory however many they are."""
    [(rows, hashes)] = db.sql(f"SELECT count(*), sum(hash(hash({view}))) FROM {view}").fetchall()
    return rows, hashes


if __name__ == "__main__":
    script, folder = sys.argv[1:]
    file = _literal(Path(folder) / "answer.jsonl")
    _connect(script, threads=1).execute(f"COPY (FROM answer) TO {file} (FORMAT json)")
