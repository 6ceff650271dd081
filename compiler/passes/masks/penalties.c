#include "passes/masks/penalties.h"

#include "ir/build.h"
#include "ir/interpret.h"
#include "passes/constants.h"

#include <math.h>

enum { MAX_VISITS = 200 };

typedef struct Search {
    Graph *graph;
    const Table *levels_of;
    int visits;
} Search;

static MaskedScores separate(Search *search, Node *node);

static MaskedScores unmasked(Node *node)
{
    return (MaskedScores){.scores = node};
}

double swallowing_size(Element element)
{
    return element == F64 ? 0x1p57 : 0x1p28;
}

static bool swallows_scores(double size, Element element)
{
    return size >= swallowing_size(element);
}

static void add_penalty(const Search *search, MaskedScores *parts, Node *hidden, double size)
{
    PUSH(search->graph->job, parts->penalties, (Penalty){hidden, size, false});
}

static double lowest_value(const Tensor *tensor)
{
    double lowest = 0;
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++)
        lowest = fmin(lowest, tensor_real(tensor, i));
    return lowest;
}

/* Takes `level` out of the values that are near it, and tells which those are. */
static Tensor *remove_level(Job *job, Tensor *values, double level)
{
    Tensor *hidden = tensor_new(job, BOOL, values->type.shape);
    for (int64_t i = 0, count = tensor_count(values); i < count; i++) {
        double value = tensor_real(values, i);
        if (value <= level * (15.0 / 16)) {
            tensor_set_integer(hidden, i, 1);
            tensor_set_real(values, i, value == level ? 0 : value - level);
        }
    }
    return hidden;
}

/* A constant may hold a bias too, such as one for each distance, which must be far smaller than its masks. */
static MaskedScores separate_constant(const Search *search, Node *node)
{
    Graph *graph = search->graph;
    const Tensor *value = plain_constant(build_unbroadcast(graph, node));
    if (!value)
        return unmasked(node);
    Tensor *bias = tensor_from_data(graph->job, value->type.element, value->type.shape, value->data);
    MaskedScores parts = {0};
    double least_size = INFINITY;
    while (lowest_value(bias) <= -LEAST_PENALTY && parts.penalties.count < MAX_LEVELS) {
        least_size = -lowest_value(bias);
        add_penalty(search, &parts, build_const(graph, remove_level(graph->job, bias, -least_size)),
                    least_size);
    }
    for (int64_t i = 0, count = tensor_count(bias); i < count; i++)
        if (!(fabs(tensor_real(bias, i)) <= least_size / 8))
            return unmasked(node);
    parts.scores = tensor_is_zero(bias) ? NULL : build_const(graph, bias);
    return parts;
}

/* A tensor that is 0 or far below it has a penalty for each step down. */
static MaskedScores separate_levels(const Search *search, Node *node)
{
    const Levels *levels = table_get_bytes(search->levels_of, (void *)&node, sizeof(Node *));
    if (!levels || levels->count < 2 || levels->values[0] != 0)
        return unmasked(node);
    MaskedScores parts = {0};
    for (int i = 1; i < levels->count; i++) {
        double above = levels->values[i - 1];
        double size = above - levels->values[i];
        if (size < LEAST_PENALTY)
            return unmasked(node);
        /* The first bound is close to 0, so that a mask between 0 and 1 hides too. */
        double bound = above - size / (i == 1 ? 1024 : 2);
        Node *hidden = isinf(size) ? build_with_number(search->graph, FN_EQUAL, node, -INFINITY)
                                   : build_is_below(search->graph, node, bound);
        add_penalty(search, &parts, hidden, size);
    }
    return parts;
}

static MaskedScores separate_sum(Search *search, Node *node)
{
    MaskedScores sum = separate(search, node->inputs[0]);
    MaskedScores other = separate(search, node->inputs[1]);
    for (int i = 0; i < other.penalties.count; i++)
        PUSH(search->graph->job, sum.penalties, other.penalties.items[i]);
    for (int i = 0; i < sum.penalties.count; i++)
        sum.penalties.items[i].erases |= swallows_scores(sum.penalties.items[i].size, node->type.element);
    if (other.scores)
        sum.scores =
            sum.scores ? build_binary(search->graph, FN_ADD, sum.scores, other.scores) : other.scores;
    return sum;
}

/* x - m, where m is 0 or far above it. */
static MaskedScores separate_difference(Search *search, Node *node)
{
    Graph *graph = search->graph;
    Node *taken = node->inputs[1];
    const Levels *levels = table_get_bytes(search->levels_of, (void *)&taken, sizeof(Node *));
    MaskedScores parts = separate(search, node->inputs[0]);
    if (levels && levels->count == 2 && levels->values[1] == 0 && levels->values[0] >= LEAST_PENALTY) {
        double size = levels->values[0];
        Node *shown = build_is_below(graph, taken, isinf(size) ? LEAST_PENALTY : size / 1024);
        PUSH(graph->job, parts.penalties,
             (Penalty){build_unary(graph, FN_NOT, shown), size, swallows_scores(size, node->type.element)});
    } else {
        parts.scores = parts.scores ? build_binary(graph, FN_SUB, parts.scores, taken)
                                    : build_unary(graph, FN_NEG, taken);
    }
    return parts;
}

