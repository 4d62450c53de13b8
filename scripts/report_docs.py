"""The report's JSON Schema and its tables of keys, for make_docs.py."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from mpidbg.model.kinds import REGISTRY
from mpidbg.report.schema.document import json_schema

HEADING = "Key", "Type", "Meaning"


def schema_text() -> str:
    return json.dumps(json_schema(), indent=2) + "\n"


def _either(choices: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(choices[:-1]), choices[-1]]))


def _types(schema: dict[str, Any]) -> list[str]:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return [f"[{name}](#{name.lower()})"]
    if "anyOf" in schema:
        return [name for choice in schema["anyOf"] for name in _types(choice)]
    if "const" in schema:
        return [f"`{schema['const']}`"]
    if "enum" in schema:
        return [f"`{word}`" for word in schema["enum"]]
    if inner := schema.get("items") or schema.get("additionalProperties"):
        return [f"{schema['type']} of {_either(_types(inner))}"]
    return schema["type"] if isinstance(schema["type"], list) else [schema["type"]]


def variants() -> Iterator[tuple[str, str]]:
    for kind, declared in sorted(REGISTRY.items()):
        if declared.variants:
            yield f"`{kind}`", _either([f"`{variant}`" for variant in declared.variants])


def objects() -> Iterator[tuple[str, str, list[tuple[str, str, str]]]]:
    """The name, description and rows of each, the whole report first."""
    report = json_schema()
    for name, schema in {"Report": report, **report["$defs"]}.items():
        rows = [
            (f"`{key}`", _either(_types(value)), value["description"])
            for key, value in schema["properties"].items()
        ]
        yield name, schema["description"], rows
