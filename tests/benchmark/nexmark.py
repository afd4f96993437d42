"""Times the Nexmark examples beside DuckDB, file to file, and checks their rows against it."""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import oracle

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/nexmark"


def cpu_seconds(*command: object) -> float:
    """The user and system time of a command, over all its threads."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime - before.ru_utime + after.ru_stime - before.ru_stime


def time_duckdb(query: str, data: Path) -> float:
    """Less its start-up, which is the same query on an empty file."""

    def on(bids: str) -> float:
        with tempfile.TemporaryDirectory(dir=data) as output:
            return cpu_seconds(sys.executable, oracle.__file__, query, data / bids, output)

    return on("bid.jsonl") - on("empty.jsonl")


def time_millrace(query: str, data: Path, program: Path, check: bool) -> float:
    with tempfile.TemporaryDirectory(dir=data) as scratch:
        output, state = Path(scratch, "output"), Path(scratch, "state")
        settings = ["--set", f"data={data}", "--set", f"output={output}", "--state", state]
        seconds = cpu_seconds(program, "run", EXAMPLES / f"{query}.yaml", *settings)
        if check and (wrong := oracle.count_differences(query, data / "bid.jsonl", output)):
            sys.exit(f"{query}: {wrong} rows differ from DuckDB's")
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the build folder, such as target/release")
    parser.add_argument("--events", type=int, default=5_000_000, help="92%% of them are bids")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="nexmark-") as folder:
        data = Path(folder)
        (data / "empty.jsonl").touch()
        with (data / "bid.jsonl").open("wb") as bids:
            generate = [arguments.programs / "examples/nexmark-bids", str(arguments.events)]
            subprocess.run(generate, stdout=bids, check=True)

        print("| Query | Millrace, CPU s | DuckDB, CPU s | Ratio (range) |\n|---|---|---|---|")
        program = arguments.programs / "millrace"
        for query in oracle.QUERIES:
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
