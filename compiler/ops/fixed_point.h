/* Fixed-point arithmetic as TensorFlow Lite's integer kernels define it, built from primitives.
 * A value "with n integer bits" in a type of b bits stands for code / 2^(b - 1 - n). */
#ifndef TENON_OPS_FIXED_POINT_H
#define TENON_OPS_FIXED_POINT_H

#include "ir/build.h"

/* mantissa * 2^(exponent - 31). The mantissa's magnitude is in [2^30, 2^31), or it is 0. */
typedef struct Multiplier {
    int32_t mantissa;
    int exponent;
} Multiplier;

/* Refuses a factor that is not finite, or not below 2^31. */
Multiplier fixed_multiplier(Job *job, double factor);

/* clamp(x * multiplier + zero), rounded twice whatever codes.rounding says. The `count` multipliers are one,
 * or one per index of the last axis. An i64 x takes a 16-bit mantissa, and rounds once. */
Node *fixed_scale_channels(Graph *graph, Node *x, const Multiplier *multipliers, int64_t count, int64_t zero,
                           Codes codes);
Node *fixed_scale_to(Graph *graph, Node *x, Multiplier multiplier, int64_t zero, Codes codes);
Node *fixed_scale(Graph *graph, Node *x, Multiplier multiplier); /* to i32 */

/* These take and give i32. */
Node *fixed_product(Graph *graph, Node *a, Node *b);    /* integer bits add up; ties go up */
Node *fixed_shift(Graph *graph, Node *x, int exponent); /* x * 2^exponent; saturates, and ties go away */

/* Values of 16 or 32 bits, held in i32. */
typedef struct FixedFormat {
    int bits, integer_bits;
} FixedFormat;

/* Each gives as many bits as it takes, none of them integer bits. */
Node *fixed_exp(Graph *graph, Node *x, FixedFormat format); /* of x <= 0 */
Node *fixed_sigmoid(Graph *graph, Node *x, FixedFormat format);
Node *fixed_tanh(Graph *graph, Node *x, FixedFormat format);

/* The logarithm of x >= 1. */
Node *fixed_log(Graph *graph, Node *x, int integer_bits, int result_integer_bits);

/* A factor that is computed while the model runs: mantissa / 2^(31 + shift). Both are i32. */
typedef struct Factor {
    Node *mantissa, *shift;
} Factor;

/* Of a positive whole number. */
Factor fixed_reciprocal(Graph *graph, Node *x);
Factor fixed_reciprocal_root(Graph *graph, Node *x);

/* clamp(x * factor * 2^exponent + zero), rounded twice. The two shifts together are at most 31. */
Node *fixed_scale_by(Graph *graph, Node *x, Factor factor, int exponent, int64_t zero, Codes codes);

#endif
