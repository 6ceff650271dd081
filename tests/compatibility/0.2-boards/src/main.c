#include "mix.h"

static mix_context context;

/* 0 if the model gives what was recorded. */
int check_model(void)
{
    int32_t y[MIX_OUTPUT_0_COUNT];
    return !mix_self_test(&context, y).passed;
}

#ifdef ESP_PLATFORM
void app_main(void)
{
    check_model();
}
#else
int main(void)
{
    return check_model();
}
#endif
