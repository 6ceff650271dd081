"""Models written as ONNX: what is in the file, what ONNX Runtime makes of it, and what Tenon reads back."""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "onnx"))
import exported_graphs

f32 = np.float32


def operators(path):
    return Counter(node.op_type for node in onnx.load(path).graph.node)


def session_for(path):
    """Its optimized graph is left beside the model. Without the setting, x86 before VNNI saturates."""
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path.with_name("optimized.onnx"))
    return onnxruntime.InferenceSession(path, options)


def relative_error(got, wanted):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    return np.linalg.norm(got.astype("d") - wanted) / np.linalg.norm(wanted.astype("d"))


@pytest.fixture
def export(tenon, tmp_path):
    """Writes `y = ...` of an f32 x, and checks both readers. Gives the operators as written and as optimized."""

    def run(shape, lines, limit=1e-5, **constants):
        declared = "".join(
            f"const {name}: {kind}{list(array.shape)} = {array.tolist()}\n" for name, (kind, array) in constants.items()
        )
        (tmp_path / "m.tenon").write_text(f"tenon 1\nmodel m(x: f32{list(shape)}) -> (y) {{\n{declared}{lines}\n}}\n")
        x = np.random.default_rng(0).normal(size=shape).astype(f32)
        np.save(tmp_path / "x.npy", x)
        tenon("opt", "m.tenon", "-o", "m.onnx")
        for name in "tenon", "onnx":
            tenon("run", f"m.{name}", "x.npy", "--interpret", "-o", name)
        wanted = np.load(tmp_path / "tenon/output_0.npy")
        assert relative_error(np.load(tmp_path / "onnx/output_0.npy"), wanted) <= limit
        assert relative_error(session_for(tmp_path / "m.onnx").run(["y"], {"x": x})[0], wanted) <= limit
        return operators(tmp_path / "m.onnx"), operators(tmp_path / "optimized.onnx")

    return run


def codes(bits, *shape):
    return f"i{bits}", np.random.default_rng(1).integers(-(2 ** (bits - 1)), 2 ** (bits - 1), shape)


def scales(*shape):
    return "f32", np.random.default_rng(2).integers(1, 16, shape) / 2048


def rounded(x, scale, zero=0, more="to = i8"):
    return f"@dequantize(@quantize({x}, {scale}, {zero}, {more}), {scale}, {zero})"


def rounded_at_run_time(x, axis):
    """As op_round_rows() builds it."""
    return f"""step = @max(@mul(@reduce(@abs({x}), max, axes = [{axis}]), {1 / 127}), 1e-37)
        r = {rounded(x, "step", 0, "to = i8, low = -127")}"""


def test_random_graphs(tmp_path):
    verdicts = exported_graphs.campaign(tmp_path, 0, 100, optimizes=True)
    assert {seed: text for seed, text in verdicts.items() if text not in ("", "refused", "no kernel")} == {}
    assert list(verdicts.values()).count("") > 90


@pytest.mark.parametrize("zero", [-128, 0])
def test_a_convolution_is_fused_whatever_its_clamp_and_needs_no_transposes(export, zero):
    lines = f"""a = {rounded("transpose(x, [0, 2, 3, 1])", 0.03125, 5)}
        h = @dot(a, @dequantize(w, s, 0), b, stride = [1, 1], before = [1, 1], after = [1, 1])
        y = transpose({rounded("@min(@max(h, 0), 3)", 0.0301, zero)}, [0, 3, 1, 2])"""
    bias = "f32", scales(6)[1] * 0.03125 * np.arange(-300, 300, 100)
    written, optimized = export((1, 4, 7, 5), lines, w=codes(8, 6, 3, 3, 4), s=scales(6, 1, 1, 1), b=bias)
    assert (written["Conv"], written["Transpose"], optimized["QLinearConv"]) == (1, 0, 1)


@pytest.mark.parametrize(("bits", "scale_shape"), [(8, ()), (8, (5, 1)), (3, (5, 1))])
def test_a_matrix_product_is_fused(export, bits, scale_shape):
    lines = f"a = {rounded('x', 0.03125)}\ny = {rounded('@dot(a, @dequantize(w, s, 0))', 0.0301)}"
    written, optimized = export((2, 3, 32), lines, w=codes(bits, 5, 32), s=scales(*scale_shape))
    assert (written["Gemm"], optimized["QGemm"]) == (1, 1)


def test_a_product_of_two_activations_is_fused(export):
    lines = f"a = {rounded('x', 0.03125)}\ny = {rounded('@dot(a, a, batch_rank = 1)', 0.301)}"
    assert export((2, 6, 16), lines)[1]["QLinearMatMul"] == 1


@pytest.mark.parametrize("geometry", [(), (1, 1)])
@pytest.mark.parametrize("between", ["a", "@fma(a, 1, -0.0)", "max_pool(a, 2)"])
def test_float_weights_between_quantizers_stay_float(export, geometry, between):
    weights = "f32", np.random.default_rng(3).normal(size=(5, *geometry, 8))
    lines = f"a = {rounded('x', 0.03125)}\ny = {rounded(f'@dot({between}, w)', 0.0501)}"
    export((1, 4, 3, 8), lines, w=weights)


