"""The guides' commands work."""

import importlib.util
import shutil
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf


def test_from_a_framework(follow_page, tmp_path):
    """PyTorch is large, so where it is missing, the files that the guide's script once wrote stand in."""
    if importlib.util.find_spec("torch"):
        assert follow_page("guide-frameworks.md") == 10
        return
    shutil.copytree(Path(__file__).parent / "from_pytorch", tmp_path / "from_pytorch")
    assert follow_page("guide-frameworks.md", leave_out=["python export_pytorch.py"]) == 9


def test_from_tflite_micro(follow_page, tmp_path):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Conv2D(4, 3, activation="relu"), keras.layers.Flatten(), keras.layers.Dense(3)]
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Sequential([keras.Input((9, 5, 1), 1), *layers]))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([x] for x in np.random.rand(8, 1, 9, 5, 1).astype(np.float32))
    converter.inference_input_type = converter.inference_output_type = tf.int8
    model = converter.convert()
    (tmp_path / "model_data.cc").write_text(
        '#include "firmware/model_data.h"\n'
        f"alignas(16) const unsigned char g_model[] = {{{', '.join(map(hex, model))}}};\n"
        f"const int g_model_len = {len(model)};\n"
    )

    kernels = tf.lite.experimental.OpResolverType.BUILTIN_REF
    reference = tf.lite.Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    reference.allocate_tensors()
    codes = np.random.randint(-128, 128, (1, 9, 5, 1), np.int8)
    reference.set_tensor(reference.get_input_details()[0]["index"], codes)
    reference.invoke()
    (tmp_path / "test_0").mkdir()
    np.save(tmp_path / "test_0/input_0.npy", codes)
    np.save(tmp_path / "test_0/output_0.npy", reference.get_tensor(reference.get_output_details()[0]["index"]))
    assert follow_page("guide-tflite-micro.md") == 7


def test_the_guide_to_quantizing(follow_page, tmp_path):
    shutil.copytree(Path(__file__).resolve().parents[2] / "examples/fashion", tmp_path, dirs_exist_ok=True)
    assert follow_page("guide-quantizing.md") == 14
