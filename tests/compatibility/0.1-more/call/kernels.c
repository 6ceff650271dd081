#include "kernels.h"

void shift_all(const int16_t *x, const int32_t *by, int16_t *y, int32_t *total)
{
    *total = 0;
    for (int i = 0; i < 3; i++) {
        y[i] = (int16_t)(x[i] / 2 + *by);
        *total += x[i];
    }
}
