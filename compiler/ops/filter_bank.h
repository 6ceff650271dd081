/* The integer steps from a spectrum to features, as TensorFlow Lite Micro's Signal library rounds and wraps
 * them. Each works on a vector. */
#ifndef TENON_OPS_FILTER_BANK_H
#define TENON_OPS_FILTER_BANK_H

#include "ir/build.h"

/* How far i16 samples can be shifted up, as an i32 scalar. */
Node *op_spare_bits(Graph *graph, Node *x);

/* Slope k covers widths[k] bins from first_bins[k]. It adds them to band k - 1 by `weights`, and to band k by
 * `unweights`; both start at first_weights[k]. */
typedef struct FilterBank {
    int64_t bands;
    const Tensor *weights, *unweights, *first_bins, *first_weights, *widths;
} FilterBank;

/* From u32 to u64. */
Node *op_filter_bank(Graph *graph, Node *x, FilterBank bank);

/* From u64 to the nearest u32, or to the nearest u16 if x has 32 bits. */
Node *op_nearest_root(Graph *graph, Node *x);

/* The factors have `bits` bits of fraction. There is one of each pair for even channels, and one for odd. */
typedef struct Subtraction {
    int64_t smoothing[2], keeping[2], least_remaining;
    int64_t bits, noise_bits;
    bool clamps_noise;
} Subtraction;

/* u32 x less its noise, whose estimate it updates. */
Node *op_subtract_noise(Graph *graph, Node *x, Node **noise, Subtraction subtraction);

/* Per-channel automatic gain control, in u32. `gains` is an i16 table of a parabola for each octave of noise.
 */
enum { GAIN_TABLE_SIZE = 125 };
Node *op_control_gain(Graph *graph, Node *x, Node *noise, Node *gains, int64_t shift);

/* From u32 to i16: scale * log(x << shift). */
Node *op_scaled_log(Graph *graph, Node *x, int64_t shift, int64_t scale);

#endif
