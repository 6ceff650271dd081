#include "smooth.h"

#include <stdio.h>

static smooth_context context;

int main(void)
{
    const float reading[3] = {0, 16, 64};
    smooth_reset(&context);
    for (int step = 0; step < 3; step++) {
        float average[3];
        smooth_run(&context, reading, average);
        printf("%g %g %g\n", average[0], average[1], average[2]);
    }
    return 0;
}
