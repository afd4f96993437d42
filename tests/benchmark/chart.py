"""Draws saved results as SVG: a bar for each median, with its range and its target."""

import argparse
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path

from results import Line, Table, load, number

WIDTH, MARGIN, ROW = 720, 12, 20
BARS_START, BARS_WIDTH = 200, 460
KEY = "Bars are medians, and orange if they miss the dashed target. Thin lines are ranges."
STYLE = """text {font: 12px sans-serif; fill: #222; dominant-baseline: middle}
.title {font-weight: bold} .name {text-anchor: end} .met {fill: #6baed6} .missed {fill: #fd8d3c}
path {stroke: #222} .target {stroke-dasharray: 3 2}"""


def svg(tables: Iterable[Table]) -> str:
    rows = [*(row for table in tables for row in _rows(table)), _text(MARGIN, KEY, "key")]
    height = ROW * (len(rows) + 1)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}">',
            f'<style>{STYLE}</style><rect width="100%" height="100%" fill="white"/>',
            *(f'<g transform="translate(0 {ROW * n})">{row}</g>' for n, row in enumerate(rows, 1)),
            "</svg>\n",
        ]
    )


def _rows(table: Table) -> Iterator[str]:
    """Each table has a scale of its own, from zero."""
    scores = [score for line in table.lines for score in line.scores]
    bounds = [line.target.bound for line in table.lines if line.target]
    scale = BARS_WIDTH / max(1, *scores, *bounds)
    yield _text(MARGIN, table.title, "title")
    yield from (_bar(line, scale) for line in table.lines)
    yield ""


def _bar(line: Line, scale: float) -> str:
    def x(value: float) -> int:
        return BARS_START + round(value * scale)

    verdict = "missed" if line.target and not line.target.is_met_by(line.score) else "met"
    length = x(line.score) - BARS_START
    shapes = [
        _text(BARS_START - MARGIN, line.name, "name"),
        f'<rect class="{verdict}" x="{BARS_START}" y="-7" width="{length}" height="14"/>',
        f'<path d="M{x(min(line.scores))} 0H{x(max(line.scores))}"/>',
        _text(BARS_START + BARS_WIDTH + MARGIN, number(line.score), "score"),
    ]
    if line.target:
        shapes.append(f'<path class="target" d="M{x(line.target.bound)} {-ROW // 2}v{ROW}"/>')
    return "".join(shapes)


def _text(x: int, text: str, kind: str) -> str:
    return f'<text class="{kind}" x="{x}">{escape(text)}</text>'


def main() -> None:
    parser = argparse.ArgumentParser(prog="run chart", description=__doc__)
    parser.add_argument("results", type=Path, help="as the benchmark saved them")
    parser.add_argument("--only", default="", metavar="TEXT", help="tables with this in the title")
    arguments = parser.parse_args()
    print(svg(table for table in load(arguments.results) if arguments.only in table.title), end="")


if __name__ == "__main__":
    main()
