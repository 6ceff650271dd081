/* Rounds all of a plan's weights. */
#ifndef TENON_QUANTIZE_ROUNDING_IN_ORDER_H
#define TENON_QUANTIZE_ROUNDING_IN_ORDER_H

#include "quantize/plan.h"

/* Each layer against the inputs that the quantized layers before it really give. */
void round_in_order(Plan *plan);

/* Each weight to its nearest code, which takes no samples. */
void round_to_nearest(Plan *plan);

#endif
