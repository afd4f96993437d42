"""A real S3 server, SeaweedFS, and a client for it that is independent of ours.

One server serves the whole session. It listens on loopback or, so that pods reach it, on LAB_HOST.
"""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from support.brokers import wait_until

PACKAGE = "seaweedfs=4.18"
HOME = Path(os.environ.get("SEAWEEDFS_LAB_HOME", "/var/tmp/seaweedfs-lab")) / PACKAGE.split("=")[1]
LOOPBACK = "127.0.0.1"
ACCESS_KEY = "LABACCESSKEY"
SECRET_KEY = "LabKey0f7e1c52b9d84a36"
REGION = "us-east-1"


def installed() -> Path:
    program = HOME / "bin/weed"
    if not program.exists():
        if shutil.which("micromamba") is None:
            pytest.skip("no S3 server: installing SeaweedFS needs micromamba")
        create = ["micromamba", "create", "-y", "-q", "-p", HOME, "-c", "conda-forge", PACKAGE]
        subprocess.run(create, check=True)
    return program


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        probes = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


class SeaweedFs:
    """A server with its data in `folder`."""

    def __init__(self, folder: Path) -> None:
        host = os.environ.get("LAB_HOST") or LOOPBACK
        parts = ["s3", "master", "volume", "filer"]
        options = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        ports = dict(zip(options, free_ports(len(options)), strict=True))
        keys = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
        user = {"name": "lab", "credentials": [keys], "actions": ["Admin"]}
        (folder / "users.json").write_text(json.dumps({"identities": [user]}))
        settings = ports | {
            "dir": folder,
            "ip": LOOPBACK,
            "ip.bind": LOOPBACK,
            "master.telemetry": "false",
            "master.raftHashicorp": "true",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 1000,
            "volume.minFreeSpace": 0,
            "filer.localSocket": folder / "filer.sock",
            "s3": "true",
            "s3.config": folder / "users.json",
            "s3.ip.bind": host,
            "s3.localSocket": folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        self.endpoint = f"http://{host}:{ports['s3.port']}"
        self.client = boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name=REGION,
            aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=SECRET_KEY,
            config=Config(retries={"total_max_attempts": 1}, proxies={}),
        )
        self._log = folder / "log"
        self._sockets = [
            Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock") for part in parts
        ]
        command = [installed(), "server", *(f"-{key}={value}" for key, value in settings.items())]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

    def new_bucket(self) -> str:
        """Waits until the bucket takes objects."""
        bucket = f"test-{secrets.token_hex(6)}"

        def succeeds(call: str, **arguments: object) -> bool:
            assert self._process.poll() is None, f"SeaweedFS has ended: {self._log.read_text()}"
            try:
                getattr(self.client, call)(Bucket=bucket, **arguments)
            except (BotoCoreError, ClientError):
                return False
            return True

        wait_until("a bucket", lambda: succeeds("create_bucket"))
        # A new server takes one write, and then stalls for some seconds while it adds volumes.
        for _ in range(2):
            wait_until("an object", lambda: succeeds("put_object", Key="probe", Body=b"probe"))
            self.client.delete_object(Bucket=bucket, Key="probe")
        return bucket

    @contextmanager
    def paused(self) -> Iterator[None]:
        """The server answers nothing meanwhile."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        for left in self._sockets:
            left.unlink(missing_ok=True)


class S3:
    """One test's bucket."""

    def __init__(self, server: SeaweedFs) -> None:
        self.server = server
        self.bucket = server.new_bucket()
        self.url = f"s3://{self.bucket}"
        self.endpoint = server.endpoint
        """Where this machine reaches the server, and pods too if LAB_HOST is set."""
        self.environment = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": REGION,
        }
        """The settings of a client, and so the content of a job's `checkpoint.secretRef`."""

    def keys(self, prefix: str = "") -> list[str]:
        pages = self.server.client.get_paginator("list_objects_v2")
        found = pages.paginate(Bucket=self.bucket, Prefix=prefix)
        return [entry["Key"] for page in found for entry in page.get("Contents", [])]

    def delete(self, key: str) -> None:
        self.server.client.delete_object(Bucket=self.bucket, Key=key)


@pytest.fixture(scope="session")
def seaweedfs(tmp_path_factory: pytest.TempPathFactory) -> Iterator[SeaweedFs]:
    folder = tmp_path_factory.mktemp("seaweedfs")
    server = SeaweedFs(folder)
    yield server
    server.kill()
    shutil.rmtree(folder)


@pytest.fixture
def s3(seaweedfs: SeaweedFs, monkeypatch: pytest.MonkeyPatch) -> S3:
    """A fresh bucket. Programs that the test starts find its settings, and no others."""
    bucket = S3(seaweedfs)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in bucket.environment.items():
        monkeypatch.setenv(name, value)
    return bucket
