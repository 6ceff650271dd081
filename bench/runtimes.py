"""ONNX Runtime and OpenVINO. They, and NNCF, report their use over the network unless stopped before they load."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
onnxruntime = import_module("onnxruntime")
openvino = import_module("openvino")


def onnx_session(model: Path | bytes, threads: int = 1) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads, options.log_severity_level = threads, 1, 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
