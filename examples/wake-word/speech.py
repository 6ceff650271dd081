#!/usr/bin/env python3
"""Has espeak-ng say words. As a program it writes a recording, in a voice that train.py does not use."""

import argparse
import html
import subprocess
import wave
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

RATE, ESPEAK_RATE = 16000, 22050
WAV_HEADER_BYTES = 44
Sound: TypeAlias = NDArray[np.float32]


def resample(sound: NDArray[np.int16]) -> Sound:
    """To RATE, with a peak of 1."""
    blocks = 1 << (len(sound) // 441).bit_length()  # of 20 ms, in a number that suits the FFT
    spectrum = np.fft.rfft(sound, blocks * 441)[: blocks * 160 + 1]
    result = np.fft.irfft(spectrum)[: len(sound) * RATE // ESPEAK_RATE]
    return (result / np.abs(result).max()).astype(np.float32)


def say(words: list[str], voice: str, speed: int = 165, pitch: int = 50) -> list[Sound]:
    """A sound for each word. They are said in one go, and cut apart at the pauses."""
    text = '<break time="600ms"/>'.join(html.escape(word) for word in words)
    command = ["espeak-ng", "-m", "--stdout", "--stdin", "-v", voice, "-s", str(speed), "-p", str(pitch)]
    spoken = subprocess.run(command, input=text.encode(), stdout=subprocess.PIPE, check=True).stdout
    samples = np.frombuffer(spoken, "<i2", offset=WAV_HEADER_BYTES)
    loud = np.flatnonzero(np.abs(samples) > 300)
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > 0.3 * ESPEAK_RATE) + 1)
    if len(runs) != len(words) or not len(loud):
        raise SystemExit(f"espeak-ng's voice {voice} did not give one sound for each of: {', '.join(words)}")
    return [resample(samples[run[0] : run[-1] + 1]) for run in runs]


def as_samples(sound: Sound) -> NDArray[np.int16]:
    return np.clip(sound * 32768, -32768, 32767).astype("<i2")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="a WAV file")
    parser.add_argument("words", nargs="+", help="the first starts at 1 s, and the next ones each 2 s later")
    parser.add_argument("--voice", default="en-us+m7")
    args = parser.parse_args()
    sound = np.random.default_rng(0).normal(0, 0.003, (2 * len(args.words) + 1) * RATE).astype(np.float32)
    for i, word in enumerate(say(args.words, args.voice)):
        word = word[: 2 * RATE]
        sound[(2 * i + 1) * RATE :][: len(word)] += 0.3 * word
    with wave.open(args.output, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(as_samples(sound).tobytes())


if __name__ == "__main__":
    main()
