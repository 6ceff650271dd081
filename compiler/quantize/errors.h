/* The error that each layer adds by itself, as estimated from the calibration statistics. */
#ifndef TENON_QUANTIZE_ERRORS_H
#define TENON_QUANTIZE_ERRORS_H

#include "quantize/sites.h"
#include "quantize/weights.h"

/* Worst first. `sites` and `rounded` are by node id, so call it before the quantizers are inserted. */
LayerErrorList layer_errors(const Graph *model, Site *sites, const RoundedWeights *rounded,
                            LayerErrorList embeddings);

#endif
