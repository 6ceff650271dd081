/* What each layer's rounding does to the outputs. */
#ifndef TENON_QUANTIZE_EFFECTS_H
#define TENON_QUANTIZE_EFFECTS_H

#include "quantize/plan.h"

/* Worst first. */
LayerEffectList layer_effects(const Plan *plan);

#endif
