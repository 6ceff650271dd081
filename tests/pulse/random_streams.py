#!/usr/bin/env python3
"""Checks that random temporal models give the same results with --pulse as on each whole window.

The windows are made here. Integers must be equal, and so must the bits of floats under --interpret.
"""

from __future__ import annotations

import argparse
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from temporal_models import Draft, Input, draw_model

TENON = Path(os.environ.get("TENON", Path(__file__).resolve().parents[2] / "build/tenon")).resolve()
FLOAT_TOLERANCE = 1e-4  # of an output's largest value


class Fault(Exception):
    pass


def tenon(folder: Path, *words: str) -> str:
    done = subprocess.run([TENON, *words], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Fault(f"tenon {' '.join(words)}: status {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def pulse_shape(port: Input, frames: int) -> list[int]:
    return [frames * port.rate if axis == port.axis else size for axis, size in enumerate(port.shape)]


def pulse_options(draft: Draft, frames: int) -> list[str]:
    return [f"--pulse={x.name}={'x'.join(map(str, pulse_shape(x, frames)))}" for x in draft.inputs if x.axis]


def choose_frames(folder: Path, draft: Draft, model: str) -> int:
    """Any number; if that is refused, the one that the message suggests. 0 if the period is longer than a window."""
    most = min((x.shape[x.axis] - 1) // x.rate for x in draft.inputs if x.axis)
    frames = min(draft.random.choice([1, 1, 1, 2, 3]) * draft.random.choice([1, draft.period, draft.period]), most)
    try:
        tenon(folder, "opt", model, "--pass=default", *pulse_options(draft, frames))
    except Fault as refusal:
        suggestion = re.search(r"must be a multiple of (\d+)", str(refusal))
        if frames % draft.period == 0 or not (suggestion or draft.period > most):
            raise
        return int(suggestion[1]) if suggestion else 0
    return frames


def write_streams(folder: Path, draft: Draft, frames: int, seed: int) -> None:
    """Enough steps for every ring to go round."""
    generator = np.random.default_rng(seed)
    steps = max(x.shape[x.axis] // (frames * x.rate) for x in draft.inputs if x.axis) + 4
    for port in draft.inputs:
        shape = [steps, *pulse_shape(port, frames)]
        pulses: Any = generator.normal(size=shape).astype("f4")
        window: Any = np.zeros(port.shape, "f4")
        if draft.is_quantized:
            pulses, window = generator.integers(-128, 128, shape, "i1"), np.full(port.shape, port.zero_point, "i1")
        windows = []
        for pulse in pulses:
            if port.axis:
                older = np.split(window, [pulse.shape[port.axis]], port.axis)[1]
            windows.append(window := np.concatenate([older, pulse], port.axis) if port.axis else pulse)
        np.save(folder / f"pulses_{port.name}.npy", pulses)
        np.save(folder / f"windows_{port.name}.npy", np.stack(windows))


def compare(folder: Path, draft: Draft, is_exact: bool) -> None:
    for k in range(len(draft.outputs)):
        whole, pulsed = (np.load(folder / kind / f"output_{k}.npy") for kind in ("windows", "pulses"))
        if whole.shape != pulsed.shape:
            raise Fault(f"output {k} has the shape {pulsed.shape}, not {whole.shape}")
        if is_exact or whole.dtype.kind != "f":
            agrees = whole.tobytes() == pulsed.tobytes()
        else:
            agrees = np.allclose(pulsed, whole, rtol=0, atol=FLOAT_TOLERANCE * max(np.abs(whole).max(), 1))
        if not agrees:
            raise Fault(f"output {k} differs, first at {np.argwhere(whole != pulsed)[:1].tolist()}")


def check_model(folder: Path, seed: int, options: list[str]) -> None:
    draft = draw_model(seed)
    model = "m.tenon"
    (folder / model).write_text(draft.text())
    if seed % 4 == 1 and "state " not in draft.text():  # so that its convolutions have their channels first
        tenon(folder, "opt", model, "-o", model := "m.onnx")
    frames = choose_frames(folder, draft, model)
    if not frames:
        raise Fault("no pulse suits it")
    write_streams(folder, draft, frames, seed)
    favor = [f"--favor={random.Random(seed).choice(['speed', 'speed', 'ram'])}"]
    for kind, words in ("windows", ["--interpret"]), ("pulses", [*pulse_options(draft, frames), *favor, *options]):
        tenon(folder, "run", model, *(f"{kind}_{x.name}.npy" for x in draft.inputs), "-o", kind, *words)
    compare(folder, draft, is_exact="--interpret" in options)


def check_seed(seed: int, options: list[str], keep: Path | None = None) -> str:
    """A description of the fault; empty if there is none."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            check_model(Path(folder), seed, options)
        except Fault as fault:
            if keep:
                shutil.copytree(folder, keep / str(seed), dirs_exist_ok=True)
            return f"seed {seed}: {fault}"
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to the pulsed `tenon run`.")
    parser.add_argument("--seed", type=int, default=0, help="the first one")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save each failure's files there")
    arguments, options = parser.parse_known_args()
    failed = 0
    for seed in range(arguments.seed, arguments.seed + arguments.count):
        fault = check_seed(seed, options, arguments.keep)
        if fault:
            failed += 1
            print(fault, flush=True)
    print(f"{arguments.count - failed} of {arguments.count} models agree")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
