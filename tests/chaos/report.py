"""What a run did and found."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean

from chaos.checker import Finding


@dataclass(frozen=True)
class Blow:
    kind: str
    has_hit: bool
    seconds: float
    """Until the end of its round, and so mostly until the job had recovered."""


@dataclass
class Report:
    blows: list[Blow] = field(default_factory=list)
    progress: list[bool] = field(default_factory=list)
    """For each round, whether new input became results between its start and the next."""
    has_stalled: bool = False
    findings: dict[str, Finding] = field(default_factory=dict)
    blocked: list[str] = field(default_factory=list)
    logs: Path | None = None

    @property
    def has_passed(self) -> bool:
        is_exact = all(it.is_exact and it.expected for it in self.findings.values())
        return is_exact and not self.blocked and not self.has_stalled

    def __str__(self) -> str:
        lines = [self._faults(), "", self._outputs(), "", *self._examples()]
        lines += [
            f"The job made progress in {sum(self.progress)} of {len(self.progress)} rounds.",
            f"Partitions blocked by an open transaction: {', '.join(self.blocked) or 'none'}",
        ]
        if self.has_stalled:
            lines.append("The job did not recover from the last round.")
        verdict = "PASSED" if self.has_passed else f"FAILED. The pods' logs are in {self.logs}"
        return "\n".join([*lines, f"{len(self.blows)} faults: {verdict}"])

    def _faults(self) -> str:
        rows = []
        for kind, count in sorted(Counter(it.kind for it in self.blows).items()):
            blows = [it for it in self.blows if it.kind == kind]
            seconds = [it.seconds for it in blows]
            hits = sum(it.has_hit for it in blows)
            rows.append((kind, count, hits, f"{mean(seconds):.1f}", f"{max(seconds):.1f}"))
        return table(("Fault", "Times", "Hits", "Mean s", "Longest s"), rows)

    def _outputs(self) -> str:
        rows = [
            (name, it.expected, len(it.lost), len(it.repeated), len(it.wrong))
            for name, it in self.findings.items()
        ]
        return table(("Output", "Expected", "Lost", "Repeated", "Wrong"), rows)

    def _examples(self) -> list[str]:
        return [
            f"{name}, first {how}: {rows[0]}"
            for name, it in self.findings.items()
            for how, rows in (("lost", it.lost), ("repeated", it.repeated), ("wrong", it.wrong))
            if rows
        ]


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """In Markdown, with all columns but the first aligned to the right."""
    cells = [list(map(str, row)) for row in (heading, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])])
    return "\n".join(
        f"| {' | '.join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])} |"
        for name, *rest in cells
    )
