#!/usr/bin/env python3
"""Cuts every model under some folders short at many places. Each cut must compile, or be refused by name."""

from __future__ import annotations

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from measure import measure

EXTENSIONS = {".tenon", ".tflite", ".onnx"}


def cut_sizes(size: int, count: int) -> list[int]:
    """Headers and trailers are where the structure is, so some cuts lie close to each end."""
    near = [3**power for power in range(count // 10) if 3**power < size]
    spread = count - 2 * len(near)
    return [*near, *(size * (i + 1) // (spread + 1) for i in range(spread)), *(size - each for each in near)]


def check_model(model: Path, count: int, options: list[str]) -> Counter[str]:
    tally: Counter[str] = Counter()
    whole = model.read_bytes()
    with tempfile.TemporaryDirectory() as scratch:
        for neighbour in model.parent.iterdir():  # its weights
            if neighbour.is_file():
                shutil.copyfile(neighbour, Path(scratch, neighbour.name))
        cut = Path(scratch, model.name)
        for size in cut_sizes(len(whole), count):
            cut.write_bytes(whole[:size])
            outcome = measure("compile", cut, "-o", Path(scratch, "out"), *options)
            if outcome.status == 0:
                tally["compiled"] += 1
            elif outcome.status == 1 and model.name in outcome.message:
                tally["refused"] += 1
            else:
                tally["failed"] += 1
                print(f"FAIL {model}, cut to {size} bytes: status {outcome.status}\n{outcome.message}", flush=True)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `tenon compile`.")
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--cuts", type=int, default=50, help="for each model")
    arguments, options = parser.parse_known_args()
    models = sorted(file for folder in arguments.folders for file in folder.rglob("*") if file.suffix in EXTENSIONS)
    tally = sum((check_model(model, arguments.cuts, options) for model in models), Counter[str]())
    print(f"{len(models)} models: {tally['refused']} cuts were refused, and {tally['compiled']} compiled")
    print(f"{tally['refused'] + tally['compiled']} passed, {tally['failed']} failed")
    return 1 if tally["failed"] or not models else 0


if __name__ == "__main__":
    sys.exit(main())
