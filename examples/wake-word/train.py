#!/usr/bin/env python3
"""Trains network.tenon to spot one word, and writes weights.npz and calibration.npy.

All the speech is espeak-ng's. A label comes from the text that was said, and from where this script put the sound.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from speech import RATE, Sound, as_samples, say

Floats: TypeAlias = NDArray[np.float32]
Places: TypeAlias = NDArray[np.int64]

FRAME, HOP, BANDS, FRAMES = 512, 320, 24, 40  # as in features.tenon and network.tenon
ACCENTS = ["en-us", "en-gb", "en-gb-scotland", "en-gb-x-rp", "en-029"]
SPEAKERS = ["m1", "m2", "m3", "m4", "m5", "m6", "f1", "f2", "f3", "f4"]
OTHER_WORDS = Path(__file__).with_name("other_words.txt").read_text().split()
VOICES, OTHERS_PER_VOICE, REPEATS = 50, 24, 5
STEPS, SHARE_OF_BATCH, CALIBRATION_WINDOWS = 1200, 48, 200


class Layer(NamedTuple):
    name: str
    outputs: int
    size: int
    stride: int


LAYERS = [Layer("sounds", 24, 4, 2), Layer("syllables", 16, 5, 1), Layer("word", 1, 15, 1)]


def make_speech(word: str, random: np.random.Generator) -> tuple[Sound, list[int]]:
    """Many voices, at many levels and over noise, and the samples at which the word ends."""
    others = [other for other in OTHER_WORDS if other != word.lower()]
    parts, ends, length = [], [], 0
    for i in range(VOICES):
        words = [word, *random.choice(others, OTHERS_PER_VOICE, replace=False)]
        voice = f"{random.choice(ACCENTS)}+{SPEAKERS[i % len(SPEAKERS)]}"
        sounds = say(words, voice, int(random.integers(135, 200)), int(random.integers(25, 75)))
        for k in random.permutation([0] * REPEATS + list(range(1, len(words)))):
            pause: Sound = np.zeros(int(RATE * random.choice([0.02, 0.1, 0.3, 0.9])), np.float32)
            part = np.concatenate([pause, sounds[k] * np.float32(10 ** random.uniform(-1.3, -0.1))])
            noise = random.standard_normal(len(part), np.float32) * np.float32(10 ** random.uniform(-4, -2))
            parts.append(part + noise)
            length += len(part)
            if k == 0:
                ends.append(length)
    return np.concatenate(parts), ends


def features_of(sound: Sound, tenon: str) -> Floats:
    """Tenon runs the firmware's own front end, so that training cannot see other features than the board."""
    piece = 99 * HOP + FRAME
    pieces = sliding_window_view(as_samples(sound), piece)[:: 100 * HOP, None]
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/pieces.npy", pieces)
        front_end = Path(__file__).with_name("features.tenon")
        words = ["run", str(front_end), f"{folder}/pieces.npy", "--size", f"count={piece}", "-o", folder]
        subprocess.run([tenon, *words], stdout=subprocess.DEVNULL, check=True)
        return np.load(f"{folder}/output_0.npy").reshape(-1, BANDS)


def label(window_count: int, ends: list[int]) -> tuple[Places, Places]:
    """The windows that end up to 0.2 s after the word, and those that hold no more than a part of it."""
    window_ends: Places = (np.arange(window_count) + FRAMES - 1) * HOP + FRAME
    with_word: NDArray[np.bool_] = np.zeros(window_count, bool)
    near_word = with_word.copy()
    for end in ends:
        seconds_after = (window_ends - end) / RATE
        with_word |= (seconds_after >= 0) & (seconds_after < 0.2)
        near_word |= (seconds_after > -0.15) & (seconds_after < 0.45)
    return np.flatnonzero(with_word), np.flatnonzero(~near_word)


