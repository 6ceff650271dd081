#include "ops/runs.h"

#include "ir/interpret.h"
#include "ir/view.h"
#include "ops/arithmetic.h"
#include "ops/rearrange.h"
#include "support/numbers.h"

#include <stdlib.h>

/* Shape arithmetic is shallow. The limit keeps a bound that is used twice at each step from taking for ever.
 */
enum { MOST_VISITS = 256 };

typedef struct Term {
    Bound unknown;
    uint64_t factor;
} Term;

/* A number plus multiples of unknown elements, modulo 2^64. */
typedef struct Sum {
    uint64_t number;
    LIST(Term) terms;
    int visits;
} Sum;

static Bound operand_bound(Bound bound, int k)
{
    Node *operand = bound.tensor->inputs[k];
    View view = bound.tensor->op == OP_VIEW ? bound.tensor->view : (View){0};
    if (bound.tensor->op == OP_MAP)
        shape_broadcast_strides(operand->type.shape, bound.tensor->type.shape, view.strides);
    return (Bound){operand, view_offset(bound.tensor->type.shape, view, bound.index)};
}

static Bound part_bound(Bound bound)
{
    Node **part = bound.tensor->inputs;
    while (bound.index >= shape_count((*part)->type.shape))
        bound.index -= shape_count((*part++)->type.shape);
    return (Bound){*part, bound.index};
}

static void add_unknown(Sum *sum, Bound bound, uint64_t factor)
{
    for (Term *term = sum->terms.items; term < sum->terms.items + sum->terms.count; term++) {
        if (term->unknown.tensor == bound.tensor && term->unknown.index == bound.index) {
            term->factor += factor;
            return;
        }
    }
    PUSH(bound.tensor->graph->job, sum->terms, (Term){bound, factor});
}

static bool is_position(const Node *node)
{
    return node->type.element == I32 || node->type.element == I64;
}

static uint64_t constant_at(Bound bound)
{
    return (uint64_t)tensor_integer(node_value(bound.tensor), bound.index);
}

static void add_bound(Sum *sum, Bound bound, uint64_t factor)
{
    Node *node = bound.tensor;
    bool goes_on = sum->visits++ < MOST_VISITS && is_position(node);
    int fixed = node->input_count == 2 && node->inputs[1]->is_constant;
    if (node->is_constant) {
        sum->number += factor * constant_at(bound);
    } else if (goes_on &&
               (node->op == OP_VIEW || (node_is_map(node, FN_CAST) && is_position(node->inputs[0])))) {
        add_bound(sum, operand_bound(bound, 0), factor);
    } else if (goes_on && node->op == OP_CONCAT &&
               shape_product(node->type.shape, 0, node->concat_axis) == 1) {
        add_bound(sum, part_bound(bound), factor);
    } else if (goes_on && (node_is_map(node, FN_ADD) || node_is_map(node, FN_SUB))) {
        add_bound(sum, operand_bound(bound, 0), factor);
        add_bound(sum, operand_bound(bound, 1), node_is_map(node, FN_SUB) ? -factor : factor);
    } else if (goes_on && node_is_map(node, FN_MUL) && node->inputs[fixed]->is_constant) {
        add_bound(sum, operand_bound(bound, !fixed), factor * constant_at(operand_bound(bound, fixed)));
    } else {
        add_unknown(sum, bound, factor);
    }
}

static bool is_number(const Sum *sum, int64_t *value)
{
    *value = (int64_t)sum->number;
    for (int i = 0; i < sum->terms.count; i++)
        if (sum->terms.items[i].factor)
            return false;
    return true;
}

bool bound_is_known(Bound bound, int64_t *value)
{
    Sum sum = {0};
    add_bound(&sum, bound, 1);
    return is_number(&sum, value) &&
           scalar_narrow((Scalar){.integer = *value}, bound.tensor->type.element).integer == *value;
}

static Node *bound_value(Graph *graph, Bound bound)
{
    Node *list = build_reshape(graph, bound.tensor, SHAPE(shape_count(bound.tensor->type.shape)));
    return build_slice(graph, list, 0, bound.index, 1, 1);
}

/* 0, step, ... up to the distance from `start` to `end`; NULL if that varies. */
static Node *steps_between(Graph *graph, Element element, Bound start, Bound end, int64_t step)
{
    Sum sum = {0};
    int64_t distance = 0;
    add_bound(&sum, end, 1);
    add_bound(&sum, start, UINT64_MAX);
    return is_number(&sum, &distance) ? op_integer_range(graph, element, 0, distance, step) : NULL;
}

Node *op_range_from(Graph *graph, Bound start, Bound limit, int64_t step)
{
    Node *steps = steps_between(graph, start.tensor->type.element, start, limit, step);
    return steps ? build_binary(graph, FN_ADD, bound_value(graph, start), steps) : NULL;
}

Node *op_slice_from(Graph *graph, Node *x, int axis, Bound start, Bound end, int64_t step)
{
    int64_t known[2];
    if (bound_is_known(start, &known[0]) && bound_is_known(end, &known[1]))
        return op_slice(graph, x, axis, known[0], known[1], step);
    if (graph->parent) /* a loop's last slice is often short, as unrolling will show */
        return NULL;
    axis = shape_axis(graph->job, x->type.shape, axis);
    int64_t size = x->type.shape.dims[axis];
    Node *steps = steps_between(graph, I64, start, end, step);
    if (!steps ||
        shape_count(steps->type.shape) > divide_up(size, llabs(clamp64(step, -MAX_ELEMENTS, MAX_ELEMENTS))))
        return NULL;
    Node *first =
        build_clamp(graph, build_cast(graph, bound_value(graph, start), I64), (double)-size, (double)size);
    first = build_select(graph, build_with_number(graph, FN_LESS, first, 0),
                         build_with_number(graph, FN_ADD, first, (double)size), first);
    Node *positions =
        build_binary(graph, FN_ADD, build_cast(graph, first, I32), build_cast(graph, steps, I32));
    return build_gather(graph, x, build_with_number(graph, FN_MAX, positions, 0), axis, 0);
}
