"""The language's operators against NumPy. Each group of expressions is one model, with an output apiece."""

import itertools
import math

import numpy as np
import pytest

ELEMENTS = {"float32": "f32", "int8": "i8", "uint8": "u8", "int16": "i16", "int32": "i32", "bool": "bool"}


@pytest.fixture
def evaluate(tenon, tmp_path):
    """`quant` gives the quant(...) of some inputs and constants."""

    def run(expressions, inputs, constants=None, quant=None, source=""):
        def declare(name, array):
            suffix = f" quant({quant[name]})" if quant and name in quant else ""
            return f"{name}: {ELEMENTS[array.dtype.name]}{list(array.shape)}{suffix}"

        np.savez(tmp_path / "w.npz", unused=np.zeros(1), **(constants or {}))
        ports = ", ".join(declare(*item) for item in inputs.items())
        outputs = ", ".join(f"y{i}" for i in range(len(expressions)))
        lines = ["tenon 1", f'weights "w.npz" {source}', f"model m({ports}) -> ({outputs}) {{"]
        lines += [f'const {declare(name, array)} = weight("{name}")' for name, array in (constants or {}).items()]
        lines += [f"y{i} = {expression}" for i, expression in enumerate(expressions)]
        (tmp_path / "m.tenon").write_text("\n".join([*lines, "}"]))
        for name, array in inputs.items():
            np.save(tmp_path / f"{name}.npy", array)
        tenon("run", "m.tenon", *(f"{name}.npy" for name in inputs), "--interpret", "-o", "out")
        return [np.load(tmp_path / f"out/output_{i}.npy") for i in range(len(expressions))]

    return run


@pytest.fixture
def check(evaluate):
    def run(expected, *arguments, atol=2e-5, **options):
        for (expression, wanted), actual in zip(expected.items(), evaluate(list(expected), *arguments, **options)):
            assert actual.shape == np.shape(wanted), expression
            np.testing.assert_allclose(actual, np.asarray(wanted, float), rtol=2e-5, atol=atol, err_msg=expression)

    return run


@pytest.fixture
def normal():
    generator = np.random.default_rng(1)
    return lambda *shape: generator.normal(size=shape).astype(np.float32)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def windows(x, size, stride, pad=((0, 0), (0, 0)), fill=0.0, dilation=1):
    """[N, H, W, C, rows, columns]"""
    padded = np.pad(x, ((0, 0), *pad, (0, 0)), constant_values=fill)
    spans = [(n - 1) * dilation + 1 for n in size]
    view = np.lib.stride_tricks.sliding_window_view(padded, spans, (1, 2))
    return view[:, ::stride, ::stride, :, ::dilation, ::dilation]


def conv(x, w, stride=1, groups=1, **options):
    parts = zip(np.split(windows(x, w.shape[1:3], stride, **options), groups, 3), np.split(w, groups))
    return np.concatenate([np.einsum("nhwcij,oijc->nhwo", taps, kernel) for taps, kernel in parts], -1)


def conv_transpose(x, w, stride, groups=1):
    n, height, width, _ = x.shape
    y = np.zeros((n, (height - 1) * stride + w.shape[1], (width - 1) * stride + w.shape[2], len(w)))
    for i, j in np.ndindex(w.shape[1:3]):
        products = conv(x, w[:, i : i + 1, j : j + 1], groups=groups)
        y[:, i : i + height * stride : stride, j : j + width * stride : stride][:, :height, :width] += products
    return y


