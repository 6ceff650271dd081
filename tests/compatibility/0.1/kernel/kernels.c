#include "kernels.h"

void pairs(const float x[4], const int32_t *by, float *sums, int32_t *count)
{
    sums[0] = x[0] + x[1];
    sums[1] = x[2] + x[3];
    *count = 2 * *by;
}
