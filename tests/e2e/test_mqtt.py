"""The MQTT source and sink, against Mosquitto."""

import json
import random
import re
import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support.brokers import Mosquitto, free_port
from support.credentials import Certificates, write_secret
from support.program import Millrace, Process
from support.relay import Relay

QUICK = 0.3
"""How long to wait for a message too many, from a job that has ended or checkpoints often."""


both_versions = pytest.mark.parametrize("version", ["version: 5", "version: 3.1.1"])


def recording(url: str, *filters: str, settings: str = "") -> str:
    return f"""
        checkpoint: {{interval: 50ms}}
        steps:
          - name: messages
            source:
              mqtt: {{url: "{url}", topics: {list(filters)}, {settings}}}
              schema: n bigint
              metadata: {{topic: topic}}
          - name: out
            sink: {{file: {{path: out}}}}
    """


def publishing(url: str, source: str, settings: str) -> str:
    return f"""
        checkpoint: {{interval: 50ms}}
        steps:
          - name: rows
            source: {source}
          - name: out
            sink:
              mqtt: {{url: "{url}", {settings}}}
    """


def numbered(numbers: Iterable[int]) -> list[str]:
    return [json.dumps({"n": n}) for n in numbers]


def recorded(millrace: Millrace) -> list[int]:
    return [row["n"] for row in millrace.written("out")]


def running(millrace: Millrace, job: str) -> Process:
    process = millrace.start(job)
    process.await_running()
    return process


def await_number(millrace: Millrace, process: Process, n: int) -> None:
    process.wait_until(f"row {n}", lambda: n in recorded(millrace))


@both_versions
def test_messages_wait_for_a_job_that_is_down_and_come_once(
    millrace: Millrace, mosquitto: Mosquitto, version: str
) -> None:
    """Neither the retained message nor the overlap of the filters gives a second row."""
    job = recording(mosquitto.url, "plant/+", "+/a", settings=version)
    mosquitto.publish("plant/b", numbered([0]), retain=True)
    first = running(millrace, job)
    mosquitto.publish("plant/a", numbered([1]))
    await_number(millrace, first, 1)
    first.interrupt()

    mosquitto.publish("plant/a", numbered(range(2, 3000)))
    second = running(millrace, job)
    mosquitto.publish("other/a", numbered([3000]))
    await_number(millrace, second, 3000)
    topics = ["plant/b", *["plant/a"] * 2999, "other/a"]
    assert millrace.written("out") == [{"n": n, "topic": it} for n, it in enumerate(topics)]


@both_versions
@pytest.mark.parametrize("qos", [0, 2])
def test_overlapping_filters_give_one_row_at_any_width(
    millrace: Millrace, version: str, qos: int
) -> None:
    """This broker sends a copy for each subscription, in either version."""
    with Mosquitto(settings=["allow_duplicate_messages true"]) as broker:
        broker.publish("plant/a", numbered([0]), retain=True)
        job = recording(broker.url, "plant/+", "+/a", "plant/a", settings=f"{version}, qos: {qos}")
        process = millrace.start(job, "--width", 3)
        process.await_running()
        topics = ["plant/a", "plant/a", "other/b", "plant/b", "other/a"]
        broker.publish_each(zip(topics, numbered([1, 1, -1, 2, 3]), strict=True))
        await_number(millrace, process, 3)
        process.interrupt()
    assert sorted(recorded(millrace)) == [0, 1, 1, 2, 3]


@both_versions
def test_retained_messages_that_a_kill_cuts_off_are_not_lost(
    millrace: Millrace, mosquitto: Mosquitto, version: str
) -> None:
    numbers = range(5000)
    mosquitto.publish_each(((f"in/{n}", json.dumps({"n": n})) for n in numbers), retain=True)
    job = recording(mosquitto.url, "in/+", settings=version)
    first = millrace.start(job)
    mosquitto.await_subscriptions()
    first.kill()
    second = millrace.start(job)
    second.wait_until("all rows", lambda: {*recorded(millrace)} == {*numbers})


