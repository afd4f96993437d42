"""A use gives what its composite's steps would, written out in its place."""

import json
from typing import Any

import pytest
import yaml
from support.program import Millrace, Row

Step = dict[str, Any]

NUMBERS = {"name": "numbers", "source": {"values": [0, 1, 2, 3, 4]}}
PRINT = {"name": "out", "sink": {"print": {}}}
SCALE = {
    "parameters": {"by": {"type": "bigint"}},
    "steps": [{"name": "times", "select": "value * $by as value"}],
}


def use(name: str, composite: str, reads: list[str] | None = None, **values: object) -> Step:
    step = {"name": name, "use": {"composite": composite, "with": values}}
    return step | ({"from": reads} if reads else {})


def spec(composites: dict[str, Any], *steps: Step, **fields: Any) -> str:
    return yaml.safe_dump({"composites": composites, "steps": steps} | fields, sort_keys=False)


def values(rows: list[Row]) -> list[Any]:
    return sorted(row["value"] for row in rows)


def nested(depth: int, uses: int = 1) -> dict[str, Any]:
    """`c1` uses `c2` so many times, and so on down to one that adds 1."""
    levels: dict[str, Any] = {
        f"c{level}": {"steps": [use(f"u{n}", f"c{level + 1}") for n in range(uses)]}
        for level in range(1, depth)
    }
    return levels | {f"c{depth}": {"steps": [{"name": "add", "select": "value + 1 as value"}]}}


@pytest.mark.parametrize("width", [1, 3])
def test_sources_transforms_and_sinks_nest_and_repeat(millrace: Millrace, width: int) -> None:
    composites = {
        "count": {
            "parameters": {"to": {"default": 3}},
            "steps": [
                {
                    "name": "all",
                    "source": {"generate": {"count": "$(to)", "select": "seq as value"}},
                }
            ],
        },
        "scale": SCALE,
        "square": {
            "parameters": {"by": {}},
            "steps": [use("once", "scale", by="$(by)"), use("twice", "scale", by="$(by)")],
        },
        "save": {
            "parameters": {"to": {}},
            "steps": [{"name": "write", "sink": {"file": {"path": "out/$(to)"}}}],
        },
    }
    steps = [
        use("few", "count"),
        use("many", "count", to=50),
        use("nine", "square", ["few", "many"], by="$(three)"),
        use("a", "save", to="nine"),
        use("double", "scale", ["few"], by=2),
        use("b", "save", to="double"),
    ]
    job = spec(composites, *steps, parameters={"three": {"default": 3}})
    outcome = millrace.run(job, "--width", width)
    assert values(millrace.written("out/nine")) == sorted(9 * n for n in [*range(3), *range(50)])
    assert values(millrace.written("out/double")) == [0, 2, 4]
    assert "nine.twice.times: 53 rows" in outcome.stderr


@pytest.mark.parametrize("text", ["' or true or '", "$other", "$$(other)", "a\nb -- c"])
def test_a_value_is_never_part_of_the_sql(millrace: Millrace, text: str) -> None:
    meant = text.replace("$$(", "$(")
    only = {"parameters": {"word": {}}, "steps": [{"name": "is", "filter": "value = $word"}]}
    outer = {"parameters": {"word": {}}, "steps": [use("inner", "only", word="$(word)")]}
    words = {"name": "words", "source": {"values": ["x", meant]}}
    steps = [words, use("pick", "outer", word=text), PRINT]
    job = spec({"only": only, "outer": outer}, *steps, parameters={"other": {"value": "x"}})
    assert values(millrace.run(job).rows) == [meant]


def test_inputs_and_outputs_go_by_name(millrace: Millrace) -> None:
    sort = {"cases": [{"name": "low", "when": "value < 3"}], "otherwise": "high"}
    composite = {
        "inputs": ["plain", "negated"],
        "outputs": ["minus"],
        "steps": [
            {"name": "minus", "from": ["negated"], "select": "-value as value"},
            {"name": "sort", "from": ["plain"], "split": sort},
        ],
    }
    tens = {"name": "tens", "source": {"values": [10, 20]}}
    out = PRINT | {"from": ["both.high", "both.minus"]}
    job = spec({"c": composite}, NUMBERS, tens, use("both", "c", ["numbers", "tens"]), out)
    assert values(millrace.run(job).rows) == [-20, -10, 3, 4]


def test_a_join_calls_its_sides_what_the_composite_does(millrace: Millrace) -> None:
    join = {"within": "forever", "match": "a.value = b.value * 2", "select": "a.value"}
    composites = {"doubles": {"inputs": ["a", "b"], "steps": [{"name": "both", "join": join}]}}
    # Outside, the same names stand for the other sides.
    sources = [NUMBERS | {"name": "a"}, {"name": "b", "source": {"values": [4, 5, 8]}}]
    uses = [use("crossed", "doubles", ["b", "a"]), use("itself", "doubles", ["a", "a"])]
    job = spec(composites, *sources, *uses, PRINT | {"from": ["crossed", "itself"]})
    assert values(millrace.run(job).rows) == sorted([4, 8] + [0, 2, 4])


