/* Whether a result matches what was wanted. */
#ifndef TENON_HOST_COMPARE_H
#define TENON_HOST_COMPARE_H

#include "ir/tensor.h"
#include "support/text.h"

/* A float may be off by absolute + relative * the largest finite magnitude wanted. Integers must be equal. */
typedef struct Tolerance {
    double absolute, relative;
} Tolerance;

double allowed_error(const Tensor *wanted, Tolerance tolerance);

/* If they differ, says how in `report`, under the heading `what`, with at most `most_shown` elements. */
bool tensors_match(Text *report, const char *what, const Tensor *wanted, const Tensor *actual,
                   Tolerance tolerance, int64_t most_shown);

/* With all the digits that its type holds. */
const char *element_text(Job *job, const Tensor *tensor, int64_t index);

#endif