def test_changed_filters_keep_what_was_waiting(millrace: Millrace, mosquitto: Mosquitto) -> None:
    running(millrace, recording(mosquitto.url, "plant/a", "dropped")).interrupt()
    mosquitto.publish("plant/a", numbered([1]))

    process = running(millrace, recording(mosquitto.url, "plant/#"))
    topics = ["plant/a", "dropped", "plant/a", "plant/b"]
    mosquitto.publish_each(zip(topics, numbered([2, -1, 3, 4]), strict=True))
    await_number(millrace, process, 4)
    assert recorded(millrace) == [1, 2, 3, 4]


@both_versions
def test_nothing_is_lost_through_kills(
    millrace: Millrace, mosquitto: Mosquitto, version: str
) -> None:
    job, wave, waves = recording(mosquitto.url, "in", settings=version), 4000, 4
    with ThreadPoolExecutor(1) as feeder:
        for start in range(0, waves * wave, wave):
            process = running(millrace, job)
            feeding = feeder.submit(mosquitto.publish, "in", numbered(range(start, start + wave)))
            await_number(millrace, process, start)
            process.kill()
            feeding.result()

    await_number(millrace, millrace.start(job), waves * wave - 1)
    assert list(dict.fromkeys(recorded(millrace))) == list(range(waves * wave))


def gaps(process: Process) -> list[tuple[datetime, ...]]:
    found = re.findall(r"has lost the job's session.* between (\S+) and (\S+);", process.stderr)
    return [tuple(map(datetime.fromisoformat, times)) for times in found]


def now() -> datetime:
    """In whole milliseconds, as gaps are."""
    time = datetime.now(UTC)
    return time - timedelta(microseconds=time.microsecond % 1000)


@both_versions
def test_a_source_outlasts_broker_restarts_and_reports_a_lost_session(
    millrace: Millrace, mosquitto: Mosquitto, version: str
) -> None:
    process = running(millrace, recording(mosquitto.url, "in", settings=version))
    published = now()
    mosquitto.publish("in", numbered([0]))
    await_number(millrace, process, 0)
    assert gaps(process) == []
    mosquitto.kill()
    killed = now()
    mosquitto.start()
    process.await_log("has lost the job's session")
    [(start, end)] = gaps(process)
    assert published <= start <= killed <= end <= now()
    mosquitto.publish("in", numbered([1]))
    await_number(millrace, process, 1)

    mosquitto.stop()
    mosquitto.start()
    mosquitto.publish("in", numbered([2]))
    await_number(millrace, process, 2)
    assert list(dict.fromkeys(recorded(millrace))) == [0, 1, 2]
    assert len(gaps(process)) == 1


@both_versions
def test_a_session_lost_while_the_job_is_down_is_reported_once(
    millrace: Millrace, mosquitto: Mosquitto, version: str
) -> None:
    """Not a single message has come before."""
    job, began = recording(mosquitto.url, "in", settings=version), now()
    first = running(millrace, job)
    first.kill()
    killed = now()
    mosquitto.kill()
    mosquitto.start()
    restarted = now()

    second = running(millrace, job)
    mosquitto.publish("in", numbered([1]))
    await_number(millrace, second, 1)
    second.interrupt()
    [(start, end)] = gaps(second)
    assert began <= start <= killed <= restarted <= end <= now()
    assert gaps(first) == gaps(running(millrace, job)) == []


@both_versions
def test_messages_are_acknowledged_between_checkpoints_and_then_are_safe(
    millrace: Millrace, version: str
) -> None:
    """The broker is killed too, so the rows can come only from the journal."""
    count = 2000
    with Mosquitto(settings=["log_type debug"]) as broker:
        job = recording(broker.url, "in", settings=version)
        first = running(millrace, job.replace("50ms", "1h"))
        broker.publish("in", numbered(range(count)))
        acknowledgement = "Received PUBACK from millrace-"
        first.wait_until("acknowledgements", lambda: broker.log().count(acknowledgement) == count)
        first.kill()
        broker.kill()
        assert recorded(millrace) == []
        await_number(millrace, millrace.start(job), count - 1)
    assert recorded(millrace) == list(range(count))