def forward(weights: list[Floats], x: Floats) -> tuple[Floats, list[Floats]]:
    """The logits, and what each layer read, as [batch, places, size, channels]."""
    seen = []
    for layer, kernel, bias in zip(LAYERS, weights[::2], weights[1::2]):
        patches = sliding_window_view(x, layer.size, axis=1)[:, :: layer.stride].swapaxes(2, 3).copy()
        seen.append(patches)
        sums = np.tensordot(patches, kernel, ((2, 3), (1, 2))) + bias
        x = np.maximum(sums, 0)
    return sums.ravel(), seen


def backward(weights: list[Floats], seen: list[Floats], slope: Floats) -> list[Floats]:
    """The gradient of each weight, given that of the logits."""
    gradients: list[Floats] = []
    slope = slope.reshape(-1, 1, 1)
    for i in reversed(range(len(LAYERS))):
        gradients[:0] = np.tensordot(slope, seen[i], ((0, 1), (0, 1))), slope.sum((0, 1))
        if i:
            by_patch = np.tensordot(slope, weights[2 * i], 1) * (seen[i] > 0)
            slope = np.zeros((len(slope), seen[i - 1].shape[1], LAYERS[i - 1].outputs), np.float32)
            for k in range(LAYERS[i].size):
                slope[:, k :: LAYERS[i].stride][:, : by_patch.shape[1]] += by_patch[:, :, k]
    return gradients


def train(windows: Floats, with_word: Places, without: Places, random: np.random.Generator) -> list[Floats]:
    """By Adam. Of the windows without the word, those that were mistaken for it are drawn more often."""
    weights: list[Floats] = []
    for layer, inputs in zip(LAYERS, [BANDS, *(layer.outputs for layer in LAYERS)]):
        kernel = random.normal(0, (layer.size * inputs) ** -0.5, (layer.outputs, layer.size, inputs))
        weights += kernel.astype(np.float32), np.zeros(layer.outputs, np.float32)
    means, squares = ([np.zeros_like(weight) for weight in weights] for _ in range(2))
    wanted: Floats = np.repeat(np.array([1, 0, 0], np.float32), SHARE_OF_BATCH)
    hard = without
    for step in range(STEPS):
        if step % 200 == 199:
            scores = np.concatenate([forward(weights, windows[part])[0] for part in np.array_split(without, 100)])
            hard = without[np.argsort(-scores, kind="stable")[: len(without) // 50]]
        batch = np.concatenate([random.choice(places, SHARE_OF_BATCH) for places in (with_word, without, hard)])
        tilt = random.normal(0, 0.1, (len(batch), 1, BANDS)).astype(np.float32)  # as another microphone would give
        logits, seen = forward(weights, windows[batch] + tilt)
        chances = (1 + np.tanh(logits / 2)) / 2
        rate = 0.005 * min(step / 50, 1 - step / STEPS)
        for weight, mean, square, gradient in zip(weights, means, squares, backward(weights, seen, chances - wanted)):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            weight -= rate * (mean / (np.sqrt(square) + 1e-6) + 0.1 * weight)
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", help="in English, and under 0.8 s long")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tenon", default="tenon")
    args = parser.parse_args()
    random = np.random.default_rng(0)
    sound, ends = make_speech(args.word, random)
    windows = sliding_window_view(features_of(sound, args.tenon), FRAMES, axis=0).swapaxes(1, 2)
    with_word, without = label(len(windows), ends)
    weights = train(windows, with_word, without, random)

    names = [f"{layer.name}.{part}" for layer in LAYERS for part in ("kernel", "bias")]
    np.savez(args.folder / "weights.npz", **dict(zip(names, weights)))
    typical = [random.choice(places, CALIBRATION_WINDOWS // 2) for places in (with_word, without)]
    np.save(args.folder / "calibration.npy", windows[np.concatenate(typical)])
    print(f"trained on {len(sound) / RATE / 60:.0f} minutes of speech, which say '{args.word}' {len(ends)} times")


if __name__ == "__main__":
    main()
