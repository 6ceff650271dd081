"""A TensorFlow Lite file's signatures choose its function, and name the inputs and outputs."""

from pathlib import Path

import pytest

FIXTURES = Path(__file__).resolve().parents[1] / "tflite/fixtures"
INPUTS = ["--interpret", "--set", "x=5,7", "--set", "by=1"]


@pytest.mark.parametrize(
    ("file", "entry", "wanted"),
    [
        ("functions", [], "[8, 12]"),
        ("functions", ["--entry", "calibrate"], "[4, 6]"),
        ("functions", ["--entry", "encode", "--entry", "encode"], "[12, 18]"),
        ("no_default", ["--entry", "decode"], "[8, 12]"),
        ("one_function", [], "[4, 6]"),
    ],
)
def test_the_function_that_is_chosen(tenon, file, entry, wanted):
    assert wanted in tenon("run", FIXTURES / f"{file}.tflite", *INPUTS, *entry).stdout


@pytest.mark.parametrize(
    ("file", "entry", "wanted"),
    [
        ("no_default", [], "choose with --entry encode or decode"),
        ("functions", ["--entry", "decode"], "no such function; use calibrate, serving_default or encode"),
        ("functions", ["--entry", "encode", "--entry", "calibrate"], "names both 'encode' and 'calibrate'"),
        ("sample", ["--entry", "encode"], "the file has just one function, 'sample'"),
    ],
)
def test_no_function_is_guessed(tenon, file, entry, wanted):
    assert wanted in tenon("compile", FIXTURES / f"{file}.tflite", *entry, status=1).stderr


def test_a_converted_function_answers_to_the_same_entry(tenon):
    original = FIXTURES / "functions.tflite"
    tenon("opt", original, "--entry", "encode", "-o", "m.tenon")
    tenon("test", "m.tenon", "--against", original, "--entry", "encode", "--random", 1, "--interpret")
    assert "just one function, 'encode'" in tenon("opt", "m.tenon", "--entry", "decode", status=1).stderr


@pytest.mark.parametrize(("x", "by"), [("x", "by"), ("t0", "t1")])
def test_inputs_go_by_either_name(tenon, x, by):
    settings = ["--shape", f"{x}=2x2", "--set", f"{x}=1,2,3,4", "--set", f"{by}=1"]
    assert "[0, 1, 2, 3]" in tenon("run", FIXTURES / "one_function.tflite", "--interpret", *settings).stdout
