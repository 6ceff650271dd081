"""`compile --self-test`: the generated function, built and called as firmware would."""

import math
import subprocess

import pytest
from arrays import COUNTER, SCALE, save, write

MAIN = """#include "m.h"
#include <stdio.h>
#include <string.h>
static m_context context;
int main(void)
{
    memset(&context, 0x7F, sizeof context);
    m_verdict v = m_self_test(&context%s);
    printf("%%d %%ld %%ld %%ld %%ld", v.passed, v.test_case, v.step, v.output, v.element);
}
"""
PASSED = (1, -1, -1, -1, -1)


@pytest.fixture
def verdict(tenon, tmp_path):
    def build_and_call(buffers, *options):
        tenon("compile", "m.tenon", "-o", "out", "--target", "portable", "--self-test", "cases", *options)
        write(tmp_path / "main.c", MAIN % ("" if "--overlay-io" in options else buffers))
        flags = ["-O2", "-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror", "-Iout"]
        subprocess.run(["cc", *flags, "main.c", *tmp_path.glob("out/*.c"), "-lm"], cwd=tmp_path, check=True)
        return tuple(map(int, subprocess.check_output(tmp_path / "a.out").split()))

    return build_and_call


@pytest.mark.parametrize("options", [(), ("--overlay-io",), ("--single-file",)])
def test_streams_keep_the_state_and_cases_clear_it(verdict, tmp_path, options):
    write(tmp_path / "m.tenon", COUNTER)
    save(tmp_path / "cases/test_0/input_0.npy", "i4", (), [2])
    save(tmp_path / "cases/test_0/input_1.npy", "i4", (2,), [5, 6])
    save(tmp_path / "cases/test_0/output_0.npy", "i8", (2,), [10, 12])
    save(tmp_path / "cases/test_1/input_0.npy", "i4", (3,), [1, 2, 3])
    save(tmp_path / "cases/test_1/input_1.npy", "i4", (3, 2), [1, 2, 3, 4, 5, 6])
    save(tmp_path / "cases/test_1/output_0.npy", "i4", (3, 2), [1, 2, 7, 10, 22, 28])
    assert verdict(", (int32_t[2]){0}", *options) == PASSED
    save(tmp_path / "cases/test_1/output_0.npy", "i4", (3, 2), [1, 2, 7, 10, 22, 29])
    assert verdict(", (int32_t[2]){0}", *options) == (0, 1, 2, 0, 1)


def test_floats_are_held_to_the_tolerances_of_tenon_test(verdict, tmp_path):
    write(tmp_path / "m.tenon", SCALE)
    save(tmp_path / "cases/test_0/input_0.npy", "f4", (1, 3), [0, 1, 49.5])
    buffers = ", (float[3]){0}"
    for golden, wanted in ((3.0102, PASSED), (3.011, (0, 0, 0, 0, 1)), (2.989, (0, 0, 0, 0, 1))):
        save(tmp_path / "cases/test_0/output_0.npy", "f8", (1, 3), [1, golden, 100])
        assert verdict(buffers) == wanted
    write(tmp_path / "cases/tenon.options", "--absolute 0.01\n")
    assert verdict(buffers) == PASSED
    assert verdict(buffers, "--relative", "0") == (0, 0, 0, 0, 1)


def test_nan_and_infinity_match_only_themselves(verdict, tmp_path):
    write(tmp_path / "m.tenon", "tenon 1\nmodel m(x: f32[3]) -> (twice, half) {\n twice = x * 2\n half = f16(x)\n}\n")
    values = [math.nan, math.inf, 0]
    save(tmp_path / "cases/input_0.npy", "f4", (3,), values)
    save(tmp_path / "cases/output_0.npy", "f4", (3,), values)
    for golden, wanted in (
        (values, PASSED),
        ([0, math.inf, 0], (0, 0, 0, 1, 0)),
        ([math.nan, -math.inf, 0], (0, 0, 0, 1, 1)),
        ([math.nan, math.inf, math.nan], (0, 0, 0, 1, 2)),
    ):
        save(tmp_path / "cases/output_1.npy", "f4", (3,), golden)
        assert verdict(", (float[3]){0}, (uint16_t[3]){0}") == wanted


def test_goldens_are_dependencies_and_not_weights(tenon, tmp_path):
    write(tmp_path / "m.tenon", SCALE)
    tenon("test", "m.tenon", "--record", "--random", "2")
    plain = tenon("compile", "m.tenon").stdout.splitlines()
    tested = tenon("compile", "m.tenon", "--self-test", ".", "--depfile", "m.d").stdout.splitlines()
    assert [line for line in tested if line not in plain] == ["self-test   2 cases, in 48 more bytes of flash"]
    assert "test_random_1/output_0.npy" in (tmp_path / "m.d").read_text()


def test_cases_that_cannot_pass_are_refused(tenon, tmp_path):
    write(tmp_path / "m.tenon", SCALE)
    command = ("compile", "m.tenon", "-o", "out", "--self-test", "case")
    assert "case: there is no such folder" in tenon(*command, status=1).stderr
    save(tmp_path / "case/input_0.npy", "f4", (1, 3), [1, 2, 3])
    assert "it has no output_0.npy" in tenon(*command, status=1).stderr
    save(tmp_path / "case/output_0.npy", "f4", (1, 2), [1, 2])
    assert "output_0.npy: it holds f32[1, 2], but" in tenon(*command, status=1).stderr
    assert not (tmp_path / "out").exists()


def test_the_page_shows_a_self_test_that_passes(follow_page):
    assert follow_page("targets.md") == 3
