"""The example's readings, and what DuckDB makes of them."""

from pathlib import Path

import duckdb
import pytest
from support.program import ROOT, Row

READINGS = ROOT / "examples/weather/readings/*.csv"


def _query(select: str, files: Path) -> list[Row]:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("CREATE MACRO rfc3339(t) AS strftime(t, '%Y-%m-%dT%H:%M:%SZ')")
    db.read_csv(str(files), na_values=["NA"], dtype={"time_hour": "TIMESTAMP"}).to_view("readings")
    result = db.sql(select)
    return [dict(zip(result.columns, row, strict=True)) for row in result.fetchall()]


def readings() -> list[Row]:
    """As the example's MQTT messages, in time order."""
    select = 'SELECT origin AS station, temp, rfc3339(time_hour) AS "at" FROM readings'
    return _query(f"{select} ORDER BY time_hour, origin", READINGS)


def daily_answer(files: Path = READINGS) -> list[Row]:
    select = """
        SELECT origin AS station, min(temp) AS low, avg(temp) AS mean, max(temp) AS high,
               rfc3339(time_hour::DATE) AS window_start, rfc3339(time_hour::DATE + 1) AS window_end
        FROM readings GROUP BY ALL
    """
    return _query(select, files)


def assert_same_days(got: list[Row], want: list[Row]) -> None:
    """In any order. DuckDB's plain sum leaves rounding in the mean's last digits."""

    def ordered(days: list[Row]) -> list[Row]:
        return sorted(days, key=lambda day: (day["window_start"], day["station"]))

    close = [day | {"mean": pytest.approx(day["mean"], rel=1e-12)} for day in ordered(want)]
    assert ordered(got) == close
