/* Tenon runtime: Cortex-M with the DSP extension (M4, M7, M33). */
#ifndef TENON_CORTEX_M4_H
#define TENON_CORTEX_M4_H

#if !defined(__ARM_FEATURE_DSP) || !defined(__thumb2__) || defined(__ARM_BIG_ENDIAN)
#error \
    "this model was compiled for cortex-m4: build it with -mthumb -mcpu=cortex-m4, or choose another --target"
#endif

#include "tenon_scalar.h"

#endif
