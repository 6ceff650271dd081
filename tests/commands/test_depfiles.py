"""Make and Ninja run the compiler again when an input changes, and only then."""

import os
import shutil

import pytest
from arrays import SCALE, save, write
from programs import call

COMPILE = "compile m.tenon -o out --depfile out/m.d"
RULES = {
    "make": ("Makefile", 'm.stamp:\n\t@"{}" ' + COMPILE + " --stamp m.stamp\n-include out/m.d\n"),
    "ninja": (
        "build.ninja",
        'rule tenon\n command = "{}" ' + COMPILE + "\n depfile = out/m.d\n restat = 1\nbuild out/m.c out/m.h: tenon\n",
    ),
}


@pytest.mark.parametrize("tool", RULES)
@pytest.mark.parametrize("name", ["w #1 $x: (é)", "~w", *(f"w{mark}x" for mark in "\"%&'*;<=>?[\\^`|")])
def test_a_build_follows_its_inputs(tenon, tmp_path, tool, name):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    weights = save(tmp_path / f"{name}.npy", "f4", (2,), [1, 2])
    quoted = weights.name.replace("\\", "\\\\").replace('"', '\\"')
    write(tmp_path / "m.tenon", f'tenon 1\nmodel m(x: f32[2]) -> (y) {{ y = x * load("{quoted}") }}\n')
    write(tmp_path / RULES[tool][0], RULES[tool][1].format(tenon.program))

    def rebuilds():
        return "wrote" in call(tmp_path, tool)

    def change(path):
        """The clock may not have ticked since the last build."""
        built = max(file.stat().st_mtime_ns for file in tmp_path.rglob("*"))
        while path.stat().st_mtime_ns <= built:
            os.utime(path)

    assert rebuilds()
    assert not rebuilds()
    change(weights)
    assert rebuilds()
    assert not rebuilds()
    write(tmp_path / "m.tenon", SCALE)
    weights.unlink()
    assert rebuilds()
    assert not rebuilds()
    assert not list(tmp_path.glob("out/m.d.*"))


def test_a_depfile_refuses_a_target_that_make_would_misread(tenon, tmp_path):
    write(tmp_path / "m.tenon", SCALE)
    assert "';'" in tenon("compile", "m.tenon", "-o", "a;b", "--depfile", "m.d", status=1).stderr
