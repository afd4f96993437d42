"""A job's life on Kubernetes: its stores, suspension, savepoints, bad edits and deletion."""

import json
from typing import Any

import pytest
from support.brokers import Kafka, free_port
from support.cluster import (
    RELEASE,
    TICKS,
    Cluster,
    Object,
    claims_of,
    eventually,
    job,
    message_of,
    name_of,
    nodes_of,
)
from support.program import Millrace
from support.s3 import S3


class Sums:
    """Feeds 0, 1, 2... to a job that sums them in tens, and always leaves a window half full."""

    def __init__(self, kafka: Kafka) -> None:
        self.kafka = kafka
        self.numbers, self.sums = kafka.topic(), kafka.topic()
        self.fed = 0

    def steps(self, topic: str = "") -> list[Object]:
        brokers = {"brokers": self.kafka.pod_brokers}
        source = {"kafka": brokers | {"topics": [self.numbers]}, "schema": "n bigint"}
        tens = {"window": {"tumbling": "10 rows"}, "compute": "sum(n) as total"}
        return [
            {"name": "numbers", "source": source},
            {"name": "tens", "aggregate": tens},
            {"name": "out", "sink": {"kafka": brokers | {"topic": topic or self.sums}}},
        ]

    def advance(self) -> None:
        """Closes one more window, and waits for its sum."""
        end = max(self.fed, 5) + 10
        self.kafka.produce(self.numbers, (json.dumps({"n": n}) for n in range(self.fed, end)))
        self.fed = end
        self.kafka.read_first(self.sums, end // 10)

    def assert_exact(self, topic: str = "", windows: list[int] | None = None) -> None:
        want = [sum(range(10 * n, 10 * n + 10)) for n in windows or range(self.fed // 10)]
        messages = self.kafka.read(topic or self.sums, len(want))
        assert [json.loads(message.value())["total"] for message in messages] == want


@pytest.fixture
def sums(kafka: Kafka) -> Sums:
    return Sums(kafka)


def suspend(cluster: Cluster, name: str) -> None:
    cluster.edit(name, suspend=True)
    eventually("the phase", lambda: cluster.get("sj", name)["status"]["phase"] == "Suspended")
    assert not cluster.pods(name)


def test_a_job_is_suspended_saved_cloned_and_rolled_back(
    sums: Sums, kafka: Kafka, cluster: Cluster, millrace: Millrace, monkeypatch: pytest.MonkeyPatch
) -> None:
    cluster.apply(job("sums", steps=sums.steps(), suspend=True))
    assert cluster.await_reason("sums", "Suspended")["phase"] == "Suspended"
    assert not cluster.find("pods")
    cluster.edit("sums", suspend=False)
    sums.advance()
    suspend(cluster, "sums")

    kubeconfig = millrace.folder / "kubeconfig"
    kubeconfig.write_text(cluster.kubectl("config", "view", "--minify", "--flatten"))
    monkeypatch.setenv("KUBECONFIG", str(kubeconfig))
    saved = millrace.spawn("savepoint", "sums", "monday", "--namespace", cluster.namespace).wait()
    assert saved.stdout == "monday\n"
    monkeypatch.undo()
    eventually("the coordinator to go again", lambda: not cluster.pods("sums"))

    cluster.edit("sums", suspend=False)
    sums.advance()
    cluster.kubectl("annotate", "--overwrite", "sj/sums", "millrace.dev/savepoint=../elsewhere")
    eventually("a failure", lambda: "SavepointFailed" in dict(cluster.events("sums")))
    assert cluster.await_ready("sums")["savepoints"] == ["monday"]
    assert {"Suspended", "SavepointTaken"} <= dict(cluster.events("sums")).keys()

    copies = kafka.topic()
    checkpoint = {"restoreFrom": "sums/monday"}
    cluster.apply(job("clone", steps=sums.steps(copies), checkpoint=checkpoint))
    cluster.edit("sums", checkpoint={"restoreFrom": "monday"})
    assert cluster.await_ready("clone")["restoredFrom"] == "sums/monday"
    assert claims_of(cluster.coordinator("clone")) == ["clone-checkpoints"]
    sums.assert_exact(copies, windows=[1])
    sums.assert_exact(windows=[0, 1, 1])


@pytest.mark.parametrize("store", ["claim", "bucket"])
def test_a_coordinator_stands_by_on_shared_storage(
    store: str, sums: Sums, cluster: Cluster, request: pytest.FixtureRequest
) -> None:
    checkpoint: Object = {"volume": {"claimName": "many"}}
    if store == "claim":
        cluster.create_claim("many", "ReadWriteMany")
    else:
        s3: S3 = request.getfixturevalue("s3")
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}}
        cluster.apply(secret | {"stringData": s3.environment})
        checkpoint = {"url": f"{s3.url}/jobs", "secretRef": {"name": "keys"}}
    cluster.apply(job("sums", steps=sums.steps(), checkpoint=checkpoint))
    cluster.await_ready("sums")
    coordinators = cluster.coordinators("sums")
    assert len(set(nodes_of(coordinators))) == 2
    claims = ["many"] if store == "claim" else []
    assert [claims_of(pod) for pod in cluster.pods("sums")] == [claims] * 3
    assert list(map(name_of, cluster.find("pvc"))) == claims
    sums.advance()
    for pod in coordinators:
        cluster.kubectl("delete", "pod", name_of(pod), "--force", "--grace-period=0")
        sums.advance()
    sums.assert_exact()
    if store == "claim":
        return

    assert s3.keys(f"jobs/{cluster.namespace}/sums/manifests/")
    cluster.edit("sums", checkpoint={"url": f"{s3.url}/empty"})
    assert "suspend" in message_of(cluster.await_reason("sums", "SpecRefused"))
    suspend(cluster, "sums")
    cluster.edit("sums", suspend=False)
    assert "checkpoint" in message_of(cluster.await_reason("sums", "Failed"))
    cluster.edit("sums", checkpoint=checkpoint)
    sums.advance()
    sums.assert_exact()


def test_the_last_good_version_runs_and_heals_after_bad_edits(
    sums: Sums, installation: Cluster, cluster: Cluster
) -> None:
    def edit(reason: str, **spec: Any) -> None:
        cluster.apply(job("sums", **{"steps": sums.steps()} | spec))
        assert cluster.await_reason("sums", reason)["phase"] == "Running"

    def lose_children() -> None:
        cluster.kubectl("delete", "deployments,services", "--selector=millrace.dev/job=sums")
        cluster.kubectl("delete", "pods", "--all", "--force", "--grace-period=0")
        sums.advance()

    edit("Running")
    sums.advance()
    first_pods = set(map(name_of, cluster.pods("sums")))
    regrouped = sums.steps()
    regrouped[1]["aggregate"]["by"] = "n % 2 as odd"
    edit("SpecRefused", steps=regrouped, width=2)
    misdirected = sums.steps()
    misdirected[2]["sink"]["kafka"]["brokers"] = [f"{cluster.host}:{free_port(cluster.host)}"]
    edit("EditFailing", steps=misdirected)
    edit("Unschedulable", placement={"tags": ["nowhere"]})
    never = {"spec": {"containers": [{"name": "millrace", "imagePullPolicy": "Never"}]}}
    edit("PodFailing", image="millrace:absent", podTemplate=never)
    sums.advance()
    assert first_pods < set(map(name_of, cluster.pods("sums")))
    lose_children()

    edit("InvalidSpec", steps=[*sums.steps(), {"name": "lonely", "from": ["nobody"]}])
    installation.kubectl("delete", "pod", f"--selector=app.kubernetes.io/instance={RELEASE}")
    lose_children()
    edit("Running", resources={"requests": {"memory": "100Mi"}}, placement={"tags": []})
    sums.advance()
    sums.assert_exact()


def test_deletion_takes_a_last_checkpoint_and_keeps_only_a_claim_of_use(
    sums: Sums, cluster: Cluster
) -> None:
    # No checkpoint is due, so only a last one keeps the sum from being sent again.
    manifest = job(
        "sums", steps=sums.steps(), delivery="atLeastOnce", checkpoint={"interval": "1h"}
    )
    cluster.apply(manifest)
    cluster.apply(job("finite", steps=[{"name": "one", "source": {"values": [1]}}, TICKS[1]]))
    cluster.await_ready("sums")
    sums.advance()
    cluster.await_reason("finite", "Completed")
    cluster.kubectl("delete", "streamjobs", "--all")
    cluster.await_gone("sums")
    eventually("a claim to go", lambda: not cluster.get("pvc", "finite-checkpoints"))
    cluster.apply(manifest)
    sums.advance()
    sums.assert_exact()


def test_a_claim_is_enlarged_while_the_job_runs(cluster: Cluster) -> None:
    name = cluster.namespace
    default = cluster.find("storageclasses")[0]
    cluster.apply(default | {"metadata": {"name": name}, "allowVolumeExpansion": True})
    try:
        cluster.apply(job("ticks", checkpoint={"volume": {"storageClassName": name}}))
        cluster.await_ready("ticks")
        pods = list(map(name_of, cluster.pods("ticks")))
        cluster.edit("ticks", checkpoint={"volume": {"size": "3Gi"}})
        assert not cluster.await_ready("ticks")["notices"]
        claim = cluster.get("pvc", "ticks-checkpoints")
        assert claim["spec"]["resources"]["requests"]["storage"] == "3Gi"
        assert list(map(name_of, cluster.pods("ticks"))) == pods
    finally:
        cluster.kubectl("delete", "storageclass", name)


def test_a_worker_that_runs_out_of_memory_is_explained(cluster: Cluster) -> None:
    rows = {"every": "2ms", "select": "concat(seq, repeat('x', 50000)) as text"}
    steps = [
        {"name": "rows", "source": {"generate": rows}},
        {"name": "seen", "dedupe": {"by": "text", "within": "forever"}},
        TICKS[1],
    ]
    cluster.apply(job("hoard", steps=steps, resources={"limits": {"memory": "128Mi"}}))
    message = message_of(cluster.await_reason("hoard", "OutOfMemory"))
    for words in "region main", "limit of 128Mi", "MiB of state", "resources.limits.memory":
        assert words in message
    suspend(cluster, "hoard")
    assert "OutOfMemory" in dict(cluster.events("hoard"))
