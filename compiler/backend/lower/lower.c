#include "backend/lower/lower.h"

#include "backend/target/sum_rescale.h"
#include "ir/build.h"
#include "ir/interpret.h"
#include "ir/intervals.h"
#include "ir/learned.h"
#include "passes/guards.h"
#include "support/numbers.h"

void set_dot_bias(Graph *graph, Node *dot, Node *bias)
{
    Node **inputs = NEW_ARRAY(graph->job, Node *, 3);
    inputs[0] = dot->inputs[0];
    inputs[1] = dot->inputs[1];
    inputs[2] = bias;
    dot->inputs = inputs;
    dot->input_count = 3;
}

const Instruction *instruction_once_lowered(const Machine *machine, const Node *dot)
{
    Node plain = *dot;
    plain.dot.input_zero = 0;
    WeightFacts weights = weight_facts_of(dot->inputs[1], dot->inputs[1]->type.shape);
    return next_instruction(machine, NULL, &plain, &weights);
}

Node *build_clamped_like(Graph *graph, Node *x, const Node *rescale)
{
    Node *zero = build_integer(graph, I32, 0);
    Codes codes = {rescale->type.element, ROUND_FLOOR, rescale->map.low, rescale->map.high};
    return build_rescale(graph, x, build_integer(graph, I32, 1), zero, zero, codes);
}

Node *build_padding_of(Graph *graph, Node *x, Geometry *geometry, Node *fill)
{
    Pad pad = {0};
    bool pads = false;
    for (int i = 0; i < geometry->rank; i++) {
        Slide *slide = &geometry->axes[i];
        int axis = x->type.shape.rank - 1 - geometry->rank + i;
        pad.before[axis] = slide->before;
        pad.after[axis] = slide->after;
        pads = pads || slide->before || slide->after;
        slide->before = slide->after = 0;
    }
    return pads ? build_pad(graph, x, fill, pad) : x;
}

/* Kernels have no border cases: they read a buffer whose border holds a value that changes nothing. */
static void pad_explicitly(Graph *graph, Node *node, Geometry *geometry, Scalar neutral)
{
    Node *x = node->inputs[0];
    Tensor *value = tensor_new(graph->job, x->type.element, SCALAR_SHAPE);
    tensor_set(value, 0, neutral);
    Node *fill = build_const(graph, value);
    node->inputs[0] = build_padding_of(graph, x, geometry, has_learned_zero(node) ? fill : as_literal(fill));
}

/* The sum of (x - zero) * w is the sum of x * w, less a constant. */
static void fold_zero_point(Graph *graph, Node *dot)
{
    if ((!dot->dot.input_zero && !has_learned_zero(dot)) || dot->dot.batch_rank ||
        !dot->inputs[1]->is_constant)
        return;
    const Tensor *weights = node_value(dot->inputs[1]);
    int64_t outputs = shape_channels(dot->type.shape);
    int64_t terms = shape_product(weights->type.shape, 1, weights->type.shape.rank);
    Tensor *correction = tensor_new(graph->job, dot->type.element, SHAPE(outputs));
    for (int64_t output = 0; output < outputs; output++) {
        uint64_t sum = 0;
        for (int64_t term = 0; term < terms; term++)
            sum += (uint64_t)tensor_get(weights, output * terms + term).integer;
        tensor_set_integer(correction, output, (int64_t)(sum * (uint64_t)-dot->dot.input_zero));
    }
    Node *bias = build_const(graph, correction);
    set_dot_bias(graph, dot, build_plus_bias(graph, bias, dot));
    dot->dot.input_zero = 0;
}

static Node *remove_borders(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    if (node->is_constant || (node->op != OP_WINDOW && node->op != OP_DOT))
        return node;
    Element element = node->inputs[0]->type.element;
    if (node->op == OP_WINDOW) {
        pad_explicitly(graph, node, &node->window.geometry, reduction_start(node->window.reduction, element));
        return node;
    }
    int64_t zero = node->dot.input_zero;
    if (zero && (zero < element_min(element) || zero > element_max(element)))
        node->inputs[0] = build_cast(graph, node->inputs[0], I64);
    pad_explicitly(graph, node, &node->dot.geometry, (Scalar){.integer = zero});
    fold_zero_point(graph, node);
    return node;
}

/* Multipliers, shifts and zero points may come in any type; a wide one would keep a map out of vectors. */
static Node *narrow_parameters(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    if (!node_is_map(node, FN_RESCALE) && !node_is_map(node, FN_QUANTIZE) &&
        !node_is_map(node, FN_DEQUANTIZE))
        return node;
    for (int k = 1; k < node->input_count; k++) {
        Node *operand = node->inputs[k];
        if (!fits_lanes(operand->type.element) && constant_fits(operand, I32))
            node->inputs[k] = build_cast(graph, operand, I32);
    }
    return node;
}

