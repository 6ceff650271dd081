"""Reads JSON from standard input, and checks that it has every key and type that the given file lists."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

KINDS = {bool: "boolean", int: "integer", float: "number", str: "string", list: "list", dict: "object"}


def keys(value: object, path: str) -> Iterator[str]:
    yield f"{path or '.'} {KINDS.get(type(value), 'null')}"
    if isinstance(value, dict):
        for key, item in value.items():
            yield from keys(item, f"{path}.{key}")
    if isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")


found = set(keys(json.load(sys.stdin), ""))
found |= {key.replace(" integer", " number") for key in found}
missing = [key for key in Path(sys.argv[1]).read_text().splitlines() if key not in found]
if missing:
    sys.exit(f"missing: {missing}")
