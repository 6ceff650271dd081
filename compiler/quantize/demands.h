/* How precisely each tensor is needed, from the dots back to whatever feeds them. */
#ifndef TENON_QUANTIZE_DEMANDS_H
#define TENON_QUANTIZE_DEMANDS_H

#include "quantize/plan.h"

/* A site per node, with its first few members filled in. */
Site *find_demands(Job *job, const Calibration *calibration, const Scheme *schemes);

#endif
