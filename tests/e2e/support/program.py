"""Runs the millrace program as a user does, in a folder of the test's own."""

import json
import os
import signal
import subprocess
import textwrap
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[3]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
BINARY = Path(os.environ.get("MILLRACE_BINARY", TARGET / "debug/millrace")).resolve()
PATIENCE_SECONDS = 120

Row = dict[str, Any]


def json_lines(text: str) -> list[Row]:
    return [json.loads(line) for line in text.splitlines()]


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def rows(self) -> list[Row]:
        return json_lines(self.stdout)


class Process:
    """A command in the background."""

    def __init__(self, arguments: list[str], folder: Path, name: str) -> None:
        self._outputs = folder / f"{name}.stdout", folder / f"{name}.stderr"
        with self._outputs[0].open("wb") as stdout, self._outputs[1].open("wb") as stderr:
            self._process = subprocess.Popen(
                [BINARY, *arguments],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )

    @property
    def stdout(self) -> str:
        return self._outputs[0].read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self._outputs[1].read_text(errors="replace")

    def wait_until(self, what: str, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            has_ended = self._process.poll() is not None
            if condition():
                return
            assert not has_ended, f"it ended before {what}:\n{self.stderr}"
            assert time.monotonic() < deadline, f"timed out waiting for {what}:\n{self.stderr}"
            time.sleep(0.01)

    def await_log(self, text: str) -> None:
        self.wait_until(f"the log to say {text!r}", lambda: text in self.stderr)

    def await_running(self) -> None:
        """Until it has taken a checkpoint and every source is connected."""
        self.await_log("running")

    def wait(self, status: int | None = 0) -> Outcome:
        """Waits for the end, which must come with `status` unless that is None."""
        outcome = Outcome(self._process.wait(PATIENCE_SECONDS), self.stdout, self.stderr)
        assert status in (None, outcome.status), f"status {outcome.status}:\n{outcome.stderr}"
        return outcome

    def interrupt(self, status: int | None = 0) -> Outcome:
        self._process.send_signal(signal.SIGINT)
        return self.wait(status)

    def kill(self) -> Outcome:
        self._process.kill()
        return self.wait(None)


class Millrace:
    """Jobs are written to `folder`, run there, and keep their state there."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.processes: list[Process] = []

    def job(self, spec: str, name: str = "job") -> Path:
        """Writes a job whose `spec` is this YAML."""
        head = f"apiVersion: millrace.dev/v1alpha1\nkind: StreamJob\nmetadata: {{name: {name}}}\n"
        body = textwrap.indent(textwrap.dedent(spec).strip("\n"), "  ")
        file = self.folder / f"{name}.yaml"
        file.write_text(f"{head}spec:\n{body}\n")
        return file

    def spawn(self, *arguments: object) -> Process:
        process = Process(list(map(str, arguments)), self.folder, f".process-{len(self.processes)}")
        self.processes.append(process)
        return process

    def start(self, job: str | Path, *options: object) -> Process:
        """Starts `millrace run` on a job file, or on the YAML of a spec."""
        return self.spawn("run", self._file(job), *options)

    def run(self, job: str | Path, *options: object, status: int | None = 0) -> Outcome:
        return self.start(job, *options).wait(status)

    def check(self, job: str | Path, *options: object, status: int | None = 0) -> Outcome:
        return self.spawn("check", self._file(job), *options).wait(status)

    def dead_letters(self, name: str = "job") -> list[Row]:
        return self.spawn("rejected", "--state", f".millrace/{name}").wait().rows

    def written(self, directory: str) -> list[Row]:
        """The rows in a file sink's finished parts."""
        parts = sorted((self.folder / directory).glob("[!.]*"))
        return [row for part in parts for row in json_lines(part.read_text())]

    def _file(self, job: str | Path) -> Path:
        return job if isinstance(job, Path) else self.job(job)


@pytest.fixture
def millrace(tmp_path: Path) -> Iterator[Millrace]:
    program = Millrace(tmp_path)
    yield program
    for process in program.processes:
        process.kill()
