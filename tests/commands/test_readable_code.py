"""A person can read the generated C, and the plan behind it."""

import json
import re

import pytest
from arrays import write

LONG_NAME = "StatefulPartitionedCall/sequential/" * 8 + "Block_7/Conv2D;BiasAdd"
MODEL = f"""tenon 1
def noise(count, shape) = reshape(sin(pow(cumulative_sum(broadcast(f32(0.37), [count])), 2)), shape)
def bytes(count, shape) = @cast(noise(count, shape) * 127, to = i8)
def narrowed(sum) = @rescale(sum, 1518500249, 39, -9, rounding = twice, to = i8)

model m(image as "{"画" * 60}": i8[1, 30, 10, 8], x: f32[6, 96], factors: i32[24],
        levels: i8[24] quant(axis = 0, scale = {[1 / (3 + i) for i in range(24)]})) -> (a, b, c, d) {{
    layer "{LONG_NAME}" "conv" {{
        wide = narrowed(@dot(image, bytes(3456, [48, 3, 3, 8]), input_zero = -9, before = 1, after = 1))
    }}
    layer "Spatial filter" "conv" {{ filtered = narrowed(@dot(wide, bytes(432, [48, 3, 3, 1]), groups = 48)) }}
    layer "project" "conv" {{ a = narrowed(@dot(filtered, bytes(384, [8, 1, 1, 48]))) }}
    layer "block" "linear" {{ first = tanh(linear(x, noise(9216, [96, 96]))) }}
    layer "block" "linear" {{ second = tanh(linear(first, noise(3840, [40, 96]))) }}
    layer "block" "linear" {{ third = tanh(linear(second, noise(800, [20, 40]))) }}
    b = softmax(third)
    c = @loop(x[0], trips = 6) do (i, sum) {{
        return tanh(sum + @gather(x, i, axis = 0))
    }}
    d = @rescale(@cast(codes(levels), to = i32) * factors, factors, @and(factors, 31), 0, rounding = half_away, to = i8)
}}
"""
TARGETS = ["portable", "x86-avx2", "x86-avx512", "arm64-i8mm", "cortex-m4", "cortex-m55"]


@pytest.fixture(params=[(target, favor) for target in TARGETS for favor in ("speed", "ram")], ids="-".join)
def options(request, tmp_path):
    write(tmp_path / "m.tenon", MODEL)
    return "m.tenon", "--target", request.param[0], "--favor", request.param[1]


@pytest.fixture
def files(tenon, tmp_path, options):
    tenon("compile", *options, "-o", "out")
    return {name: (tmp_path / "out" / name).read_text() for name in ("m.h", "m.c", "m_constants.c")}


def assert_counts_up(pairs, first):
    """Of (stem, number) pairs: each stem's numbers start at `first`, and skip none."""
    for stem in {stem for stem, _ in pairs}:
        numbers = sorted({int(number) for other, number in pairs if other == stem})
        assert numbers == list(range(first, first + len(numbers))), stem


def test_lines_are_of_ordinary_length(files):
    assert [line for text in files.values() for line in text.splitlines() if len(line) > 110] == []


def test_numbers_have_no_gaps(files):
    code = re.sub(r"/\*.*?\*/", "", files["m.c"], flags=re.DOTALL)
    variables = [re.findall(r"\b([a-z]+)(\d+)\b", body) for body in re.findall(r"^\{$.*?^\}$", code, re.M | re.S)]
    assert sum(map(len, variables)) > 100
    for pairs in variables:
        assert_counts_up(pairs, 0)
    repeats = re.findall(r"\b(\w+_block(?:_[a-z]+)?)_(\d+)\b", code)
    assert {("layer_block", "3"), ("m_block_weights", "3")} <= set(repeats)
    assert_counts_up(repeats, 2)


def test_functions_and_constants_have_the_names_of_layers(files):
    for name in ("sequential_block_7_conv2d", "spatial_filter", "project"):
        assert f"void layer_{name}" in files["m.c"]
        assert f" m_{name}_weights[" in files["m_constants.c"]
    assert "/* Spatial filter: conv, " in files["m.c"]


def test_the_plan_describes_the_code(tenon, options, files):
    plan = tenon("inspect", *options, "--plan").stdout
    report = json.loads(tenon("inspect", *options, "--json").stdout)
    context, weights = map(int, re.match(r"module m for \S+: context (\d+) bytes, weights (\d+) bytes", plan).groups())
    assert (context, weights) == (report["context_bytes"], report["weight_bytes"])
    assert f"#define M_CONTEXT_BYTES {context}\n" in files["m.h"]

    constants = dict(re.findall(r"^constant (\w+): (\d+) bytes", plan, re.MULTILINE))
    assert set(constants) == set(re.findall(r"TN_TIED\((m_\w+)\)", files["m.c"]))
    assert sum(map(int, constants.values())) == weights
    assert set(re.findall(r"reads \w+: (m_\w+)", plan)) == set(constants)
    assert_counts_up(re.findall(r"^    (step|buffer|input|output) (\d+)", plan, re.MULTILINE), 0)
    offsets = set(re.findall(r" bytes at (\d+), steps", plan))
    assert offsets == set(re.findall(r"AT\(\w+, (\d+)\)", files["m.c"]))