def test_a_use_rejects_the_rows_that_its_steps_leave_unread(millrace: Millrace) -> None:
    composite = {
        "steps": [
            {"name": "first", "filter": "1 / value >= 0"},
            {"name": "handled", "from": ["first.rejected"], "sink": {"discard": {}}},
            {"name": "second", "from": ["first"], "filter": "1 / (value - 1) >= 0"},
            {"name": "third", "filter": "1 / (value - 2) >= 0"},
        ]
    }
    steps = [NUMBERS, use("checks", "c"), PRINT | {"from": ["checks.rejected"]}]
    rows = millrace.run(spec({"c": composite}, *steps)).rows
    got = sorted((row["step"], json.loads(row["record"])["value"]) for row in rows)
    assert got == [("checks.second", 1), ("checks.third", 2)]


def test_a_use_gives_its_steps_their_region_and_on_error(millrace: Millrace) -> None:
    composite = {"steps": [{"name": "where", "select": "width() / value as value"}]}
    far = use("far", "c") | {"region": "far"}
    fields: dict[str, Any] = {"regions": {"far": {"width": 4}}}
    outcome = millrace.run(spec({"c": composite}, NUMBERS, far, PRINT, **fields), status=3)
    assert values(outcome.rows) == [1, 1, 2, 4]
    failing = spec({"c": composite}, NUMBERS, far | {"onError": "fail"}, PRINT, **fields)
    assert "far.where" in millrace.run(failing, status=1).stderr


def test_state_follows_the_names_of_the_use_and_its_step(millrace: Millrace) -> None:
    def job(composite: str, window: str, *before: Step) -> str:
        total = {"window": {"tumbling": "$(window)"}, "compute": "count(*) as n"}
        steps = [*before, {"name": "total", "aggregate": total}]
        composites = {composite: {"parameters": {"window": {}}, "steps": steps}}
        ticks = {"name": "ticks", "source": {"generate": {"every": "1ms"}}}
        uses = [use("a", composite, window=window), use("b", composite, ["ticks"], window="900d")]
        return spec(composites, ticks, *uses, PRINT, checkpoint={"interval": "50ms"})

    for version in job("old", "1000d"), job("new", "1000d", {"name": "all", "filter": "true"}):
        process = millrace.start(version)
        process.await_running()
        assert "is gone" not in process.interrupt().stderr
    assert "the step `a.total` has changed" in millrace.run(job("new", "999d"), status=2).stderr


def test_composites_nest_as_deep_as_stated(millrace: Millrace) -> None:
    job = spec(nested(8), NUMBERS, use("u", "c1"), PRINT)
    assert values(millrace.run(job).rows) == [1, 2, 3, 4, 5]


LOOP = {"a": {"steps": [use("x", "b")]}, "b": {"steps": [use("x", "a")]}}
GROWING = {
    f"c{level}": {"parameters": {"p": {}}, "steps": [use("u", f"c{level + 1}", p="$(p)" * 100)]}
    for level in range(1, 8)
} | {"c8": {"parameters": {"p": {}}, "steps": [{"name": "all", "filter": "true"}]}}
MISTAKES = [
    ({"scale": SCALE}, use("u", "scael"), "use.composite: `scael` is not among"),
    ({"scale": SCALE}, use("u", "scale"), "use.with.by: give this parameter a value"),
    ({"scale": SCALE}, use("u", "scale", by=1, bye=1), "no parameter `bye`; did you mean `by`?"),
    ({"scale": SCALE}, use("u", "scale", by="1; 2"), "use.with.by: this is not a bigint"),
    ({"scale": SCALE}, use("u", "scale", by=1) | {"filter": "true"}, "filter: this does not go"),
    ({"c": {"steps": []}}, use("u", "c"), "composites.c: a composite needs `steps`"),
    ({"c": {"steps": [NUMBERS]}}, use("u", "c", ["numbers"]), "from: a source has no inputs"),
    ({"c": {"steps": [PRINT]}}, use("u", "c"), "`u` is a sink"),
    ({"c": {"steps": [PRINT | {"from": ["numbers"]}]}}, use("u", "c"), "no step `numbers`"),
    ({"c": {"steps": [PRINT], "inputs": ["l", "r"]}}, use("u", "c"), "each of the inputs `l`, `r`"),
    ({"c": {"steps": [NUMBERS], "outputs": ["x"]}}, use("u", "c"), "outputs[0]: there is no step"),
    (LOOP, use("u", "a"), "cannot use itself, but `a` uses `b` uses `a`"),
    (nested(9), use("u", "c1"), "at most 8 deep"),
    (nested(8, uses=100), use("u", "c1"), "at most 1000 steps"),
    (GROWING, use("u", "c1", p="text"), "would grow past"),
]


@pytest.mark.parametrize(("composites", "step", "message"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_mistakes_are_named(
    millrace: Millrace, composites: dict[str, Any], step: Step, message: str
) -> None:
    assert message in millrace.check(spec(composites, NUMBERS, step, PRINT), status=2).stderr


def test_a_mistake_points_into_the_composite_and_names_the_use(millrace: Millrace) -> None:
    job = """
        composites:
          dear:
            steps:
              - name: above
                filter: price > 1
        steps:
          - {name: priced, source: {values: [{price: 1}]}}
          - {name: right, use: {composite: dear}}
          - {name: sized, source: {values: [{prize: 1}]}}
          - {name: wrong, use: {composite: dear}}
          - {name: out, sink: {print: {}}}
    """
    assert millrace.check(job, status=2).stderr.endswith(
        "job.yaml:9: spec.composites.dear.steps[0].filter: there is no column `price`; "
        "did you mean `prize`? (as used by `wrong`)\n"
    )
