#!/usr/bin/env python3
"""Trains the classifier of fashion.tenon with Keras, and writes its weights, golden cases and samples."""

from __future__ import annotations

import argparse
import gzip
from pathlib import Path

import keras
import numpy as np
from numpy.typing import NDArray

CLASSES = ["top", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"]
CASES, CALIBRATION_IMAGES, SAMPLE_IMAGES = 3, 100, 500
BATCH = 64


def read_split(folder: Path, split: str) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    images = gzip.decompress((folder / f"{split}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / f"{split}-labels-idx1-ubyte.gz").read_bytes())
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28, 1), np.frombuffer(labels, np.uint8, offset=8)


def build_network() -> keras.Model:
    return keras.Sequential(
        [
            keras.Input((28, 28, 1)),
            keras.layers.Rescaling(1 / 255),
            keras.layers.Conv2D(16, 3, padding="same", activation="relu", name="conv1"),
            keras.layers.MaxPool2D(2),
            keras.layers.Conv2D(32, 3, padding="same", activation="relu", name="conv2"),
            keras.layers.MaxPool2D(2),
            keras.layers.Flatten(),
            keras.layers.Dense(len(CLASSES), activation="softmax", name="classes"),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--output", type=Path, default=Path(__file__).parent)
    parser.add_argument("--epochs", type=int, default=6)
    args = parser.parse_args()
    train_images, train_labels = read_split(args.data, "train")
    test_images, test_labels = read_split(args.data, "t10k")

    keras.utils.set_random_seed(0)
    network = build_network()
    rate = keras.optimizers.schedules.CosineDecay(4e-3, args.epochs * len(train_images) // BATCH)
    network.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy")
    network.fit(train_images, train_labels, BATCH, args.epochs, verbose=2)
    scores = network.predict(test_images, 500, verbose=0)
    print(f"top-1 on the test set: {100 * np.mean(scores.argmax(1) == test_labels):.2f} %")

    weights = {f"{layer.name}.{weight.name}": weight.numpy() for layer in network.layers for weight in layer.weights}
    np.savez(args.output / "weights.npz", **weights)
    for i in range(CASES):
        case = args.output / f"test_{i}_{CLASSES[test_labels[i]]}"
        case.mkdir(exist_ok=True)
        np.save(case / "input_0.npy", test_images[i : i + 1])
        np.save(case / "output_0.npy", scores[i : i + 1])
    np.savez_compressed(args.output / "calibration.npz", images=train_images[:CALIBRATION_IMAGES])
    np.savez_compressed(args.output / "sample_images.npz", images=test_images[:SAMPLE_IMAGES])
    np.save(args.output / "sample_labels.npy", test_labels[:SAMPLE_IMAGES])


if __name__ == "__main__":
    main()
