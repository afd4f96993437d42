"""Tables of scores beside their targets, as Markdown and as JSON."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

from chaos.report import table as markdown_table


@dataclass(frozen=True)
class Target:
    bound: float
    is_ceiling: bool = False

    def is_met_by(self, score: float) -> bool:
        return score < self.bound if self.is_ceiling else score >= self.bound

    def __str__(self) -> str:
        return f"{'under' if self.is_ceiling else 'at least'} {self.bound:g}"


@dataclass(frozen=True)
class Line:
    """Each list has a value for each round."""

    name: str
    figures: dict[str, list[float]]
    """What the scores come from, by heading."""
    scores: list[float]
    target: Target | None

    @property
    def score(self) -> float:
        return median(self.scores)


@dataclass(frozen=True)
class Table:
    title: str
    score_heading: str
    lines: list[Line]

    def __str__(self) -> str:
        figures = list(self.lines[0].figures)
        heading = ["Work", *figures, f"{self.score_heading} (range)", "Target", "Met"]
        rows = (_cells(line, figures) for line in self.lines)
        return f"### {self.title}\n\n{markdown_table(heading, rows)}"


def number(value: float) -> str:
    """About three significant digits, and never an exponent."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def _cells(line: Line, headings: list[str]) -> list[str]:
    figures = (number(median(line.figures[it])) if line.figures else "" for it in headings)
    spread = f"{number(line.score)} ({number(min(line.scores))} to {number(max(line.scores))})"
    if line.target is None:
        return [line.name, *figures, spread, "", ""]
    verdict = "yes" if line.target.is_met_by(line.score) else "no"
    return [line.name, *figures, spread, str(line.target), verdict]


def save(file: Path, conditions: str, tables: Iterable[Table]) -> None:
    results = {"conditions": conditions, "tables": [asdict(table) for table in tables]}
    file.write_text(json.dumps(results, indent=1) + "\n")


def load(file: Path) -> list[Table]:
    tables = json.loads(file.read_text())["tables"]
    for table in tables:
        table["lines"] = [
            Line(**line | {"target": line["target"] and Target(**line["target"])})
            for line in table["lines"]
        ]
    return [Table(**table) for table in tables]
