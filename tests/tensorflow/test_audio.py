"""Audio operators on random streams: TensorFlow Lite Micro's against that runtime, and TensorFlow's against its own.

$AUDIO_SEEDS asks for more than one seed of each.
"""

import json
import math
import os

import numpy as np
import pytest
import tensorflow as tf
from draft import Draft, Tensor, integers
from flatbuffers import flexbuffers
from tflite_micro import runtime
from writer import serialize

RUNS = 12
ENDED_EARLY = 15
TYPE_CODES = {"float32": 0, "int32": 2, "int16": 7}


class Stream(Draft):
    def __init__(self, seed):
        super().__init__("int32", [seed])
        self.masks = {}  # by output: which of its elements the reference defines, or the output that says in which runs

    def give(self, samples):
        self.inputs.append(Tensor(samples.dtype.name, list(samples.shape[1:]), samples=samples))
        return self.inputs[-1]

    def noise(self, dtype, *shape):
        """Runs differ in loudness, and so do the elements of an unsigned tensor. Some runs clip, and one is silent."""
        if dtype == "float32":
            return self.give(self.random.normal(size=(RUNS, *shape)).astype(dtype))
        info = np.iinfo(dtype)
        values = self.random.integers(info.min, info.max, (RUNS, *shape), dtype, endpoint=True)
        values[:3] = np.where(
            self.random.random(values[:3].shape) < 0.5, values[:3], np.array(info.min or info.max, dtype)
        )
        each = shape if info.min == 0 else [1] * len(shape)
        values[4:] >>= self.random.integers(0, info.bits, (RUNS - 4, *each), dtype)
        values[6] = 0
        return self.give(values)

    def custom(self, name, inputs, *outputs, **options):
        self.add_many(name, inputs, list(outputs), custom=list(flexbuffers.Dumps(options)))
        self.outputs += outputs
        return outputs[0]

    def rows(self):
        return self.choose([], [1], [2], [3, 2])


def micro_outputs(stream, model):
    """A run that ends early repeats the outputs of the one before."""
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=1 << 23)
    latest = [np.full(each.shape, each.zero, each.dtype) for each in stream.outputs]
    runs = []
    for run in range(len(stream.inputs[0].samples)):
        for k, tensor in enumerate(stream.inputs):
            interpreter.set_input(tensor.samples[run], k)
        if interpreter.invoke() != ENDED_EARLY:
            latest = [np.copy(interpreter.get_output(k)) for k in range(len(latest))]
        runs.append(latest)
    return [np.stack(each) for each in zip(*runs)]


def tensorflow_outputs(stream, model):
    interpreter = tf.lite.Interpreter(model_content=model)
    interpreter.allocate_tensors()
    runs = []
    for run in range(RUNS):
        for details, tensor in zip(interpreter.get_input_details(), stream.inputs):
            interpreter.set_tensor(details["index"], tensor.samples[run])
        interpreter.invoke()
        runs.append([interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()])
    return [np.stack(each) for each in zip(*runs)]


@pytest.fixture(params=range(int(os.environ.get("AUDIO_SEEDS", "1"))))
def s(request):
    return Stream(request.param)


@pytest.fixture
def compare(tenon, tmp_path, s):
    def run(reference=micro_outputs, tolerance=1e-6, compiles=True):
        model = serialize(s)
        (tmp_path / "m.tflite").write_bytes(model)
        for k, tensor in enumerate(s.inputs):
            np.save(tmp_path / f"{k}.npy", tensor.samples)
        wanted = dict(zip(s.outputs, reference(s, model)))
        for how in ["--interpret", os.environ.get("AUDIO_OPTION", "--target=native")][: 1 + compiles]:
            tenon("run", "m.tflite", *(f"{k}.npy" for k in range(len(s.inputs))), *how.split(), "-o", ".")
            for k, (output, values) in enumerate(wanted.items()):
                actual = np.load(tmp_path / f"output_{k}.npy")
                assert (actual.dtype, actual.shape) == (values.dtype, values.shape)
                mask = s.masks.get(output, ...)
                mask = wanted[mask] if isinstance(mask, Tensor) else mask
                if values.dtype.kind == "f":
                    np.testing.assert_allclose(actual, values, 0, tolerance * abs(values).max(), err_msg=f"{how} {k}")
                else:
                    np.testing.assert_array_equal(actual[mask], values[mask], f"{how} {k}")

    return run


