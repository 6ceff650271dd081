#!/usr/bin/env python3
"""Turns each fixtures/NAME.onnxtxt into NAME.onnx, with inputs and ONNX Runtime's outputs in NAME.npz, by name."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from drafts import plain_session


def sample(declaration: Any, numbers: Any) -> Any:
    declared = declaration.type.tensor_type
    shape = [1 if dimension.dim_param else dimension.dim_value for dimension in declared.shape.dim]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
    low, high = {"f": (-2, 2), "i": (-3, 3), "u": (0, 256), "b": (0, 2)}[dtype.kind]
    return np.asarray(numbers.uniform(low, high, shape), dtype)


def main() -> None:
    for source in sorted((Path(__file__).parent / "fixtures").glob("*.onnxtxt")):
        model = onnx.parser.parse_model(source.read_text())
        onnx.save(model, source.with_suffix(".onnx"))
        if any(opset.domain == "vendor" for opset in model.opset_import):
            continue
        numbers = np.random.default_rng(0)
        arrays = {declaration.name: sample(declaration, numbers) for declaration in model.graph.input}
        outputs = plain_session(model).run(None, arrays)
        arrays.update(zip((declaration.name for declaration in model.graph.output), outputs))
        np.savez_compressed(source.with_suffix(".npz"), **arrays)


if __name__ == "__main__":
    main()
