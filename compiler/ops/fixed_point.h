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

/* These keep their operand's type, which is i16 or i32. */
Node *fixed_product(Graph *graph, Node *a, Node *b);      /* integer bits add up; ties go up */
Node *fixed_shift(Graph *graph, Node *x, int exponent);   /* x * 2^exponent; saturates, and ties go away */
Node *fixed_exp(Graph *graph, Node *x, int integer_bits); /* of x <= 0, to 0 integer bits */
Node *fixed_reciprocal(Graph *graph, Node *x);            /* 1 / (1 + x) for x in [0, 1); 0 integer bits */
Node *fixed_sigmoid(Graph *graph, Node *x, int integer_bits);
Node *fixed_tanh(Graph *graph, Node *x, int integer_bits);

/* A positive i32 as (1 + fraction) * 2^(length - 1), the fraction having 0 integer bits. */
typedef struct Normalized {
    Node *fraction, *length;
} Normalized;

Normalized fixed_normalize(Graph *graph, Node *x);

#endif