def test_sixteen_bits_keep_their_range(export):
    written, _ = export((4, 8), f"y = {rounded('x', 2**-15, 0, 'to = i16, low = -20000, high = 30000')}", 0)
    assert (written["QuantizeLinear"], written["DequantizeLinear"], written["Cast"]) == (1, 1, 0)


def test_weights_alone_leave_the_input_as_it_is(export):
    export((3, 64), "y = @dot(x, @dequantize(w, s, 0))", w=codes(8, 5, 64), s=scales(5, 1))


@pytest.mark.parametrize("bits", range(2, 9))
@pytest.mark.parametrize(("block", "zeros"), [(32, False), (48, True), (512, False), (12, False)])
def test_blocks(export, bits, block, zeros):
    lines = f"y = @dot(x, reshape(@dequantize(w, s, z), [5, {3 * block}]), b)"
    zero = codes(bits, 5, 3, 1) if zeros else ("i32", np.array(0))
    written, _ = export((2, 3 * block), lines, w=codes(bits, 5, 3, block), s=scales(5, 3, 1), z=zero, b=scales(5))
    assert written["MatMulNBits"] == (block % 16 == 0)


def integer_share(tenon, model):
    layers = json.loads(tenon("inspect", model, "--json").stdout)["layers"]
    return sum(layer["macs"] for layer in layers if "accumulator_bits" in layer) / sum(each["macs"] for each in layers)


def test_rows_that_are_rounded_at_run_time_are_multiplied_as_integers(export, tenon):
    lines = f"{rounded_at_run_time('x', 2)}\ny = @dot(r, @dequantize(w, s, 0), b)"
    written, _ = export((2, 3, 64), lines, w=codes(8, 5, 64), s=scales(5, 1), b=scales(5))
    assert (written["MatMulInteger"], integer_share(tenon, "m.onnx")) == (1, 1)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_blocks_that_are_rounded_at_run_time_are_multiplied_as_integers(export, tenon, tmp_path, bits):
    lines = f"""blocks = reshape(x, [3, 2, 32])
        {rounded_at_run_time("blocks", 2)}
        y = @dot(reshape(r, [3, 64]), reshape(@dequantize(w, s, 0), [8, 64]))"""
    export((3, 64), lines, w=codes(bits, 8, 2, 32), s=scales(8, 2, 1))
    [product] = [node for node in onnx.load(tmp_path / "m.onnx").graph.node if node.op_type == "MatMulNBits"]
    assert {attribute.name: attribute.i for attribute in product.attribute}["accuracy_level"] == 4
    assert integer_share(tenon, "m.onnx") == 1


def test_a_table_is_not_dequantized_whole(export, tmp_path):
    lines = "y = @gather(@dequantize(w, s, 0), @cast(@mul(x, 9), to = i64), axis = 0)"
    export((2, 3), lines, w=codes(8, 20, 16), s=scales(20, 1))
    graph = onnx.load(tmp_path / "m.onnx").graph
    [codes_name] = [node.input[0] for node in graph.node if node.op_type == "DequantizeLinear"]
    assert codes_name not in {tensor.name for tensor in graph.initializer}


def test_state_becomes_ports_and_is_state_again_when_read(tenon, tmp_path):
    text = "tenon 1\nmodel m(x: f32[2]) -> (y) {\nstate total: f32[2] = [5, 7]\ntotal = total + x\ny = total * 2\n}\n"
    (tmp_path / "m.tenon").write_text(text)
    tenon("opt", "m.tenon", "-o", "m.onnx")
    session, x = session_for(tmp_path / "m.onnx"), np.ones(2, f32)
    y, total = session.run(["y", "total_next"], {"x": x})
    assert [y.tolist(), session.run(["y"], {"x": x, "total": total})[0].tolist()] == [[12, 16], [14, 18]]
    np.save(tmp_path / "x.npy", [x, x])
    tenon("run", "m.onnx", "x.npy", "-o", "out")
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["output_0.npy"]
    assert np.load(tmp_path / "out/output_0.npy").tolist() == [[12, 16], [14, 18]]


def test_ports_keep_their_names_and_scales(tenon, tmp_path):
    ports = (
        'x as "constant": i8[2] quant(scale = 0.1, zero_point = -3)',
        'y as "é/y:0": i8[2] quant(scale = [0.7, 3], zero_point = [2000000001, 0], axis = 0)',
    )
    (tmp_path / "m.tenon").write_text(f"tenon 1\nmodel m({ports[0]}) -> ({ports[1]}) {{\ny = @xor(x, 1)\n}}\n")
    tenon("opt", "m.tenon", "-o", "m.onnx")
    session_for(tmp_path / "m.onnx")
    before, after = (json.loads(tenon("inspect", name, "--json").stdout) for name in ("m.tenon", "m.onnx"))
    assert (before["inputs"], before["outputs"]) == (after["inputs"], after["outputs"])
    assert all(zero in tenon("opt", "m.onnx").stdout for zero in ("zero_point = -3", "[2000000001, 0]"))


