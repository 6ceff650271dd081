"""Weights take their own size and no more, on every target. tests/cases/kernels checks the results."""

import json
import random

import pytest
from arrays import save, write

COUNT = 96 * 64
HEAD = """tenon 1
const reals: f32[96, 64] = load("w.npy")
def narrowed(sum) = @rescale(sum, 1518500249, 40, -9, rounding = twice, to = i8)
def bytes() = @cast(reals * 127, to = i8)
def nibbles() = @cast(reals * 7.9, to = i4)
def blocks() = @dequantize(reshape(nibbles(), [96, 2, 32]), reshape(reals[:, :2], [96, 2, 1]), i8(1))
def flipped(w) = transpose(w, [1, 0])
"""
# The input's type, the weights, and the bits of each, with its share of the scales.
WEIGHTS = {
    "f32": ("f32", "reals", 32),
    "i8": ("i8", "bytes()", 8),
    "i8 under u8": ("u8", "bytes()", 8),
    "i8 with a scale": ("f32", "@dequantize(bytes(), f32(0.1), i8(0))", 8),
    "i8 with scales": ("f32", "@dequantize(bytes(), reals[:, :1], i8(0))", 8.5),
    "i4": ("i8", "nibbles()", 4),
    "i4 under u8": ("u8", "nibbles()", 4),
    "i4 under i16": ("i16", "nibbles()", 4),
    "u4": ("i8", "@cast(abs(reals) * 15.9, to = u4)", 4),
    "i2": ("i8", "@cast(reals * 1.9, to = i2)", 2),
    "i4 in blocks": ("f32", "reshape(blocks(), [96, 64])", 5),
}
WHOLE = ["f32", "i8", "i8 under u8", "i8 with a scale"]
BIASES = 4 * (96 + 64)  # which a zero point needs, for each way that the weights are read


@pytest.fixture
def check(tenon, tmp_path):
    """check(kind, inputs, y, z) compiles a model whose outputs read `w`. {x} is the type that suits `w`."""
    numbers = random.Random(1)
    save(tmp_path / "w.npy", "f4", (96, 64), [numbers.uniform(-1, 1) for _ in range(COUNT)])
    targets = [line.split()[0] for line in tenon("targets").stdout.splitlines()[2:]]
    assert {"portable", "x86-avx2", "arm64-dot", "cortex-m4"} <= set(targets)

    def run(kind, inputs, *outputs, bits=None):
        element, weights, own_bits = WEIGHTS[kind]
        names = "yz"[: len(outputs)]
        body = "".join(f"{name} = {value}\n" for name, value in zip(names, outputs))
        signature = f"model m({inputs.format(x=element)}) -> ({', '.join(names)})"
        write(tmp_path / "m.tenon", f"{HEAD}{signature} {{\nw = {weights}\n{body}}}\n")
        for target in targets:
            report = json.loads(tenon("inspect", "m.tenon", "--json", "--target", target).stdout)
            assert report["weight_bytes"] <= COUNT * (bits or own_bits) / 8 + BIASES, target

    return run


@pytest.mark.parametrize("kind", [*WHOLE, "i8 with scales", "i4", "i4 in blocks"])
def test_dots_with_few_and_many_rows_share_their_weights(check, kind):
    check(kind, "one: {x}[1, 64], many: {x}[37, 64]", "@dot(one, w)", "@dot(many, w)")


def test_dots_with_their_own_rescales_share_their_weights(check):
    check("i8", "one: i8[1, 64], many: i8[8, 64]", "narrowed(@dot(one, w))", "@dot(many, w, input_zero = 3)", bits=8.25)


@pytest.mark.parametrize("rows", [1, 37])
@pytest.mark.parametrize("kind", [*WHOLE, "i8 with scales"])
def test_a_dot_and_a_gather_share_their_table(check, kind, rows):
    check(kind, f"at: i32[3], x: {{x}}[{rows}, 64]", "gather(w, at)", "@dot(x, w)")


def test_a_table_in_blocks_stays_codes(check):
    check("i4 in blocks", "at: i32[3]", "gather(w, at)", bits=9)


@pytest.mark.parametrize("kind", WHOLE)
@pytest.mark.parametrize(
    "model",
    [
        ("a: {x}[1, 96], b: {x}[37, 64]", "@dot(a, flipped(w))", "@dot(b, w)"),
        ("at: i32[3], x: {x}[5, 96]", "gather(w, at)", "@dot(x, flipped(w))"),
        ("at: i32[3], x: {x}[5, 64]", "gather(flipped(w), at)", "@dot(x, w)"),
    ],
    ids=["dots", "rows and a dot", "columns and a dot"],
)
def test_a_transpose_is_not_stored(check, kind, model):
    check(kind, *model)


@pytest.mark.parametrize("product", ["@dot(x * 3, flipped(w))", "@dot(x, flipped(w)) * 3"])
def test_nothing_is_folded_into_tied_weights(check, product):
    check("f32", "at: i32[3], x: f32[5, 96]", "gather(w, at)", product)


def test_convolutions_share_a_kernel_whatever_its_order(check):
    kernel = "reshape(w, [32, 3, 4, 16])"
    transposed = f"transpose({kernel}, [3, 1, 2, 0])"
    check("f32", "a: f32[1, 9, 9, 16], b: f32[1, 5, 5, 32]", f"@dot(a, {kernel})", f"@dot(b, {transposed})")


def test_a_loop_shares_weights_with_the_steps_outside(check):
    loop = "@loop(x, trips = 3) do (i, h) {\nreturn pad(@dot(h, flipped(w)), before = [0, 0], after = [0, 32])\n}"
    check("f32", "at: i32[3], x: f32[1, 96]", "gather(w, at)", loop)


@pytest.mark.parametrize("rows", [1, 64])
@pytest.mark.parametrize("kind", ["i4", "i4 under u8", "i4 under i16", "u4", "i2", "i4 in blocks"])
def test_low_bit_weights_stay_packed(check, kind, rows):
    check(kind, f"x: {{x}}[{rows}, 64]", "@dot(x, w)")


def test_a_pointwise_convolution_keeps_its_blocks_packed(check):
    check("i4 in blocks", "x: f32[1, 8, 8, 64]", "@dot(x, reshape(w, [96, 1, 1, 64]))")