def test_version_5_takes_thousands_of_messages_in_flight(
    millrace: Millrace, mosquitto: Mosquitto
) -> None:
    """No acknowledgement gets through, and Mosquitto's own limit is 20."""
    with Relay(mosquitto.port) as relay:
        process = running(millrace, recording(f"mqtt://{relay.address}", "in"))
        relay.requests_pass.clear()
        mosquitto.publish("in", numbered(range(3000)))
        await_number(millrace, process, 2999)
        process.kill()
    assert recorded(millrace) == list(range(3000))


def test_a_sink_loses_nothing_through_a_broker_restart_and_a_kill(
    millrace: Millrace, mosquitto: Mosquitto
) -> None:
    job = publishing(mosquitto.url, "{generate: {count: 1500, every: 1ms}}", "topic: out")
    with mosquitto.subscribe("out") as inbox:
        process = millrace.start(job)
        messages = inbox.read_first(100)
        mosquitto.stop()
        process.await_log(f"the MQTT broker at {mosquitto.host}:{mosquitto.port}")
        mosquitto.start()
        messages += inbox.read_first(500)
        process.kill()
        millrace.run(job)
        while json.loads(messages[-1].payload)["seq"] < 1499:
            messages += inbox.read_first(1)
    seen = dict.fromkeys(json.loads(message.payload)["seq"] for message in messages)
    assert list(seen) == list(range(1500))


@both_versions
def test_binary_payloads_pass_unchanged_both_ways(
    millrace: Millrace, mosquitto: Mosquitto, version: str
) -> None:
    large = random.Random(1).randbytes(16 << 20)
    payloads = [bytes(range(256)), b"", b"\xef\xbb\xbf\r\n\x00", large, b"last"]
    job = f"""
        checkpoint: {{interval: 50ms}}
        steps:
          - name: messages
            source:
              mqtt: {{url: "{mosquitto.url}", topics: [in/#], {version}}}
              format: raw
              metadata: {{topic: topic}}
          - name: out
            sink:
              mqtt: {{url: "{mosquitto.url}", topicFrom: "'out/' || topic", {version}}}
              format: raw
              value: payload
    """
    with mosquitto.subscribe("out/#") as inbox:
        process = running(millrace, job)
        mosquitto.publish("in/é", [large + b"!", *payloads])
        messages = inbox.read(len(payloads), QUICK)
    assert {message.topic for message in messages} == {"out/in/é"}
    assert [hash(message.payload) for message in messages] == list(map(hash, payloads))
    process.interrupt(status=None)
    [letter] = millrace.dead_letters()
    assert "over the limit of 16 MiB" in letter["reason"]


@both_versions
@pytest.mark.parametrize("qos", [0, 1, 2])
def test_a_sink_publishes_in_order_and_can_retain(
    millrace: Millrace, mosquitto: Mosquitto, version: str, qos: int
) -> None:
    settings = f"topic: out, qos: {qos}, retain: true, {version}"
    with mosquitto.subscribe("out") as inbox:
        millrace.run(publishing(mosquitto.url, "{generate: {count: 3000}}", settings))
        rows = [json.loads(message.payload) for message in inbox.read(3000, QUICK)]
    assert rows == [{"seq": seq} for seq in range(3000)]
    with mosquitto.subscribe("out") as latecomer:
        assert json.loads(latecomer.read_first(1)[0].payload) == {"seq": 2999}


def test_rows_that_the_broker_would_refuse_are_rejected(millrace: Millrace) -> None:
    topics = json.dumps(["a/+", None, "x" * 600, "good"])
    with Mosquitto(settings=["max_packet_size 1000"]) as broker, broker.subscribe("#") as inbox:
        millrace.run(publishing(broker.url, f"{{values: {topics}}}", "topicFrom: value"), status=3)
        assert [message.topic for message in inbox.read(1, QUICK)] == ["good"]
    causes = ["only for subscribing", "null", "the broker takes 1000"]
    for cause, letter in zip(causes, millrace.dead_letters(), strict=True):
        assert cause in letter["reason"]


