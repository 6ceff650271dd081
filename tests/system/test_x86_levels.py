"""The target `x86`: one build, whose levels share their weights and give the same integers."""

import json
import os
import shutil
from pathlib import Path

import pytest
from programs import call

KERNELS = Path(__file__).resolve().parents[1] / "cases/kernels"
WARNINGS = "-Wall -Wextra -Werror"

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the code needs x86-64")

STREAM = """tenon 2
size frames = 1..40
model hear(x: f32[frames, 24]) -> (y) {
    state total: f32[24] = 1
    total = total + sum(x, axes = 0)
    y = matmul(x, transpose(x)) + max(total)
}
model peak(x: f32[3]) -> (y) { y = max(x) }
"""

MAIN = """#include "m.h"
#include <stdio.h>
static m_context context;
int main(void)
{
    printf("%d %d", m_x86_level(), m_self_test(&context).passed);
}
"""


def levels_here(tenon):
    runs = {row["name"]: row["runs"] for row in json.loads(tenon("targets", "--json").stdout)}
    return [1, *(level for level, name in ((2, "avx2"), (3, "avx-vnni"), (4, "avx512")) if runs[f"x86-{name}"])]


@pytest.mark.parametrize(
    "case", ["byte_convolutions", "byte_depthwise", "matrix_products", "winograd", "byte_tables", "word_tiles"]
)
def test_each_level_agrees_with_the_interpreter(tenon, case):
    for level in levels_here(tenon)[:-1]:  # the kernels' own cases run the best
        flags = {"CFLAGS": f"{WARNINGS} -DTENON_X86_LEVEL={level}"}
        tenon("test", KERNELS / f"{case}.tenon", "--random", "1", "--target", "x86", env=flags)


@pytest.mark.parametrize(
    "case", ["byte_convolutions", "byte_depthwise", "float_convolutions", "winograd", "low_bit_weights"]
)
def test_the_levels_share_their_weights(tenon, case):
    every, best = (
        json.loads(tenon("inspect", KERNELS / f"{case}.tenon", "--target", target, "--json").stdout)["weight_bytes"]
        for target in ("x86", "x86-avx512")
    )
    assert every <= 1.05 * best


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_one_program_picks_its_level(tenon, tmp_path, compiler):
    if not shutil.which("qemu-x86_64"):
        pytest.skip("qemu-x86_64 is not installed")
    model = KERNELS / "residual_add.tenon"
    tenon("test", model, "--record", "--random", "1", "-o", "cases")
    options = ["--target", "x86", "--overlay-io", "--single-file", "--self-test", "cases"]
    tenon("compile", model, "--name", "m", *options)
    (tmp_path / "main.c").write_text(MAIN)
    call(tmp_path, compiler, "-O2", *WARNINGS.split(), "m.c", "main.c", "-lm")
    assert call(tmp_path, "./a.out") == f"{levels_here(tenon)[-1]} 1"
    for processor, level in (("qemu64", 1), ("Nehalem", 1), ("Haswell", 2)):
        assert call(tmp_path, "qemu-x86_64", "-cpu", processor, "./a.out").endswith(f"{level} 1")


@pytest.mark.parametrize("options", ["--threads 2 --weights-file", "--overlay-io --constants binary"])
def test_sizes_state_and_other_options(tenon, tmp_path, options):
    (tmp_path / "m.tenon").write_text(STREAM)
    flags = {"CFLAGS": f"{WARNINGS} -DTENON_X86_LEVEL=1"}
    tenon("test", "m.tenon", "--entry", "hear", "--random", "3", "--target", "x86", *options.split(), env=flags)
    tenon("compile", "m.tenon", "--target", "x86", "-o", "out", *options.split())
    call(tmp_path, "gcc", *WARNINGS.split(), "-DTENON_DEBUG", "-Iout", "-c", "out/m.c")


def test_it_has_no_mutable_global(tenon):
    tenon("compile", KERNELS / "residual_add.tenon", "--target", "x86", "-o", "out")
    tenon("audit", "out", "--target", "x86")
