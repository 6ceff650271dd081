"""Every spelling of a mask becomes one select, and attention gives what it gave before."""

import re

import numpy as np
import pytest

LOWEST = "-3.4028235e38"
CAUSAL = np.tril(np.ones((6, 6), bool))
DISTANCE = -np.abs(np.arange(6)[:, None] - np.arange(6)).astype(np.float32)

# x is the scores. m is the mask as floats, n as integers, b as bools, and a as an addend.
SPELLINGS = {
    "bert": f"x + (1 - f32(n)) * {LOWEST}",
    "floats": f"(1 - m) * {LOWEST} + x",
    "small": "x + (1 - m) * -1e4",
    "billion": "x + -1e9 * f32(1 - n)",
    "subtracted": "x - 1e9 * (1 - m)",
    "offset": "x + (m - 1) * 1e4",
    "bools": "x + f32(@not(b)) * -1e9",
    "added select": "x + @select(b, f32(0), f32(-inf))",
    "select": "@select(b, x, f32(-inf))",
    "masked fill": "@select(@equal(n, 0), f32(-1e9), x)",
    "small fill": "@select(b, x, f32(-1e4)) + distance",
    "filled mask": f"x + @select(@cast(inverse, to = bool), f32({LOWEST}), inverse)",
    "causal": "x + upper",
    "causal with a bias": "x + sloped",
    "bias and mask": f"x + (distance + (1 - m) * {LOWEST})",
    "gpt-2": f"@select(causal, x, f32({LOWEST})) + (1 - f32(n)) * {LOWEST}",
    "first gpt-2": "x * f32(causal) - 1e4 * (1 - f32(causal)) + (1 - m) * -1e4",
    "two sizes": "x + upper + (1 - m) * -1e4",
    "infinite and finite": "@select(causal, x, f32(-inf)) + (1 - m) * -1e4",
    "filled causal": f"x + @select(b, upper, f32({LOWEST}))",
    "floored": f"@max(x + (@select(causal, f32(0), f32({LOWEST})) + (1 - m) * {LOWEST}), {LOWEST})",
    "switched off": f"x + (1 - m) * {LOWEST} * f32(causal)",
    "joined": "x + concat([(1 - m[:, :, 0:2]) * -1e9, (1 - m[:, :, 2:6]) * -1e9], axis = 2)",
    "reshaped": "reshape(reshape(x, [1, 2, 6, 6]) + (1 - m) * -1e9, [2, 6, 6])",
    "temperature": "(x + (1 - m) * -1e4) / 4",
    "half": "f32(f16(x) + (1 - f16(m)) * -65504)",
    "addend": "x + a",
    "addend and causal": "@select(causal, x + a * 1, f32(-inf))",
}

# With none hidden, padding on either side, and all hidden.
MASKS = np.array([[1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1], [0, 0, 0, 0, 0, 0]]).reshape(4, 1, 1, 6)


@pytest.fixture
def rewrite(tenon, tmp_path):
    """Gives the text after the pass, and the model's outputs before and after it."""

    def rewrite_model(logits, masks=MASKS, options=(), last="softmax"):
        upper = np.where(CAUSAL, 0, -1e9).astype(np.float32)
        sloped = np.where(CAUSAL, DISTANCE, -np.inf).astype(np.float32)
        np.savez(tmp_path / "w.npz", causal=CAUSAL, upper=upper, sloped=sloped, distance=DISTANCE)
        (tmp_path / "before.tenon").write_text(f"""tenon 1
            weights "w.npz"
            model m(q: f32[2, 6, 4], m: f32[1, 1, 6], n: i64[1, 1, 6], b: bool[1, 1, 6], a: f32[1, 1, 6]) -> (y) {{
                const causal: bool[6, 6] = weight("causal")
                const upper: f32[6, 6] = weight("upper")
                const sloped: f32[6, 6] = weight("sloped")
                const distance: f32[6, 6] = weight("distance")
                x = @dot(q, q, batch_rank = 1) / 2
                inverse = 1 - m
                y = {last}({logits})
            }}""")
        random = np.random.default_rng(1)
        addend = np.where(masks, random.normal(size=masks.shape), float(LOWEST))
        inputs = random.normal(size=(len(masks), 2, 6, 4)), masks, masks, masks, addend
        files = [f"{k}.npy" for k in range(len(inputs))]
        for file, array, element in zip(files, inputs, ("f4", "f4", "i8", "?", "f4")):
            np.save(tmp_path / file, array.astype(element))
        options = [*options, *files] if options else []
        tenon("opt", "before.tenon", "--pass", "select-masks,fold", *options, "-o", "after.tenon")
        outputs = []
        for model in "before", "after":
            tenon("run", f"{model}.tenon", *files, "--interpret", "-o", model)
            outputs.append(np.load(tmp_path / model / "output_0.npy"))
        return (tmp_path / "after.tenon").read_text(), *outputs

    return rewrite_model


def selects_last(text):
    scores = re.findall(r"@reduce\((\w+), max, axes = \[2\]\)", text)[-1]
    return re.search(rf"\b{scores}: .* = @select\(\w+, \w+, f32\(-inf\)\)", text)


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings(rewrite, name):
    # Where every key that a query may see is hidden by an addend, the pass promises nothing.
    text, before, after = rewrite(SPELLINGS[name], MASKS[:2] if name == "addend and causal" else MASKS)
    assert selects_last(text)
    assert name in ("switched off", "joined") or not re.search(r"@(add|sub|mul)\(.*(e\+|0000|65504)", text)
    np.testing.assert_allclose(after[:2], before[:2], atol=1e-6)
    # A row that is all hidden had its scores rounded at the size of the penalty.
    np.testing.assert_allclose(after, before, atol=2e-3)


def test_an_integer_mask_needs_no_floats(rewrite):
    text, _, _ = rewrite(SPELLINGS["bert"])
    assert "@cast" not in text


@pytest.mark.parametrize("name", ["floats", "small"])
def test_a_mask_between_0_and_1_hides(rewrite, name):
    _, before, after = rewrite(SPELLINGS[name], np.array([[[[1, 0.99, 0.5, 1, 0.01, 0]]]]))
    np.testing.assert_allclose(after, before, atol=1e-6)


def test_samples_that_are_not_0_or_1_keep_their_weight(rewrite):
    masks = np.array([[[[0.9999, 0.9998, 0.5, 1, 0.01, 0]]], [[[0.5, 2, 1, 1, 0, 0]]]])
    text, before, after = rewrite(SPELLINGS["small"], masks, ["--calibration"])
    assert selects_last(text)
    np.testing.assert_allclose(after, before, atol=1e-3)


@pytest.mark.parametrize(
    ("logits", "last"),
    [("x + distance * 2000", "softmax"), ("x + distance", "softmax"), (SPELLINGS["small"], "log_softmax")],
)
def test_what_is_no_mask_keeps_its_values(rewrite, logits, last):
    _, before, after = rewrite(logits, last=last)
    np.testing.assert_allclose(after, before, atol=1e-6)
