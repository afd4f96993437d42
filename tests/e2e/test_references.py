"""The ConfigMaps, Secrets and files of a job that runs from a file."""

import base64
import socket
from pathlib import Path
from typing import Any

import pytest
import yaml
from support.program import Millrace

SECRET = "Tr0ub4dor-and-3"
SHARED = (
    "parameters:\n  least: {type: bigint}\nsteps:\n  - name: above\n    filter: value >= $least\n"
)
SALTED = """
    parameters:
      least: {type: bigint, valueFrom: {configMapKeyRef: {name: shared, key: least}}}
      salt: {valueFrom: {secretKeyRef: {name: keys, key: salt}}}
    composites:
      large: {configMapKeyRef: {name: shared, key: large.yaml}}
    steps:
      - {name: in, source: {values: [9, 10, 11]}}
      - {name: large, use: {composite: large, with: {least: $(least)}}}
      - {name: mixed, select: "reverse(concat($salt, value)) as text"}
      - {name: out, sink: {print: {}}}
"""
OUT = "{name: out, sink: {print: {}}}"


def mixed(*numbers: int) -> list[dict[str, str]]:
    return [{"text": f"{SECRET}{n}"[::-1]} for n in numbers]


def append(job: Path, kind: str, name: str, **fields: Any) -> Path:
    manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}} | fields
    job.write_text(f"{job.read_text()}---\n{yaml.safe_dump(manifest)}")
    return job


def write(millrace: Millrace, path: str, text: str, **how: Any) -> None:
    file = millrace.folder / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, **how)


def with_secret(millrace: Millrace, steps: str, value: str = SECRET, kind: str = "string") -> Path:
    """A job whose parameter `s` is kept in a Secret."""
    source = f"{{type: {kind}, valueFrom: {{secretKeyRef: {{name: keys, key: s}}}}}}"
    job = millrace.job(f"parameters: {{s: {source}}}\nsteps: [{steps}]")
    return append(job, "Secret", "keys", stringData={"s": value})


def assert_concealed(millrace: Millrace, value: str = SECRET) -> None:
    """Looks through all that was printed or stored."""
    files = [f for f in millrace.folder.rglob("*") if f.is_file() and f.name != "job.yaml"]
    assert files
    assert [file for file in files if value.lower().encode() in file.read_bytes().lower()] == []


@pytest.mark.parametrize(
    "secret",
    [
        {"stringData": {"salt": SECRET}},
        {"data": {"salt": base64.b64encode(SECRET.encode()).decode()}},
    ],
)
def test_the_file_that_kubectl_applies_runs(millrace: Millrace, secret: dict[str, Any]) -> None:
    job = millrace.job(SALTED)
    append(job, "ConfigMap", "shared", data={"least": "10\n", "large.yaml": SHARED})
    append(job, "Secret", "keys", **secret)
    assert millrace.run(job).rows == mixed(10, 11)
    assert millrace.run(job, "--set", "least=11").rows == mixed(11)
    assert "supply the Secret" in millrace.run(job, "--set", "salt=x", status=2).stderr
    assert_concealed(millrace)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_folders_beside_the_job_serve_as_well(millrace: Millrace, encoding: str) -> None:
    assert "configmaps/shared/least" in millrace.check(SALTED, status=2).stderr
    write(millrace, "configmaps/shared/least", "10\n", encoding=encoding, newline="\r\n")
    write(millrace, "configmaps/shared/large.yaml", SHARED, encoding=encoding, newline="\r\n")
    millrace.check(SALTED)
    assert "secrets/keys/, or add the Secret" in millrace.run(SALTED, status=2).stderr
    write(millrace, "secrets/keys/pepper", SECRET)
    assert "the Secret `keys` has no `salt`" in millrace.run(SALTED, status=2).stderr
    write(millrace, "secrets/keys/salt", f"{SECRET}\n", newline="\r\n")
    assert millrace.run(SALTED).rows == mixed(10, 11)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (("value >=", "valeu >="), "did you mean `value`? (as used by `large`) (line 5 of"),
        (("filter", "filtre"), "composites.large.steps[0].filtre: unknown field"),
        (("value >=", "a: b"), "in quotes (line 5 of"),
    ],
)
def test_a_mistake_in_a_shared_composite_has_its_line(
    millrace: Millrace, mistake: tuple[str, str], message: str
) -> None:
    data = {"least": "1", "large.yaml": SHARED.replace(*mistake)}
    said = millrace.check(append(millrace.job(SALTED), "ConfigMap", "shared", data=data), status=2)
    assert message in said.stderr
    assert said.stderr.endswith("(line 5 of `large.yaml` in the ConfigMap `shared`)\n")