def adaptive(x, sizes, combine):
    def spans(size, count):
        return [slice(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]

    cells = [combine(x[:, r, c], (1, 2)) for r, c in itertools.product(*map(spans, x.shape[1:3], sizes))]
    return np.stack(cells, 1).reshape(len(x), *sizes, -1)


def hadamard(size):
    return np.array([[(-1) ** bin(i & k).count("1") for k in range(size)] for i in range(size)])


def normalized(x, axes, epsilon=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def test_elementwise(check, normal):
    x, z = 3 * normal(2, 5), normal(5)
    erf = np.vectorize(math.erf)
    expected = {
        "1 - x * 2 / z + -x": 1 - x * 2 / z - x,
        "x - z - 1 / 4": x - z - 0.25,
        "x / sqrt(4) * [1, 2, 3, 4, 5]": x / 2 * np.arange(1, 6),
        "x < z": x < z,
        "x >= 1": x >= 1,
        "and(x > z, not(x == x))": np.zeros_like(x),
        "or(x <= z, x != x)": x <= z,
        "xor(x > 0, z > 0)": (x > 0) ^ (z > 0),
        "select(x > 0, 1, z)": np.where(x > 0, 1, z),
        "minimum(x, z) + maximum(0, x)": np.minimum(x, z) + np.maximum(0, x),
        "pow(abs(x), 1.5) + mod(x, 2) + atan2(x, z)": abs(x) ** 1.5 + x % 2 + np.arctan2(x, z),
        "scale_bias(x, z, 2)": x * z + 2,
        "i8(x)": np.trunc(x),
        "relu(x)": np.maximum(x, 0),
        "relu6(3 * x)": np.clip(3 * x, 0, 6),
        "clamp(x, high = 1)": np.minimum(x, 1),
        "leaky_relu(x) + leaky_relu(x, 0.2)": np.where(x > 0, 2 * x, 0.21 * x),
        "prelu(x, z)": np.where(x > 0, x, z * x),
        "elu(x, 2)": np.where(x > 0, x, 2 * np.expm1(x)),
        "selu(x)": 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x)),
        "gelu(x)": x * (1 + erf(x / 2**0.5)) / 2,
        "gelu(x, approximate = true)": x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
        "silu(x)": x * sigmoid(x),
        "mish(x)": x * np.tanh(np.log1p(np.exp(x))),
        "sigmoid(x) + 2 * tanh(x)": sigmoid(x) + 2 * np.tanh(x),
        "softplus(x) + 2 * softsign(x)": np.log1p(np.exp(x)) + 2 * x / (1 + abs(x)),
        "hard_sigmoid(x)": np.clip(x / 6 + 0.5, 0, 1),
        "hard_swish(x)": x * np.clip(x / 6 + 0.5, 0, 1),
        "softmax(x, axis = 0)": softmax(x, 0),
        "log_softmax(x)": np.log(softmax(x)),
        "sign(x) * rsqrt(abs(x)) + reciprocal(x)": np.sign(x) / np.sqrt(abs(x)) + 1 / x,
        "log(exp(x) + 1) + erf(x) + sin(x) + 2 * cos(x)": np.log1p(np.exp(x)) + erf(x) + np.sin(x) + 2 * np.cos(x),
        "round(x) + 10 * floor(x) + 100 * ceil(x)": np.round(x) + 10 * np.floor(x) + 100 * np.ceil(x),
    }
    check(expected, {"x": x, "z": z})


def test_shapes(check, normal):
    x = normal(2, 4, 6, 4)
    expected = {
        "reshape(x, [shape(x)[0], -1, 3])": x.reshape(2, -1, 3),
        "flatten(x)": x.reshape(2, -1),
        "flatten(x, channels = first)": x.transpose(0, 3, 1, 2).reshape(2, -1),
        "transpose(x)": x.swapaxes(-1, -2),
        "transpose(x, [1, -1, 0, 2])": x.transpose(1, 3, 0, 2),
        "channels_last(x)": x.transpose(0, 2, 3, 1),
        "channels_first(x)": x.transpose(0, 3, 1, 2),
        "squeeze(unsqueeze(x, [0, -1]), 0)": x[..., None],
        "x[1, -1]": x[1, -1],
        "x[:, 1:, ::-2, -3:9]": x[:, 1:, ::-2, -3:9],
        "x[0, -9::-1]": x[0, -9::-1],
        "broadcast(x[0, 0, 0], [3, 4])": np.tile(x[0, 0, 0], (3, 1)),
        "tile(x, [1, 2, 1, 3])": np.tile(x, (1, 2, 1, 3)),
        "reverse(x, axis = 2)": x[:, :, ::-1],
        "pad(x, after = [0, 1, 2, 0], value = 7)": np.pad(x, ((0, 0), (0, 1), (0, 2), (0, 0)), constant_values=7),
        "pad(x, before = 1, mode = reflect)": np.pad(x, (1, 0), "reflect"),
        "concat(x, 2 * x, axis = -2)": np.concatenate([x, 2 * x], -2),
        "stack([x, 2 * x], axis = -1)": np.stack([x, 2 * x], -1),
        "split(x, 3, axis = 2)[1]": x[:, :, 2:4],
        "split(x, [1, 3], axis = 1)[1]": x[:, 1:],
        "gather(x, [3, 0, 0], axis = 1)": x[:, [3, 0, 0]],
        "one_hot(argmax(x), 4)": np.eye(4)[x.argmax(-1)],
        "depth_to_space(space_to_depth(x, 2), 2)": x,
        "pixel_shuffle(x, 2)": x.reshape(2, 4, 6, 2, 2).swapaxes(2, 3).reshape(2, 8, 12, 1),
        "pixel_unshuffle(x, 2)": x.reshape(2, 2, 2, 3, 2, 4).transpose(0, 1, 3, 5, 2, 4).reshape(2, 2, 3, 16),
        "resize(x, scale = [1, 2])": x.repeat(2, 2),
        "resize(x, size = [2, 6], mode = linear)": (x[:, ::2] + x[:, 1::2]) / 2,
        "resize(x, size = [2, 6], mode = linear, align_corners = true)": x[:, [0, 3]],
    }
    check(expected, {"x": x})


