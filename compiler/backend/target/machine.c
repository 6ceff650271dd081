#include "backend/target/machine.h"

#include "ir/interpret.h"
#include "ir/intervals.h"
#include "ir/learned.h"
#include "passes/constants.h"
#include "support/numbers.h"

#include <math.h>
#include <stdlib.h>

/* Kernels that list every tap would otherwise grow too long. */
enum { MOST_INTERLEAVED_TAPS = 128, MOST_LISTED_TAPS = 64 };

static void widen_to(Interval *interval, int64_t value)
{
    *interval = (Interval){min64(interval->low, value), max64(interval->high, value)};
}

WeightFacts weight_facts_of(Node *weights, Shape shape)
{
    Type type = {.element = weights->type.element, .shape = shape};
    const Tensor *values = node_is_learned(weights) ? NULL : node_value(weights);
    WeightFacts facts = {.is_constant = weights->is_constant,
                         .largest = node_is_learned(weights) ? INFINITY : 0};
    int64_t count = values ? tensor_count(values) : 0;
    if (is_float(type.element)) {
        int64_t whole = 0;
        for (int64_t i = 0; i < count; i++) {
            double size = fabs(tensor_get(values, i).real);
            if (!(size <= facts.largest))
                facts.largest = isnan(size) ? INFINITY : size;
            whole += size < 0x1p52 ? size == (double)(int64_t)size : !isnan(size);
        }
        facts.whole_share = count ? (double)whole / (double)count : 0;
        return facts;
    }
    facts.range = (Interval){element_min(type.element), element_max(type.element)};
    facts.pair_sums =
        (Interval){2 * max64(facts.range.low, INT16_MIN), 2 * min64(facts.range.high, INT16_MAX)};
    facts.largest_four = INT16_MAX;
    if (!count || type.element == U64)
        return facts;
    facts.range = (Interval){INT64_MAX, INT64_MIN};
    facts.pair_sums = (Interval){0};
    facts.largest_four = 0;
    int64_t recent[8] = {0};
    facts.all_odd = facts.pairs_can_pack = true;
    int64_t depth = count / type.shape.dims[0];
    for (int64_t i = 0, previous = 0; i < count; i++) {
        int64_t weight = tensor_get(values, i).integer;
        int64_t bounded = clamp64(weight, INT16_MIN, INT16_MAX);
        widen_to(&facts.range, weight);
        widen_to(&facts.pair_sums, bounded + previous);
        recent[i % 8] = llabs(bounded);
        facts.largest_four = max64(facts.largest_four,
                                   recent[i % 2] + recent[i % 2 + 2] + recent[i % 2 + 4] + recent[i % 2 + 6]);
        facts.all_odd &= weight % 2 != 0;
        if (weight == INT8_MIN && i >= depth && tensor_get(values, i - depth).integer < 0)
            facts.pairs_can_pack = false;
        previous = bounded;
    }
    return facts;
}

bool fits_lanes(Element element)
{
    return element_bits(element) <= 32 && element != U32;
}

bool node_fits_lanes(const Node *node)
{
    bool fits = fits_lanes(node->type.element);
    for (int k = 0; k < node->input_count; k++)
        fits = fits && fits_lanes(node->inputs[k]->type.element);
    return fits;
}

bool loads_by_shuffles(const Machine *machine, int64_t stride)
{
    return machine->features & SHUFFLES_LANES && stride > 0 && stride <= LARGEST_SHUFFLED_STRIDE;
}

bool constant_fits(Node *node, Element element)
{
    const Tensor *values = node_value(node);
    if (!values || !is_integer(values->type.element) || values->type.element == U64)
        return false;
    int64_t low = element_min(element);
    int64_t high = element_max(element);
    if (node_is_learned(node))
        return node_interval(node).low >= low && node_interval(node).high <= high;
    if (element_min(values->type.element) >= low && element_max(values->type.element) <= high)
        return true;
    for (int64_t i = 0, count = tensor_count(values); i < count; i++) {
        int64_t value = tensor_get(values, i).integer;
        if (value < low || value > high)
            return false;
    }
    return true;
}

