"""The examples and the manual's jobs all work."""

import re
from pathlib import Path

import pytest
from support.program import ROOT, Millrace

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
JOB_AND_OUTPUT = re.compile(
    r"```yaml\n(apiVersion: millrace.*?)```\n(?:\n```json\n(.*?)```)?", re.DOTALL
)
SHOWN = [
    pytest.param(job, output, id=page.name)
    for page in PAGES
    for job, output in JOB_AND_OUTPUT.findall(page.read_text())
]


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*/*.yaml")), ids=lambda p: p.name)
def test_examples_are_valid(millrace: Millrace, example: Path) -> None:
    settings = ["--set", "data=in", "--set", "output=out"] if "nexmark" in example.parts else []
    assert "is valid" in millrace.check(example, *settings).stderr


@pytest.mark.parametrize(("job", "output"), SHOWN)
def test_jobs_in_the_manual_give_what_it_shows(millrace: Millrace, job: str, output: str) -> None:
    file = millrace.folder / "job.yaml"
    file.write_text(job)
    assert "is valid" in millrace.check(file).stderr
    if output:
        assert millrace.run(file).stdout == output


def test_a_mistake_is_shown_with_file_line_field_and_remedy(millrace: Millrace) -> None:
    job = """
        steps:
          - {name: in, source: {values: [{price: 1}]}}
          - name: dear
            filter: prise > 1
          - {name: out, sink: {print: {}}}
    """
    for outcome in millrace.check(job, status=2), millrace.run(job, status=2):
        assert outcome.stdout == ""
        assert outcome.stderr.endswith(
            "job.yaml:8: spec.steps[1].filter: there is no column `prise`; did you mean `price`?\n"
        )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_job_saved_on_windows_runs(millrace: Millrace, encoding: str) -> None:
    job = millrace.job(
        "steps:\n- {name: in, source: {values: [é]}}\n- {name: out, sink: {print: {}}}"
    )
    job.write_text(job.read_text(), encoding=encoding, newline="\r\n")
    assert millrace.run(job).rows == [{"value": "é"}]