def test_pools_reductions_and_norms(check, normal):
    x, scale, bias = normal(2, 5, 7, 4), normal(4), normal(4)
    ones = ((1, 1), (1, 1))
    expected = {
        "max_pool(x, 2)": windows(x, (2, 2), 2).max((4, 5)),
        "max_pool(x, [2, 2], ceil_mode = true)": windows(x, (2, 2), 2, ((0, 1), (0, 1)), -9).max((4, 5)),
        "average_pool(x, 3, stride = 1, pad = same)": np.nanmean(windows(x, (3, 3), 1, ones, np.nan), (4, 5)),
        "average_pool(x, 3, pad = 1, count_pad = true)": windows(x, (3, 3), 3, ones).mean((4, 5)),
        "adaptive_average_pool(x, [3, 4])": adaptive(x, (3, 4), np.mean),
        "adaptive_max_pool(x, 2)": adaptive(x, (2, 2), np.max),
        "global_average_pool(x)": x.mean((1, 2)),
        "global_max_pool(x, keep_axes = true)": x.max((1, 2), keepdims=True),
        "sum(x, axes = [0, -1])": x.sum((0, 3)),
        "mean(x) + min(x) + 2 * max(x)": x.mean() + x.min() + 2 * x.max(),
        "product(x, axes = 0)": x.prod(0),
        "argmin(x, axis = 1)": x.argmin(1),
        "cumulative_sum(x, axis = 2)": x.cumsum(2),
        "top_k(x, 2)[0]": -np.sort(-x)[..., :2],
        "top_k(x, 2, largest = false)[1]": np.argsort(x)[..., :2],
        "batch_norm(x, s, b, mean = b, variance = s * s)": (x - bias) / np.sqrt(scale**2 + 1e-5) * scale + bias,
        "layer_norm(x, s, b)": normalized(x, 3) * scale + bias,
        "rms_norm(x, s)": x / np.sqrt((x * x).mean(3, keepdims=True) + 1e-6) * scale,
        "instance_norm(x, epsilon = 0.5)": normalized(x, (1, 2), 0.5),
        "group_norm(x, s, groups = 2)": normalized(x.reshape(2, 35, 2, 2), (1, 3)).reshape(x.shape) * scale,
        "l2_normalize(x)": x / np.linalg.norm(x, axis=3, keepdims=True),
    }
    check(expected, {"x": x}, {"s": scale, "b": bias})


@pytest.mark.parametrize("layout", ["tenon", "pytorch", "keras"])
def test_products_in_each_layout(check, normal, layout):
    x, b = normal(1, 6, 7, 4), normal(6)
    w, g, d, m = normal(6, 3, 2, 4), normal(6, 3, 3, 2), normal(8, 3, 3, 1), normal(6, 4)
    swapped = g.reshape(2, 3, 3, 3, 2).transpose(0, 4, 1, 2, 3).reshape(4, 3, 3, 3)
    stored = {
        "tenon": [w, g, d, m, g],
        "pytorch": [*(k.transpose(0, 3, 1, 2) for k in (w, g, d)), m, swapped],
        "keras": [*(k.transpose(1, 2, 3, 0) for k in (w, g)), d.reshape(4, 2, 3, 3).transpose(2, 3, 0, 1), m.T],
    }[layout] + [swapped.transpose(2, 3, 1, 0)]
    ones = ((1, 1), (1, 1))
    expected = {
        "linear(x, m, b)": x @ m.T + b,
        "linear(x, concat(split(m[:4, :4], 2, axis = 0), axis = 0))": x @ m[:4].T,
        "conv(x, w, b, pad = same)": conv(x, w, pad=((1, 1), (0, 1))) + b,
        "conv(x, 2 * w, stride = 2, pad = [1, [2, 0]])": conv(x, 2 * w, 2, pad=((1, 1), (2, 0))),
        "conv(x, g, groups = 2, dilation = 2, pad = causal)": conv(x, g, 1, 2, dilation=2, pad=((4, 0), (4, 0))),
        "depthwise_conv(x, d, pad = 1)": conv(x, d, groups=4, pad=ones),
        "conv_transpose(x, t, b, stride = 2, groups = 2)": conv_transpose(x, g, 2, 2) + b,
        "conv_transpose(x, t, stride = 2, pad = 1, output_pad = 1, groups = 2)": conv_transpose(x, g, 2, 2)[:, 1:, 1:],
    }
    check(expected, {"x": x}, {"b": b, **dict(zip("wgdmt", stored))}, source=f"from {layout}")