bool saturates_to_bytes(const Node *node)
{
    Element element = node->type.element;
    return node_is_map(node, FN_RESCALE) && element_bits(element) == 8 &&
           node->map.low == element_min(element) && node->map.high == element_max(element);
}

bool is_depthwise(const Node *dot)
{
    int64_t groups = dot->dot.groups;
    return (groups > 1 || dot->dot.is_by_channel) && groups == shape_channels(dot->inputs[0]->type.shape) &&
           groups == shape_channels(dot->type.shape) && dot->dot.geometry.rank && !dot->dot.batch_rank &&
           dot->inputs[1]->is_constant;
}

bool lists_every_tap(const Instruction *instruction)
{
    return instruction->streams || instruction->flush;
}

bool picks_channels(const Node *node)
{
    return node->op == OP_GATHER && !node->is_constant && !node->gather.batch_rank && !node_any_open(node) &&
           node->gather.axis == node->inputs[0]->type.shape.rank - 1 && node->inputs[1]->is_constant &&
           !node_is_learned(node->inputs[1]) && node->inputs[1]->type.shape.rank == 1;
}

bool instruction_can_pick(const Instruction *instruction)
{
    return instruction->m == 1 && !instruction->streams && !instruction->moves_pointers &&
           !instruction->is_along_depth && instruction->input_form == INPUT_IN_PLACE &&
           !(instruction->needs & NEEDS_ONE_RUN);
}

bool dot_may_pick(const Machine *machine, const Node *dot, int64_t runs)
{
    enum { LEAST_INTEGER_RUN = 8 }; /* on average; each is padded to the instruction's depth */
    if (dot->op != OP_DOT || dot->is_constant || !machine->cache_bytes || !dot_has_plain_constants(dot) ||
        node_any_open(dot) || geometry_tap_count(&dot->dot.geometry) != 1 || is_depthwise(dot) ||
        dot->dot.compression || !node_macs(dot))
        return false;
    bool has_floats = is_float(dot->type.element);
    for (const Instruction *const *row = machine->instructions; *row; row++)
        if ((*row)->uses & FOR_DOTS && is_float((*row)->sum) == has_floats && !(*row)->is_along_depth &&
            !instruction_can_pick(*row))
            return false;
    for (const Slide *slide = dot->dot.geometry.axes; slide < dot->dot.geometry.axes + dot->dot.geometry.rank;
         slide++)
        if (slide->before || slide->after)
            return false;
    return has_floats ||
           (dot->dot.groups == 1 && shape_channels(dot->inputs[1]->type.shape) >= LEAST_INTEGER_RUN * runs);
}

const Instruction *instruction_at(const Machine *machine, int position)
{
    for (const Instruction *const *own = machine->instructions; own && *own; own++)
        if (!position--)
            return *own;
    return common_instructions[position];
}

static bool suits_types(const Machine *machine, const Instruction *instruction, const Node *dot)
{
    if (is_float(instruction->sum) != is_float(dot->type.element))
        return false;
    if (element_bits(instruction->sum) == 64)
        return instruction->is_scalar || instruction->sum == dot->type.element;
    return (instruction->is_scalar || instruction->streams || machine->lanes > 1) && node_fits_lanes(dot);
}

static bool suits_shape(const Instruction *instruction, const Node *dot)
{
    int64_t taps = geometry_tap_count(&dot->dot.geometry);
    if (instruction->streams && (dot->dot.batch_rank || !shape_count(dot->inputs[1]->type.shape) ||
                                 (dot->input_count == 3 && !dot->inputs[2]->is_constant)))
        return false;
    if (!is_depthwise(dot)) /* with one input channel to a group, all but one of the k would be wasted */
        return instruction->uses & FOR_DOTS && (instruction->k == 1 || dot->dot.groups == 1 ||
                                                shape_count(dot->inputs[1]->type.shape) > dot->dot.groups);
    if (instruction->input_form == INPUT_INTERLEAVED)
        return dot->dot.geometry.rank <= 2 && taps <= MOST_INTERLEAVED_TAPS;
    return instruction->uses & FOR_DEPTHWISE && (!lists_every_tap(instruction) || taps <= MOST_LISTED_TAPS);
}

