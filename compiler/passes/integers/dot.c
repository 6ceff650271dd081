/* Dots of codes, and their zero points. */
#include "passes/integers/affine.h"

#include "ir/interpret.h"
#include "ir/learned.h"
#include "passes/constants.h"
#include "support/numbers.h"

#include <math.h>

enum { MAX_OPERAND_BITS = 17 };

static bool is_per_output(const Node *dot, Shape per_weight)
{
    return !(varying_axes(per_weight, dot->inputs[1]->type.shape.rank) >> (dot->dot.batch_rank + 1));
}

/* Some exporters store quantized weights as floats that hold small whole numbers. */
static const Affine *form_of_whole_weights(Finder *finder, Node *weights)
{
    const Tensor *values = node_is_learned(weights) ? NULL : node_value(weights);
    for (int64_t i = 0, count = values ? tensor_count(values) : 0; i < count; i++)
        if (tensor_real(values, i) != round(tensor_real(values, i)) ||
            fabs(tensor_real(values, i)) > INT16_MAX)
            return NULL;
    if (!values)
        return NULL;
    Node *codes = build_cast(finder->graph, weights, I16);
    return unclamped_form(finder, codes, codes_range(finder, codes), reals_number(finder->job, 1),
                          reals_number(finder->job, 0));
}

/* The codes in a type that a dot takes, or NULL. */
static Node *operand_codes(Finder *finder, const Affine *form)
{
    Element narrowest = narrowest_element(form->range);
    int bits = element_bits(narrowest);
    if (bits > MAX_OPERAND_BITS)
        return NULL;
    if (element_size(form->codes->type.element) <= element_size(narrowest))
        return form->codes;
    return build_cast(finder->graph, form->codes,
                      integer_element(is_signed(narrowest), 8 * element_size(narrowest)));
}

/* For each output, a bound on the sum of its weights' magnitudes. */
static Reals *row_norms(Job *job, const Node *dot, Node *weights, double magnitude)
{
    Shape shape = weights->type.shape;
    int64_t length = shape_product(shape, dot->dot.batch_rank + 1, shape.rank);
    if (!weights->is_constant || node_is_learned(weights))
        return reals_number(job, (double)length * magnitude);
    const Tensor *values = node_value(weights);
    Tensor *norms = tensor_new(job, F64, along_outputs(dot, shape));
    for (int64_t row = 0; row < tensor_count(norms); row++) {
        double norm = 0;
        for (int64_t i = row * length; i < (row + 1) * length; i++)
            norm += fabs(tensor_real(values, i));
        tensor_set_real(norms, row, norm);
    }
    return reals_from(job, norms);
}

static double distance_from(Interval range, Reals *zero)
{
    return fmax((double)range.high - reals_min(zero), reals_max(zero) - (double)range.low);
}

static double steps_from(Interval range, Reals *zero, bool takes_any_zero)
{
    return fmax(distance_from(range, zero), takes_any_zero ? (double)(range.high - range.low) : 0);
}

static bool is_padded(const Geometry *geometry)
{
    bool any = false;
    for (int i = 0; i < geometry->rank; i++)
        any = any || geometry->axes[i].before || geometry->axes[i].after;
    return any;
}

/* The bias, and what the input's offset adds if no zero point can stand for it. NULL if that is no constant.
 */
static Reals *dot_offset(Finder *finder, Node *node, Reals *stray_offset)
{
    Job *job = finder->job;
    Reals *bias = dot_bias(node) ? constant_reals(finder, dot_bias(node)) : reals_number(job, 0);
    if (!bias || !stray_offset)
        return bias;
    Reals *sums =
        is_padded(&node->dot.geometry)
            ? NULL
            : constant_reals(finder, build_weight_sums(finder->graph, node,
                                                       build_cast(finder->graph, node->inputs[1], F64), F64));
    return sums ? reals_map(job, FN_ADD, bias, reals_map(job, FN_MUL, sums, stray_offset)) : NULL;
}

