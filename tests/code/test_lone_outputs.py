"""Convolutions and pools with one output channel fill their vectors along the row."""

import random

import pytest

HEAD = """tenon 1
def noise(count, shape) = reshape(sin(pow(cumulative_sum(broadcast(f32(0.37), [count])), 2)), shape)
"""


def write(path, layers):
    """Each layer is the shape of its input, and an expression in x."""
    inputs = ", ".join(f"x{i}: f32{shape}" for i, (shape, _) in enumerate(layers))
    body = "".join(f"    y{i} = {value.replace('x,', f'x{i},')}\n" for i, (_, value) in enumerate(layers))
    outputs = ", ".join(f"y{i}" for i in range(len(layers)))
    path.write_text(f"{HEAD}model net({inputs}) -> ({outputs}) {{\n{body}}}\n")


def convolution(channels, size, options):
    return f"relu(conv(x, noise({size * size * channels}, [1, {size}, {size}, {channels}]), f32([0.5]), {options}))"


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_few_inputs_are_filtered_alone(tenon, tmp_path, channels):
    write(tmp_path / "net.tenon", [([1, 16, 32, channels], convolution(channels, 3, "pad = same"))])
    assert "kernel: depthwise" in tenon("inspect", "net.tenon", "--plan", "--target", "x86-avx2").stdout
    assert "kernel: dot" in tenon("inspect", "net.tenon", "--plan", "--target", "x86-avx2", "--favor", "ram").stdout


@pytest.mark.parametrize(("seed", "options"), list(enumerate(["", "--threads 2", "--favor ram", "--resumable 500"])))
def test_generated_code_agrees(tenon, tmp_path, seed, options):
    draw = random.Random(seed)
    layers = []
    for channels in range(1, 7):
        shape = [draw.choice([1, 2]), draw.choice([9, 12]), draw.choice([16, 23, 30]), channels]
        slide = draw.choice(["pad = same", "dilation = 2", "stride = [2, 1]", "stride = 2, pad = same"])
        layers.append((shape, convolution(channels, draw.choice([2, 3, 5]), slide)))
    layers.append(([1, 9, 24, 1], "max_pool(x, 3, stride = 1, pad = same)"))
    layers.append(([2, 9, 22, 1], "average_pool(x, 3, stride = 1)"))
    write(tmp_path / "net.tenon", layers)
    tenon("test", "net.tenon", "--random", "2", *options.split())
