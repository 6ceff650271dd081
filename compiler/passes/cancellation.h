/* A dot of readings near 101,325 with the weights 1 and -1 is exact. With any other factor in those weights,
 * or another term ahead of them, it rounds at the size of the readings and loses the difference. Weights that
 * come from training round at that size anyway, so regrouping them costs nothing. */
#ifndef TENON_PASSES_CANCELLATION_H
#define TENON_PASSES_CANCELLATION_H

#include "ir/graph.h"

/* Whether some row of a float dot's constant weights sums to zero, and so removes a level that is common to
 * its inputs. */
bool dot_takes_differences(const Node *dot);

/* That, or some row has weights of few digits, whose exact products may cancel each other or the bias. */
bool dot_may_cancel_exactly(const Node *dot);

#endif
