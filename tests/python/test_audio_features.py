"""The language's audio operators, and Fourier transforms, against NumPy."""

import json

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view


@pytest.fixture
def evaluate(tenon, tmp_path):
    def run(expressions, x, *options, shape=None):
        outputs = ", ".join(f"y{i}" for i in range(len(expressions)))
        body = "".join(f"y{i} = {expression}\n" for i, expression in enumerate(expressions))
        (tmp_path / "m.tenon").write_text(
            f"tenon 2\nmodel m(x: f32{shape or list(x.shape)}) -> ({outputs}) {{\n{body}}}\n"
        )
        np.save(tmp_path / "x.npy", x.astype(np.float32))
        tenon("run", "m.tenon", "x.npy", "-o", "out", *options)
        return [np.load(tmp_path / f"out/output_{i}.npy") for i in range(len(expressions))]

    return run


@pytest.fixture
def check(evaluate):
    def run(expected, x, *options, **shape):
        for (expression, wanted), actual in zip(expected.items(), evaluate(list(expected), x, *options, **shape)):
            assert actual.shape == wanted.shape, expression
            np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-5 * abs(wanted).max(), err_msg=expression)

    return run


def noise(*shape):
    return np.random.default_rng(1).normal(size=shape).astype(np.float32).astype(float)


def hann(size):
    return np.hanning(size + 1)[:-1]


def magnitudes(x, window, stride, length):
    return abs(np.fft.rfft(sliding_window_view(x, len(window), -1)[..., ::stride, :] * window, length))


@pytest.mark.parametrize("options", [["--interpret"], ["--target", "native"]])
def test_spectrograms(check, options):
    x = noise(2, 700)
    expected = {
        "spectrogram(x, 400, stride = 160)": magnitudes(x, hann(400), 160, 512) ** 2,
        "spectrogram(x, 400, stride = 33, fft_size = 400, power = 1)": magnitudes(x, hann(400), 33, 400),
        "spectrogram(x[0], 30, window = hamming, power = 0.6)": magnitudes(x[0], np.hamming(31)[:-1], 30, 32) ** 0.6,
        "spectrogram(x, 700, window = blackman, fft_size = 735)": magnitudes(x, np.blackman(701)[:-1], 1, 735) ** 2,
        "spectrogram(x, 3, stride = 9, window = [1, 2, 4])": magnitudes(x, [1, 2, 4], 9, 4) ** 2,
        "spectrogram(x, 1, window = rectangular)": x[..., None] ** 2,
    }
    check(expected, x, *options)


@pytest.mark.parametrize("samples", [128, 500])
def test_the_samples_may_be_open(check, samples):
    x = noise(2, samples)
    expected = {"spectrogram(x, 128, stride = 50)": magnitudes(x, hann(128), 50, 128) ** 2}
    check(expected, x, "--size", "n=128..600", shape="[2, n]")


def triangles(at, corners):
    return np.array([np.interp(at, corners[k : k + 3], [0, 1, 0]) for k in range(len(corners) - 2)]).T


