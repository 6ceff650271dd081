"""What a user's kernel can ask for: facts, scratch and state. TensorFlow Lite's are in tests/tensorflow."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

# It adds each input to its state, and gives that state's first values in the order of `picks`.
HEADER = """#include "tenon_kernel.h"
void tally(const float *x, const int64_t *picks, const tenon_facts *facts, float *y, void *scratch, void *state);
"""
SOURCE = """#include "k.h"
#include <assert.h>
void tally(const float *x, const int64_t *picks, const tenon_facts *facts, float *y, void *scratch, void *state)
{
    const int32_t count = tenon_count(tenon_input(facts, 0));
    float *totals = state, *copy = scratch;
    assert(tenon_input_count(facts) == 2 && tenon_output_count(facts) == 3);
    assert(tenon_count(tenon_output(facts, 1)) == 4 * count + 8 && tenon_count(tenon_output(facts, 2)) == 4 * count);
    assert(tenon_element_kind(tenon_input(facts, 1)) == TENON_SIGNED);
    assert(tenon_element_bits(tenon_input(facts, 1)) == 64);
    assert((uintptr_t)state % 8 == 0 && (uintptr_t)scratch % 8 == 0);
    for (int32_t i = 0; i < count; i++)
        copy[i] = totals[i] += x[i];
    for (int32_t i = 0; i < tenon_count(tenon_input(facts, 1)); i++)
        y[i] = copy[picks[i]];
}
"""
KERNEL = "Tally=tally,facts,scratch=4*input_0_dim_0+8,state=input_0_bytes:k.h"


def floats(name, size):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [size])


def save(path, nodes, inputs, outputs, between=()):
    graph = helper.make_graph(nodes, "m", inputs, outputs, value_info=between)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("my", 1)]), path)


@pytest.fixture
def two_layers(tmp_path):
    (tmp_path / "k.h").write_text(HEADER)
    (tmp_path / "k.c").write_text(SOURCE)
    nodes = [
        helper.make_node("Tally", ["x"], ["t"], domain="my", picks=[2, 0]),
        helper.make_node("Tally", ["t"], ["y"], domain="my", picks=[1]),
    ]
    save(tmp_path / "m.onnx", nodes, [floats("x", 3)], [floats("y", 1)], [floats("t", 2)])
    np.save(tmp_path / "x.npy", np.arange(1, 10, dtype="f4").reshape(3, 3))


@pytest.mark.usefixtures("two_layers")
@pytest.mark.parametrize("options", ["", "--resumable 50 --overlay-io", "--updatable --favor ram"])
def test_one_function_serves_layers_of_any_shape_each_with_its_own_state(tenon, tmp_path, options):
    tenon("run", "m.onnx", "x.npy", "--kernel", KERNEL, "--source", "k.c", "-o", "out", *options.split())
    assert np.load(tmp_path / "out/output_0.npy").ravel().tolist() == [1, 6, 18]


@pytest.mark.usefixtures("two_layers")
def test_the_needs_are_kept_in_the_text_and_the_state_is_not_copied(tenon, tmp_path):
    tenon("opt", "m.onnx", "--kernel", KERNEL, "-o", "m.tenon")
    tenon("run", "m.tenon", "x.npy", "--source", "k.c", "-o", "out")
    assert np.load(tmp_path / "out/output_0.npy").ravel().tolist() == [1, 6, 18]
    layers = json.loads(tenon("inspect", "m.tenon", "--json").stdout)["layers"]
    assert [layer["kernel"] for layer in layers] == ["call", "call", "copy"]  # of the output
    tenon("compile", "m.tenon", "-o", "code", "--depfile", "m.d")
    assert (tmp_path / "code/tenon_kernel.h").exists()
    assert "built-in" not in (tmp_path / "m.d").read_text()


@pytest.mark.usefixtures("two_layers")
def test_two_files_do_not_share_a_kernels_state(tenon, tmp_path):
    (tmp_path / "n.onnx").write_bytes((tmp_path / "m.onnx").read_bytes())
    entries = json.loads(tenon("inspect", "m.onnx", "n.onnx", "--kernel", KERNEL, "--json").stdout)["entries"]
    assert [state["shared"] for entry in entries for state in entry["states"]] == [False] * 4


@pytest.mark.usefixtures("two_layers")
@pytest.mark.parametrize(
    ("needs", "message"),
    [
        (",shapes", "but not 'shapes'"),
        (",facts,facts", "each once"),
        (",", "but not ''"),
        (",state=", "'' is no size"),
        (",state=4*", "is no size"),
        (",scratch=input_0_rank", "is no size"),
        (",scratch=-1", "is no size"),
        (",scratch=output_1_count", "names an output that this layer lacks"),
        (",state=input_0_dim_1", "a dimension that f32[3] lacks"),
        (",state=99999999999999999999", "past the limit"),
        (",scratch=1000000000*input_0_count", "past the limit"),
    ],
)
def test_wrong_needs_are_refused(tenon, needs, message):
    assert message in tenon("opt", "m.onnx", "--kernel", f"Tally=tally{needs}", status=1).stderr


def test_state_inside_an_onnx_branch_is_refused(tenon, tmp_path):
    arm = helper.make_graph([helper.make_node("Tally", ["x"], ["t"], domain="my")], "arm", [], [floats("t", 3)])
    flag = helper.make_tensor_value_info("flag", TensorProto.BOOL, [])
    branch = helper.make_node("If", ["flag"], ["y"], then_branch=arm, else_branch=arm)
    save(tmp_path / "m.onnx", [branch], [floats("x", 3), flag], [floats("y", 3)])
    assert "cannot have state" in tenon("opt", "m.onnx", "--kernel", "Tally=tally,state=4", status=1).stderr


def test_an_updated_parameter_is_copied_while_it_is_still_needed(tenon, tmp_path):
    (tmp_path / "k.c").write_text("void add(const int *x, int *y) { for (int i = 0; i < 2; i++) y[i] += x[1 - i]; }")
    (tmp_path / "m.tenon").write_text(
        """tenon 2
        extern add(to: i32[2], x: i32[2]) -> (y: i32[2] = to)
        model m(x: i32[2]) -> (a, b, c, d, e) {
            t = x * 2
            a = add(x, x)
            b = add(t, t)
            c = add(t, x) + t
            d = add([10, 20], x)
            e = @loop(t, trips = 3) do (step, sum) { return add(sum, x) }
        }"""
    )
    np.save(tmp_path / "x.npy", np.array([1, 2], "i4"))
    tenon("run", "m.tenon", "x.npy", "--source", "k.c", "-o", "out")
    found = [np.load(tmp_path / f"out/output_{i}.npy").tolist() for i in range(5)]
    assert found == [[3, 3], [6, 6], [6, 9], [12, 21], [8, 7]]


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("f(x: f32[2]) -> (y: f32[2] = 0)", "only as one of the parameters"),
        ("f(x: f32[2]) -> (y: f32[2] = x, z: f32[2])", "must come last"),
        ("f(x: f32[2]) -> (y: i32[2] = x)", "cannot update f32[2] to i32[2]"),
        ("f(facts, x: f32[2]) -> (y: f32[2])", "unless it is the last parameter"),
    ],
)
def test_wrong_externs_are_refused(tenon, tmp_path, declaration, message):
    (tmp_path / "m.tenon").write_text(f"tenon 2\nextern {declaration}\nmodel m(x: f32[2]) -> (y) {{ y = f(x) }}\n")
    assert message in tenon("opt", "m.tenon", status=1).stderr
