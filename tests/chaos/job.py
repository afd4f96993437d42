"""A job on the lab, and the processes of its pods."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from chaos.lab import Process, lab
from support.cluster import Cluster, Object, eventually, name_of

CONTROLLER = "app.kubernetes.io/name=millrace"
COORDINATOR_PORT = 7400


@dataclass(frozen=True)
class Pod:
    """A pod whose container runs."""

    cluster: Cluster
    name: str
    node: str
    container: str
    restarts: int

    def process(self) -> Process | None:
        """None if it has ended since."""
        with suppress(ProcessLookupError):
            if pid := lab("pid", self.container):
                return Process(int(pid))
        return None

    def delete(self, *options: str) -> None:
        self.cluster.kubectl(
            "delete", "pod", self.name, "--wait=false", "--ignore-not-found", *options
        )

    def callers(self) -> int:
        """How many connections to the coordinator's port it has accepted."""
        established = "01"
        with suppress(OSError):
            if process := self.process():
                tables = Path(f"/proc/{process.pid}/net").glob("tcp*")
                sockets = [line.split() for it in tables for line in it.read_text().splitlines()]
                port = f":{COORDINATOR_PORT:04X}"
                return sum(it[1].endswith(port) and it[3] == established for it in sockets)
        return 0


def running_pods(cluster: Cluster, selector: str) -> list[Pod]:
    """Those that are not stopping, oldest first."""
    pods = sorted(
        cluster.find("pods", selector), key=lambda it: it["metadata"]["creationTimestamp"]
    )
    return [
        Pod(cluster, name_of(pod), pod["spec"]["nodeName"], it["containerID"], it["restartCount"])
        for pod in pods
        for it in pod["status"].get("containerStatuses", [])
        if "running" in it["state"] and "deletionTimestamp" not in pod["metadata"]
    ]


@dataclass(frozen=True)
class Job:
    name: str
    cluster: Cluster
    home: Cluster
    """The namespace of the controller."""

    def workers(self) -> list[Pod]:
        return running_pods(self.cluster, "millrace.dev/component=worker")

    def coordinators(self) -> list[Pod]:
        return running_pods(self.cluster, "millrace.dev/component=coordinator")

    def leaders(self) -> list[Pod]:
        """The coordinator that the workers have dialled, if any runs."""
        return sorted(self.coordinators(), key=lambda pod: -pod.callers())[:1]

    def controllers(self) -> list[Pod]:
        return running_pods(self.home, CONTROLLER)

    def width(self) -> int:
        return int(self.cluster.get("streamjob", self.name)["spec"]["width"])

    def await_settled(self) -> None:
        """Until it is ready, and each of its pods runs."""

        def is_settled() -> bool:
            self.cluster.await_ready(self.name)
            selector = f"millrace.dev/job={self.name}"
            running = running_pods(self.cluster, selector)
            return len(running) == len(self.cluster.find("pods", selector))

        eventually("the pods to settle", is_settled)

    def abandon(self, node: str) -> None:
        """Has the pods of a silent node replaced. They live on if the node does."""
        for namespace in self.cluster, self.home:
            there = f"--field-selector=spec.nodeName={node}"
            namespace.kubectl("delete", "pods", there, "--force", "--wait=false")

    def drain(self, node: str) -> None:
        """Leaves the node cordoned."""
        options = "--ignore-daemonsets", "--delete-emptydir-data", "--force", "--timeout=2m"
        self.cluster.kubectl("drain", node, *options)

    def volume(self, claim: str) -> Path:
        return Path(lab("volume", self.cluster.namespace, claim))

    def keep_logs(self) -> Path:
        return Path(lab("keep-logs", self.cluster.namespace))


@contextmanager
def deployed(home: Cluster, manifest: Object, *beside: Object) -> Iterator[Job]:
    """Runs a job in a namespace of its own, with a claim for each of its `files`."""
    job = Job(name_of(manifest), home.new_namespace(), home)
    try:
        for folder in manifest["spec"].get("files", []):
            job.cluster.create_claim(folder["claim"], "ReadWriteMany")
        for it in *beside, manifest:
            job.cluster.apply(it)
        job.await_settled()
        yield job
    except Exception:
        print(time.strftime("%X"), job.cluster.kubectl("get", "streamjobs,pods", "-owide"))
        print(home.kubectl("logs", f"--selector={CONTROLLER}", "--ignore-errors"))
        print(f"The pods' logs are in {job.keep_logs()}")
        raise
    finally:
        job.cluster.kubectl("delete", "streamjobs", "--all")
        job.cluster.kubectl("delete", "namespace", job.cluster.namespace, "--wait=false")
