/* Chooses a scheme for each layer. */
#ifndef TENON_QUANTIZE_SEARCH_SEARCH_H
#define TENON_QUANTIZE_SEARCH_SEARCH_H

#include "quantize/plan.h"

/* With its weights rounded. Refuses if no plan meets the stated limits. */
Plan *choose_plan(const Calibration *calibration);

#endif
