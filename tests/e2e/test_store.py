"""Checkpoints on a disk and on S3: savepoints, damage, a full volume, and steady use."""

import json
import random
import re
import shutil
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support.brokers import Kafka, Mosquitto, free_port
from support.program import Millrace, Process
from support.s3 import S3

PACE = "every: 0.5ms"

SUMS = """
    checkpoint: {interval: 30ms}
    steps:
      - name: numbers
        source:
          generate: {every: 0.5ms, select: "seq, to_timestamp(seq) as at"}
          eventTime: {column: at}
      - {name: checked, filter: 1 / (seq % 100) >= 0}
      - {name: copy, sink: {file: {path: copy}}}
      - name: sums
        from: [checked]
        aggregate: {window: {tumbling: 1000d}, by: seq % 50 as k, compute: sum(seq) as total}
      - {name: out, sink: {file: {path: sums}}}
"""


class Storage:
    """Where the jobs of a test keep their state, side by side."""

    def __init__(self, millrace: Millrace, root: str) -> None:
        self.millrace = millrace
        self.root = root

    def of(self, job: str = "job") -> tuple[str, str]:
        return "--state", f"{self.root}/{job}"

    def savepoint(self, *arguments: str, status: int = 0) -> str:
        outcome = self.millrace.spawn("savepoint", *self.of(), *arguments).wait(status)
        return outcome.stderr if status else outcome.stdout


@pytest.fixture(params=["directory", "bucket"])
def storage(request: pytest.FixtureRequest, millrace: Millrace) -> Storage:
    is_local = request.param == "directory"
    root = ".millrace" if is_local else f"{request.getfixturevalue('s3').url}/team/jobs"
    return Storage(millrace, root)


def advance(millrace: Millrace, running: Process) -> Process:
    """Waits until the job has committed more rows."""
    running.await_running()
    parts = len(list(millrace.folder.glob("copy/[!.]*")))
    running.wait_until("rows", lambda: len(list(millrace.folder.glob("copy/[!.]*"))) > parts)
    return running


def copied(millrace: Millrace) -> list[int]:
    return sorted(row["seq"] for row in millrace.written("copy"))


def good(start: int, end: int) -> list[int]:
    return [seq for seq in range(start, end) if seq % 100]


def ending(millrace: Millrace, job: str = SUMS) -> tuple[str, int]:
    """The job with an end that it has not reached, and the number of rows before that end."""
    count = max(copied(millrace), default=0) + 50_000
    return job.replace(PACE, f"count: {count}"), count


def assert_sums(millrace: Millrace, count: int) -> None:
    sums: Counter[int] = Counter()
    for seq in good(0, count):
        sums[seq % 50] += seq
    assert sorted((r["k"], r["total"]) for r in millrace.written("sums")) == sorted(sums.items())


def assert_finishes_exactly(millrace: Millrace, *state: object) -> None:
    job, count = ending(millrace)
    millrace.run(job, *state, status=3)
    assert copied(millrace) == good(0, count)
    assert_sums(millrace, count)
    assert len(millrace.spawn("rejected", *state).wait().rows) == len(range(0, count, 100))


def restoring(reference: str, job: str = SUMS) -> str:
    return job.replace("checkpoint: {", f"checkpoint: {{restoreFrom: {reference}, ")


def forget_output(millrace: Millrace) -> None:
    for folder in "copy", "sums":
        shutil.rmtree(millrace.folder / folder, ignore_errors=True)


def test_a_job_on_s3_is_exact_through_kills(millrace: Millrace, s3: S3) -> None:
    moments, state = random.Random(1), ("--state", f"{s3.url}/job")
    for width in 1, 3, 2, 4:
        running = advance(millrace, millrace.start(SUMS, *state, "--width", width))
        time.sleep(moments.uniform(0, 0.2))
        running.kill()
    assert_finishes_exactly(millrace, *state)
    assert (len(s3.keys("job/manifests")), len(s3.keys("job/terms/0"))) == (1, 1)
    assert len(s3.keys("job/data")) <= 1
    millrace.spawn("rejected", *state, "--clear").wait()
    assert not s3.keys("job/dead-letters")
    assert not (millrace.folder / ".millrace").exists()


