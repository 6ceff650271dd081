/* Written against the self-test, the section macros and a header with several scales. */
#include "meter.h"

METER_CONTEXT_PLACEMENT static meter_context context;

int main(void)
{
    static const float scales[] = METER_INPUT_0_SCALES;
    static const int32_t zero_points[] = METER_INPUT_0_ZERO_POINTS;
    if (METER_INPUT_0_QUANTIZED_AXIS != 0 || scales[1] != 2 || zero_points[1] != -1)
        return 1;
    if (meter_quantize_input_0(4, 0) != 9 || meter_quantize_input_0(4, 1) != 1)
        return 2;
    int32_t peak[METER_OUTPUT_0_COUNT];
    meter_verdict verdict = meter_self_test(&context, peak);
    return verdict.passed ? 0 : 100 + (int)(verdict.test_case + verdict.step + verdict.output + verdict.element);
}
