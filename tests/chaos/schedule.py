"""Which faults strike when. The seed fixes that, though not what the job is doing just then."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from chaos.faults import KINDS

IMPATIENT = 0.2
"""The share of rounds that do not wait for the job to recover."""
LONGEST_DELAY_SECONDS = 0.5
"""A checkpoint interval."""


@dataclass(frozen=True)
class Fault:
    kind: str
    delay: float
    seed: int
    """For its own choices, such as the victim."""


@dataclass(frozen=True)
class Round:
    faults: list[Fault]
    """They run at the same time."""
    awaits_progress: bool
    """Otherwise the next round strikes a job that is still recovering."""


def schedule(seed: int, count: int, kinds: Sequence[str], pairing: float = 0.35) -> list[Round]:
    """Has each kind if `count` allows it. With the chance `pairing`, a fault joins the last."""
    random = Random(seed)
    drawn = random.sample(kinds, min(count, len(kinds)))
    drawn += random.choices(kinds, [KINDS[it].weight for it in kinds], k=count - len(drawn))
    random.shuffle(drawn)

    rounds: list[Round] = []
    for kind in drawn:
        fault = Fault(kind, random.uniform(0, LONGEST_DELAY_SECONDS), random.getrandbits(32))
        if rounds and random.random() < pairing and can_join(rounds[-1], kind):
            rounds[-1].faults.append(fault)
        else:
            rounds.append(Round([fault], random.random() >= IMPATIENT))
    return rounds


def can_join(round_: Round, kind: str) -> bool:
    takes = KINDS[kind].takes
    first, *others = round_.faults
    return not others and (takes is None or takes != KINDS[first.kind].takes)