def test_a_second_run_on_s3_fences_the_first(millrace: Millrace, s3: S3) -> None:
    first = advance(millrace, millrace.start(SUMS, "--state", s3.url))
    second = millrace.start(SUMS, "--state", s3.url)
    assert "taken the job over" in first.wait(1).stderr
    advance(millrace, second).interrupt(3)
    assert_finishes_exactly(millrace, "--state", s3.url)


def test_a_silent_server_is_named_and_waited_for(millrace: Millrace, s3: S3) -> None:
    running = advance(millrace, millrace.start(SUMS, "--state", s3.url))
    with s3.server.paused():
        running.await_log("did not answer")
    advance(millrace, running).interrupt(3)
    assert_finishes_exactly(millrace, "--state", s3.url)


def test_a_local_run_leaves_the_bucket_of_the_spec_alone(millrace: Millrace, s3: S3) -> None:
    job = SUMS.replace("checkpoint: {", f"checkpoint: {{url: '{s3.url}', ")
    millrace.run(job.replace(PACE, "count: 5"), status=3)
    assert not s3.keys()


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("AWS_SECRET_ACCESS_KEY", "hush", "SignatureDoesNotMatch"),
        ("AWS_ACCESS_KEY_ID", "hush", "InvalidAccessKeyId"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:PORT", "Connection refused"),
        ("AWS_ENDPOINT_URL", "http://me:hush@127.0.0.1:PORT", "write the endpoint as"),
        ("AWS_ENDPOINT_URL", "127.0.0.1:PORT", "write the endpoint as"),
    ],
)
def test_wrong_settings_are_named_without_their_secrets(
    millrace: Millrace,
    s3: S3,
    monkeypatch: pytest.MonkeyPatch,
    variable: str,
    value: str,
    cause: str,
) -> None:
    monkeypatch.setenv(variable, value.replace("PORT", str(free_port())))
    message = millrace.run(SUMS, "--state", s3.url, status=1).stderr
    assert cause in message
    assert "hush" not in message


def test_a_wrong_location_is_named(millrace: Millrace, s3: S3) -> None:
    with_password = millrace.run(SUMS, "--state", f"s3://me:hush@{s3.bucket}", status=2).stderr
    assert "no credentials" in with_password
    assert "hush" not in with_password
    for empty in s3.url, "nowhere", ".":
        assert "does not hold" in millrace.spawn("rejected", "--state", empty).wait(1).stderr
    absent = millrace.spawn("rejected", "--state", f"{s3.url}-absent").wait(1).stderr
    assert "NoSuchBucket" in absent


class Careless(BaseHTTPRequestHandler):
    """A bucket that accepts every write, whatever its condition, and lists the last."""

    listing = ""

    def do_PUT(self) -> None:
        key = f"<Key>{self.path.removeprefix('/bucket/')}</Key>"
        facts = "<Size>0</Size><LastModified>2026-01-01T00:00:00Z</LastModified>"
        Careless.listing = f"<Contents>{key}{facts}</Contents>"
        self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("ETag", '"1"')
        self.end_headers()
        self.wfile.write(f"<ListBucketResult>{self.listing}</ListBucketResult>".encode())


@pytest.mark.usefixtures("s3")
def test_a_server_without_conditional_writes_is_refused(
    millrace: Millrace, monkeypatch: pytest.MonkeyPatch
) -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), Careless) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        refusal = millrace.run(SUMS, "--state", "s3://bucket", status=1).stderr
        server.shutdown()
    assert "ignores conditional writes" in refusal


