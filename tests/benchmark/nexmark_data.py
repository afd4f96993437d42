"""Nexmark's people, auctions and bids, as folders with a file of JSON lines for each."""

import os
import re
from contextlib import ExitStack
from pathlib import Path
from shutil import copytree

from cache import cached
from measure import measure
from support.program import BINARY

GENERATOR = os.environ.get("NEXMARK_GENERATOR", BINARY.parent / "examples/nexmark-events")
SOURCES = Path(__file__), Path(__file__).with_name("nexmark_events.rs")
PARTS = 4
HOT_AUCTION = 1
"""No bid has it otherwise."""


def generated(events: int, per_second: int) -> Path:
    """In order of time, with `per_second` events in each second of it. 92% of them are bids."""
    name = f"nexmark-{events}-{per_second}"
    return cached(name, SOURCES, lambda folder: measure(GENERATOR, folder, events, per_second))


def nothing() -> Path:
    return generated(0, 1)


def dealt(data: Path, has_hot_key: bool) -> Path:
    """A glob of folders that share out the bids. With a hot key, half are for one auction."""

    def deal(folder: Path) -> None:
        with ExitStack() as files:
            parts = [
                files.enter_context(_new_bids(folder / str(n)).open("wb")) for n in range(PARTS)
            ]
            for number, bid in enumerate(files.enter_context((data / "bid.jsonl").open("rb"))):
                turn, part = divmod(number, PARTS)
                is_hot = has_hot_key and turn % 2
                parts[part].write(with_field(bid, b"auction", HOT_AUCTION) if is_hot else bid)

    return cached(f"{data.name}-{'hot' if has_hot_key else 'dealt'}", SOURCES, deal) / "*"


def with_field(line: bytes, name: bytes, value: int) -> bytes:
    """Replaces an integer, much faster than decoding the line would."""
    return re.sub(rb'"%b":\d+' % name, b'"%b":%d' % (name, value), line, count=1)


def write_bids(folder: Path, bids: list[bytes]) -> None:
    _new_bids(folder).write_bytes(b"\n".join(bids))


def _new_bids(folder: Path) -> Path:
    """Makes a folder of empty tables, and names that of the bids."""
    return copytree(nothing(), folder) / "bid.jsonl"