def test_files_lie_beside_the_job(millrace: Millrace) -> None:
    job = f"""
        files: [{{path: etc/words, configMap: words}}]
        steps: [{{name: in, source: {{file: {{path: etc/words/a.txt}}}}}}, {OUT}]
    """
    assert "put the files of `words` in" in millrace.run(job, status=2).stderr
    write(millrace, "etc/words/a.txt", "hello\n")
    assert millrace.run(job).rows == [{"line": "hello"}]


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("files: [{path: /etc/a, secret: a}]", "files[0].path: this must start with `etc`"),
        ("files: [{path: etcetera, secret: a}]", "files[0].path: this must start with `etc`"),
        ("files: [{path: etc/../a, secret: a}]", 'files[0].path: ".." is not allowed'),
        ("files: [{path: etc/a, secret: a, claim: a}]", "give `secret` or `claim`, not both"),
        ("files: [{path: etc/a, secret: a, writable: true}]", "only a `claim`"),
        ("files: [{path: etc/a, claim: a}, {path: etc, claim: b}]", "overlaps `etc/a`"),
        ("parameters: {p: {valueFrom: {secretKeyRef: {name: ../a, key: a}}}}", "cannot name a"),
        ("parameters: {p: {valueFrom: {configMapKeyRef: {name: a, key: ../a}}}}", "not allowed"),
        ("parameters: {p: {valueFrom: {}}}", "give one of `configMapKeyRef`, `secretKeyRef`"),
        ("parameters: {p: {value: 1, valueFrom: {}}}", "give `value` or `valueFrom`, not both"),
    ],
)
def test_bad_references_are_refused(millrace: Millrace, field: str, message: str) -> None:
    job = f"{field}\nsteps: [{{name: in, source: {{values: [1]}}}}, {OUT}]"
    assert message in millrace.check(job, status=2).stderr


def test_a_secret_is_typed(millrace: Millrace) -> None:
    steps = f"{{name: in, source: {{values: [1]}}}}, {{name: x, select: value + $s as n}}, {OUT}"
    assert millrace.run(with_secret(millrace, steps, "41", "bigint")).rows == [{"n": 42}]
    for kind in "bigint", "timestamp":
        job = with_secret(millrace, steps.replace("value + ", ""), kind=kind)
        assert f"the Secret's value is not a {kind}" in millrace.run(job, status=2).stderr
    assert_concealed(millrace)


@pytest.mark.parametrize(
    "step",
    [
        "sink: {file: {path: $(s)}}",
        "sink: {kafka: {brokers: ['127.0.0.1:1'], topic: $(s)}}",
        "aggregate: {window: {tumbling: $(s)s}, compute: count(*)}",
    ],
)
def test_a_secret_is_refused_where_it_would_be_stored(millrace: Millrace, step: str) -> None:
    job = with_secret(millrace, f"{{name: in, source: {{values: [1]}}}}, {{name: x, {step}}}")
    assert "would show in checkpoints or status" in millrace.check(job, status=2).stderr


def test_a_secret_stays_one_through_a_composite(millrace: Millrace) -> None:
    job = """
        parameters: {s: {valueFrom: {secretKeyRef: {name: keys, key: s}}}}
        composites:
          save: {parameters: {to: {}}, steps: [{name: write, sink: {file: {path: $(to)}}}]}
        steps:
          - {name: in, source: {values: [1]}}
          - {name: out, use: {composite: save, with: {to: out/$(s)}}}
    """
    assert "would show in checkpoints or status" in millrace.check(job, status=2).stderr


def test_a_secret_is_in_no_signature_even_when_folded(millrace: Millrace) -> None:
    count = "count(*) filter (where concat(seq) <> upper($s)) as n"
    steps = (
        "{name: in, source: {generate: {every: 1ms}}}, "
        f"{{name: x, aggregate: {{window: {{tumbling: 1000d}}, compute: '{count}'}}}}, {OUT}"
    )
    # A new value does not cost the job its state.
    for value in SECRET, "rotated":
        process = millrace.start(with_secret(millrace, steps, value))
        process.await_running()
        process.interrupt()
        assert_concealed(millrace)
    assert "resuming" in process.stderr


def test_a_secret_is_in_no_error(millrace: Millrace) -> None:
    cast = "{name: x, onError: fail, select: 'cast(concat(value, $s) as int) as n'}"
    failing = f"{{name: in, source: {{values: [a]}}}}, {cast}, {OUT}"
    assert "[secret]" in millrace.run(with_secret(millrace, failing), status=1).stderr
    millrace.run(with_secret(millrace, failing.replace("onError: fail, ", "")), "--fresh", status=3)
    assert "[secret]" in millrace.dead_letters()[0]["reason"]

    sink = "{name: in, source: {values: [a]}}, {name: x, sink: {mqtt: {url: $(s), topic: t}}}"
    said = millrace.run(with_secret(millrace, sink), status=2).stderr
    assert "mqtt.url: a value from a Secret does not work here" in said

    job = with_secret(millrace, sink, "")
    append(job, "Secret", "other", data={"s": SECRET})
    assert "base64 under `data`" in millrace.check(job, status=2).stderr
    assert_concealed(millrace)


def test_a_secret_address_is_in_no_log(millrace: Millrace) -> None:
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{refusing.getsockname()[1]}"
        source = "{mqtt: {url: 'mqtt://$(s)', topics: [t]}, format: text}"
        process = millrace.start(
            with_secret(millrace, f"{{name: in, source: {source}}}, {OUT}", address)
        )
        process.await_log("[secret]")
        process.interrupt()
    assert_concealed(millrace, address)
