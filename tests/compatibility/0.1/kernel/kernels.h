#include <stdint.h>

void pairs(const float x[4], const int32_t *by, float *sums, int32_t *count);
