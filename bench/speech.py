"""Streams of speech and silence, in the frames that Silero VAD takes."""

from __future__ import annotations

import wave
from pathlib import Path
from typing import Any

import numpy as np
from models import Failure

FOLDER = Path("/usr/share/pocketsphinx/test/data")  # Debian's pocketsphinx-testdata
RATE = 16000
HOP, CONTEXT = 512, 64  # a frame is new samples, after the end of the frame before


def read_recording(path: Path) -> Any:
    """A .raw file is a .wav file's samples without the header."""
    if path.suffix == ".raw":
        return np.fromfile(path, "<i2") / 32768
    with wave.open(str(path)) as file:
        if (file.getframerate(), file.getnchannels(), file.getsampwidth()) != (RATE, 1, 2):
            raise Failure(f"{path} is not one channel of 16 bits at 16 kHz")
        return np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768


def stream(recordings: list[Any], generator: Any) -> Any:
    """Each recording at a level of its own, and then a pause, both over faint noise."""
    parts = []
    for recording in recordings:
        pause = np.zeros(int(RATE * generator.uniform(0.5, 2)))
        part = np.concatenate([recording * generator.uniform(0.3, 1), pause])
        parts.append(part + generator.normal(0, 10 ** generator.uniform(-4, -2.5), len(part)))
    samples = np.concatenate([np.zeros(CONTEXT), *parts]).astype(np.float32)
    return np.lib.stride_tricks.sliding_window_view(samples, CONTEXT + HOP)[::HOP].copy()


def two_streams(folder: Path, seed: int) -> tuple[Any, Any]:
    """One to calibrate on and a longer one to judge on, with no recording in common."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".wav", ".raw"))
    if len(paths) < 2:
        raise Failure(f"{folder} needs two recordings or more; Debian's pocketsphinx-testdata has some")
    generator = np.random.default_rng(seed)
    recordings = [read_recording(paths[index]) for index in generator.permutation(len(paths))]
    known = max(1, 2 * len(paths) // 5)
    return stream(recordings[:known], generator), stream(2 * recordings[known:], generator)
