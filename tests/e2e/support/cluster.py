"""A Kubernetes cluster with Millrace installed, driven through kubectl and helm.

It is the lab, or the context in MILLRACE_TEST_CONTEXT. The current context is never used.
"""

import json
import os
import secrets
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import pytest
import yaml
from support.program import BINARY, PATIENCE_SECONDS, ROOT

LAB = ROOT / "tests/lab/cluster"
CHART = ROOT / "charts/millrace"
CRD = "streamjobs.millrace.dev"
RELEASE = "millrace-test"
SCRATCH_LABEL = "test.millrace.dev/scratch"
AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
"""An S3 client does not start without them. The Dockerfile's image has them too."""

Object = dict[str, Any]
T = TypeVar("T")

TICKS: list[Object] = [
    {"name": "ticks", "source": {"generate": {"every": "100ms"}}},
    {"name": "out", "sink": {"discard": {}}},
]


class CommandFailed(AssertionError):
    pass


def execute(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(
        command, check=False, input=stdin, capture_output=True, text=True, timeout=300
    )
    if done.returncode != 0:
        raise CommandFailed(f"{shlex.join(map(str, command))}: {done.stderr}")
    return done.stdout


def eventually(what: str, probe: Callable[[], T | None]) -> T:
    """Repeats `probe` until it gives something true."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.3)
    return found


@dataclass(frozen=True)
class Cluster:
    """A cluster, as seen from one of its namespaces."""

    context: str
    kubeconfig: tuple[str, ...]
    image: str
    host: str
    """The address at which pods reach this machine."""
    namespace: str = "default"

    def kubectl(self, *args: str, stdin: str = "") -> str:
        where = [*self.kubeconfig, "--context", self.context, "--namespace", self.namespace]
        return execute("kubectl", *where, *args, stdin=stdin)

    def helm(self, *args: str | Path) -> str:
        where = [*self.kubeconfig, "--kube-context", self.context, "--namespace", self.namespace]
        return execute("helm", *where, *args)

    def get(self, kind: str, name: str) -> Object:
        """The object, or {} if there is none."""
        return json.loads(self.kubectl("get", kind, name, "--ignore-not-found", "-ojson") or "{}")

    def find(self, kind: str, selector: str = "") -> list[Object]:
        return json.loads(self.kubectl("get", kind, f"--selector={selector}", "-ojson"))["items"]

    def apply(self, manifest: Object) -> None:
        self.kubectl("apply", "-f", "-", stdin=yaml.safe_dump(manifest))

    def edit(self, job: str, **spec: Any) -> None:
        self.kubectl("patch", "streamjob", job, "--type=merge", "-p", json.dumps({"spec": spec}))

    def pods(self, job: str, region: str | None = None) -> list[Object]:
        """The pods of a job or of one of its regions, without those that are stopping."""
        selector = f"millrace.dev/job={job}" + (f",millrace.dev/region={region}" if region else "")
        pods = self.find("pods", selector)
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def coordinators(self, job: str) -> list[Object]:
        component = "millrace.dev/component"
        return [p for p in self.pods(job) if p["metadata"]["labels"][component] == "coordinator"]

    def coordinator(self, job: str) -> Object:
        (pod,) = self.coordinators(job)
        return pod

    def create_claim(self, name: str, mode: str = "ReadWriteOnce") -> None:
        claim = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
        kind = {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}
        self.apply(kind | {"metadata": {"name": name}, "spec": claim})

    def await_gone(self, job: str) -> None:
        children = "pods,deployments,services,secrets"
        eventually(f"{job} to go", lambda: not self.find(children, f"millrace.dev/job={job}"))

    def await_reason(self, job: str, reason: str) -> Object:
        """Waits until `Ready` has this reason for the current spec, and gives the status."""

        def probe() -> Object | None:
            found = self.get("streamjob", job)
            status = found.get("status", {})
            current = status.get("observedGeneration") == found["metadata"]["generation"]
            return status if current and status["conditions"][0]["reason"] == reason else None

        return eventually(f"the reason {reason} of the job {job}", probe)

    def await_ready(self, job: str) -> Object:
        return self.await_reason(job, "Running")

    def events(self, job: str) -> list[tuple[str, str]]:
        """The reasons and notes of a job's Events, oldest first."""
        events = [e for e in self.find("events") if e["involvedObject"]["kind"] == "StreamJob"]
        events.sort(key=lambda event: event["eventTime"])
        return [(e["reason"], e["message"]) for e in events if e["involvedObject"]["name"] == job]

    def nodes(self) -> list[str]:
        """The nodes that take any pod."""
        return [name_of(node) for node in self.find("nodes") if not node["spec"].get("taints")]

    @contextmanager
    def cordoned(self, nodes: list[str]) -> Iterator[None]:
        self.kubectl("cordon", *nodes)
        try:
            yield
        finally:
            self.kubectl("uncordon", *nodes)

    @contextmanager
    def marked(self, verb: str, nodes: list[str], key: str, value: str) -> Iterator[None]:
        """Puts a `label` or a `taint` on nodes for a while."""
        self.kubectl(verb, "nodes", *nodes, f"{key}={value}")
        try:
            yield
        finally:
            self.kubectl(verb, "nodes", *nodes, f"{key}-")

    def new_namespace(self) -> "Cluster":
        """A namespace that admits only pods of the `restricted` profile."""
        name = f"{RELEASE}-{secrets.token_hex(3)}"
        labels = {"pod-security.kubernetes.io/enforce": "restricted", SCRATCH_LABEL: "true"}
        metadata = {"name": name, "labels": labels}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        return replace(self, namespace=name)

    def print_state(self) -> None:
        """pytest shows this if the test has failed."""
        print(self.kubectl("get", "streamjobs,pods,pvc,events", "-owide"))
        for pod in map(name_of, self.find("pods")):
            try:
                print(f"--- {pod}\n{self.kubectl('logs', pod, '--tail=60')}")
            except CommandFailed as error:
                print(error)


def name_of(found: Object) -> str:
    return found["metadata"]["name"]


def nodes_of(pods: list[Object]) -> list[str]:
    return sorted(pod["spec"]["nodeName"] for pod in pods)


def claims_of(pod: Object) -> list[str]:
    sources = (volume.get("persistentVolumeClaim") for volume in pod["spec"].get("volumes", []))
    return [source["claimName"] for source in sources if source]


def message_of(status: Object) -> str:
    return status["conditions"][0]["message"]


def job(name: str, **spec: Any) -> Object:
    kind = {"apiVersion": "millrace.dev/v1alpha1", "kind": "StreamJob"}
    return kind | {"metadata": {"name": name}, "spec": {"steps": TICKS} | spec}


def connect(scratch: Path) -> Cluster:
    if context := os.environ.get("MILLRACE_TEST_CONTEXT"):
        image, host = os.environ["MILLRACE_TEST_IMAGE"], os.environ["MILLRACE_TEST_HOST"]
        return Cluster(context, (), image, host)
    if "LAB_HOST" not in os.environ:
        pytest.skip("no cluster: use tests/run, or name one as docs/testing.md shows")
    # The lab is asked, as $KUBECONFIG may point elsewhere by now.
    exports = dict(w.split("=", 1) for w in shlex.split(execute(LAB, "env")) if "=" in w)
    # Each node unpacks its own copy.
    stripped = scratch / "millrace"
    execute("strip", "-o", stripped, BINARY)
    image = "millrace:test"
    execute(LAB, "image", image, stripped, f"{AUTHORITIES}={AUTHORITIES}")
    return Cluster("lab", ("--kubeconfig", exports["KUBECONFIG"]), image, exports["LAB_HOST"])


@contextmanager
def installed() -> Iterator[Cluster]:
    """The namespace of the controller, which helm has installed."""
    with tempfile.TemporaryDirectory() as scratch:
        cluster = connect(Path(scratch))
    assert len(cluster.nodes()) >= 3, "the tests need three nodes without taints"
    assert not cluster.get("crd", CRD), f"the cluster has {CRD} already; the tests would delete it"
    repository, _, tag = cluster.image.rpartition(":")
    with ExitStack() as cleanup:
        home = cluster.new_namespace()
        # This also waits for the namespaces of the tests, and so for their pods.
        cleanup.callback(home.kubectl, "delete", "namespaces", f"--selector={SCRATCH_LABEL}")
        cleanup.callback(home.kubectl, "delete", "crd", CRD, "--ignore-not-found")
        cleanup.callback(home.helm, "uninstall", RELEASE, "--ignore-not-found")
        image = f"image.repository={repository},image.tag={tag}"
        home.helm("install", RELEASE, CHART, "--set-string", image, "--wait", "--timeout=2m")
        yield home


@pytest.fixture(scope="module")
def installation() -> Iterator[Cluster]:
    with installed() as home:
        yield home


@pytest.fixture
def cluster(installation: Cluster) -> Iterator[Cluster]:
    """A namespace for one test."""
    namespace = installation.new_namespace()
    try:
        yield namespace
        namespace.print_state()
        print(installation.kubectl("logs", f"deployment/{RELEASE}-controller", "--tail=40"))
    finally:
        namespace.kubectl("delete", "namespace", namespace.namespace, "--wait=false")
