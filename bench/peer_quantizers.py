"""The quantizers that Tenon's is compared with. Each has its defaults, and writes into a folder of its own."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from runtimes import openvino

Samples = list[dict[str, Any]]
Quantizer = Callable[[Path, Samples, Path], None]  # the model, the samples and the folder


def with_onnx_runtime(model: Path, samples: Samples, folder: Path, is_static: bool) -> None:
    """After the preparation that its manual asks for."""
    quantization = import_module("onnxruntime.quantization")

    class Reader(quantization.CalibrationDataReader):  # type: ignore[name-defined]
        left = iter(samples)

        def get_next(self) -> dict[str, Any] | None:
            return next(self.left, None)

    with tempfile.TemporaryDirectory() as scratch:
        prepared = Path(scratch, "prepared.onnx")
        quantization.quant_pre_process(model, prepared, skip_symbolic_shape=True)  # no shape is symbolic
        if is_static:
            quantization.quantize_static(prepared, folder / "model.onnx", Reader())
        else:
            quantization.quantize_dynamic(prepared, folder / "model.onnx")


def with_nncf(model: Path, samples: Samples, folder: Path, is_transformer: bool = False) -> None:
    nncf = import_module("nncf")
    kind = nncf.ModelType.TRANSFORMER if is_transformer else None
    quantized = nncf.quantize(openvino.Core().read_model(model), nncf.Dataset(samples), model_type=kind)
    openvino.save_model(quantized, folder / "model.xml", compress_to_fp16=False)


def peer_quantizers(is_transformer: bool) -> dict[str, Quantizer]:
    """NNCF's manual says to name a transformer as one, so that is tried too."""
    quantizers: dict[str, Quantizer] = {
        "ONNX Runtime, static": partial(with_onnx_runtime, is_static=True),
        "ONNX Runtime, dynamic": partial(with_onnx_runtime, is_static=False),
        "NNCF": with_nncf,
    }
    if is_transformer:
        quantizers["NNCF, as a transformer"] = partial(with_nncf, is_transformer=True)
    return quantizers
