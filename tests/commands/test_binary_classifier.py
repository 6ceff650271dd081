"""`eval --labels` on a model with one score."""

import json

import pytest
from arrays import save, write

SAMPLES = [-3, -0.2, 0.2, 0.4, 3]
LABELS = [0, 0, 1, 1, 0]  # the last is wrong


def model(result):
    return f"tenon 1\nmodel m(x: f32[1, 1]) -> (y) {{\n logit = @dot(x, f32([[1.5]]))\n y = {result}\n}}\n"


@pytest.fixture
def evaluate(tenon, tmp_path):
    save(tmp_path / "x.npy", "f4", (5, 1), SAMPLES)
    save(tmp_path / "y.npy", "i8", (5,), LABELS)
    return lambda *words, **options: tenon(
        "eval", *words, "--inputs", "x.npy", "--labels", "y.npy", "--interpret", **options
    )


@pytest.mark.parametrize(
    ("result", "rule"),
    [
        ("sigmoid(logit)", "probability above 0.5"),
        ("tanh(logit) * 0.5 + 0.5", "probability above 0.5"),
        ("logit", "logit above 0"),
        ("logit + x", "logit above 0"),
    ],
)
def test_a_score_is_a_probability_or_a_logit(evaluate, tmp_path, result, rule):
    write(tmp_path / "m.tenon", model(result))
    assert evaluate("m.tenon").stdout == f"top-1: 80.00 % (4 of 5), with class 1 for a {rule}\n"


def test_logits_that_look_like_probabilities(evaluate, tmp_path):
    write(tmp_path / "m.tenon", model("logit"))
    save(tmp_path / "x.npy", "f4", (5, 1), [0, 0.1, 0.2, 0.3, 0.5])
    assert "(3 of 5)" in evaluate("m.tenon").stdout


@pytest.mark.parametrize(
    ("kind", "shape", "values"),
    [("f4", (5, 1), LABELS), ("i1", (1, 5), LABELS), ("f4", (5, 2), [1, 0, 1, 0, 0, 1, 0, 1, 1, 0])],
)
def test_forms_of_labels(evaluate, tmp_path, kind, shape, values):
    write(tmp_path / "m.tenon", model("sigmoid(logit)"))
    save(tmp_path / "y.npy", kind, shape, values)
    assert "(4 of 5)" in evaluate("m.tenon").stdout


def test_there_are_two_classes(evaluate, tmp_path):
    write(tmp_path / "m.tenon", model("sigmoid(logit)"))
    save(tmp_path / "y.npy", "i4", (5,), [0, 1, 2, 0, 1])
    assert "label 2 is 2, but classes are whole numbers from 0 to 1" in evaluate("m.tenon", status=1).stderr


@pytest.mark.parametrize("result", ["sigmoid(logit)", "logit"])
@pytest.mark.parametrize("options", [(), ("--integer-io",)])
def test_quantized_scores(tenon, evaluate, tmp_path, result, options):
    write(tmp_path / "m.tenon", model(result))
    tenon("quantize", "m.tenon", "--calibration", "x.npy", "-o", "q.tenon", *options)
    report = json.loads(evaluate("q.tenon", "--against", "m.tenon", "--json").stdout)
    assert (report["top_1"], report["other_top_1"]) == (80, 80)
