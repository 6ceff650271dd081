/* How far a float may be from its golden. Integers must be equal. */
#ifndef TENON_HOST_TOLERANCE_H
#define TENON_HOST_TOLERANCE_H

#include "backend/backend.h"

/* What the user stated, and NaN for what they did not. If they stated either, a float may be off by
 * absolute + relative * the largest finite magnitude wanted. Otherwise it may be off by a small share of its
 * own size and of its golden's typical size. */
typedef struct Tolerance {
    double absolute, relative;
} Tolerance;

Allowance allowance_for(Job *job, const Tensor *wanted, Tolerance tolerance);

#endif
