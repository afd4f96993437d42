"""A real schema registry (Apicurio, from Maven), behind a door that tests can shut or lock."""

import http.client
import os
import shutil
import socket
import subprocess
import tarfile
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from support.brokers import wait_until

VERSION = "2.3.1.Final"
HOME = Path(os.environ.get("REGISTRY_LAB_HOME", "/var/tmp/registry-lab"))
API = "/apis/ccompat/v6"


def install() -> Path:
    name = f"apicurio-registry-app-{VERSION}"
    installed = HOME / name
    if not installed.exists():
        copy = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
        artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
        subprocess.run(["mvn", "-q", "-B", copy, artifact, f"-DoutputDirectory={HOME}"], check=True)
        with tarfile.open(HOME / f"{name}-all.tar.gz") as archive:
            archive.extractall(HOME / "unpacking")
        (HOME / "unpacking").rename(installed)
    return installed / f"{name}-runner.jar"


@pytest.fixture(scope="session")
def apicurio(tmp_path_factory: pytest.TempPathFactory) -> Iterator[int]:
    """The port of a registry that keeps its schemas in memory."""
    if not (shutil.which("java") and shutil.which("mvn")):
        pytest.skip("no schema registry: install Java and Maven")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = tmp_path_factory.mktemp("registry") / "log"
    address = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    command = ["java", "-Xmx400m", "-XX:TieredStopAtLevel=1", *address, "-jar", str(install())]
    with log.open("w") as out, subprocess.Popen(command, cwd=log.parent, stdout=out) as process:
        try:
            wait_until("the registry to start", lambda: "In Memory" in log.read_text())
            wait_until("the registry to listen", lambda: "Listening on" in log.read_text())
            yield port
        finally:
            process.kill()


class Registry(ThreadingHTTPServer):
    """Passes requests on to the registry."""

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.registry_port = port
        self.url = f"http://127.0.0.1:{self.server_port}{API}"
        self.client = SchemaRegistryClient({"url": f"http://127.0.0.1:{port}{API}"})
        """Confluent's client, which goes past the door."""
        self.is_down = False
        self.authorization: str | None = None
        self.requests: list[str] = []


class Relay(BaseHTTPRequestHandler):
    server: Registry

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(f"{self.command} {self.path.removeprefix(API)}")
        if self.server.is_down:
            self.send_error(503)
        elif self.headers.get("Authorization") != self.server.authorization:
            self.send_error(401)
        else:
            del self.headers["Authorization"]
            connection = http.client.HTTPConnection("127.0.0.1", self.server.registry_port)
            connection.request(self.command, self.path, body, dict(self.headers))
            answer = connection.getresponse()
            self.send_response(answer.status)
            self.end_headers()
            self.wfile.write(answer.read())
            connection.close()

    do_POST = do_GET

    def log_message(self, *_: object) -> None:
        pass


@pytest.fixture
def registry(apicurio: int) -> Iterator[Registry]:
    with Registry(apicurio) as door:
        threading.Thread(target=door.serve_forever, args=(0.01,)).start()
        yield door
        door.shutdown()
