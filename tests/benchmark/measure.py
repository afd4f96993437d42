"""What a command costs.

Linux counts a parent's memory into the peak of its child. So this file, run as a small program of
its own, stands between the benchmark and the command.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Container
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    seconds: float
    """User and system time, over all threads and child processes."""
    wall_seconds: float
    megabytes: float
    """The peak of resident memory."""
    log: str


def measure(*command: object, statuses: Container[int] = (0,)) -> Cost:
    """Runs a command, and exits with its log unless it ends with one of `statuses`."""
    with subprocess.Popen(
        [sys.executable, "-S", __file__, *map(str, command)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
        process_group=0,
    ) as process:
        try:
            report, log = process.communicate()
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    if process.returncode:
        sys.exit(log)
    status, seconds, wall_seconds, megabytes = json.loads(report)
    if status not in statuses:
        sys.exit(f"{log}\n{command[0]} ended with status {status}")
    return Cost(seconds, wall_seconds, megabytes, log)


def _report(command: list[str]) -> None:
    start = time.monotonic()
    output_to_log = [(os.POSIX_SPAWN_DUP2, sys.stderr.fileno(), sys.stdout.fileno())]
    pid = os.posix_spawnp(command[0], command, os.environ, file_actions=output_to_log)
    _, status, usage = os.wait4(pid, 0)
    figures = usage.ru_utime + usage.ru_stime, time.monotonic() - start, usage.ru_maxrss / 1024
    print(json.dumps([os.waitstatus_to_exitcode(status), *figures]))


if __name__ == "__main__":
    _report(sys.argv[1:])