def test_only_an_unedited_export_is_replaced_and_by_the_same_bytes(tenon, tmp_path):
    (tmp_path / "m.tenon").write_text("tenon 1\nmodel m(x: f32[2]) -> (y) { y = softmax(x) }\n")
    tenon("opt", "m.tenon", "-o", "m.onnx")
    first = (tmp_path / "m.onnx").read_bytes()
    tenon("opt", "m.tenon", "--dtype", "f16", "-o", "m.onnx")
    tenon("opt", "m.tenon", "-o", "m.onnx")
    assert (tmp_path / "m.onnx").read_bytes() == first
    tenon("opt", "m.onnx", "-o", "m.onnx", status=1)
    model = onnx.load(tmp_path / "m.onnx")
    assert [node.op_type for node in model.graph.node] == ["Softmax", "Identity"]
    model.doc_string = "mine"
    onnx.save(model, tmp_path / "m.onnx")
    assert "--force" in tenon("opt", "m.tenon", "-o", "m.onnx", status=1).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model m(x: f32[2]) -> (y) { y = @bitcast(x, to = i32) }", "as ONNX: it reads a float's bits"),
        (
            'model m(x: f32[2]) -> (y) { layer "mine" "Op" { y = @call(x, symbol = "f", results = [f32[2]]) } }',
            "layer 'mine' (Op) cannot be written as ONNX: it calls the C function 'f'",
        ),
        ('model m(x: f32[2]) -> (y as "x") { y = @neg(x) }', "two inputs or outputs are named 'x'"),
    ],
)
def test_what_onnx_cannot_say_is_refused(tenon, tmp_path, text, message):
    (tmp_path / "m.tenon").write_text(f"tenon 1\n{text}\n")
    assert message in tenon("opt", "m.tenon", "-o", "m.onnx", status=1).stderr
    assert not (tmp_path / "m.onnx").exists()


NETWORK = """tenon 1
model m(x: f32[1, 6, 6, 8]) -> (y) {
    const a: f32[16, 3, 3, 8] = %s
    const b: f32[32, 256] = %s
    const c: f32[10, 32] = %s
    y = linear(relu(linear(reshape(relu(conv(x, a)), [1, 256]), b)), c)
}
"""


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ("", {"QLinearConv": 1, "QGemm": 2}),
        ("--integer-io", {"QLinearConv": 1, "QGemm": 2}),
        ("--per-tensor --weight-bits 6 --activation-bits 8", {"QLinearConv": 1, "QGemm": 2}),
        ("--accumulator-bits 16", {"QLinearConv": 1, "QGemm": 2}),
        ("--target x86-avx2", {"QLinearConv": 1, "QGemm": 2}),
        ("--activation-bits 16", {}),
        ("--weights-only", {"QuantizeLinear": 0}),
        ("--weights-only --weight-bits 4 --block-size 32", {"MatMulNBits": 2}),
        ("--dynamic", {"MatMulInteger": 2}),
        ("--dynamic --weight-bits 5 --block-size 32", {"MatMulNBits": 1}),
    ],
)
def test_quantize_writes_what_onnx_runtime_runs_to_the_same_result(tenon, tmp_path, options, wanted):
    random = np.random.default_rng(4)
    weights = [random.normal(0, 0.1, shape).round(3).tolist() for shape in ((16, 3, 3, 8), (32, 256), (10, 32))]
    (tmp_path / "m.tenon").write_text(NETWORK % tuple(weights))
    x = random.normal(size=(64, 1, 6, 6, 8)).astype(f32)
    np.save(tmp_path / "x.npy", x)
    errors = []
    for name in "q.tenon", "q.onnx":
        tenon("quantize", "m.tenon", "--calibration", "x.npy", "-o", name, *options.split())
        judged = tenon("eval", name, "--inputs", "x.npy", "--against", "m.tenon", "--interpret", "--json").stdout
        errors.append(json.loads(judged)["outputs"][0]["relative_error"])
    assert errors[1] == pytest.approx(errors[0], rel=0.05)
    session = session_for(tmp_path / "q.onnx")
    if "--integer-io" in options:
        x = np.clip(x * 30, -128, 127).astype(np.int8)
        np.save(tmp_path / "x.npy", x)
    tenon("run", "q.onnx", "x.npy", "--interpret", "-o", "out")
    got = np.array([session.run(["y"], {"x": sample})[0] for sample in x])
    assert relative_error(got, np.load(tmp_path / "out/output_0.npy")) < errors[0] / 5
    optimized = operators(tmp_path / "optimized.onnx")
    assert {op: optimized[op] for op in wanted} == wanted
    if "--target" in options:
        stored = {tensor.data_type for tensor in onnx.load(tmp_path / "q.onnx").graph.initializer}
        assert onnx.TensorProto.INT8 not in stored
