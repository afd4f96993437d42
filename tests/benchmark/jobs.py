"""Millrace's side: the Nexmark examples, connected to files or topics."""

import json
from pathlib import Path
from typing import Any

import yaml
from support.program import BINARY, ROOT

Spec = dict[str, Any]

EXAMPLES = ROOT / "examples/nexmark"


def _example(query: str) -> Spec:
    spec: Spec = yaml.safe_load((EXAMPLES / f"{query}.yaml").read_text())["spec"]
    return spec


def on_files(query: str, data: Path, output: Path) -> Spec:
    spec = _example(query)
    spec["parameters"]["data"]["value"] = str(data)
    spec["parameters"]["output"]["value"] = str(output)
    return spec


def on_kafka(query: str, brokers: list[str], bids: str, output: str, **reading: str) -> Spec:
    """For a query that reads nothing but bids."""
    steps = _example(query)["steps"]
    source = steps[0]["source"]
    del source["file"]
    source["kafka"] = {"brokers": brokers, "topics": [bids]} | reading
    steps[-1]["sink"] = {"kafka": {"brokers": brokers, "topic": output}}
    return {"steps": steps}


def written(spec: Spec, work: Path) -> Path:
    head = {"apiVersion": "millrace.dev/v1alpha1", "kind": "StreamJob", "metadata": {"name": "job"}}
    file = work / "job.yaml"
    file.write_text(json.dumps(head | {"spec": spec}))
    return file


def command(spec: Spec, work: Path, program: Path = BINARY) -> list[object]:
    return [program, "run", written(spec, work), "--fresh", "--state", work / "state"]
