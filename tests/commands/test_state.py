"""--state keeps an output for the next run's input."""

import pytest
from arrays import load, save, write

MODEL = """tenon 1
model m(past_a: f32[2], x: f32[2], past_b: f32[2]) -> (next_a, y, next_b, wide) {
    next_a = past_a + x
    next_b = past_a
    y = next_a + past_b * 100
    wide = concat([x, x], axis = 0)
}
"""


@pytest.fixture(autouse=True)
def model(tmp_path):
    write(tmp_path / "m.tenon", MODEL)


@pytest.mark.parametrize(
    "options",
    [["--state", "next_*=past_*"], ["--state", "next_b=past_b", "--state", "next_a=past_a", "--interpret"]],
)
def test_each_run_sees_the_one_before(tenon, tmp_path, options):
    save(tmp_path / "x.npy", "f4", (3, 2), [1, 2, 1, 2, 1, 2])
    tenon("run", "m.tenon", "x.npy", *options, "-o", "out")
    assert load(tmp_path / "out/output_1.npy")[1] == [1, 2, 2, 4, 103, 206]


def test_the_pair_leaves_the_signature_and_stays_state_when_written(tenon, tmp_path):
    tenon("opt", "m.tenon", "--state", "next_*=past_*", "-o", "kept.tenon")
    tenon("compile", "kept.tenon", "-o", "out")
    assert "const float *input_0, float *output_0, float *output_1);" in (tmp_path / "out/kept.h").read_text()


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        (["later=past_a"], "no output 'later' left; it has 'next_a', 'y', 'next_b', 'wide'"),
        (["next_*=old_*"], "no input 'old_a'"),
        (["next_a=past_a", "next_b=past_a"], "no input 'past_a' left"),
        (["next_*=past_a"], "one * on each side"),
        (["wide=past_a"], "the output 'wide' is f32[4], but the input 'past_a' is f32[2]"),
    ],
)
def test_a_wrong_pair_is_refused(tenon, pairs, cause):
    assert cause in tenon("inspect", "m.tenon", *(f"--state={pair}" for pair in pairs), status=1).stderr


def test_codes_keep_their_meaning_and_start_as_real_zeros(tenon, tmp_path):
    write(
        tmp_path / "q.tenon",
        """tenon 1
model q(past: i8[1] quant(scale = 0.5, zero_point = 9), x: f32[1]) -> (y, next) {
    y = dequantize(past) + x
    next: i8[1] quant(scale = 0.25, zero_point = -3) = quantize(y)
}
""",
    )
    save(tmp_path / "x.npy", "f4", (3, 1), [1, 2, 4])
    tenon("run", "q.tenon", "x.npy", "--state", "next=past", "--interpret", "-o", "out")
    assert load(tmp_path / "out/output_0.npy")[1] == [1, 3, 7]