def test_matrices_and_attention(check, normal):
    q, k = normal(2, 3, 8), normal(2, 3, 8)

    def attend(mask):
        heads = [softmax(a @ b.swapaxes(1, 2) / 2 + mask) @ b for a, b in zip(np.split(q, 2, 2), np.split(k, 2, 2))]
        return np.concatenate(heads, 2)

    expected = {
        "matmul(q, transpose(k))": q @ k.swapaxes(1, 2),
        'einsum("bic,bjc->ji", q, k)': np.einsum("bic,bjc->ji", q, k),
        "hadamard(q, normalize = true)": q @ hadamard(8) / 8**0.5,
        "attention(q, k, k, heads = 2)": attend(0),
        "attention(q, k, k, heads = 2, causal = true)": attend(np.triu(np.full((3, 3), -np.inf), 1)),
        "attention(q, k, k, heads = 2, mask = bool([true, false, true]))": attend([0, -np.inf, 0]),
    }
    check(expected, {"q": q, "k": k})


def test_recurrent_layers_follow_pytorch(check, normal):
    x, first = normal(2, 3, 5), normal(2, 4)
    w, u, b, c = normal(16, 5), normal(16, 4), normal(16), normal(16)
    rnn = gru = lstm = first
    memory, sequence = 0, []
    for step, backward in zip(x.swapaxes(0, 1), x.swapaxes(0, 1)[::-1]):
        rnn = np.tanh(backward @ w.T + b + rnn @ u.T + c).astype(float)[:, :4]
        sequence.insert(0, rnn)
        left, right = np.split(step @ w.T + b, 4, 1), np.split(gru @ u.T + c, 4, 1)
        reset, update = sigmoid(left[0] + right[0]), sigmoid(left[1] + right[1])
        gru = (1 - update) * np.tanh(left[2] + reset * right[2]) + update * gru
        i, f, g, o = np.split(step @ w.T + b + lstm @ u.T + c, 4, 1)
        memory = sigmoid(f) * memory + sigmoid(i) * np.tanh(g)
        lstm = sigmoid(o) * np.tanh(memory)
    expected = {
        "rnn(x, w[:4], u[:4], b[:4], c[:4], hidden = h, reverse = true)[0]": np.stack(sequence, 1),
        "gru(x, w[:12], u[:12], b[:12], c[:12], hidden = h)[1]": gru,
        "lstm(x, w, u, b, c, hidden = h)[1]": lstm,
        "lstm(x, w, u, b, c, hidden = h)[2]": memory,
    }
    check(expected, {"x": x, "h": first}, {"w": w, "u": u, "b": b, "c": c}, source="from pytorch")


