#include "gain.h"
#include "probabilities.h"
#include "shift.h"
#include "tenon_qtensor.h"
#include "untested.h"

static gain_context gain;
static shift_context shift;
static probabilities_context probabilities;
static untested_context untested;

int main(void)
{
    const int32_t x[4] = {1, -2, 3, 4};
    const int16_t halves[3] = {2, 4, -8};
    int32_t y[4], total;
    int16_t shifted[3];
    probabilities_reset(&probabilities);
    untested_reset(&untested);
    gain_reset(&gain);
    gain_run(&gain, x, y);
    shift_reset(&shift);
    shift_run(&shift, halves, shifted, &total);
    return !(y[3] == 12 && shifted[2] == 6 && total == -2);
}
