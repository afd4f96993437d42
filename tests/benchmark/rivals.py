"""The peers' side: installs what is in `peers`, and gives the commands that run it."""

import os
import sys
from pathlib import Path

import oracle
from cache import cached
from measure import measure

MILLRACE, FLINK, STREAMS, DUCKDB = "Millrace", "Flink", "Kafka Streams", "DuckDB"
PEERS = {"flink": FLINK, "streams": STREAMS, "duckdb": DUCKDB}
"""By their names on the command line."""

SOURCES = Path(__file__).with_name("peers")
COPY_LIBRARIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
# The serial collector takes the least CPU time. The heap holds q20's bids, and only the part of it
# that is touched counts as memory.
TUNING = "-XX:+UseSerialGC -Xms8g -Xmx8g -Xmn256m -XX:+UseTransparentHugePages"
OPENED_TO_FLINK = """lang util util.concurrent util.concurrent.atomic util.concurrent.locks
    net io nio time text"""


def duckdb(script: str, output: Path) -> list[object]:
    return [sys.executable, oracle.__file__, script, output]


def flink_on_files(query: str, data: Path, output: Path, work: Path) -> list[object]:
    return [*_flink(query, work), "files", data, output]


def flink_on_kafka(
    query: str, brokers: list[str], bids: str, output: str, work: Path
) -> list[object]:
    return [*_flink(query, work), "kafka", ",".join(brokers), bids, output]


def streams(
    query: str, brokers: list[str], bids: str, output: str, count: int, work: Path
) -> list[object]:
    return [*_java(work), "StreamsQuery", query, work, ",".join(brokers), bids, output, count]


def _flink(query: str, work: Path) -> list[object]:
    return [*_java(work), "FlinkQuery", SOURCES / "flink", query, work]


def _java(work: Path) -> list[object]:
    opened = (f"--add-opens=java.base/java.{name}=ALL-UNNAMED" for name in OPENED_TO_FLINK.split())
    return ["java", *TUNING.split(), *opened, f"-Djava.io.tmpdir={work}", "-cp", _class_path()]


def _class_path() -> str:
    pom, programs = SOURCES / "pom.xml", sorted(SOURCES.glob("*.java"))

    def download(folder: Path) -> None:
        places = f"-DoutputDirectory={folder}", f"-DmarkersDirectory={folder}/markers"
        measure("mvn", "--quiet", "--batch-mode", "--file", pom, COPY_LIBRARIES, *places)

    def build(folder: Path) -> None:
        measure("javac", "-proc:none", "-d", folder, "-cp", libraries, *programs)

    libraries = cached("libraries", [pom], download) / "*"
    classes = cached("classes", [pom, *programs], build)
    return os.pathsep.join(map(str, (classes, SOURCES / "resources", libraries)))
