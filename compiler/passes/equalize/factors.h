/* Choosing a factor for each channel, and rewriting the constants by them. */
#ifndef TENON_PASSES_EQUALIZE_FACTORS_H
#define TENON_PASSES_EQUALIZE_FACTORS_H

#include "passes/equalize/regions.h"

/* Makes each channel's weights as large in its sinks as in its sources.
 * `exact` keeps to powers of two, which round nothing. */
void balance_weights(const Regions *regions, bool exact);

/* Moves the share `alpha` of each channel's range, given by channel, into its sinks. */
void balance_activations(const Regions *regions, const double *ranges, double alpha, bool exact);

#endif
