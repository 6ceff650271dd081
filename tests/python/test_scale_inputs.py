"""Inputs of unlike units come to one range, and the model keeps its digits."""

import re

import numpy as np
import pytest

MEAN = np.array([101325, 0.002, -40, 750], np.float32)
DEVIATION = np.array([3, 1e-4, 8, 300], np.float32)
STANDARD = "((x - mean) / deviation)"

# x is [5, 4] unless the name says otherwise. w is [3, 4], k is [3, 3, 4], and raw is w for an x that is not scaled.
MODELS = {
    "spelled": f"@dot({STANDARD}, w)",
    "multiplied": "@dot((mean - x) * (1 / deviation), w)",
    "folded": "@dot(x - mean, raw)",
    "two layers": f"@dot({STANDARD}, w) * @dot(x - mean, raw)",
    "flattened": f"@dot(reshape({STANDARD}, [1, 20]), reshape(concat([w, w, w, w, w], axis = 1), [3, 20]))",
    "padded": f"@dot(reshape({STANDARD}, [1, 5, 4]), k, before = [1], after = [1])",
    "clamped": f"@dot(@min({STANDARD}, 2), w)",
    "skipped": f"@dot({STANDARD}, concat([w, w[0:1]], axis = 0)) + {STANDARD}",
    "channels first": "@dot((transpose(x) - mean) / deviation, w)",
}


@pytest.fixture
def scale(tenon, tmp_path):
    """Gives the text after the pass, and the model's outputs before and after it."""

    def scale_model(expression, samples, element="f32"):
        random = np.random.default_rng(1)
        w, k = (random.normal(size=shape).astype(np.float32) for shape in ((3, 4), (3, 3, 4)))
        constants = {"mean": MEAN, "deviation": DEVIATION, "w": w, "k": k, "raw": w / DEVIATION}
        np.savez(tmp_path / "w.npz", **constants)
        np.save(tmp_path / "x.npy", samples)
        lines = ["tenon 1", 'weights "w.npz"', f"model m(x: {element}{list(samples.shape[1:])}) -> (y) {{"]
        lines += [f'const {name}: f32{list(array.shape)} = weight("{name}")' for name, array in constants.items()]
        (tmp_path / "before.tenon").write_text("\n".join([*lines, f"y = {expression}", "}"]))
        tenon("opt", "before.tenon", "--pass", "scale-inputs", "--calibration", "x.npy", "-o", "after.tenon")
        outputs = []
        for model in "before", "after":
            tenon("run", f"{model}.tenon", "x.npy", "--interpret", "-o", model)
            outputs.append(np.load(tmp_path / model / "output_0.npy"))
        return (tmp_path / "after.tenon").read_text(), *outputs

    return scale_model


def readings():
    return (MEAN + DEVIATION * np.random.default_rng(2).normal(size=(40, 5, 4))).astype(np.float32)


@pytest.mark.parametrize("name", MODELS)
def test_each_channel_fills_a_byte(scale, tenon, tmp_path, name):
    samples = readings().transpose(0, 2, 1) if name == "channels first" else readings()
    text, before, after = scale(MODELS[name], samples)
    np.testing.assert_allclose(after, before, atol=2e-6 * abs(before).max())

    centered, steps = re.search(r"(\w+): .* = @sub\(x, .*\n(?:.*\n)*?\s*(\w+): .* = @mul\(\1, ", text).groups()
    assert len(re.findall(r"[( ]x[,)]", text)) == len(re.findall(rf"\({centered}\b", text)) == 1
    (tmp_path / "steps.tenon").write_text(re.sub(r"-> \([^)]*\)", f"-> ({steps})", text))
    tenon("run", "steps.tenon", "x.npy", "--interpret", "-o", "steps")
    reach = abs(np.load(tmp_path / "steps/output_0.npy")).max((0, 2 if name == "channels first" else 1))
    assert (reach > 32).all() and (reach < 127).all()


def test_one_level_under_all_channels_goes(scale):
    samples = np.random.default_rng(3).integers(20000, 20400, size=(40, 5, 4)).astype(np.int16)
    text, before, after = scale("@dot(f32(x) - 20200, w)", samples, "i16")
    np.testing.assert_allclose(after, before, atol=2e-6 * abs(before).max())
    assert re.search(r"@sub\(\w+, 20\d\d\d(\.\d+)?\)", text) and "@mul" in text


def test_a_channel_that_never_varied_has_room(scale):
    samples = readings()
    samples[..., 2] = -40
    _, before, after = scale(MODELS["spelled"], samples)
    np.testing.assert_allclose(after, before, atol=2e-6 * abs(before).max())


def test_like_channels_are_left_alone(scale):
    text, _, _ = scale("@dot(x, w)", np.random.default_rng(4).normal(size=(40, 5, 4)).astype(np.float32))
    assert "@dot(x, " in text
