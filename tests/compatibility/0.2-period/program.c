/* The model gives the peak of its last three inputs, in every third run. */
#include "peak.h"

int main(void)
{
    static peak_context context;
    int wrong = PEAK_PERIOD != 3;
    peak_reset(&context);
    for (int8_t run = 1; run < 10; run++) {
        int8_t peak;
        peak_run(&context, &run, &peak);
        wrong |= peak != run - run % PEAK_PERIOD;
    }
    return wrong;
}
