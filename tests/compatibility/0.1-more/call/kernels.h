#include <stdint.h>

void shift_all(const int16_t *x, const int32_t *by, int16_t *y, int32_t *total);
