"""The benchmark's folder outside the checkout: peers, data, and room for each run."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

HOME = Path(os.environ.get("MILLRACE_BENCHMARK_HOME", "/var/tmp/millrace-benchmark")).resolve()


@contextmanager
def scratch() -> Iterator[Path]:
    HOME.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=HOME) as folder:
        yield Path(folder)


def cached(name: str, sources: Iterable[Path], fill: Callable[[Path], object]) -> Path:
    """A folder that is filled once, and anew when its `sources` have changed."""
    version = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    folder = HOME / f"{name}-{version[:8]}"
    if not folder.exists():
        print(f"Making {folder}", file=sys.stderr)
        with scratch() as work:
            unfinished = work / name
            unfinished.mkdir()
            fill(unfinished)
            unfinished.rename(folder)
    return folder
