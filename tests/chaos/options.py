"""What the command lines of the chaos test and the gap benchmark share."""

import argparse
from collections.abc import Collection

from chaos.storage import STORAGES


def parser(description: str | None, what: str, names: Collection[str]) -> argparse.ArgumentParser:
    """Has `--storage`, and `--only` to choose among `names`."""

    def some(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(names):
            raise argparse.ArgumentTypeError(f"no such {what}: {', '.join(sorted(unknown))}")
        return text.split(",")

    options = argparse.ArgumentParser(description=description)
    options.add_argument("--storage", choices=STORAGES, default="rwo", help="for checkpoints")
    options.add_argument(
        "--only",
        type=some,
        default=list(names),
        metavar=f"{what.upper()},..",
        help=", ".join(names),
    )
    return options


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)
