"""DuckDB on the Nexmark queries: the right answer, and the peer to beat.

As a program, `oracle.py QUERY BIDS OUTPUT` writes the answer as JSON lines, on one thread.
"""

import sys
from pathlib import Path

import duckdb

QUERIES = {
    "q1": "SELECT auction, bidder, price * 0.908 AS price, date_time, extra FROM bid",
    "q2": "SELECT auction, price FROM bid WHERE auction % 123 = 0",
    "tumble": """
        SELECT auction, epoch_ms(epoch_ms(date_time) // 10000 * 10000) AS window_start,
               count(*) AS bids, max(price) AS max_price
        FROM bid GROUP BY ALL
    """,
}

BID_COLUMNS = {
    "auction": "BIGINT",
    "bidder": "BIGINT",
    "price": "BIGINT",
    "channel": "VARCHAR",
    "url": "VARCHAR",
    "date_time": "TIMESTAMP",
    "extra": "VARCHAR",
}


def _literal(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def _connect(bids: Path, threads: int) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(
        config={
            "threads": threads,
            "autoinstall_known_extensions": False,
            "preserve_insertion_order": False,
        }
    )
    db.execute("SET enable_progress_bar = false")
    source = f"read_json({_literal(bids)}, format = 'nd', columns = {BID_COLUMNS})"
    db.execute(f"CREATE VIEW bid AS FROM {source}")
    return db


def count_differences(query: str, bids: Path, output: Path) -> int:
    """Rows that the finished files in `output` lack or have too many, as DuckDB's types."""
    db = _connect(bids, threads=2)
    db.execute(f"CREATE TABLE want AS {QUERIES[query]}")
    types = {name: kind for name, kind, *_ in db.sql("DESCRIBE want").fetchall()}
    casts = ", ".join(f"{name}::{kind}" for name, kind in types.items())
    files = ", ".join(map(_literal, output.glob("[!.]*")))
    texts = dict.fromkeys(types, "VARCHAR")
    source = f"read_json([{files}], format = 'nd', columns = {texts})"
    db.execute(f"CREATE TABLE got AS SELECT {casts} FROM {source}")
    return len(db.sql("(FROM want EXCEPT ALL FROM got) UNION ALL (FROM got EXCEPT ALL FROM want)"))


if __name__ == "__main__":
    query, bids, output = sys.argv[1:]
    answer = _literal(Path(output) / "answer.jsonl")
    _connect(Path(bids), threads=1).execute(f"COPY ({QUERIES[query]}) TO {answer} (FORMAT json)")
