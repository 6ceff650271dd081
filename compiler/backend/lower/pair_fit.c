/* A quantized add is several rescalings, but as a function of two bytes it has only 65,536 cases. Nearly
 * always some plane (a * x + b * y + c) >> shift gives the same code in every one of them. */
#include "backend/lower/lower.h"
#include "ir/build.h"
#include "ir/interpret.h"
#include "ir/intervals.h"
#include "support/numbers.h"

#include <math.h>

enum {
    MOST_NODES = 32, /* a guess, which bounds the time to tabulate */
    LEAST_NODES =
        4, /* a plane takes two products, two sums and a shift, so fewer maps are not worth replacing */
    FINE_BITS = 8,     /* of a second plane that adds precision, where one of 32 bits is too coarse */
    LARGEST_NUDGE = 3, /* a guess: how many steps on either side of each real slope are tried */
    FINE_NUDGE = 12,   /* a guess: the size of such a step with fine bits */
    SCATTERING =
        40503, /* 2^16 over the golden ratio. It is odd, so its multiples visit every case, far apart */
};

/* A node whose value is slopes[0] * x + slopes[1] * y + a constant, if roundings and clamps are ignored. */
typedef struct Term {
    Node *node;
    double slopes[2];
    const Tensor *values;
} Term;

/* The maps between two byte tensors and a rescale, operands first. */
typedef struct Subgraph {
    Node *root;
    Node *sources[2];
    Term terms[MOST_NODES];
    int count;
} Subgraph;

/* (slopes[0] * x + slopes[1] * y + intercept) >> (shift + fine_bits) */
typedef struct Plane {
    int64_t slopes[2], intercept;
    int shift, fine_bits;
} Plane;

typedef struct PlaneSearch {
    Subgraph *subgraph;
    Plane plane;
    bool found;
} PlaneSearch;

static Term *term_of(Subgraph *subgraph, const Node *node)
{
    for (int i = 0; i < subgraph->count; i++)
        if (subgraph->terms[i].node == node)
            return &subgraph->terms[i];
    return NULL;
}

static bool is_source(const Subgraph *subgraph, Node *node)
{
    double multiplier;
    bool only_offsets = node_is_map(node, FN_RESCALE) && node_is_uniform(node->inputs[1], &multiplier) &&
                        multiplier == 1 && element_bits(node->inputs[0]->type.element) <= 16;
    return node != subgraph->root && !only_offsets && is_integer(node->type.element) &&
           element_bits(node->type.element) <= 8;
}

/* What operand k is multiplied by; NAN if the map is not linear in it. */
static double factor_of(const Node *map, int k)
{
    double other = NAN;
    double shift = NAN;
    if (map->input_count > 1)
        node_is_uniform(map->inputs[k ? 0 : 1], &other);
    switch (map->map.function) {
    case FN_CAST:
    case FN_ADD: return 1;
    case FN_SUB: return k ? -1 : 1;
    case FN_MUL: return other;
    case FN_SHIFT_LEFT: return k ? NAN : exp2(other);
    case FN_RESCALE: return !k && node_is_uniform(map->inputs[2], &shift) ? other / exp2(shift) : NAN;
    default: return NAN;
    }
}

static bool add_to_subgraph(Subgraph *subgraph, Node *node, int depth)
{
    Term term = {.node = node};
    if (term_of(subgraph, node))
        return true;
    if (is_source(subgraph, node)) {
        int side = subgraph->sources[0] != NULL;
        if (subgraph->sources[side])
            return false;
        subgraph->sources[side] = node;
        term.slopes[side] = 1;
    } else if (node->op != OP_MAP || depth > MOST_NODES || !is_integer(node->type.element)) {
        return false;
    }
    for (int k = 0; k < node->input_count && !is_source(subgraph, node); k++) {
        double constant;
        if (node_is_uniform(node->inputs[k], &constant))
            continue;
        double factor = factor_of(node, k);
        if (node->inputs[k]->is_constant || !isfinite(factor) ||
            !add_to_subgraph(subgraph, node->inputs[k], depth + 1))
            return false;
        for (int side = 0; side < 2; side++)
            term.slopes[side] += factor * term_of(subgraph, node->inputs[k])->slopes[side];
    }
    if (subgraph->count == MOST_NODES)
        return false;
    subgraph->terms[subgraph->count++] = term;
    return true;
}

static int64_t code_count(const Node *source)
{
    return INT64_C(1) << element_bits(source->type.element);
}

static const Tensor *every_code(Job *job, const Node *source, int side)
{
    int64_t count = code_count(source);
    Tensor *codes = tensor_new(job, source->type.element, side ? SHAPE(1, count) : SHAPE(count, 1));
    for (int64_t i = 0; i < count; i++)
        tensor_set_integer(codes, i, element_min(source->type.element) + i);
    return codes;
}

/* The root's value for every pair of codes. */
static const Tensor *tabulate(Job *job, Subgraph *subgraph)
{
    for (int i = 0; i < subgraph->count; i++) {
        Term *term = &subgraph->terms[i];
        if (is_source(subgraph, term->node)) {
            term->values = every_code(job, term->node, term->node == subgraph->sources[1]);
            continue;
        }
        Node map = *term->node;
        const Tensor *operands[MAX_OPERANDS];
        map.type.shape = SCALAR_SHAPE;
        for (int k = 0; k < map.input_count; k++) {
            const Term *operand = term_of(subgraph, map.inputs[k]);
            operands[k] =
                operand ? operand->values : tensor_reshaped(job, node_value(map.inputs[k]), SCALAR_SHAPE);
            map.type.shape = shape_broadcast(job, map.type.shape, operands[k]->type.shape);
        }
        term->values = interpret_node(job, &map, operands);
    }
    return subgraph->terms[subgraph->count - 1].values;
}