def test_mel_banks_and_cepstra(check):
    def htk(hertz):
        return 2595 * np.log10(1 + hertz / 700)

    hertz = np.linspace(0, 8000, 201)
    even = np.linspace(htk(20), htk(7600), 43)
    slaney = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), 152)
    slaney = np.where(slaney < 15, slaney * 200 / 3, 1000 * 6.4 ** ((slaney - 15) / 27))
    x = noise(2, 3, 201) ** 2
    x[0, 0] = 0
    cosines = np.sqrt(2 / 201) * np.cos(np.pi / 201 * np.outer(np.arange(201) + 0.5, np.arange(13)))
    span = "41, sample_rate = 16000, low = 20, high = 7600"
    expected = {
        f"mel_bank(x, {span})": x @ triangles(htk(hertz), even),
        f"mel_bank(x, {span}, style = torchaudio)": x @ triangles(hertz, 700 * (10 ** (even / 2595) - 1)),
        "mel_bank(x, 150, sample_rate = 16000, style = librosa)": x
        @ triangles(hertz, slaney)
        * 2
        / (slaney[2:] - slaney[:-2]),
        "mfcc(x, 13)": np.log(np.maximum(x, 1e-12)) @ cosines,
        "mfcc(x, 13, floor = 0.1, orthonormal = true)": np.log(np.maximum(x, 0.1)) @ cosines * ([0.5**0.5] + [1] * 12),
    }
    check(expected, x, "--interpret")


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("spectrogram(i16(x), 8)", "floats, with the samples last"),
        ("spectrogram(x, 34)", "shorter than this frame"),
        ("spectrogram(x, 8, stride = 0)", "from 1 to"),
        ("spectrogram(x, 8, fft_size = 4)", "cannot hold a frame of 8"),
        ("spectrogram(x, 8, window = [1, 2])", "f32[8]"),
        ("mel_bank(x, 4, sample_rate = 8000, high = 8000)", "within 0 to 4000 Hz"),
        ("mel_bank(x, 4, sample_rate = 0)", "a positive number"),
        ("mfcc(x, 34)", "33 bands cannot give 34"),
    ],
)
def test_wrong_arguments_are_refused(tenon, tmp_path, expression, message):
    (tmp_path / "m.tenon").write_text(f"tenon 2\nmodel m(x: f32[33]) -> (y) {{ y = {expression} }}\n")
    assert message in tenon("inspect", "m.tenon", status=1).stderr


def transform(length, parts, inverse, one_sided):
    return f"""(float[2, {length // 2 + 1 if inverse and one_sided else length}, {parts}] x) => (float[2, a, b] y) {{
        n = Constant<value_int = {length}>()
        y = DFT<inverse = {inverse}, onesided = {one_sided}>(x, n)
    }}"""


@pytest.mark.parametrize("length", [1, 2, 3, 4, 7, 11, 22, 49, 84, 101, 250, 1009, 4096])
def test_transforms_of_any_length(run_text, length):
    x = noise(2, length, 2)
    z = x[..., 0] + 1j * x[..., 1]
    half = length // 2 + 1
    for given, inverse, one_sided, wanted in [
        (x, 0, 0, np.fft.fft(z)),
        (x, 1, 0, np.fft.ifft(z)),
        (x[..., :1], 0, 1, np.fft.rfft(z.real)),
        (x[:, :half], 1, 1, np.fft.irfft(z[:, :half], length)),
    ]:
        (y,) = run_text(transform(length, given.shape[2], inverse, one_sided), {"x": given.astype(np.float32)})
        np.testing.assert_allclose(y @ [1, 1j][: y.shape[2]], wanted, 0, 2e-6 * abs(wanted).max())


@pytest.mark.parametrize("length", [4096, 4099])
def test_a_transform_needs_no_matrix(tenon, save_text, length):
    save_text(transform(length, 2, 0, 0))
    report = json.loads(tenon("inspect", "m.onnx", "--json", "--target", "portable").stdout)
    assert report["macs"] == 0
    assert report["weight_bytes"] < 128 * length
    assert len(report["layers"]) < 40


def test_a_pulse_transforms_only_the_new_frames(tenon, tmp_path):
    features = "mfcc(mel_bank(spectrogram(x, 48, stride = 16), 8, sample_rate = 8000), 4)"
    (tmp_path / "m.tenon").write_text(f"tenon 2\nmodel m(x: f32[1, 208]) -> (y) {{ y = {features} }}\n")
    x = noise(20, 1, 16).astype(np.float32)
    np.save(tmp_path / "stream.npy", x)
    np.save(tmp_path / "window.npy", x.reshape(1, -1)[:, -208:])
    tenon("run", "m.tenon", "stream.npy", "--pulse", "x=1x16", "-o", "pulsed")
    tenon("run", "m.tenon", "window.npy", "--interpret", "-o", "whole")
    np.testing.assert_allclose(
        np.load(tmp_path / "pulsed/output_0.npy")[-1], np.load(tmp_path / "whole/output_0.npy"), 0, 1e-4
    )
    macs = [
        json.loads(tenon("inspect", "m.tenon", "--json", *more).stdout)["macs"] for more in ([], ["--pulse", "x=1x16"])
    ]
    assert macs[0] == 11 * macs[1]
