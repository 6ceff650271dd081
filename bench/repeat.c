/* Runs a generated model many times in one call from Python. BUFFERS lists the elements of `buffers`. */
#include "timed.h"

#pragma GCC visibility push(default)

static timed_context context;

void reset_model(void)
{
    timed_reset(&context);
}

void repeat_model(void *const *buffers, int count)
{
    for (int i = 0; i < count; i++)
        timed_run(&context, BUFFERS);
}
