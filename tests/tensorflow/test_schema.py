"""Parts of TensorFlow Lite's schema that random models do not reach."""

import re
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
import tensorflow as tf
from draft import Draft, Tensor, like
from tensorflow.lite.python import schema_py_generated as schema
from writer import VERSIONS, Writer, serialize

BUILTINS = (Path(__file__).resolve().parents[2] / "compiler/import/tflite/schema.c").read_text()


def test_operators_have_their_codes():
    ours = re.findall(r'"([A-Z0-9_]+)"', BUILTINS)
    theirs = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    assert ours[: len(theirs)] == [theirs[code] for code in range(len(theirs))]


def tensorflow_has(name, version):
    writer = Writer()
    writer.subgraph(Draft("float32", [0]))
    writer.code(name)
    writer.model.operatorCodes[0].version = version
    try:
        tf.lite.Interpreter(model_content=writer.finish())
    except ValueError:
        return False
    return True


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_operators_have_their_newest_versions():
    for name, version in re.findall(r'{"(\w+)", (\d+)}', BUILTINS):
        if hasattr(schema.BuiltinOperator, name) and name != "CUSTOM":
            assert version == "1" or tensorflow_has(name, int(version)), name
            assert not tensorflow_has(name, int(version) + 1), name


@pytest.mark.parametrize(("name", "newest"), [("NEG", 1), ("ABS", 5)])
def test_a_later_version_of_an_operator_is_refused(tenon, tmp_path, monkeypatch, name, newest):
    d = Draft("float32", [0])
    x = d.input([1])
    d.outputs = [d.add(name, [x], like(x))]
    for file, version in ("known.tflite", newest), ("later.tflite", newest + 1):
        monkeypatch.setitem(VERSIONS, name, version)
        (tmp_path / file).write_bytes(serialize(d))
    tenon("opt", "known.tflite")
    assert f"({name}): it has version {newest + 1}" in tenon("opt", "later.tflite", status=1).stderr


def test_options_have_their_counts_of_fields():
    ours = dict(enumerate(re.findall(r"\d+", re.search(r"field_counts\[\] = {(.*?)}", BUILTINS, re.DOTALL)[1])))
    for name, tag in vars(schema.BuiltinOptions).items():
        if name.endswith("Options"):
            builder = flatbuffers.Builder()
            getattr(schema, name + "Start")(builder)
            assert int(ours.get(tag, 0)) == len(builder.current_vtable), name


def test_an_option_from_a_later_schema_is_refused(tenon, tmp_path, monkeypatch):
    def start_with_a_sixth_field(builder):
        builder.StartObject(6)
        builder.PrependInt8Slot(5, 1, 0)

    d = Draft("float32", [0])
    x = d.input([1, 1])
    weights = Tensor("float32", [1, 1], data=np.float32([[2]]))
    d.outputs = [d.add("FULLY_CONNECTED", [x, weights, None], like(x), "FullyConnected")]
    (tmp_path / "known.tflite").write_bytes(serialize(d))
    monkeypatch.setattr(schema, "FullyConnectedOptionsStart", start_with_a_sixth_field)
    (tmp_path / "later.tflite").write_bytes(serialize(d))
    tenon("opt", "known.tflite")
    assert "an option that TensorFlow 2.19 lacks" in tenon("opt", "later.tflite", status=1).stderr


def test_weights_and_custom_options_after_the_flatbuffer(tenon, tmp_path):
    d = Draft("float32", [0])
    x = d.input([1])
    weight = Tensor("float32", [1], data=np.float32([0]))
    d.outputs = [d.add("Vendor", [x, weight], like(x))]
    writer = Writer()
    writer.subgraph(d)
    start, buffer, operator = 4096, writer.model.buffers[1], writer.model.subgraphs[0].operators[0]
    buffer.data, buffer.offset, buffer.size = None, start, 4
    operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize = start + 4, 2
    (tmp_path / "m.tflite").write_bytes(writer.finish().ljust(start, b"\0") + np.float32(2.5).tobytes() + b"\7\10")
    (tmp_path / "k.h").write_text("void vendor(const float *, const float *, const unsigned char *, float *);")
    text = tenon("opt", "m.tflite", "--kernel", "Vendor=vendor:k.h").stdout
    assert "2.5" in text and "[7, 8]" in text