const Affine *form_of_dot(Finder *finder, Node *node)
{
    Job *job = finder->job;
    Graph *graph = finder->graph;
    const Affine *x = with_clamps_applied(finder, form_of(finder, node->inputs[0]));
    if (!x || node->is_constant || form_varying_axes(x))
        return NULL;
    const Affine *w = with_clamps_applied(finder, form_of(finder, node->inputs[1]));
    w = w ? w : form_of_whole_weights(finder, node->inputs[1]);
    if (!w || !is_per_output(node, w->scale->type.shape) || !is_per_output(node, w->offset->type.shape))
        return NULL;
    Reals *x_zero = whole_zero(finder, x);
    Reals *offset = dot_offset(finder, node, x_zero ? NULL : x->offset);
    x_zero = x_zero ? x_zero : reals_number(job, 0);
    Reals *w_zero = whole_zero(finder, w);
    Node *x_codes = operand_codes(finder, x);
    Node *weights = operand_codes(finder, w);
    if (!offset || !w_zero || !x_codes || !weights || distance_from(w->range, w_zero) > 0x1p20)
        return NULL;
    bool is_centered = job->is_updatable ? are_symmetric(weights, w_zero) : reals_are(w_zero, 0);
    if (!is_centered) { /* narrow_dot() takes it from here */
        Element wide = distance_from(w->range, w_zero) + reals_magnitude(w_zero) <= INT16_MAX ? I16 : I32;
        weights =
            build_binary(graph, FN_SUB, build_cast(graph, weights, wide), build_reals(graph, wide, w_zero));
    }
    bool takes_any_zero = job->is_updatable;
    Reals *reaches =
        reals_map(job, FN_MUL,
                  row_norms(job, node, weights, steps_from(w->range, w_zero, takes_any_zero && !is_centered)),
                  reals_number(job, steps_from(x->range, x_zero,
                                               takes_any_zero && element_bits(x_codes->type.element) <= 8)));
    double reach = reals_max(reaches);
    if (!lane_for(reach))
        return NULL;
    Dot dot = node->dot;
    dot.input_zero = tensor_integer(x_zero, 0);
    Reals *w_scale = tensor_reshaped(job, w->scale, along_outputs(node, w->scale->type.shape));
    Node *sums = build_dot(graph, x_codes, weights, NULL, dot, lane_for(reach));
    note_node(job, &finder->reaches, sums, reaches);
    return new_form(finder, (Affine){.codes = sums,
                                     .range = {(int64_t)-reach, (int64_t)reach},
                                     .scale = reals_map(job, FN_MUL, x->scale, w_scale),
                                     .offset = offset,
                                     .low = -INFINITY,
                                     .high = INFINITY,
                                     .is_cheaper = true});
}

/* A wide operand as the difference of 8-bit codes and a zero point that broadcasts against them. */
typedef struct Difference {
    Node *codes, *zero;
} Difference;

static bool is_widened_byte(const Node *node)
{
    return node_is_map(node, FN_CAST) && is_integer(node->inputs[0]->type.element) &&
           element_size(node->inputs[0]->type.element) == 1;
}

/* Whether a byte minus `zero` cannot wrap in their type. */
static bool is_small_zero(Node *zero)
{
    while (zero->op == OP_VIEW)
        zero = zero->inputs[0];
    if (!is_signed(zero->type.element) || element_bits(zero->type.element) < 16)
        return false;
    return is_widened_byte(zero) ||
           (zero->is_constant && reals_magnitude(reals_from(zero->graph->job, node_value(zero))) <= 0x1p14);
}

static Difference as_difference(Graph *graph, Node *node, int depth)
{
    if (node_is_map(node, FN_SUB) && is_widened_byte(node->inputs[0]) && is_small_zero(node->inputs[1]) &&
        shape_equal(node->inputs[0]->type.shape, node->type.shape))
        return (Difference){node->inputs[0]->inputs[0], node->inputs[1]};
    if (node->op != OP_VIEW || depth == MAX_NESTING)
        return (Difference){0};
    Difference inner = as_difference(graph, node->inputs[0], depth + 1);
    Shape shape = {0};
    View view = {0};
    if (!inner.codes || !view_of_broadcast(node, inner.zero->type.shape, &shape, &view))
        return (Difference){0};
    return (Difference){build_view(graph, inner.codes, node->type.shape, node->view),
                        build_view(graph, inner.zero, shape, view)};
}

