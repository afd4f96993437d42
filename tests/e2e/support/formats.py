"""Jobs that only change the format of their rows, and other implementations of those formats."""

import importlib.resources
import io
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import fastavro
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_tools import protoc
from support.program import Row

PRINT: Row = {"print": {}}


def copying(source: Row, sink: Row = PRINT, *between: Row) -> str:
    """The spec of a job from `source` to `sink`."""
    steps = [{"source": source}, *between, {"sink": sink}]
    named = [{"name": f"step{number}"} | step for number, step in enumerate(steps)]
    return f"checkpoint: {{interval: 50ms}}\nsteps: {json.dumps(named)}"


def parts(directory: Path) -> list[Path]:
    return sorted(directory.glob("[!.]*"))


def record(name: str, /, **fields: Any) -> Row:
    """An Avro record. A field is its type, or a pair of that and its other attributes."""
    pairs = {key: kind if isinstance(kind, tuple) else (kind, {}) for key, kind in fields.items()}
    listed = [{"name": key, "type": kind} | more for key, (kind, more) in pairs.items()]
    return {"type": "record", "name": name, "fields": listed}


def avro_file(schema: Row, rows: Iterable[Row], **options: Any) -> bytes:
    out = io.BytesIO()
    fastavro.writer(out, schema, rows, **options)
    return out.getvalue()


def avro_datum(schema: Row, row: Row) -> bytes:
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, row)
    return out.getvalue()


def avro_rows(directory: Path) -> list[Any]:
    files = (io.BytesIO(part.read_bytes()) for part in parts(directory))
    return [row for file in files for row in fastavro.reader(file)]


def proto_class(folder: Path, name: str, text: str, imports: dict[str, str] | None = None) -> Any:
    """The class that Google's compiler and library make of a message."""
    for file, content in ({"main.proto": text} | (imports or {})).items():
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_text(content)
    standard, compiled = importlib.resources.files("grpc_tools") / "_proto", folder / "compiled"
    arguments = [f"-I{folder}", f"-I{standard}", "--include_imports", f"-o{compiled}", "main.proto"]
    assert protoc.main(["protoc", *arguments]) == 0
    pool = descriptor_pool.DescriptorPool()
    for descriptor in descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes()).file:
        pool.Add(descriptor)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
