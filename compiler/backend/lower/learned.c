/* For --updatable: zero points and ranges that are attributes become constants, and each rescale takes a form
 * that suits any scales. What a kernel must know of a constant is said by a clamp to literals, which changes
 * no value. */
#include "ir/learned.h"
#include "backend/lower/lower.h"
#include "ir/build.h"
#include "ir/interpret.h"
#include "passes/constants.h"
#include "support/numbers.h"

enum {
    MOST_CODE_BITS = 16,
    LARGEST_ZERO = 1 << 17,
    MOST_RAISE = 28, /* any sum but 0 saturates by then */
};

static Node *learned_integer(Graph *graph, Element element, int64_t value)
{
    Node *node = build_integer(graph, element, value);
    node->is_literal = false;
    return node;
}

static Interval range_of(Node *constant)
{
    const Tensor *values = node_value(constant);
    Interval range = {INT64_MAX, INT64_MIN};
    for (int64_t i = 0, count = tensor_count(values); i < count; i++)
        range = (Interval){min64(range.low, tensor_integer(values, i)),
                           max64(range.high, tensor_integer(values, i))};
    return range;
}

static bool lies_within(Node *node, int64_t low, int64_t high)
{
    if (!node->is_constant)
        return false;
    Interval range = range_of(node);
    return range.low >= low && range.high <= high;
}

static Node *promised(Graph *graph, Node *constant, int64_t low, int64_t high)
{
    return build_clamp(graph, build_cast(graph, constant, I32), (double)low, (double)high);
}

Node *subtract_learned_zero(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    if (!has_learned_zero(node) || node->is_constant)
        return node;
    node->dot.has_zero = node->inputs[1]->is_constant && !node->dot.batch_rank;
    if (node->dot.has_zero) /* it will go into the bias */
        return node;
    Dot dot = node->dot;
    dot.input_zero = 0;
    Node *x = node->inputs[0];
    Element sum = node->type.element;
    if (dot.geometry.rank || dot.groups > 1) {
        Element wide = element_bits(x->type.element) <= MOST_CODE_BITS ? I32 : I64;
        x = build_binary(graph, FN_SUB, build_cast(graph, x, wide),
                         learned_integer(graph, wide, node->dot.input_zero));
        return build_dot(graph, x, node->inputs[1], dot_bias(node), dot, sum);
    }
    Node *excess = build_binary(graph, FN_MUL, build_weight_sums(graph, node, node->inputs[1], sum),
                                learned_integer(graph, sum, node->dot.input_zero));
    return build_binary(graph, FN_SUB, build_dot(graph, x, node->inputs[1], dot_bias(node), dot, sum),
                        excess);
}

/* A zero point lies among its codes, unless the scheme has none. */
static Node *settled_zero(Graph *graph, Node *zero, const Node *codes)
{
    int bits = element_bits(codes->type.element);
    if (!node_is_learned(zero))
        return zero;
    if (are_symmetric(codes, node_value(zero)) && bits != MOST_CODE_BITS)
        return build_broadcast(graph, build_integer(graph, I32, 0), zero->type.shape);
    int64_t most = bits <= 8 ? UINT8_MAX : LARGEST_ZERO;
    return bits <= MOST_CODE_BITS && lies_within(zero, -most, most) ? promised(graph, zero, -most, most)
                                                                    : zero;
}

static Node *build_learned_clamp(Graph *graph, Node *x, Node *low, Node *high)
{
    return build_binary(graph, FN_MIN, build_binary(graph, FN_MAX, x, low), high);
}

/* Wide results have their type's range by their schemes. */
static bool needs_clamp(const Node *node)
{
    Element element = node->type.element;
    return element_bits(element) <= MOST_CODE_BITS || node->map.low != element_min(element) ||
           node->map.high != element_max(element);
}

static Node *with_range_apart(Graph *graph, const Node *node)
{
    Element element = node->type.element;
    Node whole = *node;
    whole.map.low = element_min(element);
    whole.map.high = element_max(element);
    Node *codes = build_like(graph, &whole, node->inputs);
    return needs_clamp(node)
               ? build_learned_clamp(graph, codes, learned_integer(graph, element, node->map.low),
                                     learned_integer(graph, element, node->map.high))
               : codes;
}

/* A product's high word is enough once the shift is at least this. */
static int least_shift(const Node *rescale)
{
    return rescale->map.rounding == ROUND_TWICE ? 31 : 33;
}