@pytest.mark.parametrize(("dtype", "zero"), [(np.int8, -7), (np.uint8, 131), (np.int16, 0)])
def test_quantized_operators_mean_the_real_ones(evaluate, normal, dtype, zero):
    generator = np.random.default_rng(2)
    limits = np.iinfo(dtype)
    x_codes, z_codes = generator.integers(limits.min, limits.max + 1, (2, 1, 5, 7, 4)).astype(dtype)
    x_codes[0, 0, 0], z_codes[0, 0, 0] = limits.min, limits.min
    w_codes = generator.integers(-128, 128, (6, 3, 3, 4)).astype(np.int8)
    m_codes = generator.integers(0, 256, (4, 4)).astype(np.uint8)
    step = float(np.float32(6 / (limits.max - limits.min)))
    scales = (np.arange(1, 7) / 700).astype(np.float32).astype(float)
    quant = {
        "x": f"scale = {step}, zero_point = {zero}",
        "z": f"scale = {step * 0.7}, zero_point = 3",
        "w": f"axis = 0, scale = {scales.tolist()}",
        "p": f"axis = 0, scale = {scales.tolist()}",
        "m": "scale = 1 / 128, zero_point = 120",
    }
    x, z = (x_codes - float(zero)) * step, (z_codes - 3.0) * step * 0.7
    w, m, b, s = w_codes * scales[:, None, None, None], (m_codes - 120.0) / 128, normal(6), normal(4)
    ones = ((1, 1), (1, 1))
    sums = {
        "x + z": x + z,
        "x - x * 2": -x,
        "1.5 - x": 1.5 - x,
        "-x * z": -x * z,
        "x / 4": x / 4,
        "scale_bias(x, s, s)": x * s + s,
        "x * m[0] + m[1]": x * m[0] + m[1],
        "linear(x, m, s)": x @ m.T + s,
        "matmul(x, transpose(z))": x @ z.swapaxes(2, 3),
        "conv(x, w, b, pad = same)": conv(x, w, pad=ones) + b,
        "conv(x, p, stride = 2, layout = pytorch)": conv(x, w, 2),
        "conv_transpose(x, w, b, stride = 2)": conv_transpose(x, w, 2) + b,
        "relu(linear(x, m) + z)": np.maximum(x @ m.T + z, 0),
        "max_pool(relu(conv(x, w)), 2)": windows(np.maximum(conv(x, w), 0), (2, 2), 2).max((4, 5)),
        "hadamard(x, normalize = true)": x @ hadamard(4) / 2,
        "sum(x, axes = 2)": x.sum(2),
        "pad(flatten(x), before = 1)": np.pad(x.reshape(1, -1), (1, 0)),
    }
    to = "to = i8 quant(scale = 1 / 32, zero_point = -5)"
    rounded = {f"quantize({expression}, {to})": wanted for expression, wanted in sums.items()} | {
        f"add(x, z, {to})": x + z,
        f"relu6(conv(x, w, b), {to})": np.clip(conv(x, w) + b, 0, 6),
        f"average_pool(x, 3, pad = 1, {to})": np.nanmean(windows(x, (3, 3), 3, ones, np.nan), (4, 5)),
        f"adaptive_average_pool(x, [3, 4], {to})": adaptive(x, (3, 4), np.mean),
        f"adaptive_average_pool(x, [1, 7], {to})": x.mean(1, keepdims=True),
        f"global_average_pool(x, {to})": x.mean((1, 2)),
        f"max(x, axes = 1, {to})": x.max(1),
        f"silu(x, {to})": x * sigmoid(x),
        f"concat(x, z, axis = 1, {to})": np.concatenate([x, z], 1),
    }
    others = {"softmax(x, axis = 2)": (softmax(x, 2), 1 / 256), "mean(x, axes = 3)": (x.mean(3), step / 2)}
    others |= {expression: (wanted, step * 1e-4) for expression, wanted in sums.items()}
    inputs = {"x": x_codes, "z": z_codes}
    constants = {"w": w_codes, "p": w_codes.transpose(0, 3, 1, 2), "m": m_codes, "b": b, "s": s}
    for (expression, wanted), codes in zip(rounded.items(), evaluate(list(rounded), inputs, constants, quant)):
        assert codes.dtype == np.int8 and codes.shape == wanted.shape, expression
        assert abs(codes - np.clip(wanted * 32 - 5, -128, 127)).max() <= 0.505, expression
    values = evaluate([f"dequantize({expression})" for expression in others], inputs, constants, quant)
    for (expression, (wanted, slack)), actual in zip(others.items(), values):
        np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=slack + step / 128, err_msg=expression)


def test_a_sum_past_32_bits_does_not_wrap(check):
    x, w = np.full((1, 600), -32768, np.int16), np.full((1, 600), -128, np.int8)
    expected = {"dequantize(linear(x, w))": [[600.0 * 32768 * 128]], "dequantize(sum(x * x))": 600.0 * 32768**2}
    check(expected, {"x": x}, {"w": w}, {"x": "scale = 1", "w": "scale = 1"})


def test_quantized_weights_meet_floats_as_real_values(check, normal):
    x, codes = normal(2, 6), np.arange(-9, 9, dtype=np.int8).reshape(3, 6)
    w = (codes - 1) * np.repeat([[0.5, 1], [2, 3], [4, 5]], [4, 2], 1)
    quant = {"w": "axis = 1, block_size = 4, scale = [[0.5, 1], [2, 3], [4, 5]], zero_point = 1"}
    check({"linear(x, w)": x @ w.T, "x[0] * w": x[0] * w}, {"x": x}, {"w": codes}, quant)
