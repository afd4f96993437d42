"""Runs a job through faults on the lab, and checks that no result is lost or repeated."""

import secrets
import signal
import sys

from chaos import trial
from chaos.faults import KINDS
from chaos.options import parser, positive
from chaos.schedule import schedule
from support.cluster import installed

options = parser(__doc__, "kind", KINDS)
options.add_argument("--faults", type=positive, default=200, help="how many (200)")
options.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="(random)")
arguments = options.parse_args()

signal.signal(signal.SIGTERM, signal.default_int_handler)
print(f"Seed {arguments.seed}")
with installed() as home:
    rounds = schedule(arguments.seed, arguments.faults, arguments.only)
    report = trial.run(home, rounds, arguments.seed, arguments.storage)
    print(f"\n{report}")
sys.exit(not report.has_passed)
