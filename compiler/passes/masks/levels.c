#include "passes/masks/levels.h"

#include "ir/build.h"
#include "ir/interpret.h"
#include "passes/constants.h"

#include <math.h>
#include <string.h>

static const Levels unknown = {0};
static const Levels zero_and_one = {2, {1, 0}};

/* False if there is no room for it. */
static bool add_level(Levels *levels, double value)
{
    int at = 0;
    while (at < levels->count && levels->values[at] > value)
        at++;
    if (at < levels->count && levels->values[at] == value)
        return true;
    if (levels->count == MAX_LEVELS || isnan(value))
        return false;
    memmove(&levels->values[at + 1], &levels->values[at], (size_t)(levels->count++ - at) * sizeof(double));
    levels->values[at] = value;
    return true;
}

static Levels levels_in(const Tensor *tensor)
{
    Levels levels = {0};
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++)
        if (!add_level(&levels, tensor_real(tensor, i)))
            return unknown;
    return levels;
}

static bool holds_zeros_and_ones(const Tensor *samples)
{
    for (int64_t i = 0, count = tensor_count(samples); i < count; i++)
        if (tensor_real(samples, i) != 0 && tensor_real(samples, i) != 1)
            return false;
    return true;
}

static Levels levels_of_operands(const Levels *all, const Node *node, int count, int step)
{
    Levels levels = {0};
    for (int k = 0; k < count; k += step) {
        const Levels *part = &all[node->inputs[k]->id];
        if (!part->count)
            return unknown;
        for (int i = 0; i < part->count; i++)
            if (!add_level(&levels, part->values[i]))
                return unknown;
    }
    return levels;
}

/* The function is tried on every combination of its operands' levels. */
static Levels levels_of_map(const Levels *all, const Node *node)
{
    Shape choices = {.rank = node->input_count};
    for (int k = 0; k < node->input_count; k++)
        choices.dims[k] = all[node->inputs[k]->id].count;
    if (!shape_count(choices) || node_is_map(node, FN_LOOKUP))
        return unknown;
    Levels levels = {0};
    int64_t choice[MAX_RANK] = {0};
    do {
        Element elements[MAX_OPERANDS];
        Scalar operands[MAX_OPERANDS];
        for (int k = 0; k < node->input_count; k++) {
            elements[k] = node->inputs[k]->type.element;
            Scalar level = {.real = all[node->inputs[k]->id].values[choice[k]]};
            operands[k] = scalar_cast(level, F64, elements[k]);
        }
        Element element = node->type.element;
        Scalar result = scalar_narrow(function_apply(&node->map, element, elements, operands), element);
        if (!add_level(&levels, scalar_cast(result, element, F64).real))
            return unknown;
    } while (shape_next_index(&choices, choice));
    return levels;
}

static Levels levels_of(const Levels *all, Node *node)
{
    if (node->type.element == BOOL)
        return zero_and_one;
    switch (node->op) {
    case OP_CONST: return levels_in(node->constant);
    case OP_MAP: return levels_of_map(all, node);
    case OP_VIEW:
    case OP_GATHER: return all[node->inputs[0]->id];
    case OP_PAD:
    case OP_CONCAT: return levels_of_operands(all, node, node->input_count, 1);
    case OP_SCATTER: return node->scatter == REDUCE_REPLACE ? levels_of_operands(all, node, 3, 2) : unknown;
    default: return unknown;
    }
}

Levels *find_levels(Graph *graph, const Tensor *const *samples)
{
    Levels *all = NEW_ARRAY(graph->job, Levels, graph->nodes.count);
    for (int k = 0; k < graph->inputs.count && !graph->parent; k++)
        if (!samples || holds_zeros_and_ones(samples[k]))
            all[graph->inputs.items[k].node->id] = zero_and_one;
    for (int id = 0; id < graph->nodes.count; id++)
        if (!all[id].count)
            all[id] = levels_of(all, graph->nodes.items[id]);
    return all;
}

Node *build_same_view(Graph *graph, const Node *view, Node *x)
{
    Node *whole = build_shaped_like(graph, x, view->inputs[0]);
    return build_unbroadcast(graph, build_view(graph, whole, view->type.shape, view->view));
}

/* x < bound, or x > bound. */
typedef struct Comparison {
    Node *x;
    double bound;
    bool is_above;
} Comparison;

/* Moves a comparison from a float map to its operand, if the other one is a number. */
static bool undo_arithmetic(Comparison *comparison)
{
    const Node *map = comparison->x;
    if (map->op != OP_MAP || map->input_count != 2 || !is_float(map->type.element))
        return false;
    bool number_is_first = map->inputs[0]->is_constant;
    double number;
    if (!node_is_uniform(map->inputs[!number_is_first], &number) || !isfinite(number) || number == 0)
        return false;
    double bound = comparison->bound;
    bool flips = false;
    if (node_is_map(map, FN_ADD)) {
        bound -= number;
    } else if (node_is_map(map, FN_SUB)) {
        bound = number_is_first ? number - bound : bound + number;
        flips = number_is_first;
    } else if (node_is_map(map, FN_MUL)) {
        bound /= number;
        flips = number < 0;
    } else {
        return false;
    }
    *comparison = (Comparison){map->inputs[number_is_first], bound, comparison->is_above != flips};
    return true;
}

static Node *build_comparison(Graph *graph, Comparison comparison, int depth)
{
    Node *x = comparison.x;
    if (depth < MAX_NESTING && x->op == OP_VIEW) {
        comparison.x = x->inputs[0];
        return build_same_view(graph, x, build_comparison(graph, comparison, depth + 1));
    }
    if (depth < MAX_NESTING && node_is_map(x, FN_CAST) && is_float(x->type.element)) {
        comparison.x = x->inputs[0];
        return build_comparison(graph, comparison, depth + 1);
    }
    if (depth < MAX_NESTING && undo_arithmetic(&comparison))
        return build_comparison(graph, comparison, depth + 1);
    double bound = comparison.bound;
    if (!is_float(x->type.element)) {
        bound = comparison.is_above ? floor(bound) : ceil(bound);
        bool fits =
            bound >= (double)element_min(x->type.element) && bound <= (double)element_max(x->type.element);
        x = fits ? x : build_cast(graph, x, I64);
    }
    Node *number = build_real(graph, x->type.element, bound);
    return comparison.is_above ? build_binary(graph, FN_LESS, number, x)
                               : build_binary(graph, FN_LESS, x, number);
}

Node *build_is_below(Graph *graph, Node *node, double bound)
{
    return build_comparison(graph, (Comparison){node, bound, false}, 0);
}
