#include "host/worst_cases.h"

#include "host/random_sizes.h"
#include "ir/interpret.h"
#include "ir/intervals.h"
#include "ir/pulse.h"
#include "ir/view.h"
#include "support/numbers.h"

enum { MOST_SUMS_TRIED = 8, MOST_SUMS_KEPT = 2 };

static Type fixed_type(const Node *node)
{
    return (Type){node->type.element, shape_fixed(node->type.shape), node->type.quantization};
}

/* The operand that makes `node` give `value`, for the steps that usually follow an input; else NULL. */
static const Tensor *undo(const Node *node, const Tensor *value)
{
    Job *job = node->graph->job;
    int order[MAX_RANK];
    if (node_is_reshape(node))
        return tensor_reshaped(job, value, node->inputs[0]->type.shape);
    if (node_is_transpose(node, order)) {
        Node back = {.op = OP_VIEW,
                     .type = fixed_type(node->inputs[0]),
                     .inputs = (Node *[]){(Node *)node},
                     .input_count = 1};
        View dense = view_dense(node->type.shape);
        for (int axis = 0; axis < node->type.shape.rank; axis++)
            back.view.strides[order[axis]] = dense.strides[axis];
        return interpret_node(job, &back, &value);
    }
    if (node_is_map(node, FN_QUANTIZE) && node->inputs[1]->is_constant && node->inputs[2]->is_constant &&
        shape_equal(node->type.shape, node->inputs[0]->type.shape)) {
        Node back = *node;
        back.type = fixed_type(node->inputs[0]);
        back.map = (Map){.function = FN_DEQUANTIZE};
        back.inputs = (Node *[]){(Node *)node, node->inputs[1], node->inputs[2]};
        return interpret_node(
            job, &back, (const Tensor *[]){value, node_value(node->inputs[1]), node_value(node->inputs[2])});
    }
    return NULL;
}

/* A witness has every open size at its largest, which the model may not take. */
static bool has_valid_sizes(const Graph *graph, Samples inputs)
{
    SizeValues largest = random_sizes(graph, 0, 1).items[0];
    for (int i = 0; i < graph->inputs.count; i++)
        if (!shape_equal(inputs.tensors[i]->type.shape,
                         shape_at(graph->inputs.items[i].node->type.shape, largest)))
            return false;
    return true;
}

bool witness_as_inputs(const Graph *graph, const Witness *witness, Samples *inputs)
{
    *inputs = blank_samples(graph->job, graph->inputs, (Samples){.count = 1});
    for (int i = 0; i < witness->nodes.count; i++) {
        const Node *node = witness->nodes.items[i];
        const Tensor *value = witness->values[i];
        for (; node->op != OP_INPUT; node = node->inputs[0])
            if (!(value = undo(node, value)))
                return false;
        if (node->graph != graph)
            return false;
        for (int k = 0; k < graph->inputs.count; k++)
            if (graph->inputs.items[k].node == node)
                inputs->tensors[k] = value;
    }
    return witness->nodes.count > 0 && has_valid_sizes(graph, *inputs);
}

SamplesList worst_case_inputs(Graph *graph)
{
    infer_intervals(graph);
    SamplesList found = {0};
    int tried = 0;
    for (int id = 0; id < graph->nodes.count && tried < MOST_SUMS_TRIED && found.count < 2 * MOST_SUMS_KEPT;
         id++) {
        const Node *node = graph->nodes.items[id];
        bool is_sum = node->op == OP_MAP ? node_is_add_of_terms(node) : node_is_sum(node);
        if (!is_sum || node->is_constant || !shape_count(node->type.shape))
            continue;
        tried++;
        for (int highest = 1; highest >= 0; highest--) {
            Witness witness = sum_witness(node, highest);
            Samples inputs;
            if (witness_as_inputs(graph, &witness, &inputs))
                PUSH(graph->job, found, inputs);
        }
    }
    return found;
}

/* Frames from before the window repeat its oldest. They have left it by the end. */
static void fill_pulse(Tensor *pulse, const Tensor *window, PulsedInput input, int64_t first_frame)
{
    int64_t row = shape_product(window->type.shape, input.axis + 1, window->type.shape.rank);
    for (int64_t i = 0, count = tensor_count(pulse); i < count; i++) {
        int64_t block = i / row / input.frames;
        int64_t frame = max64(first_frame + i / row % input.frames, 0);
        tensor_set(pulse, i, tensor_get(window, (block * input.window + frame) * row + i % row));
    }
}

Samples window_as_pulses(const Graph *pulsed, Samples window)
{
    Job *job = pulsed->job;
    const Pulse *pulse = pulsed->pulse;
    int64_t runs = 0;
    for (const PulsedInput *input = pulse->inputs.items; input < LIST_END(pulse->inputs); input++)
        runs = max64(runs, divide_up(input->window, input->frames));
    Samples stream = samples_like(job, (Samples){.count = runs, .sequence = STREAM});
    const Tensor **tensors = NEW_ARRAY(job, const Tensor *, pulsed->inputs.count);
    for (int i = 0; i < pulsed->inputs.count; i++)
        tensors[i] = window.tensors[i];
    for (int64_t run = 0; run < runs; run++) {
        for (const PulsedInput *input = pulse->inputs.items; input < LIST_END(pulse->inputs); input++) {
            Type type = pulsed->inputs.items[input->port].node->type;
            Tensor *frames = tensor_new(job, type.element, type.shape);
            fill_pulse(frames, window.tensors[input->port], *input,
                       input->window - (runs - run) * input->frames);
            tensors[input->port] = frames;
        }
        add_run(job, &stream, pulsed->inputs.count, run, tensors);
    }
    return stream;
}
