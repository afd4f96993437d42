"""What befalls the job in gaps.py. Entering an event sees it through, and leaving it undoes it."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from chaos.faults import crash
from chaos.job import Job
from chaos.lab import cut_off, lab, powered_off
from chaos.traffic import now_ms
from support.cluster import eventually

Cause = Callable[[Job], AbstractContextManager[None]]


@dataclass(frozen=True)
class Event:
    cause: Cause
    target_seconds: int | None
    width: int = 2
    """Before it."""
    is_exactly_once: bool = False


@contextmanager
def nothing(_: Job) -> Iterator[None]:
    time.sleep(5)
    yield


def rescale(width: int) -> Cause:
    @contextmanager
    def cause(job: Job) -> Iterator[None]:
        job.cluster.edit(job.name, width=width)
        job.await_settled()
        yield

    return cause


@contextmanager
def upgrade(job: Job) -> Iterator[None]:
    image = f"millrace:upgrade-{now_ms()}"
    lab("tag", job.cluster.image, image)
    job.cluster.edit(job.name, image=image)
    job.await_settled()
    yield


@contextmanager
def kill_worker(job: Job) -> Iterator[None]:
    """Lasts until the worker is back, as that may move channels once more."""
    before = job.workers()
    process = before[0].process()
    assert process, f"{before[0].name} has ended by itself"
    crash(before[0], process)
    eventually("the worker to come back", lambda: set(job.workers()) - set(before))
    job.await_settled()
    yield


def coordinator_node(job: Job) -> str:
    return job.leaders()[0].node


def worker_node(job: Job) -> str:
    """One that has a worker and not the coordinator, as `spread` provides."""
    return min({pod.node for pod in job.workers()} - {coordinator_node(job)})


def spread(job: Job) -> None:
    node, workers = coordinator_node(job), job.workers()
    if all(pod.node == node for pod in workers):
        with job.cluster.cordoned([node]):
            job.cluster.kubectl("delete", "pod", workers[0].name)
            job.await_settled()


def drain(node_of: Callable[[Job], str]) -> Cause:
    @contextmanager
    def cause(job: Job) -> Iterator[None]:
        node = node_of(job)
        with job.cluster.cordoned([node]):
            job.drain(node)
            job.await_settled()
            yield

    return cause


EVENTS = {
    "none": Event(nothing, None),
    "scale-up": Event(rescale(4), 1),
    "scale-down": Event(rescale(2), 1, width=4),
    "upgrade": Event(upgrade, 1),
    "drain-worker": Event(drain(worker_node), 1),
    "drain-coordinator": Event(drain(coordinator_node), 1),
    "worker-killed": Event(kill_worker, 3),
    "node-dead": Event(lambda job: powered_off(worker_node(job)), 10),
    "node-cut-off": Event(lambda job: cut_off(worker_node(job)), 10),
    "none-exactly-once": Event(nothing, None, is_exactly_once=True),
    "coordinator-node-dead": Event(
        lambda job: powered_off(coordinator_node(job)), 15, is_exactly_once=True
    ),
}
