"""The Python package on PyTorch modules, and its wheel. See docs/python.md."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import tenon as package
import torch
from programs import call
from torch import nn

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def workplace(tenon, tmp_path, monkeypatch):
    monkeypatch.setenv("TENON", str(tenon.program))
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


class Mixer(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.ReLU(inplace=True), nn.Linear(4, 3), nn.Dropout(), nn.LayerNorm(3).eval())

    def forward(self, x, gain):
        y = self.layers(x) * gain
        return {"each": y, "mean": y.mean(1)}


def test_a_module_in_training_is_tested_and_left_as_it_was(workplace):
    net, x = Mixer(), torch.randn(1, 5, 4)
    before = x.clone()
    cases = package.record(net, (x, torch.ones(3, requires_grad=True) * 2), output="cases")
    assert torch.equal(x, before) and np.array_equal(np.load(cases / "test_source_0/input_0.npy"), before)
    assert "1 passed" in package.test(net, example=(x, np.ones(3, "f4")), interpret=True)
    assert torch.equal(x, before) and [layer.training for layer in net.layers] == [True, True, True, False]
    with pytest.raises(package.UsageError, match="example="):
        package.inspect(net)


def test_a_module_with_an_open_size(workplace):
    net, gain = Mixer().eval(), torch.rand(3, requires_grad=True)
    export = {"dynamic_shapes": [{1: "tokens"}, None]}
    model = package.load(net, example=(torch.randn(1, 5, 4), gain), export=export, size={"tokens": range(1, 10)})
    for tokens in 1, 9:
        x = torch.randn(1, tokens, 4)
        for actual, wanted in zip(model(x, gain=gain), net(x, gain).values(), strict=True):
            np.testing.assert_allclose(actual, wanted.detach(), atol=1e-4, strict=True)


PREAMBLE = """import torch
from torch import nn
torch.manual_seed(0)
net = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(288, 10))
images = torch.rand(32, 3, 8, 8)
"""


def test_the_readmes_five_lines_from_the_wheel(tmp_path):
    """One build, of the last commit, serves both ways: pip installs a URL by making this wheel."""
    fresh = {"PYTHONPATH": "", "CFLAGS": os.environ.get("CFLAGS", "-O0")}
    call(tmp_path, sys.executable, "-m", "pip", "wheel", "--no-deps", f"git+{ROOT.as_uri()}", env=fresh)
    [wheel] = tmp_path.glob("tenon-*-py3-none-*.whl")
    call(tmp_path, sys.executable, "-m", "venv", "--without-pip", "venv")
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "torch.pth").write_text("\n".join(path for path in sys.path if path.endswith("site-packages")))
    call(tmp_path, "venv/bin/python", "-m", "pip", "install", "--no-index", f"{wheel}[torch]", env=fresh)
    assert (packages / "tenon/py.typed").exists()
    assert (tmp_path / "venv/share/tenon/zephyr/module.yml").exists()

    [lines] = re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.MULTILINE | re.DOTALL)
    assert len(lines.splitlines()) == 5
    call(tmp_path, "venv/bin/python", "-c", PREAMBLE + lines, env=fresh)
    assert "const int8_t" in (tmp_path / "out/net_constants.c").read_text()
    assert "2 passed" in call(tmp_path, "venv/bin/tenon", "test", "net.tenon", "cases", "--relative", "0.05", env=fresh)
