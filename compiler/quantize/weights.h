/* Rounds a dot's weights and bias so that its result changes least, and its sums fit their accumulator. */
#ifndef TENON_QUANTIZE_WEIGHTS_H
#define TENON_QUANTIZE_WEIGHTS_H

#include "quantize/histogram.h"
#include "quantize/moments.h"

typedef struct RoundedWeights {
    Tensor *codes;
    Tensor *scales; /* f32 [O] */
    Tensor *bias;   /* i32 [O], in steps of the input's scale times the row's */
    float input_scale;
    double noise; /* the mean squared error of the result */
    double power; /* its mean square */
} RoundedWeights;

/* For the dot of `moments`, whose weights and bias are finite constants, and whose input is on `input`. */
RoundedWeights round_weights(const Moments *moments, Grid input, const QuantizeOptions *options);

/* How many bits the input should have. In a narrow accumulator, each bit that it gives up goes to the
 * weights. */
int choose_input_bits(const Moments *moments, const Histogram *input, const QuantizeOptions *options);

#endif