/* Shifts each output's weights into i8; no codes if one spans too much. */
static Difference constant_difference(Graph *graph, const Node *dot, const Tensor *weights)
{
    Shape shape = weights->type.shape;
    int64_t length = shape_product(shape, dot->dot.batch_rank + 1, shape.rank);
    for (int axis = dot->dot.batch_rank + 1; axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    Tensor *zeros = tensor_new(graph->job, I32, shape);
    Tensor *codes = tensor_new(graph->job, I8, weights->type.shape);
    Interval all = {0};
    for (int64_t row = 0; row < tensor_count(zeros); row++) {
        Interval range = {0};
        for (int64_t i = row * length; i < (row + 1) * length; i++)
            range = (Interval){min64(range.low, tensor_integer(weights, i)),
                               max64(range.high, tensor_integer(weights, i))};
        if (range.low < -UINT8_MAX || range.high > UINT8_MAX + range.low)
            return (Difference){0};
        int64_t zero = clamp64(0, INT8_MIN - range.low, INT8_MAX - range.high);
        tensor_set_integer(zeros, row, zero);
        for (int64_t i = row * length; i < (row + 1) * length; i++)
            tensor_set_integer(codes, i, tensor_integer(weights, i) + zero);
        all = (Interval){min64(all.low, range.low + zero), max64(all.high, range.high + zero)};
    }
    codes->type.element =
        graph_is_updatable(graph) ? I8 : narrowest_element(all); /* each such type takes a byte, as i8 does */
    return (Difference){build_const(graph, codes), build_reals(graph, I32, reals_from(graph->job, zeros))};
}

static Node *subtract_product(Graph *graph, Node *sums, Node *a, Node *b)
{
    Element element = sums->type.element;
    Node *product = build_binary(graph, FN_MUL, build_cast(graph, a, element), build_cast(graph, b, element));
    return build_binary(graph, FN_SUB, sums, product);
}

/* The sum of the inputs behind each output of `dot`. */
static Node *input_sums(Graph *graph, const Node *dot)
{
    int64_t groups = dot->dot.groups;
    Shape shape = dot->inputs[1]->type.shape;
    shape.dims[dot->dot.batch_rank] = groups;
    Node *ones = build_broadcast(graph, build_integer(graph, I8, 1), shape);
    Node *sums = build_dot(graph, dot->inputs[0], ones, NULL, dot->dot, dot->type.element);
    if (groups == 1)
        return sums;
    Shape each = sums->type.shape;
    Shape repeated = each;
    shape_append(graph->job, &each, 1);
    shape_append(graph->job, &repeated, shape_channels(dot->type.shape) / groups);
    return build_reshape(graph, build_broadcast(graph, build_reshape(graph, sums, each), repeated),
                         dot->type.shape);
}

/* sum x (w - z) = sum x w - z sum x */
static Node *with_narrow_weights(Graph *graph, Node *node)
{
    Node *weights = node->inputs[1];
    if (element_size(weights->type.element) == 1 || !is_signed(weights->type.element))
        return node;
    Difference w = weights->is_constant ? constant_difference(graph, node, node_value(weights))
                                        : as_difference(graph, weights, 0);
    if (!w.codes || !is_per_output(node, w.zero->type.shape))
        return node;
    double zero = 1;
    bool is_centered = node_is_uniform(w.zero, &zero) && zero == 0;
    if (w.codes->type.element == U8) {
        w.codes = build_bitcast(graph, build_with_number(graph, FN_XOR, w.codes, 128), I8);
        w.zero = build_with_number(graph, FN_SUB, w.zero, 128);
        is_centered = zero == 128;
    }
    is_centered = is_centered && !graph_is_updatable(graph);
    /* With one output to a group, the sums of the inputs would double the work. */
    if (!is_centered && node->dot.groups > 1 && node->dot.groups == shape_channels(node->type.shape))
        return node;
    Node *bias = dot_bias(node);
    Node *sums = build_dot(graph, node->inputs[0], w.codes, bias, node->dot, node->type.element);
    if (is_centered)
        return sums;
    return subtract_product(graph, sums, input_sums(graph, node),
                            build_reshape(graph, w.zero, along_outputs(node, w.zero->type.shape)));
}

/* Pads with the zero point, so that every output has all of its taps. */
static Node *pad_with_zero(Graph *graph, Difference x, Geometry *geometry)
{
    if (!is_padded(geometry))
        return x.codes;
    Pad pad = {0};
    for (int i = 0; i < geometry->rank; i++) {
        int axis = x.codes->type.shape.rank - 1 - geometry->rank + i;
        Slide *slide = &geometry->axes[i];
        pad.before[axis] = slide->before;
        pad.after[axis] = slide->after;
        slide->before = slide->after = 0;
    }
    Node *zero = x.zero;
    while (zero->op == OP_VIEW && shape_count(zero->inputs[0]->type.shape) == 1)
        zero = zero->inputs[0];
    if (shape_count(zero->type.shape) != 1 || !is_widened_byte(zero) ||
        zero->inputs[0]->type.element != x.codes->type.element)
        return NULL;
    return build_pad(graph, x.codes, zero->inputs[0], pad);
}

/* sum (x - z) w = sum x w - z sum w */
Node *narrow_dot(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    if (node->op != OP_DOT || is_float(node->type.element) || !node_macs(node))
        return node;
    Node *weights = node->inputs[1];
    Node *bias = dot_bias(node);
    Dot dot = node->dot;
    Difference x = dot.input_zero ? (Difference){0} : as_difference(graph, node->inputs[0], 0);
    double zero = 0;
    if (x.codes && node_is_uniform(x.zero, &zero)) {
        dot.input_zero = (int64_t)zero;
        return with_narrow_weights(graph, build_dot(graph, x.codes, weights, bias, dot, node->type.element));
    }
    int first_summed_axis = node->type.shape.rank - 1 - dot.geometry.rank;
    bool is_per_row =
        x.codes && !(varying_axes(x.zero->type.shape, node->type.shape.rank) >> first_summed_axis);
    Node *codes = is_per_row ? pad_with_zero(graph, x, &dot.geometry) : NULL;
    if (!codes)
        return with_narrow_weights(graph, node);
    Node *sums = with_narrow_weights(graph, build_dot(graph, codes, weights, bias, dot, node->type.element));
    return subtract_product(
        graph, sums, x.zero,
        build_weight_sums(graph, node, build_cast(graph, weights, node->type.element), NO_ELEMENT));
}
