"""Jobs on a real Kubernetes, installed by helm and handled through kubectl as a user would."""

import json
from collections.abc import Iterator

import pytest
import yaml
from support import weather
from support.brokers import Kafka, Mosquitto
from support.cluster import (
    CHART,
    RELEASE,
    TICKS,
    Cluster,
    CommandFailed,
    Object,
    claims_of,
    eventually,
    execute,
    job,
    message_of,
    name_of,
    nodes_of,
)
from support.program import ROOT, Millrace

PRINT = {"name": "out", "sink": {"print": {}}}


@pytest.fixture
def broker(installation: Cluster) -> Iterator[Mosquitto]:
    """A broker that pods can reach, and that logs each acknowledgement."""
    with Mosquitto(installation.host, ["log_type debug"]) as mosquitto:
        yield mosquitto


def example(path: str, **parameters: str) -> Object:
    manifest = yaml.safe_load((ROOT / "examples" / path).read_text())
    for name, value in parameters.items():
        manifest["spec"]["parameters"][name]["value"] = value
    return manifest


class Feed:
    """Publishes the readings in time order, in parts that each end in the middle of a day."""

    def __init__(self, broker: Mosquitto, parts: int) -> None:
        self.broker = broker
        self.readings = weather.readings()
        noons = [i for i, reading in enumerate(self.readings) if "T12:" in reading["at"]]
        self.ends = [noons[len(noons) * part // parts] for part in range(1, parts)]
        self.published = 0

    def publish_part(self) -> None:
        self._publish(self.readings[self.published : self.ends.pop(0)])

    def publish_rest(self) -> None:
        """Ends with a reading that closes the last day."""
        assert not self.ends
        later = self.readings[-1] | {"at": "2014-06-01T00:00:00Z"}
        self._publish([*self.readings[self.published :], later])

    def await_acknowledged(self) -> None:
        """MQTT repeats a message whose acknowledgement is lost, which would change the means."""
        line = "Received PUBACK from millrace-"
        eventually("acknowledgements", lambda: self.broker.log().count(line) >= self.published)

    def _publish(self, readings: list[Object]) -> None:
        self.broker.publish_each((f"weather/{it['station']}", json.dumps(it)) for it in readings)
        self.published += len(readings)


def test_daily_weather_is_exact_through_rescales_and_lost_pods(
    broker: Mosquitto, kafka: Kafka, cluster: Cluster
) -> None:
    topic = kafka.topic(partitions=2)
    manifest = example(
        "weather/cluster.yaml", mqtt=broker.url, kafka=kafka.pod_brokers[0], topic=topic
    )
    name = name_of(manifest)
    tagged = cluster.nodes()[1:3]
    feed = Feed(broker, parts=8)
    want = weather.daily_answer()

    def await_daily_workers(width: int) -> list[Object]:
        def probe() -> bool:
            regions = cluster.await_ready(name)["regions"]
            sizes = {it["name"]: (it["width"], it["workers"]) for it in regions}
            return sizes["daily"] == (width, width)

        eventually(f"{width} workers", probe)
        workers = cluster.pods(name, "daily")
        assert len(workers) == width
        assert set(nodes_of(workers)) <= set(tagged)
        return workers

    def await_closed_days() -> None:
        today = feed.readings[feed.published]["at"]
        kafka.read_first(topic, sum(day["window_end"] <= today for day in want))

    with cluster.marked("label", tagged, "tag.millrace.dev/weather", "true"):
        cluster.apply(manifest)
        assert nodes_of(await_daily_workers(2)) == tagged
        coordinator, reader = cluster.coordinator(name), cluster.pods(name, "main")[0]
        mounts = {name_of(pod): claims_of(pod) for pod in cluster.pods(name) if claims_of(pod)}
        assert mounts == {name_of(coordinator): [f"{name}-checkpoints"]}
        broker.await_subscriptions()

        for width in 3, 1:
            feed.publish_part()
            manifest["spec"]["regions"]["daily"]["width"] = width
            cluster.apply(manifest)
            await_daily_workers(width)
            await_closed_days()
        assert {name_of(coordinator), name_of(reader)} < set(map(name_of, cluster.pods(name)))

        feed.publish_part()
        cluster.kubectl("delete", "pod", name_of(cluster.pods(name, "daily")[0]))
        await_closed_days()

        # With no successor to hand over to, this worker is killed when its grace period ends.
        with cluster.cordoned(tagged):
            victim = name_of(cluster.pods(name, "daily")[0])
            cluster.kubectl("delete", "pod", victim, "--grace-period=1")
            cluster.await_reason(name, "Unschedulable")
            feed.publish_part()
        await_closed_days()
        assert f"{victim} was lost" in cluster.kubectl("logs", name_of(coordinator))

        feed.publish_part()
        feed.await_acknowledged()
        cluster.kubectl("delete", "pod", name_of(coordinator))
        await_closed_days()

        feed.publish_part()
        feed.await_acknowledged()
        rescales = [note for reason, note in cluster.events(name) if reason == "Rescaled"]
        assert rescales == [f"the region daily goes from width {it}" for it in ("2 to 3", "3 to 1")]
        cluster.kubectl("delete", "streamjob", name)
        cluster.await_gone(name)
        assert cluster.get("pvc", f"{name}-checkpoints")["status"]["phase"] == "Bound"

        # The broker keeps these for the job, which resumes from its claim.
        feed.publish_part()
        cluster.apply(manifest)
        feed.publish_rest()

        got = [json.loads(message.value()) for message in kafka.read(topic, len(want), quiet=3)]
        weather.assert_same_days(got, want)
        assert cluster.await_ready(name)["deadLetters"] == 0


def test_rows_cross_pods_once_and_in_order_while_pods_are_killed(
    kafka: Kafka, cluster: Cluster
) -> None:
    count, topic = 30_000, kafka.topic(partitions=2)
    sink = {"brokers": kafka.pod_brokers, "topic": topic, "key": "k"}
    steps = [
        {"name": "numbers", "source": {"generate": {"count": count, "every": "0.5ms"}}},
        {"name": "keyed", "select": "seq, seq % 7 as k"},
        {
            "name": "checked",
            "region": "far",
            "routing": "key",
            "routingKey": "k",
            "filter": "1 / (seq % 1000) >= 0",
        },
        {"name": "out", "sink": {"kafka": sink}},
    ]
    cluster.apply(job("numbered", regions={"far": {"width": 2}}, steps=steps))
    cluster.await_ready("numbered")
    victims = [cluster.pods("numbered", region)[0] for region in ("far", "main")]
    for part, victim in enumerate([*victims, cluster.coordinator("numbered")], 1):
        kafka.read_first(topic, part * count // 8)
        cluster.kubectl("delete", "pod", name_of(victim), "--force", "--grace-period=0")

    good = [seq for seq in range(count) if seq % 1000]
    rows = [json.loads(message.value()) for message in kafka.read(topic, len(good))]
    for k in range(7):
        assert [row["seq"] for row in rows if row["k"] == k] == [s for s in good if s % 7 == k]
    assert cluster.await_reason("numbered", "Completed")["deadLetters"] == count // 1000


def test_windows_and_joins_across_pods_give_what_one_channel_gives(
    kafka: Kafka, cluster: Cluster, millrace: Millrace
) -> None:
    def steps(every: str, sink: Object) -> list[Object]:
        return yaml.safe_load(f"""
          - name: names
            source: {{generate: {{count: 7, select: "seq as k, 'key ' || seq as label"}}}}
          - name: rows
            source:
              generate:
                count: 20000
                every: {every}
                select: seq, seq % 7 as k, to_timestamp_millis(seq * 10 - seq % 3 * 25) as at
              eventTime: {{column: at, lag: 1s}}
          - {{name: marked, punctuate: {{when: seq % 100 = 0}}, routing: roundRobin}}
          - name: steps
            region: far
            select: k, seq, seq - lag(seq) over (partition by seq % 5) as step
          - name: sums
            aggregate:
              window: {{tumbling: punctuation}}
              by: k
              compute: last_value(seq) as seq, sum(step) as total
          - name: labelled
            from: [sums, names]
            region: main
            join: {{match: sums.k = names.k, table: {{}}, select: "label, seq, total"}}
          - {{name: out, sink: {json.dumps(sink)}}}
        """)

    regions: Object = {"far": {}}
    local = {"regions": regions, "steps": steps("0.01ms", {"print": {}})}
    expected = millrace.run(yaml.dump(local)).rows
    topic = kafka.topic()
    sink = {"kafka": {"brokers": kafka.pod_brokers, "topic": topic}}
    cluster.apply(job("ordered", width=2, regions=regions, steps=steps("0.7ms", sink)))
    kafka.read_first(topic, len(expected) // 8)
    victim = name_of(cluster.pods("ordered", "far")[0])
    cluster.kubectl("delete", "pod", victim, "--force", "--grace-period=0")
    kafka.read_first(topic, len(expected) // 4)
    cluster.kubectl("scale", "sj/ordered", "--replicas=1")

    rows = [json.loads(message.value()) for message in kafka.read(topic, len(expected))]
    assert sorted(rows, key=str) == sorted(expected, key=str)


def test_the_bridge_keeps_bytes_unchanged(
    broker: Mosquitto, kafka: Kafka, cluster: Cluster
) -> None:
    topic = kafka.topic()
    payloads = [b'{ "spaced" : 1.50 }', bytes(range(256)), b"two\r\nlines\n", b"\xff" * 100_000]
    kafka.produce(topic, payloads)
    manifest = example("bridge/job.yaml", mqtt=broker.url, kafka=kafka.pod_brokers[0], topic=topic)
    with broker.subscribe("bridged") as inbox:
        cluster.apply(manifest)
        assert [message.payload for message in inbox.read(len(payloads))] == payloads
    connectors = cluster.await_ready(name_of(manifest))["connectors"]
    assert [it["guarantee"] for it in connectors] == ["exactly once", "at least once"]


def test_kubectl_explains_lists_and_scales_a_job(installation: Cluster, cluster: Cluster) -> None:
    explained = cluster.kubectl("explain", "streamjob.spec.steps.use")
    assert "Stands for the steps of a composite" in explained
    with pytest.raises(CommandFailed, match='unknown field "spec.widht"'):
        cluster.apply(job("ticks", widht=2))

    cluster.apply(job("ticks"))
    cluster.kubectl("wait", "sj/ticks", "--for=condition=Ready", "--timeout=2m")
    first_pods = set(map(name_of, cluster.pods("ticks")))
    installation.helm("upgrade", RELEASE, CHART, "--reuse-values", "--set=resources=null", "--wait")
    cluster.kubectl("scale", "sj/ticks", "--replicas=2")
    cluster.await_ready("ticks")

    heading, row = cluster.kubectl("get", "sj").splitlines()
    assert heading.split() == ["NAME", "PHASE", "READY", "WIDTH", "DEAD", "LETTERS", "AGE"]
    assert row.split()[:5] == ["ticks", "Running", "True", "2", "0"]
    scale = json.loads(cluster.kubectl("get", "sj/ticks", "--subresource=scale", "-ojson"))
    assert (
        scale["status"]["replicas"] == len(cluster.find("pods", scale["status"]["selector"])) == 2
    )
    assert first_pods < set(map(name_of, cluster.pods("ticks")))
    assert [reason for reason, _ in cluster.events("ticks") if reason != "Notice"] == [
        "Started",
        "Rescaled",
    ]


def test_a_job_that_cannot_run_says_why_and_holds_up_no_other(cluster: Cluster) -> None:
    misspelt = [TICKS[0], {"name": "even", "filter": "sqe % 2 = 0"}, TICKS[1]]
    deep = [TICKS[0], {"name": "sum", "select": "seq" + "+1" * 30_000}, TICKS[1]]
    classless = {"volume": {"storageClassName": "no-such-class"}}
    privileged = {"spec": {"hostNetwork": True}}
    cluster.kubectl("create", "service", "clusterip", "taken-coordinator", "--tcp=80")
    cases = [
        (job("misspelt", steps=misspelt), "InvalidSpec", "sqe"),
        (job("deep", steps=deep), "InvalidSpec", "steps[1].select"),
        (job("dotted.name"), "InvalidSpec", "metadata.name"),
        (job("template", podTemplate={"spec": {"volume": []}}), "InvalidSpec", "spec.volume"),
        (job("untagged", placement={"tags": ["gpu"]}), "Unschedulable", "millrace.dev/gpu=true"),
        (job("classless", checkpoint=classless), "ClaimUnavailable", "no-such-class"),
        (job("privileged", podTemplate=privileged), "PodFailing", "violates PodSecurity"),
        (job("greedy", resources={"limits": {"cpu": "-1"}}), "ApplyFailed", "limits[cpu]"),
        (job("taken"), "NameTaken", "Service taken-coordinator"),
    ]
    for manifest, _, _ in cases:
        cluster.apply(manifest)
    cluster.apply(job("sound"))
    for manifest, reason, words in cases:
        status = cluster.await_reason(name_of(manifest), reason)
        assert words in status["conditions"][0]["message"]
        assert status["phase"] == ("Failed" if reason == "InvalidSpec" else "Pending")
    assert not cluster.pods("misspelt")
    assert [reason for reason, _ in cluster.events("misspelt")] == ["InvalidSpec"]

    cluster.await_ready("sound")
    pods = list(map(name_of, cluster.pods("sound")))
    cluster.edit("sound", steps=misspelt, width=3)
    assert cluster.await_reason("sound", "InvalidSpec")["phase"] == "Running"
    assert list(map(name_of, cluster.pods("sound"))) == pods
    cluster.edit("sound", steps=TICKS, width=1)
    cluster.await_ready("sound")


def test_pods_and_claim_follow_the_spec(cluster: Cluster) -> None:
    tainted, zoned = cluster.nodes()[:2]
    taint = "test.millrace.dev/reserved"
    limits = {"limits": {"memory": "512Mi"}, "requests": {"cpu": "10m", "memory": "64Mi"}}
    own_limits = {"limits": {"memory": "400Mi"}, "requests": {"cpu": "20m", "memory": "32Mi"}}
    container = {
        "name": "millrace",
        "env": [{"name": "TEAM", "value": "plant"}],
        "volumeMounts": [{"name": "input", "mountPath": "/input"}],
    }
    volume = {"size": "2Gi", "accessMode": "ReadWriteOncePod", "onDelete": "Delete"}
    cluster.kubectl("create", "configmap", "input", "--from-literal=words.txt=from a ConfigMap")
    manifest = job(
        "placed",
        placement={"tags": ["edge"], "tolerations": [{"key": taint, "operator": "Exists"}]},
        resources=limits,
        regions={
            "coordinator": {
                "placement": {"tags": ["test.millrace.dev/zone=b"]},
                "resources": own_limits,
            }
        },
        podTemplate={
            "metadata": {"labels": {"team": "plant"}},
            "spec": {
                "containers": [container],
                "volumes": [{"name": "input", "configMap": {"name": "input"}}],
            },
        },
        checkpoint={"volume": volume},
        steps=[
            *TICKS,
            {"name": "words", "source": {"file": {"path": "/input/words.txt"}, "format": "text"}},
            {"name": "shown", "region": "coordinator", "sink": {"print": {}}},
        ],
    )
    with (
        cluster.marked("taint", [tainted], taint, "true:NoSchedule"),
        cluster.marked("label", [tainted], "tag.millrace.dev/edge", "true"),
        cluster.marked("label", [zoned], "test.millrace.dev/zone", "b"),
    ):
        cluster.apply(manifest)
        cluster.await_ready("placed")
    (main,), (other,) = cluster.pods("placed", "main"), cluster.pods("placed", "coordinator")
    pods = [cluster.coordinator("placed"), main, other]
    assert [pod["spec"]["nodeName"] for pod in pods] == [tainted, tainted, zoned]
    assert [pod["spec"]["containers"][0]["resources"] for pod in pods[1:]] == [limits, own_limits]
    for pod in pods:
        assert pod["metadata"]["labels"]["team"] == "plant"
        assert container["env"][0] in pod["spec"]["containers"][0]["env"]
        assert not any("projected" in it for it in pod["spec"]["volumes"]), "it has credentials"
    eventually("the line", lambda: "from a ConfigMap" in cluster.kubectl("logs", name_of(other)))
    claim = cluster.get("pvc", "placed-checkpoints")["spec"]
    assert claim["accessModes"] == ["ReadWriteOncePod"]
    assert claim["resources"]["requests"]["storage"] == "2Gi"

    # No claim can shrink, but the rest of the edit must go through.
    checkpoint = {"volume": {"size": "1Gi"}, "reset": {"words": "removed"}}
    cluster.edit("placed", checkpoint=checkpoint, steps=TICKS)
    assert any("placed-checkpoints" in it for it in cluster.await_ready("placed")["notices"])
    eventually("the unused region to go", lambda: not cluster.pods("placed", "coordinator"))

    cluster.kubectl("delete", "streamjob", "placed")
    cluster.await_gone("placed")
    eventually("the claim to go", lambda: not cluster.get("pvc", "placed-checkpoints"))


def test_workers_run_on_until_those_of_a_new_image_can(cluster: Cluster) -> None:
    never = {"spec": {"containers": [{"name": "millrace", "imagePullPolicy": "Never"}]}}
    cluster.apply(job("ticks"))
    cluster.await_ready("ticks")
    (worker,) = map(name_of, cluster.pods("ticks", "main"))
    cluster.edit("ticks", image="millrace:absent", podTemplate=never)
    assert (
        "millrace:absent" in cluster.await_reason("ticks", "PodFailing")["conditions"][0]["message"]
    )
    assert worker in map(name_of, cluster.pods("ticks", "main"))
    cluster.edit("ticks", image=cluster.image)
    cluster.await_ready("ticks")
    assert worker not in map(name_of, cluster.pods("ticks", "main"))


def test_a_finite_job_completes_and_keeps_its_dead_letters(cluster: Cluster) -> None:
    cluster.create_claim("mine")
    checkpoint = {"volume": {"claimName": "mine", "onDelete": "Delete"}}
    steps = [
        {"name": "texts", "source": {"values": ["1", "two", "3"]}},
        {"name": "numbers", "select": "cast(value as bigint) as number"},
        {"name": "out", "sink": {"discard": {}}},
    ]
    cluster.apply(job("finite", steps=steps, checkpoint=checkpoint))
    cluster.apply(job("second", checkpoint=checkpoint))
    status = cluster.await_reason("finite", "Completed")
    assert (status["phase"], status["deadLetters"]) == ("Completed", 1)
    assert "finite" in cluster.await_reason("second", "ClaimInUse")["conditions"][0]["message"]
    cluster.kubectl("delete", "streamjob", "second")
    eventually("the workers to go", lambda: not cluster.pods("finite", "main"))

    cluster.kubectl("delete", "pod", name_of(cluster.coordinator("finite")))
    cluster.kubectl(
        "wait", "deploy/finite-coordinator", "--for=condition=Available", "--timeout=2m"
    )
    rejected = ["millrace", "rejected", "--state", "/var/lib/millrace/finite"]
    assert "two" in cluster.kubectl("exec", "deploy/finite-coordinator", "--", *rejected)
    cluster.kubectl("exec", "deploy/finite-coordinator", "--", *rejected, "--clear")
    eventually("a count of 0", lambda: not cluster.get("sj", "finite")["status"]["deadLetters"])
    assert not cluster.pods("finite", "main")
    reasons = [reason for reason, _ in cluster.events("finite") if reason != "Started"]
    assert sorted(reasons) == ["Completed", "DeadLetters"]

    cluster.kubectl("delete", "streamjob", "finite")
    cluster.await_gone("finite")
    assert "deletionTimestamp" not in cluster.get("pvc", "mine")["metadata"]


def config_map(name: str, data: dict[str, str]) -> Object:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def await_printed(cluster: Cluster, name: str, text: str) -> None:
    def logs() -> list[str]:
        return [cluster.kubectl("logs", name_of(pod)) for pod in cluster.pods(name, "main")]

    eventually(f"{name} to print {text}", lambda: any(text in log for log in logs()))


def test_an_edited_config_map_reaches_the_job_like_an_edited_spec(cluster: Cluster) -> None:
    def share(select: str, factor: str) -> None:
        composite = yaml.safe_dump({"steps": [{"name": "compute", "select": select}]})
        cluster.apply(config_map("shared", {"composite": composite, "factor": factor}))

    factor = {"configMapKeyRef": {"name": "shared", "key": "factor"}}
    manifest = job(
        "sharing",
        parameters={"factor": {"type": "bigint", "valueFrom": factor}},
        composites={"c": {"configMapKeyRef": {"name": "shared", "key": "composite"}}},
        steps=[TICKS[0], {"name": "used", "use": {"composite": "c"}}, PRINT],
    )
    cluster.apply(manifest)
    status = cluster.await_reason("sharing", "ConfigMapMissing")
    assert status["phase"] == "Pending" and "shared" in message_of(status)

    share("$factor * 2 as n", "21")
    cluster.await_ready("sharing")
    await_printed(cluster, "sharing", '{"n":42}')
    pods = set(map(name_of, cluster.pods("sharing")))
    share("sqe as n", "21")
    status = cluster.await_reason("sharing", "InvalidSpec")
    assert status["phase"] == "Running" and "in the ConfigMap `shared`" in message_of(status)
    share("$factor * 3 as n", "100")
    await_printed(cluster, "sharing", '{"n":300}')
    assert set(map(name_of, cluster.pods("sharing"))) == pods

    # A new coordinator must tell the next edit from the one that its checkpoint holds.
    cluster.kubectl("delete", "pod", name_of(cluster.coordinator("sharing")))
    share("$factor * 3 as n", "7")
    await_printed(cluster, "sharing", '{"n":21}')
    cluster.await_ready("sharing")


def test_an_edit_brings_in_files_and_secrets_and_shows_no_value(
    installation: Cluster, cluster: Cluster
) -> None:
    salt = "Tr0ub4dor-and-3"
    cluster.apply(job("salted", steps=[TICKS[0], PRINT]))
    cluster.apply(config_map("words", {"a.txt": "north\n"}))
    cluster.create_claim("results")
    cluster.await_ready("salted")
    before = set(map(name_of, cluster.pods("salted")))

    words = {"name": "words", "source": {"file": {"path": "etc/*.txt"}}}
    mixed = {"name": "mixed", "select": "reverse(concat($salt, line)) as text"}
    saved = {"name": "saved", "from": ["mixed"], "sink": {"file": {"path": "opt/results"}}}
    cluster.edit(
        "salted",
        parameters={"salt": {"valueFrom": {"secretKeyRef": {"name": "keys", "key": "salt"}}}},
        files=[
            {"path": "etc", "configMap": "words"},
            {"path": "opt/results", "claim": "results", "writable": True},
        ],
        steps=[TICKS[0], words, mixed, PRINT, saved],
    )
    assert 'secret "keys" not found' in message_of(cluster.await_reason("salted", "MountFailed"))
    assert before < set(map(name_of, cluster.pods("salted"))), "the version before runs on"

    cluster.kubectl("create", "secret", "generic", "keys", f"--from-literal=salt={salt}")
    cluster.await_ready("salted")
    await_printed(cluster, "salted", f"{salt}north"[::-1])

    failing = {"name": "cast", "onError": "fail", "select": "cast(concat(seq, $salt) as int)"}
    checkpoint = {"reset": {"words": "removed", "saved": "removed"}}
    cluster.edit("salted", steps=[TICKS[0], failing, PRINT], checkpoint=checkpoint)
    assert "[secret]" in message_of(cluster.await_reason("salted", "Failed"))
    shown = [
        cluster.kubectl("get", "streamjobs,deployments,pods,configmaps,events", "-oyaml"),
        installation.kubectl("logs", f"deployment/{RELEASE}-controller"),
        *(cluster.kubectl("logs", name_of(pod)) for pod in cluster.pods("salted")),
    ]
    assert not any(salt in text for text in shown)


def test_one_file_logs_in_to_a_broker_here_and_there(millrace: Millrace, cluster: Cluster) -> None:
    passwords = millrace.folder / "passwords"
    execute("mosquitto_passwd", "-b", "-c", passwords, "ada", "hunter2")
    with Mosquitto(cluster.host, [f"password_file {passwords}"]) as broker:
        access = {"url": broker.url, "secretRef": {"name": "$(login)"}}
        relay = [
            {"name": "in", "source": {"mqtt": access | {"topics": ["in"]}, "format": "raw"}},
            {"name": "out", "sink": {"mqtt": access | {"topic": "out"}, "format": "raw"}},
        ]
        manifest = job(
            "relay",
            composites={"relay": {"parameters": {"login": {}}, "steps": relay}},
            steps=[{"name": "all", "use": {"composite": "relay", "with": {"login": "ada"}}}],
        )
        login = {"username": "ada", "password": "hunter2"}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "ada"}}
        file = millrace.folder / "job.yaml"
        file.write_text(yaml.safe_dump_all([manifest, secret | {"stringData": login}]))

        def relays(run: int) -> None:
            broker.await_subscriptions(run)
            with broker.subscribe("out") as inbox:
                broker.publish("in", [f"run {run}"])
                assert inbox.read_first(1)[0].payload == f"run {run}".encode()

        process = millrace.start(file)
        relays(1)
        process.interrupt()
        cluster.kubectl("apply", "-f", str(file))
        relays(2)
        cluster.kubectl("delete", "-f", str(file))
        cluster.await_gone("relay")
        connections = [line for line in broker.log().splitlines() if " as millrace-" in line]
    assert len(connections) >= 4 and all("u'ada'" in line for line in connections)
