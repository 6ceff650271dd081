"""The pages on the language are true, and the example passes its golden cases."""

import json
import re
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["language.md", "language-operators.md", "checkpoints.md"]
EXAMPLE = ROOT / "examples/fashion"


def test_the_examples_of_the_language(follow_page, tmp_path):
    shutil.copy(EXAMPLE / "weights.npz", tmp_path)
    assert follow_page("language.md") == 9
    assert follow_page("language-operators.md") == 1
    assert follow_page("audio.md") == 1


def test_every_operator_is_listed_with_its_parameters():
    pages = "".join((ROOT / "docs" / page).read_text("utf-8") for page in PAGES)
    sources = "".join(path.read_text() for path in (ROOT / "compiler/import/language").glob("*.c"))
    rows = re.findall(r'\{"([@\w]+)",\s+"([^"]*)",\s+apply_', sources)
    assert len(rows) > 100
    for name, parameters in rows:
        plain, _, named = parameters.replace("?", "").partition("|")
        signature = ", ".join(plain.split() + [f"{parameter}=" for parameter in named.split()])
        assert f"`{name}({'' if name in ('weight', 'load', 'nan', 'codes') else signature + ')`'}" in pages


def test_the_fashion_example(tenon):
    assert "3 passed" in tenon("test", EXAMPLE / "fashion.tenon").stdout
    samples = ["--inputs", EXAMPLE / "sample_images.npz", "--labels", EXAMPLE / "sample_labels.npy"]
    assert json.loads(tenon("eval", EXAMPLE / "fashion.tenon", *samples, "--json").stdout)["top_1"] >= 88
