"""Times the Nexmark examples beside DuckDB, file to file, and checks their rows against it."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import oracle
from measure import measure

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/nexmark"
EVENTS_PER_SECOND = 10_000


def generate(programs: Path, data: Path, events: int, per_second: int = EVENTS_PER_SECOND) -> None:
    data.mkdir(exist_ok=True)
    measure(programs / "examples/nexmark-events", data, events, per_second)


def time_duckdb(query: str, data: Path) -> float:
    """Less its start-up, which is the same query on empty files."""

    def on(tables: Path) -> float:
        with tempfile.TemporaryDirectory(dir=data) as output:
            return measure(sys.executable, oracle.__file__, query, tables, output).seconds

    return on(data) - on(data / "empty")


def time_millrace(query: str, data: Path, program: Path, check: bool) -> float:
    with tempfile.TemporaryDirectory(dir=data) as scratch:
        output, state = Path(scratch, "output"), Path(scratch, "state")
        settings = ["--set", f"data={data}", "--set", f"output={output}", "--state", state]
        seconds = measure(program, "run", EXAMPLES / f"{query}.yaml", *settings).seconds
        if check and (wrong := oracle.compare(query, data, output)[1]):
            sys.exit(f"{query}: {wrong} rows differ from DuckDB's")
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the build folder, such as target/release")
    parser.add_argument("--events", type=int, default=5_000_000, help="92%% of them are bids")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=oracle.QUERIES, default=oracle.QUERIES)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="nexmark-") as folder:
        data = Path(folder)
        generate(arguments.programs, data, arguments.events)
        generate(arguments.programs, data / "empty", 0)

        print("| Query | Millrace, CPU s | DuckDB, CPU s | Ratio (range) |\n|---|---|---|---|")
        program = arguments.programs / "millrace"
        for query in arguments.only:
            rounds = [
                (time_millrace(query, data, program, check=n == 0), time_duckdb(query, data))
                for n in range(arguments.rounds)
            ]
            ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
            ratios = [peer / own for own, peer in rounds]
            spread = f"{statistics.median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})"
            print(f"| {query} | {ours:.2f} | {theirs:.2f} | {spread} |", flush=True)


if __name__ == "__main__":
    main()
