"""The rule by which floats match, in `tenon test` and in the self-test."""

import subprocess

import pytest
from arrays import save, write

LOGITS = [1.5, -2.25, 0.5, 3]
MAIN = """#include "m.h"
static m_context context;
static float y[64];
int main(void) { return !m_self_test(&context, y).passed; }
"""

# The model copies its input, so each row gives the golden, and then the place and value of one change that must fail.
ROWS = {
    "one mask": ([*LOGITS, -1e9], 0, 1.51),
    "mostly masks": ([*LOGITS, *[-1e9] * 20], 0, 1.51),
    "added masks": ([*LOGITS, *(k - 1e4 for k in range(20))], 0, 1.51),
    "masks of several sizes": ([*LOGITS, *[-1e4, -1e9, -2e9, -3.4e38, float("-inf")] * 5], 0, 1.51),
    "spread huge values": ([*LOGITS, *((-3) ** k * 1e8 for k in range(9))], 0, 1.51),
    "one logit and one mask": ([2, -65504], 0, 2.01),
    "a zero among masks": ([0, -1e9, -1e9], 0, 0.01),
    "the mask itself": ([*LOGITS, -1e9], 4, -1.01e9),
    "tiny": ([1e-6, -2e-6, 3e-6], 0, 1.01e-6),
    "tiny among masks": ([1e-20, -2e-20, *[-1e9] * 5], 0, 1.01e-20),
    "unlikely classes": ([1e-9, 2e-8, 3e-9, 1], 0, 2e-9),
    "all zero": ([0, 0, 0], 1, 2e-4),
    "noise beside values": ([1e-9, *LOGITS], 0, 1e-3),
    "an infinity": ([1, float("inf")], 1, 3e38),
}


def add_case(tmp_path, golden, actual):
    write(tmp_path / "m.tenon", f"tenon 1\nmodel m(x: f32[{len(golden)}]) -> (y) {{ y = x }}\n")
    save(tmp_path / "test_0/input_0.npy", "f4", (len(golden),), actual)
    save(tmp_path / "test_0/output_0.npy", "f4", (len(golden),), golden)


def changed(values, place, value):
    return [*values[:place], value, *values[place + 1 :]]


@pytest.mark.parametrize("row", ROWS)
def test_rounding_passes_and_a_wrong_value_fails(tenon, tmp_path, row):
    golden, place, value = ROWS[row]
    add_case(tmp_path, golden, [wanted * (1 - 5e-5) for wanted in golden])
    tenon("test", "m.tenon", "--interpret")
    add_case(tmp_path, golden, changed(golden, place, value))
    assert f"at [{place}]" in tenon("test", "m.tenon", "--interpret", status=1).stdout


@pytest.mark.parametrize(
    ("golden", "actual"),
    [([1e-9, *LOGITS], [-3e-7, *LOGITS]), ([0.01, 1e5, -3e5, 9e5], [0.05, 1e5, -3e5, 9e5]), ([1e-42], [0])],
)
def test_noise_near_zero_passes(tenon, tmp_path, golden, actual):
    add_case(tmp_path, golden, actual)
    tenon("test", "m.tenon", "--interpret")


@pytest.mark.parametrize("row", ["mostly masks", "tiny", "an infinity"])
def test_the_self_test_has_the_same_rule(tenon, tmp_path, row):
    golden, place, value = ROWS[row]
    write(tmp_path / "main.c", MAIN)
    for actual, status in ([wanted * (1 - 5e-5) for wanted in golden], 0), (changed(golden, place, value), 1):
        add_case(tmp_path, golden, actual)
        tenon("compile", "m.tenon", "-o", "out", "--target", "portable", "--self-test", "test_0")
        subprocess.run(["cc", "-Iout", "main.c", *tmp_path.glob("out/*.c"), "-lm"], cwd=tmp_path, check=True)
        assert subprocess.run(tmp_path / "a.out", check=False).returncode == status


@pytest.mark.parametrize("option", ["--absolute", "--relative"])
@pytest.mark.parametrize("row", ["one mask", "tiny"])
def test_a_stated_tolerance_is_of_the_whole_array(tenon, tmp_path, row, option):
    add_case(tmp_path, ROWS[row][0], changed(*ROWS[row]))
    tenon("test", "m.tenon", "--interpret", option, "1e-4")
    write(tmp_path / "tenon.options", f"{option} 1e-4\n")
    tenon("test", "m.tenon", "--interpret")


@pytest.mark.parametrize("options", [(), ("--layers",)])
def test_another_model_is_held_to_the_same_rule(tenon, tmp_path, options):
    model = 'tenon 1\nmodel m(x: f32[3]) -> (y) {{ layer "masked" "add" {{ y = x * {} + f32([0, -1e9, -1e9]) }} }}\n'
    write(tmp_path / "a.tenon", model.format(1))
    write(tmp_path / "b.tenon", model.format(-1))
    done = tenon("test", "a.tenon", "--against", "b.tenon", "--random", "1", "--interpret", *options, status=1)
    assert ("first at layer 'masked'" in done.stdout) == bool(options)
