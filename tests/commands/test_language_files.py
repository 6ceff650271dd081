"""A .tenon file as editors save it, and its files of weights."""

import json
import struct

import pytest

CLEAN = """# Größe, 大きさ
tenon 1

model m(x: f32[2]) -> (y) {
    const w: f32[2] = [0.5,  # halved
                       1.25]
    y = x * w +
        1
}
"""


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace("    ", "\t").replace("\n", " \t\n"),
        CLEAN.rstrip(),
        CLEAN + "# the end",
    ],
    ids=["clean", "crlf", "cr", "bom", "tabs", "no last newline", "last comment"],
)
def test_ordinary_forms_give_the_same_result_and_places(tenon, tmp_path, text):
    model = tmp_path / "mon modèle.TENON"
    model.write_bytes(text.encode())
    ran = tenon("run", model, "--interpret", "--set", "x=1,2", env={"LC_ALL": "de_DE.UTF-8"})
    assert ran.stdout == "y: f32[2] = [1.5, 3.5]\n"
    model.write_bytes(text.replace("(y)", "(z)").encode())
    assert ".TENON:4:24: error: the output 'z' is never assigned" in tenon("opt", model, status=1).stderr


def test_other_encodings_are_read_or_named(tenon, tmp_path):
    (tmp_path / "m.tenon").write_bytes(CLEAN.encode("cp1252", "replace"))
    assert "[0.5, 1.25]" in tenon("opt", "m.tenon").stdout
    (tmp_path / "m.tenon").write_bytes(CLEAN.encode("utf-16"))
    assert "UTF-16" in tenon("opt", "m.tenon", status=1).stderr


def write_weights(path, **tensors):
    header, data = {}, b""
    for name, values in tensors.items():
        offsets = [len(data), len(data) + 4 * len(values)]
        header[name] = {"dtype": "F32", "shape": [len(values)], "data_offsets": offsets}
        data += struct.pack(f"<{len(values)}f", *values)
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


@pytest.mark.parametrize(
    ("statement", "status", "message"),
    [
        ('y: f16[2] = weight("gain")', 0, "const y: f16[2] = [0.5, 2]"),
        ('y = load("b.safetensors", "bias")', 0, "const y: f32[1] = 4"),
        ('y = weight("gian")', 1, "did you mean 'gain'?"),
        ('y = weight("other")', 1, 'use "gain", "bias" or "bias"'),
        ('y = weight("bias")', 1, "both a.safetensors and b.safetensors hold"),
        ('y = load("a.safetensors")', 1, "holds 2 tensors; name one"),
        ('y = load("c.npy")', 1, "c.npy: cannot read"),
        ('y: i8[2] = weight("gain")', 1, "quantize or convert it first"),
        ('y: f32[1, 2] = weight("gain")', 1, "declared as f32[1, 2], but its value is f32[2]"),
        ("y = flatten(x)", 1, "add channels = first, or last"),
        ("y = average_pool(x, 2, pad = 1)", 1, "add count_pad = true, or false"),
        ("y: i4[3] = unpack(u8([1]))", 1, "is packed as u8[2]"),
        ("y = qtensor(u8([1]))", 1, "cannot read a quantized tensor"),
    ],
)
def test_weights_are_found_beside_the_model(tenon, tmp_path, statement, status, message):
    folder = tmp_path / "elsewhere"
    folder.mkdir()
    write_weights(folder / "a.safetensors", gain=[0.5, 2], bias=[3])
    write_weights(folder / "b.safetensors", bias=[4])
    files = 'weights "a.safetensors" from pytorch\nweights "b.safetensors"'
    (folder / "m.tenon").write_text(f"tenon 1\n{files}\nmodel m(x: f32[1, 2, 2, 2]) -> (y) {{ {statement} }}")
    done = tenon("opt", "elsewhere/m.tenon", status=status)
    assert message in done.stdout + done.stderr
