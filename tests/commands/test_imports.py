"""`import`: models of other files as parts of one function."""

import json
import shutil
from pathlib import Path

import pytest
from arrays import COUNTER, load, save, write

TESTS = Path(__file__).resolve().parents[1]
DOUBLE = "tenon 2\nmodel double(x: f32[rows, columns]) -> (y) { y = x * 2 }\n"
CODES = "tenon 2\nmodel codes(x: i8[1, 2] quant(scale = 0.5, zero_point = 3)) -> (y) { y = x }\n"
PAIR = "tenon 2\nmodel up(x: f32[2]) -> (y) { y = x + 1 }\nmodel down(x: f32[2]) -> (y) { y = x - 1 }\n"
OPEN = "tenon 2\nsize n = 1..3\nmodel total(x: f32[n]) -> (y) { y = sum(x) + n }\n"
SOUND = "tenon 2\nmodel sound(x: f32[1, samples, 1]) -> (y) { y = x }\n"
FILES = {"counter": COUNTER, "double": DOUBLE, "codes": CODES, "pair": PAIR, "total": OPEN, "sound": SOUND}


@pytest.fixture
def joined(tmp_path):
    def make(text):
        for name, source in FILES.items():
            write(tmp_path / "parts" / f"{name}.tenon", source)
        imports = "".join(f'import {name} from "parts/{name}.tenon"\n' for name in FILES)
        return write(tmp_path / "m.tenon", f"tenon 2\n{imports}{text}\n")

    return make


@pytest.mark.parametrize(
    ("ports", "expression", "printed"),
    [
        ("x: f32[1, 2]", "double(double(x))", "f32[1, 2] = [4, 8]"),
        ("x: i32[2]", "counter(x = x, step = 3)", "i32[2] = [3, 6]"),
        ("x: f32[2]", 'pair(x, entry = "down") * pair(x, entry = "up")', "f32[2] = [0, 3]"),
        ("x: f32[2]", "codes(x)", "i8[1, 2] = [5, 7]"),
        ("x: i8[2]", "dequantize(codes(x))", "f32[1, 2] = [-1, -0.5]"),
        ("x: i16[2, 1] quant(scale = 2)", "codes(x)", "i8[1, 2] = [7, 11]"),
        ("x: f32[2]", "total(concat(x, x, axis = 0))", "f32[] = [10]"),
        ("x: f32[2]", "dequantize(codes([1.5, 2])) + dequantize(codes(0.0)) + x", "f32[1, 2] = [2.5, 4]"),
        ("x: f32[2]", "total([1, 2, 6]) + x", "f32[2] = [13, 14]"),
        ("x: f32[2]", "double(x)", "f32[1, 2] = [2, 4]"),
        ("x: f32[1, 2, 1]", "total(x)", "f32[] = [5]"),
        ("x: f32[2, 1]", "sound(x)", "f32[1, 2, 1] = [1, 2]"),
        ("x: f32[2]", '@loop(x, trips = 3) do (i, v) { return pair(v, entry = "up") }', "f32[2] = [4, 5]"),
    ],
)
def test_arguments_are_fitted_to_the_inputs(tenon, joined, ports, expression, printed):
    model = joined(f"model m({ports}) -> (y) {{ y = {expression} }}")
    assert tenon("run", model, "--interpret", "--set", "x=1,2").stdout == f"y: {printed}\n"


def test_each_use_has_its_own_state_and_layers(tenon, joined, tmp_path):
    model = joined("model m(x: i32[2]) -> (y) { y = counter(2, counter(1, x)) }")
    save(tmp_path / "x.npy", "i4", (3, 2), [1, 0, 1, 1, 1, 0])
    tenon("opt", model, "-o", "whole.tenon")
    for file, options in (model, []), ("whole.tenon", ["--interpret"]):
        tenon("run", file, "x.npy", "-o", "out", *options)
        assert load(tmp_path / "out/output_0.npy") == ((3, 2), [2, 0, 6, 2, 12, 4])
    names = {layer["name"].split(".")[0] for layer in json.loads(tenon("inspect", model, "--json").stdout)["layers"]}
    assert {"counter", "counter_2"} <= names


