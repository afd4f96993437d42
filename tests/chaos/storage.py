"""The places where a job can keep its checkpoints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from chaos.evidence import finished_files
from chaos.job import Job
from support.cluster import Object
from support.s3 import S3, SeaweedFs

ACCESS_MODES = {"rwo": "ReadWriteOnce", "rwx": "ReadWriteMany"}
STORAGES = *ACCESS_MODES, "s3"


@dataclass(frozen=True)
class Storage:
    checkpoint: Object
    """Fields for `spec.checkpoint`."""
    read: Callable[[Job, str], list[bytes]]
    """The objects in one folder of a job's store, in the order of their names."""
    objects: list[Object] = field(default_factory=list)
    """What the job's namespace must hold."""


@contextmanager
def provided(kind: str) -> Iterator[Storage]:
    if kind in ACCESS_MODES:
        yield Storage({"volume": {"accessMode": ACCESS_MODES[kind]}}, read_volume)
        return
    with TemporaryDirectory() as folder:
        server = SeaweedFs(Path(folder))
        try:
            yield in_bucket(S3(server))
        finally:
            server.kill()


def read_volume(job: Job, folder: str) -> list[bytes]:
    return finished_files(job.volume(f"{job.name}-checkpoints") / folder)


def in_bucket(s3: S3) -> Storage:
    client = s3.server.client

    def read(job: Job, folder: str) -> list[bytes]:
        contents = []
        for key in s3.keys(f"jobs/{job.cluster.namespace}/{job.name}/{folder}/"):
            with suppress(client.exceptions.NoSuchKey):
                contents.append(client.get_object(Bucket=s3.bucket, Key=key)["Body"].read())
        return contents

    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "bucket"}}
    checkpoint = {"url": f"{s3.url}/jobs", "secretRef": {"name": "bucket"}}
    return Storage(checkpoint, read, [secret | {"stringData": s3.environment}])
