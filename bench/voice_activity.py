#!/usr/bin/env python3
"""Quantizes Silero VAD, and counts the frames of a stream on which it decides as the float model does.

Each model carries its own state from frame to frame, so errors can build up. The recordings that judge it are not
those that calibrate it. Options that this script does not know go to `tenon quantize`.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import speech
from models import TENON, Failure, Model
from native import build_model


def run_stream(path: Path, frames: Any) -> tuple[Any, Any]:
    """The probability of speech in each frame, and the state that each frame met."""
    model = Model(path)
    model.describe("native")
    if len(model.inputs) != 2 or len(model.facts["outputs"]) != 2:
        raise Failure(f"{path} should take a frame and a state, and give a probability and a state")
    state = np.zeros_like(list(model.inputs.values())[1])
    probabilities, states = [], []
    with tempfile.TemporaryDirectory() as folder:
        engine = build_model(model, "native", 1, Path(folder))
        for frame in frames:
            engine.feed([frame, state])
            states.append(state.copy())
            engine.repeat(1)
            probability, state[...] = engine.outputs()
            probabilities.append(probability.item())
    return np.array(probabilities), np.array(states)


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("model", type=Path, help="Silero VAD for 16 kHz, as ONNX, with the inputs `input` and `state`")
    add("--speech", type=Path, default=speech.FOLDER, help="recordings at 16 kHz (%(default)s)")
    add("--seed", type=int, default=0, help="chooses the recordings, pauses, levels and noise")
    add("--limit", type=float, default=99, help="the least share of equal decisions, in percent (%(default)s)")
    add("--folder", type=Path, default=Path("build/bench/voice_activity"), help="for the data and the result")
    add("--quantized", type=Path, metavar="MODEL", help="judge this model, rather than quantizing")
    return parser.parse_known_args()


def main() -> int:
    args, quantize_options = parse_arguments()
    known, fresh = speech.two_streams(args.speech, args.seed)
    quantized = args.quantized or args.folder / "quantized.tenon"
    if not args.quantized:
        args.folder.mkdir(parents=True, exist_ok=True)
        files = [args.folder / "calibration_input.npy", args.folder / "calibration_state.npy"]
        np.save(files[0], known)
        np.save(files[1], run_stream(args.model, known)[1])
        command = [TENON, "quantize", args.model, "--calibration", *files, "-o", quantized, *quantize_options]
        if subprocess.run(command, check=False).returncode:
            return 1
    before, after = (run_stream(path, fresh)[0] for path in (args.model, quantized))
    share = 100 * np.mean((before > 0.5) == (after > 0.5))
    print(f"{len(fresh)} frames, {100 * np.mean(before > 0.5):.0f} % of them speech")
    print(f"probabilities differ by {np.abs(before - after).mean():.4f} on average")
    print(f"equal decisions: {share:.2f} % (at least {args.limit:g} %)")
    return 0 if share >= args.limit else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(f"voice_activity.py: {failure}")
