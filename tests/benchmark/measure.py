"""What a command costs."""

import os
import subprocess
import sys
from dataclasses import dataclass


@dataclass
class Cost:
    seconds: float
    """User and system time, over all threads."""
    megabytes: float
    """The peak of resident memory. Linux counts the caller's too, so that must be small."""
    log: str


def measure(*command: object) -> Cost:
    """Runs a command, and exits with its log if it fails."""
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        log = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(log)
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, log)