static bool gives_codes(const Node *rescale)
{
    return element_bits(rescale->type.element) <= MOST_CODE_BITS ||
           (rescale->map.low >= -LARGEST_ZERO && rescale->map.high <= LARGEST_ZERO);
}

static bool suits_32_bits(const Node *rescale)
{
    Node *const *operands = rescale->inputs;
    return fits_lanes(operands[0]->type.element) && fits_lanes(rescale->type.element) &&
           lies_within(operands[1], 0, INT32_MAX) && lies_within(operands[3], -LARGEST_ZERO, LARGEST_ZERO) &&
           (gives_codes(rescale)
                ? operands[2]->is_constant
                : rescale->map.rounding == ROUND_TWICE && lies_within(operands[2], least_shift(rescale), 62));
}

/* The multiplier is moved up to fill 31 bits. What the shift still lacks is made up by raising the sum, which
 * is first clamped to where the result has long saturated. */
static Node *build_scaled(Graph *graph, const Node *rescale)
{
    Node *x = build_cast(graph, rescale->inputs[0], I32);
    Node *multiplier = build_cast(graph, rescale->inputs[1], I32);
    Node *shift =
        build_cast(graph, build_clamp(graph, build_cast(graph, rescale->inputs[2], I64), 0, 62), I32);
    int least = least_shift(rescale);
    if (gives_codes(rescale)) {
        Node *unused_bits = build_binary(graph, FN_SUB, build_integer(graph, I32, 31),
                                         build_unary(graph, FN_BIT_LENGTH, multiplier));
        Node *room =
            build_binary(graph, FN_SUB,
                         build_integer(graph, I32, rescale->map.rounding == ROUND_TWICE ? least : 62), shift);
        Node *move = build_clamp(graph, build_binary(graph, FN_MIN, unused_bits, room), 0, 31);
        multiplier = build_binary(graph, FN_SHIFT_LEFT, multiplier, move);
        shift = build_binary(graph, FN_ADD, shift, move);
        Node *raise = promised(graph, build_binary(graph, FN_SUB, build_integer(graph, I32, least), shift), 0,
                               MOST_RAISE);
        x = build_learned_clamp(
            graph, x, build_binary(graph, FN_SHIFT_RIGHT, build_integer(graph, I32, INT32_MIN), raise),
            build_binary(graph, FN_SHIFT_RIGHT, build_integer(graph, I32, INT32_MAX), raise));
        x = build_binary(graph, FN_SHIFT_LEFT, x, raise);
    }
    return build_rescale(graph, x, promised(graph, multiplier, 0, INT32_MAX),
                         promised(graph, shift, least, 62), build_integer(graph, I32, 0),
                         all_codes(I32, rescale->map.rounding));
}

/* The bound, less the zero point. */
static Node *bound_in_steps(Graph *graph, int64_t bound, Node *zero)
{
    Node *steps =
        build_binary(graph, FN_SUB, learned_integer(graph, I64, bound), build_cast(graph, zero, I64));
    return build_cast(graph, build_clamp(graph, steps, INT32_MIN, INT32_MAX), I32);
}

static Node *rescale_for_any_scales(Graph *graph, const Node *rescale)
{
    Element element = rescale->type.element;
    Node *steps = build_scaled(graph, rescale);
    Node *zero = build_cast(graph, rescale->inputs[3], I32);
    if (needs_clamp(rescale) || !lies_within(zero, 0, 0))
        steps = build_binary(graph, FN_ADD,
                             build_learned_clamp(graph, steps, bound_in_steps(graph, rescale->map.low, zero),
                                                 bound_in_steps(graph, rescale->map.high, zero)),
                             zero);
    Node whole = {.type.element = element,
                  .map = {.low = element_min(element), .high = element_max(element)}};
    return build_broadcast(graph, element == I32 ? steps : build_clamped_like(graph, steps, &whole),
                           rescale->type.shape);
}

Node *free_of_learned_numbers(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    if (node_is_map(node, FN_DEQUANTIZE))
        node->inputs[2] = settled_zero(graph, node->inputs[2], node->inputs[0]);
    if (node_is_map(node, FN_QUANTIZE) && !node->is_constant)
        node->inputs[2] = settled_zero(graph, node->inputs[2], node);
    if (node->is_constant || !has_learned_range(node) || !shape_count(node->type.shape))
        return node;
    return node_is_map(node, FN_RESCALE) && suits_32_bits(node) ? rescale_for_any_scales(graph, node)
                                                                : with_range_apart(graph, node);
}
