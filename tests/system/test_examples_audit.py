from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
# The wake word has no weights until it is trained, so its own test audits it.
MODELS = sorted(set(EXAMPLES.rglob("*.tenon")) - set(EXAMPLES.glob("wake-word/**/*.tenon")))


@pytest.mark.parametrize("target", ["portable", "native"])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.stem)
def test_the_examples_pass_the_audit(tenon, model, target):
    tenon("compile", model, "-o", "out", "--target", target)
    tenon("audit", "out", "--target", target)
