#include "xor.h"

#include <stdio.h>

static xor_context context;

int main(void)
{
    xor_reset(&context);
    for (int i = 0; i < 4; i++) {
        const float bits[2] = {(float)(i >> 1), (float)(i & 1)};
        float differ;
        xor_run(&context, bits, &differ);
        printf("%g xor %g = %g\n", bits[0], bits[1], differ);
    }
    return 0;
}
