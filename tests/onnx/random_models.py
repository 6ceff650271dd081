#!/usr/bin/env python3
"""Compares Tenon with ONNX Runtime on seeded random models. A model that fails is cut down to the nodes that matter."""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

import onnx
from drafts import Draft, Step, model_of
from makers import MAKERS
from running import Crash, Refusal, mismatch, run_model, save_case


def fault_in(steps: list[Step], opset: int, options: list[str]) -> str:
    model, inputs, outputs = model_of(steps, opset)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        onnx.save(model, path)
        try:
            actual = run_model(path, {value.name: value.array for value in inputs}, options)
        except (Refusal, Crash) as failure:
            return f"{type(failure).__name__.lower()}: {failure}"
    return mismatch([value.array for value in outputs], actual, slack=300)


def cut_down(steps: list[Step], opset: int, options: list[str]) -> list[Step]:
    for step in reversed(steps):
        rest = [other for other in steps if other is not step]
        if rest and fault_in(rest, opset, options):
            steps = rest
    return steps


def check_seed(seed: int, options: list[str], keep: Path | None = None) -> str:
    """A description of the fault; empty if there is none."""
    draft = Draft(seed)
    draft.grow(MAKERS, draft.between(4, 20))
    if not fault_in(draft.steps, draft.opset, options):
        return ""
    steps = cut_down(draft.steps, draft.opset, options)
    model, inputs, outputs = model_of(steps, draft.opset)
    if keep:
        save_case(keep / str(seed), model, [value.array for value in inputs], [value.array for value in outputs])
    return f"seed {seed}: {fault_in(steps, draft.opset, options)}\n{onnx.printer.to_text(model)[:3000]}"


def write_small_models(seeds: range, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        draft = Draft(seed)
        draft.grow(MAKERS, draft.between(1, 3))
        onnx.save(model_of(draft.steps, draft.opset)[0], folder / f"{seed}.onnx")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options, such as --target, go to `tenon run`.")
    parser.add_argument("--seed", type=int, default=0, help="the first one")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save each failure there, as a case for `tenon test`")
    parser.add_argument("--write", type=Path, metavar="DIR", help="only write small models there, as seeds for fuzzing")
    arguments, options = parser.parse_known_args()
    seeds = range(arguments.seed, arguments.seed + arguments.count)
    if arguments.write:
        write_small_models(seeds, arguments.write)
        return 0
    failed = 0
    for seed in seeds:
        fault = check_seed(seed, options, arguments.keep)
        if fault:
            failed += 1
            print(fault, flush=True)
    print(f"{arguments.count - failed} of {arguments.count} models agree")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
