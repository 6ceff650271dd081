"""--pulse: a stream gives what its model gives on each window, and does only the new work."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from tenon import load

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "pulse"))
from random_streams import check_seed

RANDOM = np.random.default_rng(0)
CODES = "i8 quant(scale = 0.05, zero_point = -7)"


def weights(name, *shape, scale=0.006):
    return (
        f"const {name}: i8{list(shape)} quant(scale = {scale}) = {RANDOM.integers(-127, 128, np.prod(shape)).tolist()}"
    )


def separable_network(pad, depth=2, window=33):
    lines = [weights("w", 16, 4, 3, 1), f"y = conv(x, w, 0.5, stride = [2, 1], pad = {pad}, to = {CODES})"]
    for i in range(depth):
        lines += [weights(f"d{i}", 16, 3, 1, 1), weights(f"p{i}", 16, 1, 1, 16)]
        lines += [f"y = depthwise_conv(y, d{i}, pad = {pad}, to = {CODES})", f"y = conv(y, p{i}, 0.3, to = {CODES})"]
    body = "\n".join([*lines, "y = global_average_pool(y)"])
    return f"model m(x: i8[1, {window}, 6, 1] quant(scale = 0.1, zero_point = 9)) -> (y) {{\n{body}\n}}"


@pytest.fixture
def write(tmp_path):
    def save(text, name="m.tenon"):
        (tmp_path / name).write_text(f"tenon 2\n{text}\n")

    return save


@pytest.fixture
def facts(tenon):
    def inspect(*words, model="m.tenon"):
        return json.loads(tenon("inspect", model, "--json", "--target=portable", *words).stdout)

    return inspect


def layers_of(facts, op):
    return [layer for layer in facts["entries"][0]["pulse"]["layers"] if op in layer["op"]]


def windows_of(pulses, first, axis):
    whole = np.concatenate([first, *pulses], axis)
    starts = pulses.shape[axis + 1] * np.arange(1, len(pulses) + 1)
    return np.stack([whole.take(range(start, start + first.shape[axis]), axis) for start in starts])


@pytest.fixture
def streams(tenon, tmp_path):
    """Gives the outputs of the model on each window, and of the stream."""

    def run(pulses, first, axis, *words, model="m.tenon"):
        np.save(tmp_path / "pulses.npy", pulses)
        np.save(tmp_path / "windows.npy", windows_of(pulses, first, axis))
        tenon("run", model, "windows.npy", "-o", "whole", "--interpret")
        tenon("run", model, "pulses.npy", "-o", "pulsed", f"--pulse=x={'x'.join(map(str, pulses.shape[1:]))}", *words)
        return np.load(tmp_path / "whole/output_0.npy"), np.load(tmp_path / "pulsed/output_0.npy")

    return run


def test_the_page(follow_page):
    assert follow_page("pulses.md") == 7


def test_random_models_in_the_interpreter():
    assert not [fault for seed in range(60) if (fault := check_seed(seed, ["--interpret"]))]


@pytest.mark.parametrize(("seed", "target"), [(100, "native"), (101, "native"), (102, "portable"), (103, "portable")])
def test_random_models_in_generated_code(seed, target):
    assert not check_seed(seed, [f"--target={target}"])


def test_without_padding_each_layer_computes_one_row(write, facts):
    write(separable_network("valid"))
    pulsed = facts("--pulse=x=1x2x6x1")
    convolutions = layers_of(pulsed, "conv")
    assert [(layer["new_rows"], layer["recomputed_rows"]) for layer in convolutions] == [(1, 0)] * 5
    assert [layer["kept_rows"] for layer in convolutions] == [3, 0, 3, 0, 11]
    assert pulsed["macs"] == pulsed["entries"][0]["pulse"]["macs"] == 4 * 16 * (12 + 2 * (3 + 16))
    assert pulsed["entries"][0]["pulse"]["whole_macs"] == facts()["macs"]


def test_padding_adds_the_rows_at_both_ends(write, facts):
    write(separable_network("same"))
    convolutions = layers_of(facts("--pulse=x=1x2x6x1"), "conv")
    assert [layer["recomputed_rows"] for layer in convolutions] == [2, 4, 4, 6, 6]


def test_ram_can_be_traded_for_work(write, facts):
    write(separable_network("same", depth=4, window=129))
    fast, small = facts("--pulse=x=1x2x6x1"), facts("--pulse=x=1x2x6x1", "--favor=ram")
    assert small["context_bytes"] < fast["context_bytes"] / 2
    assert fast["macs"] < small["macs"] < facts()["macs"] / 3
    assert facts("--pulse=x=1x2x6x1", f"--max-ram={fast['context_bytes']}")["macs"] == fast["macs"]
    assert facts("--pulse=x=1x2x6x1", f"--max-ram={fast['context_bytes'] // 2}")["macs"] == small["macs"]


def test_a_longer_window_takes_no_more_flash_and_moves_no_rows(tenon, write, facts):
    sizes = []
    for window in 65, 1025:
        write(separable_network("valid", window=window))
        pulsed = facts("--pulse=x=1x2x6x1")
        assert layers_of(pulsed, "conv")[-1]["kept_as"] == "ring"
        assert "gather" not in [layer["kernel"] for layer in pulsed["layers"]]  # the pool reads the ring as it lies
        sizes.append(pulsed["weight_bytes"])
    assert sizes[0] == pytest.approx(sizes[1], abs=64)


@pytest.mark.parametrize(
    "option",
    [
        "--target=portable",
        "--overlay-io",
        "--threads=2",
        "--favor=ram",
        "--weights-file",
        "--updatable",
        "--resumable=200",
    ],
)
def test_other_options(write, streams, option):
    write(separable_network("same", depth=1))
    pulses = RANDOM.integers(-128, 128, (24, 1, 2, 6, 1), "i1")
    whole, pulsed = streams(pulses, np.full((1, 33, 6, 1), 9, "i1"), 1, option)
    assert len(np.unique(whole)) > 4
    np.testing.assert_array_equal(pulsed, whole)


def test_retraining_leaves_the_code_as_it_is(tenon, write, tmp_path):
    for bias, folder in (0, "a"), (1, "b"):  # the first leaves zeros after a reset
        values = RANDOM.normal(size=32 * 3 * 2).round(2).tolist()
        write(f"""model m(x: f32[1, 80, 2]) -> (y) {{
            const w: f32[32, 3, 2] = {values}
            const b: f32[32] = {bias}
            y = sum(conv(x, w, b), axes = 1)
        }}""")
        tenon("compile", "m.tenon", "--pulse=x=1x1x2", "--updatable", "-o", folder)
    assert (tmp_path / "a/m.c").read_text() == (tmp_path / "b/m.c").read_text()


def test_a_causal_network_from_onnx_reads_only_its_taps(save_text, streams, facts):
    values = RANDOM.normal(0, 0.15, 32 * 32 * 2).round(3).tolist()
    layers = "".join(
        f"c{i} = Conv <dilations = [{4**i}], pads = [{4**i}, 0]> (r{i}, w)\n"
        f"t{i} = Tanh(c{i}) r{i + 1} = Add(r{i}, t{i})\n"
        for i in range(4)
    )
    save_text(f"""(float[1, 32, 100] x) => (float[1, 32] y)
        <float[32, 32, 2] w = {{{str(values)[1:-1]}}}, int64 last = {{-1}}>
        {{ r0 = Cos(x) {layers} y = Gather <axis = 2> (r4, last) }}""")
    pulses = RANDOM.normal(size=(110, 1, 32, 1)).astype("f4")
    whole, pulsed = streams(pulses, np.zeros((1, 32, 100), "f4"), 2, "--interpret", model="m.onnx")
    np.testing.assert_array_equal(pulsed, whole)
    stream = facts("--pulse=x=1x32x1", model="m.onnx")
    assert stream["macs"] == 4 * 32 * 32 * 2
    assert [(layer["kept_rows"], layer.get("kept_as")) for layer in layers_of(stream, "Add")[1:3]] == [
        (17, "ring"),
        (65, "ring"),
    ]


@pytest.mark.parametrize(("padding", "again"), [(0, 0), (32, 4)])
def test_samples_give_only_their_new_frames(write, streams, facts, padding, again):
    write(f"""model m(x: f32[1, 512]) -> (y) {{
        centered = pad(x, before = [0, {padding}], after = [0, {padding}], mode = reflect)
        bands = mel_bank(spectrogram(centered, 64, stride = 16), 8, sample_rate = 8000)
        y = mfcc(bands, 4)
    }}""")
    whole, pulsed = streams(RANDOM.normal(size=(20, 1, 32)).astype("f4"), np.zeros((1, 512), "f4"), 1, "--interpret")
    np.testing.assert_array_equal(pulsed, whole)
    stream = facts("--pulse=x=1x32")
    [bank] = layers_of(stream, "mel_bank")
    assert (bank["new_rows"], bank["recomputed_rows"]) == (2, again)
    assert padding or layers_of(stream, "input")[0]["kept_rows"] == 64 + 16


@pytest.mark.parametrize("option", ["--interpret", "--target=portable"])
def test_a_long_window_of_samples_is_a_ring_of_pulses(write, streams, facts, option):
    write("""model m(x: i16[2, 4001]) -> (y) { y = concat(x[:, 3:50], x[:, 2000:2070], x[:, -150:], axis = 1) }""")
    pulses = RANDOM.integers(-999, 999, (50, 2, 100), "i2")
    np.testing.assert_array_equal(*streams(pulses, np.zeros((2, 4001), "i2"), 1, option))
    assert facts("--pulse=x=2x100")["entries"][0]["states"][1]["shape"] == [40, 200]


def test_tokens_and_zero_points_by_channel(write, streams):
    write("""model m(x: i32[12]) -> (y) {
        const table: f32[3, 2] = [[1, 2], [3, 4], [5, 6]]
        y = cumulative_sum(gather(table, x), axis = 0)
    }""")
    np.testing.assert_array_equal(*streams(RANDOM.integers(0, 3, (9, 2), "i4"), np.zeros(12, "i4"), 0, "--interpret"))
    write("model m(x: i8[6, 2] quant(axis = 1, scale = [1, 2], zero_point = [3, -4])) -> (y) { y = dequantize(x) }")
    first = np.tile(np.int8([3, -4]), (6, 1))
    whole, pulsed = streams(RANDOM.integers(-9, 9, (4, 1, 2), "i1"), first, 0, "--interpret")
    assert not whole[0, :5].any()
    np.testing.assert_array_equal(pulsed, whole)


def test_a_nan_leaves_with_its_frame(write, streams):
    write("model m(x: f32[1, 9, 1]) -> (y) { y = sum(max_pool(x, 2, stride = 1)) }")
    pulses = np.ones((14, 1, 1, 1), "f4")
    pulses[1] = np.nan
    whole, pulsed = streams(pulses, np.zeros((1, 9, 1), "f4"), 1)
    assert np.isnan(whole).sum() == 9
    np.testing.assert_array_equal(pulsed, whole)


def test_entries_keep_rows_of_their_own_and_reset_clears_them(write, tmp_path):
    write("""model up(x: i32[4]) -> (y) { y = x + 1 }
             model down(x: i32[4]) -> (y) { y = x - 1 }
             model other(z: i32[2]) -> (y) { y = z }""")
    model = load(tmp_path / "m.tenon", pulse={"x": (1,)})
    for _ in range(2):
        assert model["up"](np.int32([10])).tolist() == [1, 1, 1, 11]
        assert model["down"](np.int32([20])).tolist() == [-1, -1, -1, 19]
        assert model["up"](np.int32([30])).tolist() == [1, 1, 11, 31]
        assert model["other"](np.int32([1, 2])).tolist() == [1, 2]
        model.reset()


@pytest.mark.parametrize("option", ["--dtype=f16", "--state=later=earlier", "--size=n=1..5"])
def test_the_test_command_compares_with_the_whole_window(tenon, write, option):
    write("""model m(x: f32[1, 12, 2], earlier: f32[1, 2], gains: f32[n]) -> (y, later) {
        smooth = max_pool(x, 3, stride = 1, pad = same)
        later = max(smooth, axes = 1) + earlier
        y = smooth[0, :, :1] * gains
    }""")
    assert "2 passed" in tenon("test", "m.tenon", "--pulse=x=1x2x2", "--random=2", "--absolute=0.01", option).stdout


def test_a_recorded_case_is_a_stream_with_its_option(tenon, write, tmp_path):
    write(separable_network("same", depth=1))
    tenon("test", "m.tenon", "--pulse=x=1x2x6x1", "--record", "--random=1", "--interpret")
    assert (tmp_path / "tenon.options").read_text() == "--pulse x=1x2x6x1\n"
    assert np.load(tmp_path / "test_random_0/input_0.npy").shape == (16 + 3, 1, 2, 6, 1)
    tenon("test", "m.tenon", "--interpret")
    tenon("opt", "m.tenon", "--pass=default", "--pulse=x=1x2x6x1", "-o", "written/stream.tenon")
    tenon("run", "written/stream.tenon", "test_random_0", "-o", "results")
    np.testing.assert_array_equal(*(np.load(tmp_path / each / "output_0.npy") for each in ("results", "test_random_0")))


@pytest.mark.parametrize("frames", [2, 4])
def test_worst_cases_are_streams_that_end_with_the_worst_window(tenon, write, tmp_path, frames):
    write(separable_network("same", depth=1))
    pulse = f"--pulse=x=1x{frames}x6x1"
    tenon("test", "m.tenon", "--record", "--worst-case", "-o", "whole")
    tenon("test", "m.tenon", "--record", "--worst-case", "-o", "pulsed", pulse)
    for case in "test_worst_0", "test_worst_1":
        window, pulses = (np.load(tmp_path / each / case / "input_0.npy") for each in ("whole", "pulsed"))
        np.testing.assert_array_equal(np.concatenate(pulses, 1)[:, -33:], window)
        wanted, given = (np.load(tmp_path / each / case / "output_0.npy") for each in ("whole", "pulsed"))
        np.testing.assert_array_equal(given[-1], wanted)
    assert " 0 failed" in tenon("test", "m.tenon", "--worst-case", "--interpret", pulse).stdout


def test_the_report_keeps_names_as_text(tenon, write, tmp_path):
    write('model m(x as "<b>": f32[1, 9, 1]) -> (y) { layer "<i>" { y = max_pool(x, 2, stride = 1) } }')
    tenon("inspect", "m.tenon", "--pulse=<b>=1x1x1", "--html=r.html")
    section = (tmp_path / "r.html").read_text().split('<h2 id="pulses">')[1].split("</table>")[0]
    assert "takes 1 of 9 frames" in section
    assert "&#60;i&#62;" in section
    assert "<b>" not in section


STRIDED = """model m(x: f32[1, 60, 2], z: f32[1, 30, 2]) -> (y) {
    first = max_pool(x, 2) + z
    y = max_pool(first, 3)
}"""


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        (
            STRIDED,
            ["x=1x4x2", "z=1x2x2"],
            "layer 'y' (max_pool); the frames must be a multiple of 6, as in --pulse x=1x6x2 --pulse z=1x3x2, or",
        ),
        (
            STRIDED,
            ["x=1x21x2"],
            "a multiple of 2, as in --pulse x=1x18x2, or --pulse x=1x20x2, or --pulse x=1x22x2",
        ),
        ("model m(x: f32[20], z: f32[3]) -> (a, z) { a = x[::4] }", ["x=1", "z=1"], "no pulse shorter than the window"),
        (STRIDED, ["x=1x60x2"], "the input is [1, 60, 2]; give that shape with fewer frames"),
        (STRIDED, ["x=1x66x2"], "with fewer frames"),
        (STRIDED, ["x=1x0x2"], "but at least 1"),
        (STRIDED, ["x=1x6x1"], "along one axis"),
        (STRIDED, ["x=6x2"], "give that shape"),
        (STRIDED, ["x=1x2..6x2"], "have fixed sizes"),
        (STRIDED, ["x=two"], "--pulse x=two: give whole numbers"),
        (STRIDED, ["w=1x6x2"], "--pulse: the model has no input 'w'; it has 'x', 'z'"),
        ("size n = 4..9\nmodel m(x: f32[n]) -> (y) { y = x }", ["x=2"], "have fixed sizes, unlike [n]"),
        ("model m(x: i8[2] quant(axis = 0, scale = [1, 2])) -> (y) { y = codes(x) }", ["x=1"], "scales differ"),
    ],
)
def test_refusals(tenon, write, text, words, message):
    write(text)
    assert message in tenon("inspect", "m.tenon", *(f"--pulse={word}" for word in words), status=1).stderr
