/* Tenon runtime: Cortex-M with Helium (M55, M85). */
#ifndef TENON_CORTEX_M55_H
#define TENON_CORTEX_M55_H

#if !defined(__ARM_ARCH_8M_MAIN__) && !defined(__ARM_ARCH_8_1M_MAIN__)
#error \
    "this model was compiled for cortex-m55: build it with -mthumb -mcpu=cortex-m55, or choose another --target"
#endif

#include "tenon_scalar.h"

#endif
