#!/usr/bin/env python3
"""Makes the folders that quantizers.py compares on: a model, samples to calibrate on, and fresh ones.

The sentence encoder comes from the Hugging Face hub, and the tabular model is trained here. The others are given.
"""

from __future__ import annotations

import argparse
import shutil
import sys
from pathlib import Path
from typing import Any

import english
import numpy as np
import onnx
import speech
from huggingface_hub import hf_hub_download
from models import TENON, Failure, output_of
from onnx import helper, numpy_helper
from sklearn import datasets, neural_network
from voice_activity import run_stream

ENCODER, TOKENS = "Xenova/all-MiniLM-L6-v2", 64
CALIBRATION_SAMPLES = 100


def save_case(folder: Path, known: list[Any], fresh: list[Any], labels: Any = None) -> None:
    """An array for each input, whose samples stand in place of a leading 1, or before the other axes."""
    for stem, arrays in ("calibration", known), ("fresh", fresh):
        for position, array in enumerate(arrays):
            np.save(folder / f"{stem}_{position}.npy", array)
    if labels is not None:
        np.save(folder / "labels.npy", labels)


def add_model(folder: Path, model: Path) -> None:
    """ONNX Runtime's quantizer reads only ONNX."""
    folder.mkdir(parents=True, exist_ok=True)
    if model.suffix.lower() == ".onnx":
        shutil.copyfile(model, folder / "model.onnx")
    else:
        output_of(TENON, "opt", model, "-o", folder / "model.onnx")


def classifier(folder: Path, model: Path, data: Path, scale: float, zero: float) -> None:
    add_model(folder, model)
    known, fresh = (np.load(data / name).astype(np.float32) for name in ("calibration.npy", "inputs.npy"))
    save_case(folder, [(known - zero) * scale], [(fresh - zero) * scale], np.load(data / "labels.npy"))


def voice(folder: Path, model: Path) -> None:
    """Each frame comes with the state that the float model had, so here errors do not build up."""
    add_model(folder, model)
    known, fresh = speech.two_streams(speech.FOLDER, 0)
    save_case(folder, [known, run_stream(model, known)[1]], [fresh[:1000], run_stream(model, fresh[:1000])[1]])


def upscaler(folder: Path, model: Path) -> None:
    """Squares of scikit-learn's two photographs: from their left halves to calibrate, and from their right to judge."""
    add_model(folder, model)
    size = onnx.load(model).graph.input[0].type.tensor_type.shape.dim[-1].dim_value
    photographs = np.stack(datasets.load_sample_images().images).transpose(0, 3, 1, 2).astype(np.float32) / 255
    generator = np.random.default_rng(0)

    def squares(halves: Any, count: int) -> Any:
        corners = generator.integers(0, np.array(halves.shape[2:]) - size, (count, 2))
        return np.stack([halves[k % 2, :, y : y + size, x : x + size] for k, (y, x) in enumerate(corners)])

    left, right = np.split(photographs, 2, axis=3)
    save_case(folder, [squares(left, 32)], [squares(right, 16)])


def encoder(folder: Path) -> None:
    """It gives the sum of the tokens' states, as embeddings are used, so that padding does not count as error."""
    folder.mkdir(parents=True, exist_ok=True)
    model = onnx.load(hf_hub_download(ENCODER, "onnx/model.onnx"))
    for port in model.graph.input:
        for dimension, size in zip(port.type.tensor_type.shape.dim, (1, TOKENS)):
            dimension.dim_value = size
    states = model.graph.output.pop()
    width = states.type.tensor_type.shape.dim[-1].dim_value
    model.graph.node.append(helper.make_node("Cast", ["attention_mask"], ["shown"], to=onnx.TensorProto.FLOAT))
    model.graph.node.append(helper.make_node("MatMul", ["shown", states.name], ["embedding"]))
    model.graph.output.append(helper.make_tensor_value_info("embedding", onnx.TensorProto.FLOAT, [1, 1, width]))
    onnx.save(model, folder / "model.onnx")
    (folder / "transformer").touch()
    rows = english.token_lists(ENCODER, english.sentences(0)[: 64 + 100])
    ids = np.array([(row + [0] * TOKENS)[:TOKENS] for row in rows], np.int64)
    inputs = [ids, (ids != 0).astype(np.int64), np.zeros_like(ids)]
    save_case(folder, [array[:64] for array in inputs], [array[64:] for array in inputs])


def tabular(folder: Path) -> None:
    """A perceptron that standardizes its 30 measurements itself, on scikit-learn's breast cancer data."""
    folder.mkdir(parents=True, exist_ok=True)
    table, labels = datasets.load_breast_cancer(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(table))
    table, labels, split = table[order].astype(np.float32), labels[order], len(table) // 2
    constants = {"mean": table[:split].mean(0), "deviation": table[:split].std(0)}
    trained = neural_network.MLPClassifier((64, 32), max_iter=1000, random_state=0)
    trained.fit((table[:split] - constants["mean"]) / constants["deviation"], labels[:split])
    nodes = [helper.make_node("Sub", ["x", "mean"], ["c"]), helper.make_node("Div", ["c", "deviation"], ["a0"])]
    for k, (weights, bias) in enumerate(zip(trained.coefs_, trained.intercepts_)):
        constants |= {f"w{k}": weights, f"b{k}": bias}
        nodes.append(helper.make_node("Gemm", [f"a{k}", f"w{k}", f"b{k}"], [f"h{k}"]))
        nodes.append(helper.make_node("Relu", [f"h{k}"], [f"a{k + 1}"]))
    nodes.pop()
    ports = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, size])]
        for name, size in (("x", table.shape[1]), (nodes[-1].output[0], 1))
    ]
    tensors = [numpy_helper.from_array(array.astype(np.float32), name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "tabular", *ports, tensors)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), folder / "model.onnx"
    )
    save_case(folder, [table[:CALIBRATION_SAMPLES]], [table[split:]], labels[split:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="which gets a folder for each case")
    add(
        "--classifier",
        nargs=5,
        action="append",
        default=[],
        metavar=("NAME", "MODEL", "DATA", "SCALE", "ZERO"),
        help="DATA holds calibration.npy, inputs.npy and labels.npy; the model gets (x - ZERO) * SCALE",
    )
    add("--voice", type=Path, metavar="MODEL", help="Silero VAD, as for voice_activity.py")
    add("--upscaler", type=Path, metavar="MODEL", help="an ONNX model of square RGB images from 0 to 1, channels first")
    args = parser.parse_args()
    for name, model, data, scale, zero in args.classifier:
        classifier(args.folder / name, Path(model), Path(data), float(scale), float(zero))
    if args.voice:
        voice(args.folder / "voice", args.voice)
    if args.upscaler:
        upscaler(args.folder / "upscaler", args.upscaler)
    encoder(args.folder / "sentences")
    tabular(args.folder / "tabular")


if __name__ == "__main__":
    try:
        main()
    except (Failure, OSError) as problem:
        sys.exit(str(problem))
