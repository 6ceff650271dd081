#include "backend/target/sum_rescale.h"

#include "ir/interpret.h"
#include "ir/intervals.h"
#include "ir/learned.h"
#include "support/numbers.h"

static int64_t parameter(const Node *rescale, int k, int64_t channel)
{
    const Tensor *values = node_value(rescale->inputs[k]);
    return tensor_integer(values, tensor_count(values) == 1 ? 0 : channel);
}

static int64_t code_of(const Node *rescale, int64_t channel, int64_t sum)
{
    const Map *map = &rescale->map;
    int64_t shift = clamp64(parameter(rescale, 2, channel), 0, 62);
    return clamp64(round_shift(sum * parameter(rescale, 1, channel), shift, map->rounding) +
                       parameter(rescale, 3, channel),
                   map->low, map->high);
}

/* A tie needs a product whose lowest set bit is the one worth a half. */
bool product_can_tie(Interval sums, int64_t multiplier, int64_t shift)
{
    return bit_length((uint64_t)max64(-sums.low, sums.high)) + __builtin_ctzll((uint64_t)multiplier) >= shift;
}

static bool find_scaling(const Node *rescale, int64_t channel, Scaling *scaling)
{
    Rounding rounding = rescale->map.rounding;
    int64_t multiplier = parameter(rescale, 1, channel);
    int64_t shift = multiplier ? clamp64(parameter(rescale, 2, channel), 0, 62) : 32;
    Interval sums = node_channel_interval(rescale->inputs[0], channel);
    if (multiplier < 0)
        return false;
    if (rounding != ROUND_TWICE) {
        bool is_to_nearest = rounding == ROUND_HALF_EVEN || rounding == ROUND_HALF_AWAY ||
                             rounding == ROUND_HALF_UP || rounding == ROUND_HALF_TOWARD_ZERO;
        if (!is_to_nearest ||
            (rounding != ROUND_HALF_UP && multiplier && product_can_tie(sums, multiplier, shift)))
            return false;
        for (; shift < 62 && multiplier && multiplier < 1 << 30; shift++)
            multiplier *= 2;
    }
    *scaling = (Scaling){(int32_t)multiplier,
                         (int)shift - 31,
                         sums,
                         {code_of(rescale, channel, sums.low), code_of(rescale, channel, sums.high)}};
    return shift > 31;
}

static bool has_plain_parameters(const Node *rescale, Element element)
{
    for (int k = 1; k < rescale->input_count; k++) {
        Shape shape = rescale->inputs[k]->type.shape;
        if (!constant_fits(rescale->inputs[k], k == 3 ? element : I32) ||
            shape_count(shape) != shape_channels(shape))
            return false;
    }
    return element == I16 ? node_is_zero(rescale->inputs[3])
                          : tensor_is_uniform(node_value(rescale->inputs[3]));
}

const SumRescale *find_sum_rescale(Job *job, const Node *node)
{
    if (!node_is_map(node, FN_RESCALE) || graph_is_updatable(node->graph))
        return NULL;
    const Node *dot = node->inputs[0];
    Element element = element_size(node->type.element) > 1 ? I16 : is_signed(node->type.element) ? I8 : U8;
    if (dot->op != OP_DOT || dot->type.element != I32 || dot->use_count != 1 ||
        !shape_equal(dot->type.shape, node->type.shape) || element_size(node->type.element) > 2 ||
        node->map.high > INT16_MAX || !has_plain_parameters(node, element))
        return NULL;
    SumRescale *rescale = NEW(job, SumRescale);
    int64_t count = shape_channels(node->type.shape);
    *rescale = (SumRescale){.node = node,
                            .channels = NEW_ARRAY(job, Scaling, count),
                            .channel_count = count,
                            .element = element,
                            .zero = (int)parameter(node, 3, 0),
                            .low = (int)node->map.low,
                            .high = (int)node->map.high,
                            .is_uniform = true,
                            .rounds_twice = node->map.rounding == ROUND_TWICE};
    for (int64_t channel = 0; channel < count; channel++) {
        Scaling *scaling = &rescale->channels[channel];
        if (!find_scaling(node, channel, scaling))
            return NULL;
        rescale->is_uniform &= scaling->multiplier == rescale->channels->multiplier &&
                               scaling->shift == rescale->channels->shift;
        rescale->minds_sign |= rescale->rounds_twice && scaling->sums.low < 0 && rescale->low < rescale->zero;
    }
    return rescale;
}
