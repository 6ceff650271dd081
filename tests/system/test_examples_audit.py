from pathlib import Path

import pytest

MODELS = sorted((Path(__file__).resolve().parents[2] / "examples").rglob("*.tenon"))


@pytest.mark.parametrize("target", ["portable", "native"])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.stem)
def test_the_examples_pass_the_audit(tenon, model, target):
    tenon("compile", model, "-o", "out", "--target", target)
    tenon("audit", "out", "--target", target)
