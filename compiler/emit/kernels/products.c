#include "emit/kernels/products.h"

#include "emit/values.h"
#include "ir/interpret.h"
#include "support/numbers.h"

static void try_packing_bits(Products *products, const Tensor *weights)
{
    int64_t low = INT64_MAX;
    int64_t high = INT64_MIN;
    bool all_odd = true;
    for (int64_t i = 0, count = tensor_count(weights); i < count; i++) {
        int64_t weight = tensor_get(weights, i).integer;
        low = min64(low, weight);
        high = max64(high, weight);
        all_odd = all_odd && weight % 2;
        if (high - low > 30)
            return;
    }
    /* A weight of zero must exist, to pad with, unless nothing needs padding. */
    int step = all_odd && shape_channels(weights->type.shape) % products->per_lane == 0 ? 2 : 1;
    low = step == 1 ? min64(low, 0) : low;
    high = step == 1 ? max64(high, 0) : high;
    int bits = bit_length((uint64_t)((high - low) / step));
    if (bits > 4 || tensor_count(weights) < 64)
        return;
    products->weights = U8;
    products->per_load = bits <= 1 ? 8 : bits == 2 ? 4 : 2;
    products->low = (int)low;
    products->step = step;
}

static bool has_least_byte(const Tensor *weights)
{
    for (int64_t i = 0, count = tensor_count(weights); i < count; i++)
        if (tensor_get(weights, i).integer == INT8_MIN)
            return true;
    return false;
}

Products choose_products(const Kernel *kernel, int64_t reuse, bool may_pack_bits)
{
    const Step *step = kernel->step;
    Node *weights = step->anchor->inputs[1];
    Element result = step->anchor->type.element;
    Multiplier multiplier = step->multiplier;
    Products products = {.job = kernel->job,
                         .multiplier = multiplier,
                         .lanes = multiplier == MULTIPLY_SCALARS ? 1 : kernel->machine->lanes,
                         .per_lane = multiplier == MULTIPLY_BYTES   ? 4
                                     : multiplier == MULTIPLY_WORDS ? 2
                                                                    : 1,
                         .sum = is_float(result) && result != F64 ? F32 : result,
                         .weights = weights->type.element,
                         .per_load = 1};
    if (is_float(result) || !weights->is_constant)
        return products;
    products.in_halves = multiplier == MULTIPLY_BYTES
                             ? kernel->machine->byte_dot_in_halves
                             : multiplier == MULTIPLY_WORDS && kernel->machine->word_dot_in_halves;
    products.pairs_may_wrap =
        multiplier == MULTIPLY_BYTES && products.in_halves && has_least_byte(node_value(weights));
    bool fits_bytes = constant_fits(weights, I8);
    if (fits_bytes &&
        (multiplier != MULTIPLY_WORDS || reuse < 8 || kernel->emitter->options->favor == FAVOR_FLASH))
        products.weights = I8;
    else if (constant_fits(weights, I16))
        products.weights = I16;
    if (may_pack_bits && fits_bytes && (multiplier == MULTIPLY_BYTES || multiplier == MULTIPLY_SCALARS))
        try_packing_bits(&products, node_value(weights));
    return products;
}

void store_as_codes(Products *products, const Tensor *codes)
{
    products->weights = is_signed(codes->type.element) ? I8 : U8;
    try_packing_bits(products, codes);
}

/* Scalar integers are unsigned, since a partial sum may wrap where the whole does not. */
const char *sum_type(const Products *products)
{
    if (products->lanes == 1 && !is_float(products->sum))
        return products->sum == I32 ? "uint32_t" : "uint64_t";
    return value_type(products->sum, products->lanes);
}

bool multiplies_by_lane(const Machine *machine, const Products *products)
{
    return machine->multiplies_by_lane && products->lanes > 1 &&
           (is_float(products->sum) || products->per_lane > 1);
}

bool multiplies_by_scalar(const Machine *machine, const Products *products)
{
    return machine->multiplies_by_scalar && products->lanes > 1 && is_float(products->sum);
}

bool multiplies_in_stages(const Products *products)
{
    return products->in_halves && products->multiplier == MULTIPLY_BYTES;
}

static const char *new_sum(const Products *products, MultiplyAdd m)
{
    Job *job = products->job;
    const char *name = is_float(products->sum)   ? "tn_fma"
                       : products->per_lane == 4 ? "tn_dot_bytes"
                                                 : "tn_dot_words";
    if (m.lane == NO_LANES)
        return format(job, "%s_scalar(%s, %s, %s)", name, m.x, m.weight, m.sum);
    if (m.lane != EVERY_LANE)
        return format(job, "%s_by_lane(%s, %s, %d, %s)", name, m.sum, m.x, m.lane, m.weight);
    if (is_float(products->sum))
        return format(job, "%s(%s, %s, %s)", name, m.x, m.weight, m.sum);
    if (products->multiplier == MULTIPLY_LANES)
        return format(job, "tn_add(%s, tn_mul(%s, %s))", m.sum, m.x, m.weight);
    return format(job, "%s(%s, %s, %s)", name, m.sum, m.x, m.weight);
}

/* Left to itself, the C compiler starts many products at once, and has no registers left for the sums. */
static bool settles_sums(const MultiplyAdds *all)
{
    return all->kernel->machine->float_registers && all->products->sum == F32;
}

void write_multiply_add(MultiplyAdds *all, MultiplyAdd next)
{
    Text *body = &all->kernel->body;
    if (all->products->multiplier == MULTIPLY_SCALARS)
        text_line(body, "%s += %s * %s;", next.sum, next.x, next.weight);
    else if (all->skips_gaps)
        text_line(body, "%s = tn_unless_gap(%s, %s, %s);", next.sum, next.weight,
                  new_sum(all->products, next), next.sum);
    else if (!multiplies_in_stages(all->products))
        text_line(body, "%s = %s;", next.sum, new_sum(all->products, next));
    if (multiplies_in_stages(all->products) || settles_sums(all))
        all->held[all->count++] = next;
    if (all->count == STAGED_TOGETHER)
        finish_multiply_adds(all);
}