@pytest.mark.parametrize("dtype", TYPE_CODES)
@pytest.mark.parametrize("lengths", [(4, 6, 8, 10, 12, 18, 50, 64, 360, 512, 2048), ()], ids=["each", "compiled"])
def test_transforms(s, compare, dtype, lengths):
    for length in lengths or [s.choose(120, 240, 160, 96, 256, 400)]:
        rows = s.rows() if length < 512 else []
        options = {"T": TYPE_CODES[dtype], "fft_length": length}
        x = s.noise(dtype, *rows, s.choose(length, s.between(1, length)))
        s.custom("SignalRfft", [x], Tensor(dtype, [*rows, length + 2]), **options)
        s.custom("SignalIrfft", [s.noise(dtype, *rows, length + 2)], Tensor(dtype, [*rows, length]), **options)
    compare(compiles=not lengths)


def test_windows_scales_and_energies(s, compare):
    for size in 1, 2, 5, 9, s.between(10, 500):
        x = s.noise("int16", *s.rows(), size * s.choose(1, 1, 2))
        weights = integers(s.random.integers(-32768, 32768, size), "int16")
        s.custom("SignalWindow", [x, weights], Tensor("int16", x.shape), shift=s.between(0, 16))
        x = s.noise("int16", size)
        x.samples[7:, s.between(0, size - 1)] = -32768
        s.custom("SignalFftAutoScale", [x], Tensor("int16", [size]), Tensor("int32"))
        s.custom("SignalFftAutoScale", [s.noise("int16", size)], Tensor("int16", [size]), Tensor("int32"))
        start = s.between(0, size - 1)
        end = s.between(start + 1, size)
        y = s.custom(
            "SignalEnergy", [s.noise("int16", 2 * size)], Tensor("uint32", [size]), start_index=start, end_index=end
        )
        s.masks[y] = np.s_[:, start:end]
    compare()


def test_filter_banks(s, compare):
    for channels, is_regular in (1, False), (7, False), (40, True):
        widths = s.random.integers(0, 9, channels + 1)
        starts = np.cumsum(widths) - widths
        count = int(widths.sum()) + 8
        low = 0 if is_regular else -32768
        weights = s.random.integers(low, 32768, (2, count)) * (s.random.random(count) < 0.8 + is_regular)
        bins, places = (starts + 3, starts) if is_regular else s.random.integers(0, count - 7, (2, channels + 1))
        tables = [integers(table, "int16") for table in (*weights, bins, places, widths)]
        s.custom(
            "SignalFilterBank", [s.noise("uint32", count), *tables], Tensor("uint64", [channels]), num_channels=channels
        )
    compare()


def test_square_roots(s, compare):
    """Beside random numbers, those on both sides of where a root rounds up."""
    roots = [int(root) for root in s.noise("uint32", 400).samples.flat]
    roots[:132] = [max((1 << bits) + step, 0) for bits in range(33) for step in (-2, -1, 0, 1)]
    edges = [[min(max(r * r + step, 0), 2**64 - 1) for step in (-1, 0, r, r + 1)] for r in roots]
    for x in s.noise("uint64", 1000), s.give(np.array(edges, "uint64").reshape(RUNS, -1)):
        bits = s.give(np.array([0] * (RUNS - 2) + [1, 15], "int32"))
        s.custom("SignalFilterBankSquareRoot", [x, bits], Tensor("uint32", x.shape))
    compare()