def test_an_open_length_passes_into_the_import(tenon, joined, tmp_path):
    model = joined("size k = 2..9\nmodel m(x: f32[1, k]) -> (y) { y = total(double(x)[0, 1:]) }")
    save(tmp_path / "x.npy", "f4", (1, 6), [9, 1, 2, 3, 4, 5])
    assert "[35]" in tenon("run", model, "x.npy", "--interpret").stdout


def test_a_number_fills_an_open_input(tenon, tmp_path):
    write(tmp_path / "add.tenon", "tenon 2\nsize n = 1..3\nmodel add(x: f32[n], z: f32[n]) -> (y) { y = x + z }\n")
    body = "size k = 2..9\nmodel m(x: f32[k]) -> (y) { y = add(x, 10) }"
    write(tmp_path / "m.tenon", f'tenon 2\nimport add from "add.tenon"\n{body}\n')
    save(tmp_path / "x.npy", "f4", (4,), [1, 2, 3, 4])
    assert "[11, 12, 13, 14]" in tenon("run", "m.tenon", "x.npy", "--interpret").stdout


def test_a_depfile_lists_the_imported_file(tenon, joined, tmp_path):
    tenon("compile", joined("model m(x: f32[1, 2]) -> (y) { y = double(x) }"), "-o", "out", "--depfile", "m.d")
    assert "parts/double.tenon" in (tmp_path / "m.d").read_text()


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("codes(x, x)", "'codes' has no input left for this argument; it has 'x'"),
        ("codes(z = x)", "the input 'x' of 'codes' is missing; it is i8[1, 2]"),
        ("counter(1, x)", "the input 'x' of 'counter' is i32[2], but this is f32[2]"),
        ("codes(x[:1])", "is i8[1, 2], but this is f32[1]"),
        ("pair(x)", 'choose its function with entry = "NAME"; use up or down'),
        ('pair(x, entry = "left")', "use up or down"),
        ("@loop(i32(x), trips = 2) do (i, v) { return counter(1, v) }", "'counter' has state, so a loop"),
    ],
)
def test_a_wrong_use_is_refused_at_its_place(tenon, joined, expression, message):
    error = tenon("inspect", joined(f"model m(x: f32[2]) -> (y) {{\ny = {expression}\n}}"), status=1).stderr
    assert "m.tenon:9:" in error
    assert message in error


def test_missing_endless_and_exploding_imports_are_refused(tenon, tmp_path):
    def link(name, target, uses):
        calls = "y = x\n" + "y = next(y)\n" * uses
        write(tmp_path / name, f'tenon 2\nimport next from "{target}"\nmodel m(x: f32[]) -> (y) {{\n{calls}}}\n')

    link("a.tenon", "b.tenon", 1)
    error = tenon("inspect", "a.tenon", status=1).stderr
    assert "there is no file" in error
    assert error.count("error:") == 1
    link("b.tenon", "./a.tenon", 1)
    assert "uses itself" in tenon("inspect", "a.tenon", status=1).stderr
    for depth in range(10):
        link(f"{depth}.tenon", f"{depth + 1}.tenon", 1 if depth < 4 else 6)
    link("10.tenon", "a.tenon", 0)
    assert "imports nest past the limit of 8" in tenon("inspect", "0.tenon", status=1).stderr
    assert "past the limit of 1024" in tenon("inspect", "4.tenon", status=1).stderr


@pytest.mark.parametrize("name", ["tflite/fixtures/sample.tflite", "tensorflow/from_pytorch/net.onnx"])
def test_other_formats_give_what_they_give_alone(tenon, tmp_path, name):
    file = Path(shutil.copy(TESTS / name, tmp_path)).name
    tenon("test", file, "--record", "--random", "2", "--interpret")
    ports = json.loads(tenon("inspect", file, "--json").stdout)
    inputs = ", ".join(f"x{k}: {port['type']}{port['shape']}" for k, port in enumerate(ports["inputs"]))
    arguments = ", ".join(f"x{k}" for k in range(len(ports["inputs"])))
    outputs = ", ".join(f"y{k}" for k in range(len(ports["outputs"])))
    body = f"model m({inputs}) -> ({outputs}) {{ {outputs} = part({arguments}) }}"
    write(tmp_path / "m.tenon", f'tenon 2\nimport part from "{file}"\n{body}\n')
    assert " passed, 0 failed" in tenon("test", "m.tenon", "--interpret").stdout
