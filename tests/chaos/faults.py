"""The faults. Each undoes what Kubernetes would not, and tells whether it hit what it aims at."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from random import Random

from chaos.job import Job, Pod
from chaos.lab import Brokers, Process, cut_off, powered_off
from chaos.traffic import Feeder, Tail
from support.cluster import CommandFailed, eventually

WIDTHS = 2, 3, 4
HOLD_SECONDS = 1
"""Time for a checkpoint, but not for brokers to miss each other."""
TAKEOVER_SECONDS = 13
"""Time to replace a silent pod, but not for that pod to give up on its own transaction."""

Role = Callable[[Job], list[Pod]]


@dataclass(frozen=True)
class Scene:
    job: Job
    brokers: Brokers
    feeder: Feeder
    tail: Tail

    def progresses(self, seconds: float) -> bool:
        """Whether every topic gets a result of input that is yet to be fed."""
        return self.tail.reaches(self.feeder.count, seconds)

    def victim(self, role: Role, random: Random) -> tuple[Pod, Process]:
        def probe() -> tuple[Pod, Process] | None:
            pods = role(self.job)
            random.shuffle(pods)
            return next(((pod, it) for pod in pods if (it := pod.process())), None)

        return eventually("a pod to strike", probe)

    @contextmanager
    def paused_in_commit(self, process: Process) -> Iterator[int]:
        """Pauses a process after a checkpoint is durable, and before Kafka has its output.

        Chance would seldom hit those milliseconds, so the brokers stand still until the job waits
        for them. Gives the number of results that had been committed by then.
        """
        with ExitStack() as pause:
            with self.brokers.paused():
                time.sleep(HOLD_SECONDS)
                pause.enter_context(process.paused())
                committed = self.tail.count()
            yield committed


def crash(pod: Pod, process: Process) -> None:
    process.kill()
    # Only its first restart comes without a backoff.
    if pod.restarts:
        pod.delete("--force")


def kill(role: Role, scene: Scene, random: Random) -> bool:
    crash(*scene.victim(role, random))
    return True


def delete(role: Role, scene: Scene, random: Random) -> bool:
    pod, _ = scene.victim(role, random)
    pod.delete()
    return True


def pause(role: Role, scene: Scene, random: Random) -> bool:
    """Mostly for less time than it takes to be missed."""
    _, process = scene.victim(role, random)
    with process.paused():
        time.sleep(min(random.expovariate(0.5), 8))
    return True


def crash_before_commit(scene: Scene, random: Random) -> bool:
    """A worker dies with output that only the checkpoint has. Hits if others commit theirs."""
    pod, process = scene.victim(Job.workers, random)
    with scene.paused_in_commit(process) as committed:
        time.sleep(HOLD_SECONDS)
        has_hit = scene.tail.count() > committed
        crash(pod, process)
    return has_hit


def crash_after_commit(scene: Scene, random: Random) -> bool:
    """Kafka commits, and the coordinator and a worker die before a manifest says so."""
    worker = scene.victim(Job.workers, random)
    pod, process = scene.victim(Job.leaders, random)
    with scene.paused_in_commit(process) as committed:
        time.sleep(HOLD_SECONDS)
        has_hit = scene.tail.count() > committed
        crash(*worker)
        crash(pod, process)
    return has_hit


def zombie_worker(scene: Scene, random: Random) -> bool:
    """A worker sleeps in a commit, and goes on with it. Hits if others have taken over by then."""
    _, process = scene.victim(Job.workers, random)
    with scene.paused_in_commit(process):
        has_hit = scene.progresses(TAKEOVER_SECONDS)
    time.sleep(HOLD_SECONDS)
    return has_hit


def zombie_coordinator(scene: Scene, random: Random) -> bool:
    """The same for the coordinator, which wakes up with a manifest to write."""
    pod, process = scene.victim(Job.leaders, random)
    # Without these labels it is replaced, but not killed. Another fault may have deleted it.
    with scene.paused_in_commit(process):
        with suppress(CommandFailed):
            labels = "millrace.dev/job-", "millrace.dev/component-"
            pod.cluster.kubectl("label", "pod", pod.name, *labels)
        has_hit = scene.progresses(TAKEOVER_SECONDS)
    time.sleep(HOLD_SECONDS)
    pod.delete()
    return has_hit


def rescale(scene: Scene, random: Random) -> bool:
    job, before = scene.job, scene.job.width()
    width = random.choice([it for it in WIDTHS if it != before])
    job.cluster.edit(job.name, width=width)
    deadline = time.monotonic() + TAKEOVER_SECONDS
    while len(job.workers()) != width and time.monotonic() < deadline:
        time.sleep(0.3)
    return time.monotonic() < deadline


def kill_broker(scene: Scene, random: Random) -> bool:
    with scene.brokers.killed(random.choice(scene.brokers.numbers)):
        time.sleep(random.uniform(0, 3))
    return True


def busy_node(scene: Scene, random: Random) -> str:
    pod, _ = scene.victim(random.choice([Job.leaders, Job.workers]), random)
    return pod.node


def drain(scene: Scene, random: Random) -> bool:
    node = busy_node(scene, random)
    with scene.job.cluster.cordoned([node]):
        scene.job.drain(node)
    return True


def lose_node(
    outage: Callable[[str], AbstractContextManager[None]], scene: Scene, random: Random
) -> bool:
    """Its pods are replaced at once, as an eviction would later. Hits if the job goes on."""
    node = busy_node(scene, random)
    with scene.job.cluster.cordoned([node]), outage(node):
        scene.job.abandon(node)
        # Pods that are only cut off from the API server work on, so let their successors start.
        time.sleep(4)
        return scene.progresses(TAKEOVER_SECONDS)


@dataclass(frozen=True)
class Kind:
    strike: Callable[[Scene, Random], bool]
    weight: int
    """Slow faults are rare."""
    takes: str | None = None
    """Two faults that take the same thing never run at once."""


KINDS = {
    "kill-worker": Kind(partial(kill, Job.workers), 14),
    "kill-coordinator": Kind(partial(kill, Job.leaders), 8),
    "kill-controller": Kind(partial(kill, Job.controllers), 4),
    "delete-worker": Kind(partial(delete, Job.workers), 12),
    "delete-coordinator": Kind(partial(delete, Job.leaders), 6),
    "delete-controller": Kind(partial(delete, Job.controllers), 4),
    "pause-worker": Kind(partial(pause, Job.workers), 5),
    "pause-coordinator": Kind(partial(pause, Job.leaders), 5),
    "crash-before-commit": Kind(crash_before_commit, 8, "brokers"),
    "crash-after-commit": Kind(crash_after_commit, 6, "brokers"),
    "zombie-worker": Kind(zombie_worker, 4, "brokers"),
    "zombie-coordinator": Kind(zombie_coordinator, 2, "brokers"),
    "kill-broker": Kind(kill_broker, 2, "brokers"),
    "rescale": Kind(rescale, 10, "width"),
    "drain": Kind(drain, 3, "node"),
    "kill-node": Kind(partial(lose_node, powered_off), 2, "node"),
    "partition": Kind(partial(lose_node, cut_off), 2, "node"),
    "partition-api": Kind(partial(lose_node, partial(cut_off, reach="api")), 3, "node"),
}