def test_noise_gains_and_logarithms(s, compare):
    for channels, clamping in (1, True), (40, False), (333, True):
        bits = s.between(8, 16)
        options = {"min_signal_remaining": s.between(0, 1 << bits), "smoothing_bits": s.between(0, 12)}
        for prefix in "", "alternate_":
            options[f"{prefix}smoothing"] = s.between(0, 1 << bits)
            options[f"{prefix}one_minus_smoothing"] = (1 << bits) - options[f"{prefix}smoothing"]
        outputs = [Tensor("uint32", [channels]) for _ in range(3)]
        options |= {"clamping": clamping, "num_channels": channels, "spectral_subtraction_bits": bits}
        s.custom("SignalFilterBankSpectralSubtraction", [s.noise("uint32", channels)], *outputs[:2], **options)
        gains = integers(s.random.integers(-32768, 32768, 125), "int16")
        inputs = [s.noise("uint32", channels), s.noise("uint32", channels), gains]
        s.custom("SignalPCAN", inputs, outputs[2], snr_shift=s.between(0, 20))
    for scale, shift in (64, 3), (1477, 0), (s.between(1, 5000), s.between(0, 8)):
        x = s.noise("uint32", 1000)
        s.custom("SignalFilterBankLog", [x], Tensor("int16", [1000]), input_correction_bits=shift, output_scale=scale)
    compare()


def test_delays_framers_and_stackers(s, compare):
    for _ in range(8):
        x = s.noise("int16", *s.rows(), s.between(1, 9))
        s.custom("SignalDelay", [x], Tensor("int16", x.shape), delay_length=s.between(0, 20))
        rows, step, count, prefill = s.rows(), s.between(1, 5), s.between(1, 3), s.chance()
        size = s.between(step if prefill else 1, 4 * step)
        outputs = Tensor("int16", [*rows, count, size]), Tensor("bool")
        options = {"frame_size": size, "frame_step": step, "prefill": prefill}
        s.masks[s.custom("SignalFramer", [s.noise("int16", *rows, count * step)], *outputs, **options)] = outputs[1]
        channels, left, right = s.between(1, 5), s.between(0, 3), s.between(0, 3)
        outputs = Tensor("int16", [channels * (left + right + 1)]), Tensor("bool")
        options = {"stacker_left_context": left, "stacker_right_context": right, "num_channels": channels}
        options["stacker_step"] = s.between(1, left + right + 1)
        s.masks[s.custom("SignalStacker", [s.noise("int16", channels)], *outputs, **options)] = outputs[1]
    compare()


def test_overlaps(s, compare):
    for dtype in ["int16", "float32"] * 6:
        rows, step, count = s.rows(), s.between(1, 5), s.between(1, 6)
        x = s.noise(dtype, *rows, count, s.between(step, 4 * step))
        s.custom("SignalOverlapAdd", [x], Tensor(dtype, [*rows, count * step]), T=TYPE_CODES[dtype], frame_step=step)
    compare(tolerance=0)


