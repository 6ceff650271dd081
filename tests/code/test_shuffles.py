"""Channel shuffles take no step of their own, and change no result."""

import os
import random
import re

import pytest

HEAD = """tenon 1
def noise(count, shape) = reshape(sin(pow(cumulative_sum(broadcast(f32(0.37), [count])), 2)), shape)
"""
CODES = "quant(scale = 0.05, zero_point = -7)"
OPTIONS = ["", "--threads 2", "--overlay-io", "--resumable 3000", "--target x86"]
SEEDS = range(int(os.environ.get("TENON_SEEDS", len(OPTIONS))))


class Net:
    def __init__(self, is_integer, side, channels):
        self.is_integer, self.lines, self.shapes = is_integer, [], {"x": (side, channels)}

    def type_of(self, name):
        side, channels = self.shapes[name]
        shape = f"[1, {side}, {side}, {channels}]"
        return f"i8{shape} {CODES}" if self.is_integer else f"f32{shape}"

    def add(self, value, side, channels):
        name = f"t{len(self.shapes)}"
        self.shapes[name] = side, channels
        self.lines.append(f"{name}: {self.type_of(name)} = {value}")
        return name

    def conv(self, x, outputs, size=1, stride=1, groups=1):
        side, inputs = self.shapes[x]
        shape = [outputs, size, size, inputs // groups]
        depth = size * size * inputs // groups
        weights, bias = f"w{len(self.lines)}", f"noise({outputs}, [{outputs}])"
        values = f"noise({outputs * depth}, {shape})"
        if self.is_integer:
            codes = f"@cast({values} * 127.9, to = i8)"
            self.lines.append(f"const {weights}: i8{shape} quant(scale = {depth**-0.5 / 100}) = {codes}")
        else:
            self.lines.append(f"const {weights} = {values} * {depth**-0.5}")
        value = f"conv({x}, {weights}, {bias}, stride = {stride}, pad = same, groups = {groups})"
        return self.add(f"relu({value})", -(-side // stride), outputs)

    def depthwise(self, x, stride=1):
        channels = self.shapes[x][1]
        return self.conv(x, channels, 3, stride, channels)

    def shuffle(self, x, groups):
        side, channels = self.shapes[x]
        split = f"reshape({x}, [{side * side}, {groups}, {channels // groups}])"
        return self.add(f"reshape(transpose({split}, [0, 2, 1]), [1, {side}, {side}, {channels}])", side, channels)

    def join(self, a, b):
        side, channels = self.shapes[a]
        return self.shuffle(self.add(f"concat([{a}, {b}], axis = 3)", side, 2 * channels), 2)

    def split_unit(self, x):
        side, channels = self.shapes[x]
        half = channels // 2
        kept, taken = (self.add(f"{x}[:, :, :, {at}:{at + half}]", side, half) for at in (0, half))
        return self.join(kept, self.conv(self.depthwise(self.conv(taken, half)), half))

    def shrinking_unit(self, x, half):
        left = self.conv(self.depthwise(x, 2), half)
        return self.join(left, self.conv(self.depthwise(self.conv(x, half), 2), half))

    def grouped_unit(self, x, groups):
        channels = self.shapes[x][1]
        mixed = self.depthwise(self.shuffle(self.conv(x, channels, groups=groups), groups))
        return self.conv(mixed, channels, groups=groups)

    def write(self, path, result):
        body = "\n    ".join(self.lines)
        path.write_text(f"{HEAD}model net(x: {self.type_of('x')}) -> ({result}) {{\n    {body}\n}}\n")


def split_net(path, is_integer, half, units, side=6):
    net = Net(is_integer, side, 8)
    x = net.shrinking_unit(net.conv("x", 8), half)
    for _ in range(units):
        x = net.split_unit(x)
    net.write(path, net.conv(net.split_unit(net.shrinking_unit(x, half)), 24))


def grouped_net(path, is_integer, groups, channels):
    net = Net(is_integer, 5, 8)
    net.write(path, net.grouped_unit(net.grouped_unit(net.conv("x", channels), groups), groups))


def moves(tenon, *options):
    plan = tenon("inspect", "net.tenon", "--plan", *options).stdout
    return len(re.findall(r"kernel: (copy|transpose|gather)", plan))


@pytest.mark.parametrize("target", ["x86-avx2", "x86-avx512", "arm64-dot", "wasm-simd"])
def test_no_step_only_moves_floats(tenon, tmp_path, target):
    split_net(tmp_path / "net.tenon", False, 29, 6)
    assert moves(tenon, "--target", target) == 0
    assert moves(tenon, "--target", target, "--favor", "ram") > 6
    grouped_net(tmp_path / "net.tenon", False, 3, 60)
    assert moves(tenon, "--target", target) == 0


def test_integers_move_only_for_a_depthwise_layer(tenon, tmp_path):
    split_net(tmp_path / "net.tenon", True, 58, 3)
    plan = tenon("inspect", "net.tenon", "--plan", "--target", "x86-avx512").stdout
    assert "kernel: transpose" not in plan and "kernel: gather" not in plan
    assert plan.count("reads picks") >= 4


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["floats", "integers", "groups"])
def test_generated_code_agrees(tenon, tmp_path, seed, kind):
    draw = random.Random(seed)
    if kind == "groups":
        groups = draw.choice([2, 3, 4])
        grouped_net(tmp_path / "net.tenon", False, groups, groups * draw.choice([2, 5, 12]))
    else:
        half = draw.choice([27, 36, 58] if kind == "integers" else [3, 10, 29])
        split_net(tmp_path / "net.tenon", kind == "integers", half, draw.choice([1, 2, 3]))
    tenon("test", "net.tenon", "--random", "2", *OPTIONS[seed % len(OPTIONS)].split())