/* Finds an intercept with which the plane gives every code in the table, and its sums fit 32 bits. */
static bool find_intercept(const Subgraph *subgraph, const Tensor *table, Plane *plane)
{
    const Map *clamp = &subgraph->root->map;
    int64_t one = INT64_C(1) << (plane->shift + plane->fine_bits);
    int64_t width = code_count(subgraph->sources[1]);
    Interval intercepts = {INT64_MIN, INT64_MAX};
    for (int64_t i = 0, count = tensor_count(table); i < count && intercepts.low <= intercepts.high; i++) {
        int64_t at = i * SCATTERING % count; /* so that a wrong plane fails early */
        int64_t code = tensor_get(table, at).integer;
        int64_t sum = (at / width + element_min(subgraph->sources[0]->type.element)) * plane->slopes[0] +
                      (at % width + element_min(subgraph->sources[1]->type.element)) * plane->slopes[1];
        if (code > clamp->low)
            intercepts.low = max64(intercepts.low, code * one - sum);
        if (code < clamp->high)
            intercepts.high = min64(intercepts.high, (code + 1) * one - 1 - sum);
    }
    plane->intercept = intercepts.low;
    /* The margins of 256 and 512 leave room for what the fine plane adds. */
    Interval sums = {plane->intercept >> plane->fine_bits, (plane->intercept >> plane->fine_bits) + 512};
    for (int side = 0; side < 2 && intercepts.low > INT64_MIN; side++) {
        Element element = subgraph->sources[side]->type.element;
        int64_t slope = plane->slopes[side] >> plane->fine_bits;
        sums.low += min64(slope * element_min(element), slope * element_max(element)) - 256;
        sums.high += max64(slope * element_min(element), slope * element_max(element));
    }
    return intercepts.low > INT64_MIN && intercepts.low <= intercepts.high && sums.low >= INT32_MIN &&
           sums.high <= INT32_MAX;
}

static void search_planes(Job *scratch, void *argument)
{
    PlaneSearch *search = argument;
    const double *slopes = search->subgraph->terms[search->subgraph->count - 1].slopes;
    /* Roughly the largest result before the clamp. The rest of 31 bits is left for the fraction. */
    double reach = 256 * (fabs(slopes[0]) + fabs(slopes[1])) + 128;
    if (reach > 1 << 16)
        return;
    const Tensor *table = tabulate(scratch, search->subgraph);
    int side = 2 * LARGEST_NUDGE + 1;
    for (int attempt = 0; attempt < 4 * side * side && !search->found; attempt++) {
        int round = attempt / (side * side);
        Plane *plane = &search->plane;
        *plane = (Plane){.shift = 31 - ilogb(reach) - round % 2, .fine_bits = round < 2 ? 0 : FINE_BITS};
        int nudges[] = {attempt % side - LARGEST_NUDGE, attempt / side % side - LARGEST_NUDGE};
        for (int k = 0; k < 2; k++)
            plane->slopes[k] = llround(ldexp(slopes[k], plane->shift + plane->fine_bits)) +
                               nudges[k] * (plane->fine_bits ? (int64_t)FINE_NUDGE : 1);
        search->found = find_intercept(search->subgraph, table, plane);
    }
}

static Node *build_plane(Graph *graph, Node *const *codes, const int64_t *slopes, int64_t intercept)
{
    Node *sum = build_integer(graph, I32, intercept);
    for (int side = 0; side < 2; side++)
        sum = build_binary(graph, FN_ADD, build_with_number(graph, FN_MUL, codes[side], (double)slopes[side]),
                           sum);
    return sum;
}

static Node *fit_pair(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    Subgraph subgraph = {.root = node};
    if (!node_is_map(node, FN_RESCALE) || node->is_constant || element_bits(node->type.element) > 16 ||
        node->map.high - node->map.low > UINT8_MAX || !add_to_subgraph(&subgraph, node, 0) ||
        !subgraph.sources[1] || subgraph.count < 2 + LEAST_NODES || node->inputs[0]->use_count > 1 ||
        !shape_equal(
            shape_broadcast(graph->job, subgraph.sources[0]->type.shape, subgraph.sources[1]->type.shape),
            node->type.shape))
        return node;
    PlaneSearch search = {.subgraph = &subgraph};
    with_scratch(graph->job, search_planes, &search);
    if (!search.found)
        return node;
    Plane plane = search.plane;
    int fine = plane.fine_bits;
    int64_t mask = (1 << fine) - 1;
    Node *codes[] = {build_cast(graph, subgraph.sources[0], I32),
                     build_cast(graph, subgraph.sources[1], I32)};
    Node *sum = build_plane(graph, codes, (int64_t[]){plane.slopes[0] >> fine, plane.slopes[1] >> fine},
                            plane.intercept >> fine);
    if (fine) {
        Node *rest = build_plane(graph, codes, (int64_t[]){plane.slopes[0] & mask, plane.slopes[1] & mask},
                                 plane.intercept & mask);
        sum = build_binary(graph, FN_ADD, sum, build_with_number(graph, FN_SHIFT_RIGHT, rest, fine));
    }
    return build_clamped_like(graph, build_with_number(graph, FN_SHIFT_RIGHT, sum, plane.shift), node);
}

void fit_pairs(Graph *graph)
{
    graph_rewrite(graph, fit_pair, NULL);
}