def test_savepoints_are_taken_listed_and_deleted_beside_a_running_job(
    millrace: Millrace, storage: Storage
) -> None:
    running = advance(millrace, millrace.start(SUMS, *storage.of()))
    dated = storage.savepoint().strip()
    assert re.fullmatch(r"\d{8}-\d{6}", dated)
    storage.savepoint("second")
    assert "exists already" in storage.savepoint("second", status=1)
    assert "not a valid name" in storage.savepoint("../up", status=1)
    assert "`second`" in storage.savepoint("third", "--delete", status=1)
    millrace.spawn("rejected", *storage.of(), "--clear").wait()
    advance(millrace, running).interrupt(None)

    millrace.run(SUMS.replace(PACE, "count: 1"), *storage.of(), "--fresh", status=3)
    assert storage.savepoint("--list").split() == [dated, "second"]
    storage.savepoint(dated, "--delete")
    assert storage.savepoint("--list").split() == ["second"]


def test_restore_goes_back_once_for_each_value(millrace: Millrace, storage: Storage) -> None:
    advance(millrace, millrace.start(SUMS, *storage.of())).interrupt(3)
    storage.savepoint("early")
    saved = copied(millrace)
    advance(millrace, millrace.start(SUMS, *storage.of())).interrupt(3)
    forget_output(millrace)

    missing = millrace.run(restoring("late"), *storage.of(), status=2).stderr
    assert "there is no savepoint `late`; the job has `early`" in missing
    for width in 3, 1:
        job = restoring("early")
        advance(millrace, millrace.start(job, *storage.of(), "--width", width)).kill()
    job, count = ending(millrace, restoring("early"))
    millrace.run(job, *storage.of(), status=3)
    assert saved + copied(millrace) == good(0, count)
    assert_sums(millrace, count)


def test_a_running_job_is_cloned_from_its_savepoint(millrace: Millrace, storage: Storage) -> None:
    original = advance(millrace, millrace.start(SUMS, *storage.of()))
    storage.savepoint("now")
    advance(millrace, original).interrupt(3)
    job, count = ending(millrace, restoring("job/now"))
    forget_output(millrace)

    millrace.run(millrace.job(job, "clone"), *storage.of("clone"), "--width", 2, status=3)
    rows = copied(millrace)
    assert rows[0] > 1
    assert rows == good(rows[0], count)
    assert_sums(millrace, count)


def test_a_reset_discards_the_state_of_one_step_once(millrace: Millrace) -> None:
    advance(millrace, millrace.start(SUMS)).interrupt(3)
    before = len(copied(millrace))
    counting = SUMS.replace("sum(seq)", "count(*)")
    assert "reset" in millrace.run(counting, status=2).stderr

    counting = counting.replace("checkpoint: {", "checkpoint: {reset: {sums: 1}, ")
    advance(millrace, millrace.start(counting)).kill()
    job, count = ending(millrace, counting)
    millrace.run(job, status=3)
    assert copied(millrace) == good(0, count)
    assert sum(row["total"] for row in millrace.written("sums")) == len(good(0, count)) - before


def test_a_restore_into_kafka_is_not_taken_for_a_repeat(millrace: Millrace, kafka: Kafka) -> None:
    source, sink = kafka.topic(), kafka.topic()
    job = f"""
        checkpoint: {{interval: 30ms}}
        steps:
          - name: in
            source:
              kafka: {{brokers: {kafka.brokers}, topics: [{source}]}}
              schema: n bigint
          - {{name: out, sink: {{kafka: {{brokers: {kafka.brokers}, topic: {sink}}}}}}}
    """

    def run_until(spec: str, count: int) -> list[int]:
        running = millrace.start(spec)
        running.await_running()
        kafka.read_first(sink, count)
        running.interrupt()
        return [json.loads(message.value())["n"] for message in kafka.read(sink, count, 0.5)]

    kafka.produce(source, [json.dumps({"n": n}) for n in (0, 1)])
    run_until(job, 2)
    Storage(millrace, ".millrace").savepoint("two")
    kafka.produce(source, [json.dumps({"n": n}) for n in (2, 3)])
    run_until(job, 4)
    assert run_until(restoring("two", job), 6) == [0, 1, 2, 3, 2, 3]


