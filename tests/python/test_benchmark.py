"""bench/compare.py, on tiny models. Nothing here depends on how long anything takes."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

ROOT = Path(__file__).resolve().parents[2]
SCALED = """<ir_version: 8, opset_import: ["" : 17]>
scaled (float[1, N] x, float gain) => (float[1, N] y) { product = Mul(x, gain) y = Tanh(product) }"""


@pytest.fixture
def compare(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    return __import__("compare")


def test_every_engine_runs_and_agrees(tmp_path):
    onnx.save(onnx.parser.parse_model(SCALED), tmp_path / "a<b.onnx")
    command = [sys.executable, ROOT / "bench/compare.py", "-o", "out", "--seconds", "0.01", "--target", "portable"]
    command += ["a<b.onnx", "--shape", "x=1x9", "--set", "gain=0.5", ROOT / "tests/tflite/fixtures/sample.tflite"]
    done = subprocess.run([*command, "missing.onnx"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "missing.onnx: cannot read" in done.stderr
    assert done.stdout == (tmp_path / "out/speed.md").read_text(encoding="utf-8")
    heads, _, *rows = [line.split("|")[1:-1] for line in done.stdout.splitlines() if line.startswith("|")]
    scaled, sample = ({head.strip().split(",")[0]: cell.strip() for head, cell in zip(heads, row)} for row in rows)
    for cell in (scaled["Tenon"], scaled["ONNX Runtime"], scaled["OpenVINO"], sample["Tenon"], sample["LiteRT"]):
        assert cell[0].isdigit(), done.stdout
    assert {"a<b", "sample"} <= set(ElementTree.parse(tmp_path / "out/speed.svg").getroot().itertext())


def test_a_wrong_output_is_seen(compare):
    right = np.array([1, -4, np.inf], np.float32)
    assert compare.difference([right], [right]) == 0
    assert compare.difference([right], [right + np.float32([1, 0, 0])]) == 0.25
    assert compare.difference([right * np.nan], [right]) > 1
    assert compare.difference([right], [right[:2]]) > 1
    assert compare.difference([np.int8([-128])], [np.int8([0])]) == 0.5


def test_only_peers_that_agree_count(compare):
    result = compare.report.Result("m", {"f32": 1000}, 1e-6, {"A": 3e-6, "B": 2e-6}, {"A": 0, "B": 1}, {"B": "wrong"})
    table = compare.report.markdown([result], ["A", "B"], {"f32": 4e9}, {})
    assert "| 1.00 | 3.00 | (2.00) | **3.00** | 25 % |" in table
