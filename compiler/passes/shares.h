/* What constant input channels add to an integer dot with one group and constant weights.
 * `steps` has an entry per input channel: its distance from the zero point, or 0 to leave it out. */
#ifndef TENON_PASSES_SHARES_H
#define TENON_PASSES_SHARES_H

#include "ir/graph.h"

/* Whether the dot's type holds the results below, for any choice among these channels. */
bool shares_have_room(const Node *dot, const int64_t *steps);

/* The bias, plus the shares of the taps that are always inside the input. */
Tensor *bias_with_shares(const Node *dot, const int64_t *steps);

/* The shares of the taps that can fall on padding, as a table [spatial..., O]; NULL if all are 0. */
Tensor *border_shares(const Node *dot, const int64_t *steps);

/* Whether that table would be no larger than the weights that it replaces. */
bool border_shares_pay(const Node *dot, const int64_t *steps);

#endif