@pytest.mark.parametrize(
    ("files", "content", "problem"),
    [
        ("manifests/*", None, "missing"),
        ("manifests/*", b"", "corrupt"),
        ("data/*", None, "missing"),
        ("data/*", b"", "cut short"),
    ],
)
def test_damage_stops_the_job_until_it_is_restored(
    millrace: Millrace, files: str, content: bytes | None, problem: str
) -> None:
    advance(millrace, millrace.start(SUMS)).interrupt(3)
    Storage(millrace, ".millrace").savepoint("good")
    for file in millrace.folder.glob(f".millrace/job/{files}"):
        file.unlink()
        if content is not None:
            file.write_bytes(content)
    for _ in range(2):
        message = millrace.run(SUMS, status=1).stderr
        assert all(part in message for part in (f"is {problem}", "restoreFrom", "--fresh"))

    job, count = ending(millrace, restoring("good"))
    millrace.run(job, status=3)
    assert copied(millrace) == good(0, count)
    assert_sums(millrace, count)


def test_damage_does_not_bring_back_a_restore_that_was_applied(millrace: Millrace) -> None:
    advance(millrace, millrace.start(SUMS)).interrupt(3)
    Storage(millrace, ".millrace").savepoint("good")
    advance(millrace, millrace.start(restoring("good"))).interrupt(3)
    for manifest in millrace.folder.glob(".millrace/job/manifests/*"):
        manifest.write_text("other")
    assert "is corrupt" in millrace.run(restoring("good"), status=1).stderr
    millrace.start(restoring("job/good")).await_log("restored from")


def subscriber(mosquitto: Mosquitto) -> str:
    return f"""
        checkpoint: {{interval: 30ms}}
        steps:
          - {{name: in, source: {{mqtt: {{url: "{mosquitto.url}", topics: [t]}}, schema: seq int}}}}
          - {{name: copy, sink: {{file: {{path: copy}}}}}}
    """


def test_a_journal_is_collected_and_its_damage_named(
    millrace: Millrace, mosquitto: Mosquitto
) -> None:
    running = millrace.start(subscriber(mosquitto))
    mosquitto.await_subscriptions()
    for seq in range(10):
        mosquitto.publish("t", [json.dumps({"seq": seq})])
        running.wait_until("the row", lambda seq=seq: seq in copied(millrace))
    running.interrupt()
    [group] = millrace.folder.glob(".millrace/job/journal/*/in/*")
    group.write_bytes(b"other")
    assert "is corrupt" in millrace.run(subscriber(mosquitto), status=1).stderr
    group.unlink()
    assert "is missing" in millrace.run(subscriber(mosquitto), status=1).stderr


@pytest.fixture
def volume(tmp_path: Path) -> Iterator[Path]:
    """A file system of 4 MiB."""
    folder = tmp_path / "volume"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]
    if subprocess.run(mount, check=False).returncode:
        pytest.skip("mounting a small file system needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(file: Path) -> None:
    with file.open("ab", buffering=0) as filler, pytest.raises(OSError, match="No space"):
        while True:
            filler.write(bytes(4096))


def test_a_full_volume_is_named_and_loses_nothing(millrace: Millrace, volume: Path) -> None:
    state, filler = ("--state", volume / "job"), volume / "filler"

    def is_full(running: Process) -> bool:
        fill(filler)
        return "raise `checkpoint.volume.size`" in running.stderr

    first = advance(millrace, millrace.start(SUMS, *state))
    first.wait_until("a full volume", lambda: is_full(first))
    filler.unlink()
    advance(millrace, first).kill()

    fill(filler)
    second = millrace.start(SUMS, *state)
    second.wait_until("a full volume", lambda: is_full(second))
    filler.unlink()
    advance(millrace, second).kill()
    assert_finishes_exactly(millrace, *state)


def test_what_a_kill_left_is_collected_even_if_it_fills_the_volume(
    millrace: Millrace, volume: Path
) -> None:
    state = "--state", volume / "job"
    advance(millrace, millrace.start(SUMS, *state)).interrupt(3)
    unfinished = volume / "job/data/000001-000001-999-0-0-state#1"
    fill(unfinished)
    assert_finishes_exactly(millrace, *state)
    assert not unfinished.exists()