static const char *half_operands(Job *job, MultiplyAdd m, int half)
{
    return m.lane == EVERY_LANE ? format(job, "%s, %s", m.x, m.weight)
                                : format(job, "tn_repeat_pair(%s, %d), %s", m.x, 2 * m.lane + half, m.weight);
}

static void gather_pairs(MultiplyAdds *all, const char *const *pairs)
{
    for (int i = 0; i < all->count; i++)
        text_line(&all->kernel->body, "%s = tn_add_pairs(%s, %s);", all->held[i].sum, all->held[i].sum,
                  pairs[i]);
}

void finish_multiply_adds(MultiplyAdds *all)
{
    Job *job = all->kernel->job;
    const char *pairs[STAGED_TOGETHER] = {0};
    for (; settles_sums(all) && all->count; all->count--)
        text_line(&all->kernel->body, "TN_SETTLE(%s);", all->held[all->count - 1].sum);
    for (int i = 0; i < all->count; i++)
        pairs[i] = kernel_let(all->kernel, "tn_words", "low",
                              format(job, "tn_low_products(%s)", half_operands(job, all->held[i], 0)));
    if (all->products->pairs_may_wrap)
        gather_pairs(all, pairs);
    for (int i = 0; i < all->count; i++) {
        const char *operands = half_operands(job, all->held[i], 1);
        pairs[i] = kernel_let(all->kernel, "tn_words", "high",
                              all->products->pairs_may_wrap
                                  ? format(job, "tn_high_products(%s)", operands)
                                  : format(job, "tn_add_high_products(%s, %s)", pairs[i], operands));
    }
    gather_pairs(all, pairs);
    all->count = 0;
}

const char *finished_sum(const Products *products, const char *sum)
{
    if (products->lanes > 1 || is_float(products->sum))
        return sum;
    return format(products->job, "(%s)%s", value_type(products->sum, 1), sum);
}

const char *first_sum(const Products *products, Nest *nest, const Access *bias, const Shift *shift, int count)
{
    if (!bias)
        return products->lanes > 1 ? "{0}" : "0";
    return nest_load(nest, bias, shift_offset(nest, bias, shift), products->lanes, count);
}

const char *load_weights(const Products *products, const char *name, const char *index, int part)
{
    Job *job = products->job;
    const char *element = format(job, "%s[%s]", name, *index ? index : "0");
    int bits = 8 / products->per_load;
    if (products->lanes == 1 && bits < 8)
        return format(job, "(%s >> %d & %d) * %d + %d", element, part * bits, (1 << bits) - 1, products->step,
                      products->low);
    if (products->lanes == 1)
        return from_stored(job, products->weights, element);
    if (products->multiplier == MULTIPLY_LANES && bits < 8)
        return format(job, "(tn_load_u8(&%s, TN_LANES) >> %d & %d) * %d + %d", element, part * bits,
                      (1 << bits) - 1, products->step, products->low);
    if (products->multiplier == MULTIPLY_LANES)
        return format(job, "tn_load_%s(&%s, TN_LANES)", stored_suffix(job, products->weights), element);
    if (products->multiplier == MULTIPLY_WORDS && products->weights == I8)
        return format(job, "tn_load_i8_as_words(&%s)", element);
    const char *bytes = format(job, "tn_load_bytes(&%s, TN_VECTOR_BYTES)", element);
    if (bits == 8)
        return bytes;
    return format(job, "tn_unpack_bytes(%s, %d, %d, %d, %d)", bytes, bits, part * bits, products->low,
                  products->step);
}

static int64_t index_in_halves(const Products *products, int64_t index)
{
    int64_t half = products->per_lane / 2;
    int64_t in_vector = index % (products->lanes * products->per_lane);
    int64_t lane = in_vector / products->per_lane;
    int64_t product = in_vector % products->per_lane;
    return index - in_vector + (product / half * products->lanes + lane) * half + product % half;
}

void pack_weight(const Products *products, Tensor *packed, int64_t index, int part, Scalar weight)
{
    if (products->in_halves)
        index = index_in_halves(products, index);
    if (products->per_load == 1) {
        tensor_set(packed, index, weight);
        return;
    }
    int bits = 8 / products->per_load;
    unsigned field = (unsigned)((weight.integer - products->low) / products->step) & ((1U << bits) - 1);
    ((uint8_t *)packed->data)[index] |= (uint8_t)(field << part * bits);
}

Access *access_window_input(Nest *nest, const Geometry *geometry, Place input)
{
    Access *access = nest_access(nest, "input", input, false);
    int first = nest->shape.rank - 1 - geometry->rank;
    for (int i = 0; i < geometry->rank; i++)
        access->strides[first + i] *= geometry->axes[i].stride;
    return access;
}

int find_tap_axes(const Geometry *geometry, Place input, Stride axes[MAX_SPATIAL_RANK])
{
    int first = input.shape.rank - 1 - geometry->rank;
    int count = 0;
    for (int i = 0; i < geometry->rank; i++) {
        Slide slide = geometry->axes[i];
        if (slide.size > 1)
            axes[count++] = (Stride){slide.size, slide.dilation * input.view.strides[first + i]};
    }
    return count;
}

Access *access_bias(Nest *nest)
{
    Place bias = nest->kernel->step->inputs.items[2];
    return bias.buffer ? nest_access(nest, "bias", broadcast_place(bias, nest->shape), false) : NULL;
}
