#!/usr/bin/env python3
"""Shows what equalization and rotation do to the error of plain rounding, apart from the quantizer's other work.

Weights are rounded to nearest, with a scale per row. Whatever else a dot reads gets one scale for each tensor and run.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

TENON = os.environ.get("TENON", str(Path(__file__).resolve().parent.parent / "build/tenon"))
PREPARATIONS = ("", "equalize,equalize-activations", "rotate", "equalize,equalize-activations,rotate")
SCHEMES = ((8, 8), (4, 8), (4, 0), (4, 4))  # bits of weights and of activations; 0 leaves floats


def tenon(*words: object) -> str:
    return subprocess.run([TENON, *map(str, words)], check=True, stdout=subprocess.PIPE, text=True).stdout


def with_rounded_operands(text: str, weight_bits: int, activation_bits: int) -> str:
    ranks = {name: dims.count(",") + 1 for name, dims in re.findall(r"(\w+): f32\[([^\]]*)\]", text)}
    constants = set(re.findall(r"const (\w+):", text))

    def rounded(name: str) -> str:
        bits = weight_bits if name in constants else activation_bits
        if not bits:
            return name
        axes = list(range(name in constants, ranks[name]))
        high = f"@max(@reduce({name}, max, axes = {axes}), 1e-30)"
        low = f"@min(@reduce({name}, min, axes = {axes}), 0)"
        step = f"(({high} - {low}) / {2**bits - 1})"
        return f"@round({name} / {step}, rounding = half_even) * {step}"

    return re.sub(r"@dot\((\w+), (\w+)", lambda dot: f"@dot({rounded(dot[1])}, {rounded(dot[2])}", text)


def measure(model: Path, calibration: list[Path], inputs: list[Path], *options: str) -> dict[str, list[float]]:
    """The largest relative error of an output, by preparation and then by scheme."""
    errors = {}
    with tempfile.TemporaryDirectory() as folder:
        prepared, rounded = Path(folder, "prepared.tenon"), Path(folder, "rounded.tenon")
        for passes in PREPARATIONS:
            tenon("opt", model, "--pass", f"fold,{passes}", "--calibration", *calibration, "-o", prepared)
            row = []
            for bits in SCHEMES:
                rounded.write_text(with_rounded_operands(prepared.read_text(), *bits))
                report = json.loads(tenon("eval", rounded, "--inputs", *inputs, "--against", model, "--json", *options))
                row.append(max(output["relative_error"] for output in report["outputs"]))
            errors[passes] = row
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="with fixed shapes")
    parser.add_argument("--calibration", type=Path, nargs="+", required=True)
    parser.add_argument("--inputs", type=Path, nargs="+", required=True)
    args = parser.parse_args()
    print(f"{'weights / activations':38}", *(f"{weights} / {rest or 'f32'}".rjust(8) for weights, rest in SCHEMES))
    for passes, row in measure(args.model, args.calibration, args.inputs).items():
        print(f"{passes or 'none':38}", *(f"{error:8.1%}" for error in row))


if __name__ == "__main__":
    main()
