"""A user's kernel for a custom operator, with the facts, scratch and state that a real one needs."""

import numpy as np
from draft import Graph, Tensor
from writer import serialize

# Gives, in its output's codes, the sum so far of input * weight, plus the length of its options.
SOURCE = """#include "tenon_kernel.h"
#include <assert.h>
void scale(const int8_t *x, const int8_t *w, const uint8_t *options, const tenon_facts *facts,
           int8_t *y, uint8_t *state)
{
    const tenon_facts *in = tenon_input(facts, 0), *weights = tenon_input(facts, 1), *out = tenon_output(facts, 0);
    const int32_t length = tenon_count(tenon_input(facts, 2));
    assert(!length || options[length - 1] == 7);
    assert(tenon_rank(in) == 2 && tenon_scale_count(in) == 1 && tenon_scale_count(weights) == tenon_dim(in, -1));
    for (int32_t i = 0; i < tenon_dim(in, 1); i++) {
        float *sum = (float *)(void *)state + i;
        *sum += tenon_scale(in, i) * (float)(x[i] - tenon_zero_point(in, i)) * tenon_scale(weights, i) * w[i];
        y[i] = (int8_t)((*sum + (float)length) / tenon_scale(out, i) + (float)tenon_zero_point(out, i));
    }
}
"""
KERNEL = ["--kernel", "Scale=scale,facts,state=4*input_0_count"]


def write_model(folder):
    x = Tensor("int8", [1, 2], 0.5, 3)
    weights = Tensor("int8", [2], np.array([1, 0.25]), data=np.array([2, 8], "i1"))
    graph = Graph([x])
    first = graph.add("Scale", [x, weights], Tensor("int8", [1, 2], 1.0, -4), custom=[1, 0, 7])
    graph.outputs = [graph.add("Scale", [first, weights], Tensor("int8", [1, 2], 2.0, 1))]
    (folder / "m.tflite").write_bytes(serialize(graph))
    (folder / "k.c").write_text(SOURCE)


def test_options_of_any_length_scales_and_state(tenon, tmp_path):
    write_model(tmp_path)
    np.save(tmp_path / "x.npy", np.array([[[5, 7]], [[4, 3]]], "i1"))
    for options in [], ["--updatable"], ["--target", "portable", "--resumable", "100"]:
        tenon("run", "m.tflite", "x.npy", *KERNEL, "--source", "k.c", "-o", "out", *options, env={"CFLAGS": "-Werror"})
        assert np.load(tmp_path / "out/output_0.npy").tolist() == [[[6, 8]], [[12, 15]]]


def test_a_cut_keeps_only_the_states_of_its_own_layers(tenon, tmp_path):
    write_model(tmp_path)
    assert tenon("opt", "m.tflite", *KERNEL).stdout.count("    state ") == 2
    assert tenon("opt", "m.tflite", *KERNEL, "--to", "t2").stdout.count("    state ") == 1