def test_refusals_are_reported_without_the_password(millrace: Millrace, tmp_path: Path) -> None:
    passwords, rights = tmp_path / "passwords", tmp_path / "rights"
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "ada", "hunter@2"], check=True)
    rights.write_text("user ada\ntopic write allowed\n")
    with Mosquitto(settings=[f"password_file {passwords}", f"acl_file {rights}"]) as broker:

        def job(password: str, topic: str) -> str:
            url = broker.url.replace("//", f"//ada:{password}@")
            return publishing(url, "{values: [1]}", f"topic: {topic}")

        millrace.run(job("hunter%402", "allowed"))
        for password, topic, complaint in [
            ("hunter3", "allowed", "the connection was refused"),
            ("hunter%402", "forbidden", "a message for `forbidden` was refused (NotAuthorized)"),
        ]:
            process = millrace.start(job(password, topic), "--fresh")
            process.await_log(complaint)
            assert "hunter" not in process.kill().stderr
        # The message that is stuck in the checkpoint follows the edit.
        millrace.run(job("hunter%402", "allowed"))


@both_versions
def test_tls_and_a_password_come_from_a_secret(
    millrace: Millrace, certificates: Certificates, strangers: Certificates, version: str
) -> None:
    passwords, folder, port = millrace.folder / "passwords", certificates.folder, free_port()
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "ada", "hunter2"], check=True)
    listener = [
        f"password_file {passwords}",
        f"listener {port} 127.0.0.1",
        f"cafile {folder}/ca.crt",
        f"certfile {folder}/server.crt",
        f"keyfile {folder}/server.key",
        "require_certificate true",
    ]
    secret = write_secret(millrace, strangers.trust | {"username": "ada", "password": "hunter3"})
    access = f"url: 'mqtts://127.0.0.1:{port}', {version}, {secret}"
    job = f"""
        checkpoint: {{interval: 50ms}}
        steps:
          - {{name: in, source: {{mqtt: {{topics: [in], {access}}}, format: raw}}}}
          - {{name: out, sink: {{mqtt: {{topic: out, {access}}}, format: raw}}}}
    """
    with Mosquitto(settings=listener) as broker, broker.subscribe("out") as inbox:
        for complaint, cure in [
            ("invalid peer certificate", certificates.trust),
            ("`tls.crt` and `tls.key`", certificates.identity),
            ("check `username` and `password`", {"password": "hunter2"}),
        ]:
            process = millrace.start(job)
            process.await_log(complaint)
            assert "hunter" not in process.kill().stderr
            write_secret(millrace, cure)
        running(millrace, job)
        broker.publish("in", ["hello"])
        assert [message.payload for message in inbox.read(1, QUICK)] == [b"hello"]


@pytest.mark.parametrize("qos", [1, 2])
def test_rows_for_a_forbidden_topic_hold_up_no_other(millrace: Millrace, qos: int) -> None:
    """There are more of them than the broker has room for in flight."""
    (millrace.folder / "rights").write_text("topic ok/#\n")
    topics = [f"{'no' if n % 2 else 'ok'}/{n}" for n in range(100)]
    with (
        Mosquitto(settings=[f"acl_file {millrace.folder}/rights"]) as broker,
        broker.subscribe("ok/#") as inbox,
    ):
        settings = f"topicFrom: value, qos: {qos}"
        millrace.run(publishing(broker.url, f"{{values: {topics}}}", settings), status=3)
        assert [message.topic for message in inbox.read(50, QUICK)] == topics[::2]
    letters = millrace.dead_letters()
    assert [json.loads(letter["record"])["value"] for letter in letters] == topics[1::2]
    assert "NotAuthorized" in letters[0]["reason"]


def test_a_full_journal_leaves_messages_with_the_broker(
    millrace: Millrace, mosquitto: Mosquitto
) -> None:
    with Mosquitto() as destination:
        process = running(
            millrace,
            f"""
            checkpoint: {{interval: 50ms}}
            steps:
              - {{name: in, source: {{mqtt: {{url: "{mosquitto.url}", topics: [in]}}, format: raw}}}}
              - {{name: out, sink: {{mqtt: {{url: "{destination.url}", topic: out}}, value: "1"}}}}
            """,
        )
        with destination.subscribe("out") as inbox:
            destination.stop()
            mosquitto.publish("in", [b"small"])
            process.await_log("trying again")
            mosquitto.publish("in", [bytes(10 << 20)] * 28)
            process.await_log("the journal of `in` is full")
            destination.start()
            assert len(inbox.read(29, QUICK)) == 29
