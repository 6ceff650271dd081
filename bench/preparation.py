#!/usr/bin/env python3
"""Shows what equalization and rotation do to the error of plain rounding, apart from the quantizer's other work.

Weights are rounded to nearest, with a scale per row. Whatever else a dot reads gets one scale for each tensor and run.
"""

import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

TENON = os.environ.get("TENON", str(Path(__file__).resolve().parent.parent / "build/tenon"))
PREPARATIONS = ("", "equalize,equalize-activations", "rotate", "equalize,equalize-activations,rotate")
SCHEMES = ((8, 8), (4, 8), (4, 4))  # bits of weights and of activations


def tenon(*words: object) -> None:
    subprocess.run([TENON, *map(str, words)], check=True, stdout=subprocess.DEVNULL)


def with_rounded_operands(text: str) -> str:
    """The model gets a first input, with the steps in a weight's and an activation's range. So it is built once."""
    ranks = {name: dims.count(",") + 1 for name, dims in re.findall(r"(\w+): f32\[([^\]]*)\]", text)}
    constants = set(re.findall(r"const (\w+):", text))

    def rounded(name: str) -> str:
        axes = list(range(name in constants, ranks[name]))
        high = f"@max(@reduce({name}, max, axes = {axes}), 1e-30)"
        low = f"@min(@reduce({name}, min, axes = {axes}), 0)"
        step = f"(({high} - {low}) / step_counts[{int(name not in constants)}])"
        return f"@round({name} / {step}, rounding = half_even) * {step}"

    text = re.sub(r"^(model \w+\()", r"\1step_counts: f32[2], ", text, flags=re.MULTILINE)
    return re.sub(r"@dot\((\w+), (\w+)", lambda dot: f"@dot({rounded(dot[1])}, {rounded(dot[2])}", text)


def first_output(folder: Path, model: Path, inputs: list[np.ndarray], options: tuple[str, ...]) -> np.ndarray:
    files = [folder / f"input_{k}.npy" for k in range(len(inputs))]
    for file, values in zip(files, inputs, strict=True):
        np.save(file, values)
    tenon("run", model, *files, *options, "-o", folder / "out")
    return np.load(folder / "out/output_0.npy").ravel()


def measure(model: Path, calibration: list[Path], inputs: list[Path], *options: str) -> dict[str, np.ndarray]:
    """The relative error of the first output, by preparation and then by scheme."""
    runs = [np.load(file) for file in inputs]
    step_counts = np.repeat(2.0 ** np.array(SCHEMES) - 1, len(runs[0]), axis=0).astype(np.float32)
    repeated = [step_counts, *(np.concatenate([values] * len(SCHEMES)) for values in runs)]
    errors = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        wanted = first_output(folder, model, runs, options)
        for k, passes in enumerate(PREPARATIONS):
            prepared = folder / f"prepared_{k}.tenon"
            tenon("opt", model, "--pass", f"fold,{passes}", "--calibration", *calibration, "-o", prepared)
            prepared.write_text(with_rounded_operands(prepared.read_text()))
            actual = first_output(folder, prepared, repeated, options).reshape(len(SCHEMES), -1)
            errors[passes] = np.linalg.norm(actual - wanted, axis=1) / np.linalg.norm(wanted)
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="with fixed shapes")
    parser.add_argument("--calibration", type=Path, nargs="+", required=True)
    parser.add_argument("--inputs", type=Path, nargs="+", required=True, help="each with a first axis of runs")
    args = parser.parse_args()
    print(f"{'weights / activations':38}", *(f"{weights} / {rest}".rjust(8) for weights, rest in SCHEMES))
    for passes, row in measure(args.model, args.calibration, args.inputs).items():
        print(f"{passes or 'none':38}", *(f"{error:8.1%}" for error in row))


if __name__ == "__main__":
    main()