@pytest.mark.parametrize("stages", [[(1, 1)], [(3, 1), (2, 3), (4, 2), (2, 1)], [(4, 0), (3, 0), (5, 0)]])
def test_circular_buffers_end_runs_early(s, compare, tenon, tmp_path, stages):
    x = s.give(s.random.integers(-128, 128, (40, 1, 1, 2, 3), "int8"))
    x.scale, x.zero = 0.5, -7
    for slots, period in stages:
        kept = Tensor("int8", [1, slots, 2, 3], 0.5, -7, is_variable=True)
        s.add("CIRCULAR_BUFFER", [x], kept, custom=list(flexbuffers.Dumps({"cycles_max": period})) if period else None)
        pool = {"padding": 1, "strideW": 1, "strideH": 1, "filterWidth": 1, "filterHeight": slots}
        x = s.add("AVERAGE_POOL_2D", [kept], Tensor("int8", [1, 1, 2, 3], 0.5, -7), "Pool2D", **pool)
    s.outputs = [x]
    compare()

    interpreter = runtime.Interpreter.from_bytes(serialize(s))
    whole = [run for run in range(1, 41) if interpreter.invoke() != ENDED_EARLY]
    period = json.loads(tenon("inspect", "m.tflite", "--json").stdout)["entries"][0].get("period", 1)
    assert whole == list(range(period, 41, period))
    body = "model outer(x: i8[2, 3]) -> (a, b) {\na = m(x)\nb = m(x)\n}"
    (tmp_path / "outer.tenon").write_text(f'tenon 2\nimport m from "m.tflite"\n{body}\n')
    for name, file in ("m", "m.tflite"), ("outer", "outer.tenon"):
        summary = tenon("compile", file, "-o", "out").stdout
        header = (tmp_path / f"out/{name}.h").read_text()
        assert (f"one run in {period} is whole" in summary) == (period > 1)
        assert (f"#define {name.upper()}_PERIOD {period}\n" in header) == (period > 1)


def test_a_circular_buffer_may_be_the_last_operator(s, compare):
    x = s.give(s.random.integers(-128, 128, (RUNS, 1, 1, 1, 5), "int8"))
    s.custom("CIRCULAR_BUFFER", [x], Tensor("int8", [1, 3, 1, 5], 1.0, is_variable=True), cycles_max=2)
    x.scale = 1.0
    s.masks[s.outputs[0]] = np.s_[1::2]
    compare()


def test_spectrograms_and_cepstra(s, compare):
    for size, squared in (2, True), (s.between(3, 100), False), (s.between(200, 640), True):
        x = s.noise("float32", s.between(size, 3 * size), s.between(1, 3))
        options = {
            "window_size": size,
            "stride": s.between(math.ceil(size / 4), 2 * size),
            "magnitude_squared": squared,
        }
        spectrum = s.custom("AudioSpectrogram", [x], Tensor("float32"), **options)
    for rate, bands, high in (16000, 40, 8000), (8000, 1, 3000), (44100, 200, 7600.9):
        options = {"lower_frequency_limit": s.between(0, 300), "upper_frequency_limit": high}
        options |= {"filterbank_channel_count": bands, "dct_coefficient_count": s.between(1, bands)}
        s.custom("Mfcc", [spectrum, integers([rate])], Tensor("float32"), **options)
    compare(tensorflow_outputs, 2e-5)


@pytest.mark.parametrize(
    ("name", "shape", "options", "message"),
    [
        ("SignalRfft", [14], {"fft_length": 14}, "no prime factor above 5"),
        ("SignalRfft", [9], {"fft_length": 8}, "longer than its length, 8"),
        ("SignalIrfft", [8], {"fft_length": 8}, "needs rows of 10"),
        ("SignalEnergy", [8], {"start_index": 0, "end_index": 5}, "end_index cannot be 5"),
        ("SignalFramer", [8], {"frame_size": 4, "frame_step": 3}, "not whole steps of 3"),
        ("SignalOverlapAdd", [1, 4], {"frame_step": 5}, "frame_step cannot be 5"),
        ("SignalDelay", [], {"delay_length": 1}, "needs an axis"),
        ("SignalDelay", [4], {}, "delay_length is missing"),
        ("SignalFilterBankLog", [4], {"input_correction_bits": 0, "output_scale": 1}, "not supported from i16"),
    ],
)
def test_what_the_reference_would_overrun_is_refused(tenon, tmp_path, name, shape, options, message):
    stream = Stream(0)
    stream.custom(name, [stream.noise("int16", *shape)], Tensor("int16"), **options)
    (tmp_path / "m.tflite").write_bytes(serialize(stream))
    assert message in tenon("inspect", "m.tflite", status=1).stderr
