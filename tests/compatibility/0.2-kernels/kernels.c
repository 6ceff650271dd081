#include "tenon_kernel.h"

#include <assert.h>

/* Adds the real values of x to those of the earlier runs. */
void tally(const int8_t *x, const tenon_facts *facts, float *y, float *scratch, float *totals)
{
    const tenon_facts *in = tenon_input(facts, 0);
    assert(tenon_input_count(facts) == 1 && tenon_output_count(facts) == 3);
    assert(tenon_element_kind(in) == TENON_SIGNED && tenon_element_bits(in) == 8 && tenon_rank(in) == 2);
    assert(tenon_scale_count(in) == 3 && tenon_scale_axis(in) == 1 && !tenon_block_size(in));
    assert(tenon_element_kind(tenon_output(facts, 0)) == TENON_FLOAT && tenon_scale(tenon_output(facts, 0), 0) == 1);
    for (int32_t i = 0; i < tenon_count(in); i++) {
        const int32_t channel = i % tenon_dim(in, -1);
        scratch[i] = tenon_scale(in, channel) * (float)(x[i] - tenon_zero_point(in, channel));
        y[i] = totals[i] += scratch[i];
    }
}

/* Picks from the sums of x over the runs. */
void blend(const float *x, const float *amount, const uint8_t *manner, const int64_t *picks,
           const tenon_facts *facts, float *y, void *scratch, void *state)
{
    float *totals = state;
    assert(!manner[tenon_count(tenon_input(facts, 2)) - 1] && scratch);
    assert(tenon_count(tenon_output(facts, 1)) == 2 * 3 + 8 + 1 && tenon_count(tenon_output(facts, 2)) == 12);
    for (int32_t i = 0; i < tenon_count(tenon_input(facts, 0)); i++)
        totals[i] += x[i];
    for (int32_t i = 0; i < tenon_count(tenon_input(facts, 3)); i++)
        y[i] = totals[picks[i]] * *amount;
}
