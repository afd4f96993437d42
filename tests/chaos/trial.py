"""One run: feeds the job, strikes it, lets it finish and judges its output."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from string import Template

import yaml
from chaos import checker, evidence
from chaos.checker import Finding
from chaos.faults import KINDS, Scene
from chaos.job import deployed
from chaos.lab import own_brokers
from chaos.report import Blow, Report
from chaos.schedule import Fault, Round
from chaos.storage import Storage, provided
from chaos.traffic import Feeder, Tail
from chaos.workload import INPUTS, PARTITIONS, RATE, Workload, closing_records
from support.brokers import Kafka
from support.cluster import Cluster, Object

OUTPUTS = "sums", "paid", "shares"
RECOVERY_SECONDS = 90
QUIET_SECONDS = 3
"""Many checkpoint intervals, so that a repeat would have shown."""


def run(home: Cluster, rounds: list[Round], seed: int, storage_kind: str) -> Report:
    report = Report()
    with own_brokers(3) as brokers, provided(storage_kind) as storage:
        kafka = brokers.kafka
        for topic in *INPUTS, *OUTPUTS:
            kafka.topic(PARTITIONS, name=topic)
        feeder, tail = Feeder(kafka, RATE, Workload(seed).records), Tail(kafka, OUTPUTS)
        with deployed(home, manifest(kafka, storage), *storage.objects) as job:
            scene = Scene(job, brokers, feeder, tail)
            with feeder.running(every=0.25), tail.running():
                assert scene.progresses(RECOVERY_SECONDS), "the job gives no output"
                play(scene, rounds, report)
            time.sleep((checker.WITHIN_MS + checker.WINDOW_MS + checker.LAG_MS) / 1000)
            feeder.write(closing_records())
            report.findings = judge(scene, storage)
            report.blocked = evidence.blocked_partitions(kafka, [*OUTPUTS, "millrace-progress"])
            report.logs = job.keep_logs()
    if report.has_passed:
        shutil.rmtree(report.logs)
    return report


def manifest(kafka: Kafka, storage: Storage) -> Object:
    template = Template(Path(__file__).with_name("job.yaml").read_text())
    job: Object = yaml.safe_load(template.substitute(brokers=json.dumps(kafka.pod_brokers)))
    job["spec"]["checkpoint"] |= storage.checkpoint
    return job


def play(scene: Scene, rounds: list[Round], report: Report) -> None:
    def strike(fault: Fault) -> bool:
        time.sleep(fault.delay)
        return KINDS[fault.kind].strike(scene, Random(fault.seed))

    for round_ in rounds:
        scene.job.keep_logs()
        clock, start, fed = time.strftime("%X"), time.monotonic(), scene.feeder.count
        with ThreadPoolExecutor() as pool:
            hits = list(pool.map(strike, round_.faults))
        if round_.awaits_progress or round_ is rounds[-1]:
            report.has_stalled = not scene.progresses(RECOVERY_SECONDS)
        seconds = time.monotonic() - start
        kinds = [fault.kind for fault in round_.faults]
        report.blows += [Blow(kind, hit, seconds) for kind, hit in zip(kinds, hits, strict=True)]
        report.progress.append(scene.tail.reaches(fed, 0))
        print(f"{clock} {len(report.blows):4} {' + '.join(kinds)}: {seconds:.1f} s", flush=True)
        if report.has_stalled:
            print(scene.job.cluster.kubectl("get", "streamjobs,pods", "-owide"))
            return


def judge(scene: Scene, storage: Storage) -> dict[str, Finding]:
    """Waits a while for results that are missing, and then for any too many."""
    kafka, job = scene.brokers.kafka, scene.job
    expected = checker.expect(*(evidence.committed(kafka, topic) for topic in INPUTS))

    def findings() -> dict[str, Finding]:
        texts = {it: [m.value for m in evidence.committed(kafka, it)] for it in OUTPUTS}
        texts["files"] = evidence.finished_files(job.volume("files"))
        texts["dead letters"] = storage.read(job, "dead-letters")
        written = {name: evidence.rows_of(it) for name, it in texts.items()}
        for letter in written["dead letters"]:
            del letter["reason"]
        return checker.check(expected, written)

    deadline = time.monotonic() + RECOVERY_SECONDS / 3
    while any(it.lost for it in findings().values()) and time.monotonic() < deadline:
        time.sleep(1)
    time.sleep(QUIET_SECONDS)
    return findings()
