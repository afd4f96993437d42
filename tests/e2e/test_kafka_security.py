"""TLS, mutual TLS and SASL, against the listeners of tests/lab/kafka."""

import os
from pathlib import Path

import pytest
from support.brokers import Kafka
from support.credentials import Certificates, write_secret
from support.program import Millrace


@pytest.fixture
def lab(kafka: Kafka) -> Certificates:
    if "KAFKA_CERTIFICATES" not in os.environ:
        pytest.skip("these need the Kafka of tests/lab/kafka")
    return Certificates(Path(os.environ["KAFKA_CERTIFICATES"]))


def login(password: str | None = None) -> dict[str, str]:
    """As Notepad saves them."""
    return {
        "username": "\ufefflab\r\n",
        "password": f"{password or os.environ['KAFKA_PASSWORD']}\r\n",
    }


def copying(listener: str, access: str, source: str, sink: str) -> str:
    brokers = os.environ[f"KAFKA_{listener}_BROKERS"].split(",")
    return f"""
        steps:
          - name: in
            source:
              kafka: {{brokers: {brokers}, topics: [{source}], until: latest, {access}}}
              format: raw
          - name: out
            sink:
              kafka: {{brokers: {brokers}, topic: {sink}, {access}}}
              format: raw
    """


@pytest.mark.parametrize(
    ("listener", "properties"),
    [
        ("TLS", "{}"),
        ("MUTUAL", "{}"),
        ("SASL", "{}"),
        ("SASL", "{sasl.mechanism: PLAIN}"),
        ("SASL", "{sasl.mechanisms: SCRAM-SHA-256}"),
    ],
)
def test_a_secret_opens_the_way_in_and_out(
    millrace: Millrace, kafka: Kafka, lab: Certificates, listener: str, properties: str
) -> None:
    keys = lab.trust | {"TLS": {}, "MUTUAL": lab.identity, "SASL": login()}[listener]
    access = f"{write_secret(millrace, keys)}, properties: {properties}"
    source, sink = kafka.topic(), kafka.topic()
    kafka.produce(source, ["hello"])
    millrace.run(copying(listener, access, source, sink))
    assert [message.value() for message in kafka.read(sink, 1, quiet=0.2)] == [b"hello"]


def test_each_refusal_names_its_cause(
    millrace: Millrace, kafka: Kafka, lab: Certificates, strangers: Certificates
) -> None:
    """Each case changes some keys of the same Secret."""
    topic = kafka.topic()
    for listener, keys, complaint in [
        ("TLS", {"pasword": "hunter2"}, "has none of `username`"),
        ("TLS", {"ca.crt": "hunter2"}, "not in PEM format"),
        ("TLS", strangers.trust, "the broker's certificate is not trusted; check `ca.crt`"),
        ("MUTUAL", lab.trust, "refused the job's certificate, or wants one"),
        ("MUTUAL", strangers.identity, "refused the job's certificate, or wants one"),
        ("SASL", login("hunter2"), "the login was refused; check `username` and `password`"),
    ]:
        process = millrace.start(copying(listener, write_secret(millrace, keys), topic, topic))
        process.await_log(complaint)
        log = process.kill().stderr
        assert "hunter2" not in log
        assert "PRIVATE KEY" not in log


def test_a_mended_secret_is_used_without_a_restart(
    millrace: Millrace, kafka: Kafka, lab: Certificates
) -> None:
    source, sink = kafka.topic(), kafka.topic()
    kafka.produce(source, ["hello"])
    access = write_secret(millrace, lab.trust | login("hunter2"))
    process = millrace.start(copying("SASL", access, source, sink))
    process.await_log("the login was refused")
    write_secret(millrace, login())
    process.wait()
    assert [message.value() for message in kafka.read(sink, 1, quiet=0.2)] == [b"hello"]