bool instruction_suits(const Machine *machine, const Instruction *instruction, const Node *dot,
                       const WeightFacts *weights, Interval input)
{
    if (!suits_types(machine, instruction, dot) || !suits_shape(instruction, dot))
        return false;
    if (!instruction->weights)
        return true;
    Element widest = instruction->streams ? I8 : instruction->weights;
    int64_t largest = max64(clamp64(input.high, 0, UINT8_MAX), -max64(input.low, INT8_MIN));
    if (instruction->needs & NEEDS_PAIRS_IN_16_BITS &&
        (weights->pair_sums.low * largest < INT16_MIN || weights->pair_sums.high * largest > INT16_MAX))
        return false;
    if (instruction->widen && (!weights->is_constant || input.low < 0 || input.high > UINT8_MAX))
        return false;
    if (instruction->needs & NEEDS_FOURS_IN_16_BITS && weights->largest_four * largest > INT16_MAX)
        return false;
    bool can_interleave =
        !instruction->streams && instruction->m == 1 && !(instruction->needs & NEEDS_PACKED_WEIGHTS);
    bool is_readable = instruction->is_along_depth ? dot->inputs[1]->type.element == I8
                                                   : weights->is_constant || can_interleave;
    return is_readable && weights->range.high <= element_max(widest) &&
           weights->range.low >= element_min(widest) + (instruction->needs & NEEDS_NO_LEAST_WEIGHT ? 1 : 0);
}

const Instruction *next_instruction(const Machine *machine, const Instruction *previous, const Node *dot,
                                    const WeightFacts *weights)
{
    const Node *x = dot->inputs[0];
    Interval input = is_float(x->type.element) ? (Interval){0} : node_interval(x);
    for (int position = 0;; position++) {
        const Instruction *instruction = instruction_at(machine, position);
        ASSERT(instruction);
        bool takes_input =
            !instruction->input || (instruction->input == x->type.element && !dot->dot.input_zero);
        if (!previous && takes_input && instruction_suits(machine, instruction, dot, weights, input))
            return instruction;
        previous = instruction == previous ? NULL : previous;
    }
}

static bool has_wide_levels(const BlockFormat *format)
{
    return format->bits == 8 || format->levels;
}

static int pairs_in_16_bits(const BlockFormat *format)
{
    return INT16_MAX / (2 * INT8_MAX * (has_wide_levels(format) ? UINT8_MAX : (1 << format->bits) - 1));
}

const Instruction *choose_block_instruction(const Machine *machine, const BlockFormat *format)
{
    for (const Instruction *const *row = machine->instructions; row && *row; row++) {
        int pairs = (*row)->needs & NEEDS_SUMS_IN_16_BITS    ? 2
                    : (*row)->needs & NEEDS_PAIRS_IN_16_BITS ? 1
                                                             : 0;
        if ((*row)->uses & FOR_BLOCKS && pairs <= pairs_in_16_bits(format))
            return *row;
    }
    return NULL;
}

int block_span(const Instruction *instruction, const BlockFormat *format)
{
    int span = format->group;
    while (instruction->needs & NEEDS_SUMS_IN_16_BITS && span / instruction->k > pairs_in_16_bits(format))
        span /= 2;
    return span;
}

int block_excess(const Instruction *instruction, const BlockFormat *format)
{
    if (!has_wide_levels(format))
        return format->codes.zero;
    return instruction->weights == U8 ? -INT8_MIN : 0;
}