static MaskedScores separate_select(Search *search, Node *node)
{
    Graph *graph = search->graph;
    Node *condition = node->inputs[0];
    for (int side = 1; side <= 2; side++) {
        double fill;
        if (!node_is_uniform(node->inputs[side], &fill) || !(fill <= -LEAST_PENALTY))
            continue;
        Node *opposite = build_unary(graph, FN_NOT, condition);
        Node *other = node->inputs[3 - side];
        /* PyTorch fills a mask where that mask itself is not zero. */
        bool is_zero = side == 1 && node_is_map(condition, FN_CAST) && condition->inputs[0] == other;
        MaskedScores parts = is_zero ? unmasked(NULL) : separate(search, other);
        for (int i = 0; i < parts.penalties.count; i++) {
            Node **hidden = &parts.penalties.items[i].hidden;
            *hidden = build_binary(graph, FN_AND, *hidden, side == 1 ? opposite : condition);
        }
        PUSH(graph->job, parts.penalties, (Penalty){side == 1 ? condition : opposite, -fill, false});
        Penalty *penalty = &parts.penalties.items[parts.penalties.count - 1];
        if (parts.scores && isfinite(fill) && !swallows_scores(-fill, node->type.element))
            parts.scores =
                build_select(graph, penalty->hidden, build_real(graph, node->type.element, 0), parts.scores);
        penalty->erases = swallows_scores(-fill, node->type.element);
        return parts;
    }
    return unmasked(node);
}

/* A temperature that is applied after the mask. */
static MaskedScores separate_scaled(Search *search, Node *node)
{
    int side = node_is_map(node, FN_MUL) && node->inputs[0]->is_constant;
    double number;
    if (!node_is_uniform(node->inputs[!side], &number) || !(number > 0) || isinf(number))
        return unmasked(node);
    MaskedScores parts = separate(search, node->inputs[side]);
    for (int i = 0; i < parts.penalties.count; i++) {
        parts.penalties.items[i].size *= node_is_map(node, FN_MUL) ? number : 1 / number;
        if (parts.penalties.items[i].size < LEAST_PENALTY / 8.0)
            return unmasked(node);
    }
    if (parts.scores)
        parts.scores = build_with_number(search->graph, node->map.function, parts.scores, number);
    return parts;
}

/* max(x, lowest) keeps a sum of masks finite. Positions that reach the floor are all alike. */
static MaskedScores separate_floored(Search *search, Node *node)
{
    int side = node->inputs[0]->is_constant;
    double floor;
    if (!node_is_uniform(node->inputs[!side], &floor) || !swallows_scores(-floor, node->type.element))
        return unmasked(node);
    MaskedScores parts = separate(search, node->inputs[side]);
    Penalty *penalties = parts.penalties.items;
    for (int i = 0; i < parts.penalties.count; i++) {
        if (penalties[i].size < -floor)
            return unmasked(node);
        Node *hidden = penalties[i].hidden;
        penalties[0] = (Penalty){i ? build_binary(search->graph, FN_OR, penalties[0].hidden, hidden) : hidden,
                                 -floor, true};
    }
    parts.penalties.count = parts.penalties.count > 0;
    return parts;
}

static MaskedScores separate_view(Search *search, Node *node)
{
    MaskedScores parts = separate(search, node->inputs[0]);
    for (int i = 0; i < parts.penalties.count; i++)
        parts.penalties.items[i].hidden =
            build_same_view(search->graph, node, parts.penalties.items[i].hidden);
    if (parts.scores)
        parts.scores = build_same_view(search->graph, node, parts.scores);
    return parts;
}

static MaskedScores separate_widened(Search *search, Node *node)
{
    MaskedScores parts = separate(search, node->inputs[0]);
    if (parts.scores)
        parts.scores = build_cast(search->graph, parts.scores, node->type.element);
    return parts;
}

static MaskedScores separate_operation(Search *search, Node *node)
{
    if (node->op == OP_VIEW)
        return separate_view(search, node);
    if (node->op != OP_MAP)
        return unmasked(node);
    switch (node->map.function) {
    case FN_ADD: return separate_sum(search, node);
    case FN_SUB: return separate_difference(search, node);
    case FN_SELECT: return separate_select(search, node);
    case FN_MUL:
    case FN_DIV: return separate_scaled(search, node);
    case FN_MAX: return separate_floored(search, node);
    case FN_CAST: return node_is_widening(node) ? separate_widened(search, node) : unmasked(node);
    default: return unmasked(node);
    }
}

static MaskedScores separate(Search *search, Node *node)
{
    if (!is_float(node->type.element) || ++search->visits > MAX_VISITS)
        return unmasked(node);
    if (node->is_constant)
        return separate_constant(search, node);
    MaskedScores parts = separate_operation(search, node);
    bool is_found = parts.penalties.count && parts.penalties.count <= MAX_PENALTIES;
    return is_found ? parts : separate_levels(search, node);
}

MaskedScores separate_masks(Graph *graph, Node *node, const Table *levels_of)
{
    return separate(&(Search){graph, levels_of, 0}, node);
}
