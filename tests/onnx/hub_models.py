#!/usr/bin/env python3
"""Checks two models from the Hugging Face hub against ONNX Runtime, and measures what compiling them costs.

Each is kept in FOLDER/NAME as model.onnx, with fixed shapes, beside a case for `tenon test`. Making them needs
huggingface_hub and onnxruntime, and for ResNet-18 also torch and timm. One that is already there is used again.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from drafts import plain_session
from running import TENON, save_case


def minilm() -> tuple[Any, list[Any]]:
    from huggingface_hub import hf_hub_download

    model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    tokens = 128
    for declaration in [*model.graph.input, *model.graph.output]:
        for dimension, size in zip(declaration.type.tensor_type.shape.dim, (1, tokens)):
            dimension.dim_value = size
    position = np.arange(tokens).reshape(1, tokens)
    arrays = {
        "input_ids": np.random.default_rng(0).integers(1000, 30000, (1, tokens)),
        "attention_mask": position < 100,
        "token_type_ids": position >= 60,
    }
    return model, [arrays[declaration.name].astype(np.int64) for declaration in model.graph.input]


def resnet18() -> tuple[Any, list[Any]]:
    import timm
    import torch

    image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    network = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/model.onnx"
        torch.onnx.export(
            network, (torch.from_numpy(image),), path, input_names=["image"], output_names=["logits"], dynamo=False
        )
        return onnx.load(path), [image]


MODELS = {"minilm": minilm, "resnet18": resnet18}


def prepare(name: str, folder: Path) -> None:
    model, inputs = MODELS[name]()
    outputs = plain_session(model).run(None, {port.name: array for port, array in zip(model.graph.input, inputs)})
    save_case(folder, model, inputs, outputs)


def measured(what: str, *words: object, folder: str) -> str:
    """Runs a command, prints its time and peak memory, and returns what it printed."""
    start = time.monotonic()
    with subprocess.Popen([str(word) for word in words], cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{what} failed")
    used = usage.ru_utime + usage.ru_stime
    print(
        f"  {what}: {time.monotonic() - start:.1f} s ({used:.1f} s of CPU), {usage.ru_maxrss / 1024:.0f} MB", flush=True
    )
    return output


def check(model: Path, target: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        summary = measured("tenon compile", TENON, "compile", model, "-o", folder, "--target", target, folder=folder)
        flags = re.findall(r"(?<!\S)-m\S+", summary)
        compiler = shlex.split(os.environ.get("CC", "cc"))
        measured("cc", *compiler, "-O2", *flags, "-c", *sorted(Path(folder).glob("*.c")), folder=folder)
    return subprocess.run([TENON, "test", model, "--target", target], check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=MODELS)
    parser.add_argument("--target", default="native")
    parser.add_argument("--prepare", action="store_true", help="only download and export")
    arguments = parser.parse_args()
    failed = False
    for name in [arguments.only] if arguments.only else MODELS:
        model = arguments.folder.resolve() / name / "model.onnx"
        print(name, flush=True)
        if arguments.prepare:
            prepare(name, model.parent)
            continue
        if not model.exists():
            # In a process of its own, because a child's peak memory starts at its parent's.
            subprocess.run([sys.executable, __file__, arguments.folder, "--only", name, "--prepare"], check=True)
        failed |= not check(model, arguments.target)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
