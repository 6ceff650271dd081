#include "edges.h"

_Static_assert(EDGES_INPUT_0_PULSE_AXIS == 1, "the time axis");
_Static_assert(EDGES_INPUT_0_PULSE_FRAMES == 2 && EDGES_INPUT_0_COUNT == 2, "a run takes the newest frames");
_Static_assert(EDGES_INPUT_0_WINDOW_FRAMES == 12 && EDGES_OUTPUT_0_COUNT == 6, "and gives the whole result");

static edges_context context;

int main(void)
{
    const int8_t frames[] = {10, 20};
    int32_t y[EDGES_OUTPUT_0_COUNT];
    edges_reset(&context);
    edges_run(&context, frames, y);
    return !(y[0] == 25 && y[4] == 30 && y[5] == 85);
}