/* The halves that the node holds widened to f32, in its shape; or NULL. */
static Node *as_halves(Graph *graph, Node *node)
{
    Node *cast = node->op == OP_VIEW ? node->inputs[0] : node;
    if (!node_is_map(cast, FN_CAST) || !is_half(cast->inputs[0]->type.element))
        return NULL;
    return node == cast ? cast->inputs[0] : build_view(graph, cast->inputs[0], node->type.shape, node->view);
}

/* A few rows are not worth a widened copy of their weights, which may be a whole cache. */
static Node *read_halves_in_place(Graph *graph, Node *node, void *unused)
{
    enum { MOST_ROWS = 16 };
    (void)unused;
    Shape shape = node->type.shape;
    if (node->op != OP_DOT || node->type.element != F32 || node->inputs[1]->is_constant ||
        shape_length_product(graph->job, shape, node->dot.batch_rank, shape.rank - 1)->low > MOST_ROWS)
        return node;
    Node *halves = as_halves(graph, node->inputs[1]);
    node->inputs[1] = halves ? halves : node->inputs[1];
    return node;
}

/* An average's divisor is often a power of two, which needs no product, or odd, which gives no tie. */
static Node *simplify_rounding(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    double multiplier = 0;
    double shift = 0;
    if (!node_is_map(node, FN_RESCALE) || node->map.rounding != ROUND_HALF_AWAY || !node_fits_lanes(node) ||
        graph_is_updatable(graph) || !node_is_uniform(node->inputs[1], &multiplier) || multiplier < 2 ||
        !node_is_uniform(node->inputs[2], &shift) || shift < 1 || shift > 62 ||
        !shape_equal(node->type.shape, node->inputs[0]->type.shape))
        return node;
    int64_t zeros = min64(__builtin_ctzll((uint64_t)multiplier), (int64_t)shift);
    if (!product_can_tie(node_interval(node->inputs[0]), (int64_t)multiplier, (int64_t)shift))
        node->map.rounding = ROUND_HALF_UP;
    node->inputs[1] = build_integer(graph, I32, (int64_t)multiplier >> zeros);
    node->inputs[2] = build_integer(graph, I32, (int64_t)shift - zeros);
    infer_node_intervals(node->inputs[1]);
    infer_node_intervals(node->inputs[2]);
    return node;
}

/* A wide product is taken from its high word, so a short multiplier is moved up to fill 31 bits. */
static Node *raise_multiplier(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    if (!node_is_map(node, FN_RESCALE) || node->map.rounding == ROUND_TWICE || !node_fits_lanes(node) ||
        !node->inputs[1]->is_constant || !node->inputs[2]->is_constant)
        return node;
    int multiplier_bits = interval_signed_bits(node_interval(node->inputs[1]));
    Interval shifts = node_interval(node->inputs[2]);
    int64_t raise = min64(32 - multiplier_bits, min64(62 - shifts.high, 33 - shifts.low));
    if (multiplier_bits + interval_signed_bits(node_interval(node->inputs[0])) <= 34 || shifts.low < 0 ||
        raise <= 0)
        return node;
    node->inputs[1] =
        build_with_number(graph, FN_SHIFT_LEFT, build_cast(graph, node->inputs[1], I32), (double)raise);
    node->inputs[2] =
        build_with_number(graph, FN_ADD, build_cast(graph, node->inputs[2], I32), (double)raise);
    return node;
}

static void lower_one_graph(Graph *graph, void *argument)
{
    const Machine *machine = argument;
    graph_rewrite(graph, split_borders, NULL);
    graph_rewrite(graph, widen_long_scatters, NULL);
    graph_rewrite(graph, narrow_parameters, NULL);
    graph_rewrite(graph, read_halves_in_place, NULL);
    graph_rewrite(graph, subtract_learned_zero, NULL);
    suit_dot_inputs(graph, machine);
    if (graph_is_updatable(graph)) {
        graph_rewrite(graph, free_of_learned_numbers, NULL);
    } else {
        fit_pairs(graph);
        fit_rescales(graph, machine);
    }
    graph_rewrite(graph, simplify_rounding, NULL);
    graph_rewrite(graph, raise_multiplier, NULL);
    graph_rewrite(graph, remove_borders, NULL);
    share_pads(graph);
    graph_rewrite(graph, confine_outside_values, NULL);
    graph_rewrite(graph, pack_table, NULL);
    sink_reshapes(graph);
    graph_rewrite(graph, compute_patterns, NULL);
}

void lower_graph(Graph *graph, const Machine *machine)
{
    Machine copy = *machine;
    graph_visit_nested(graph, lower_one_graph, &copy);
    graph_verify(graph, "lowering");
    infer_intervals(graph);
}
