/* Writes the quantizer's choices into the graph, as pairs of quantize and dequantize. */
#ifndef TENON_QUANTIZE_INSERT_H
#define TENON_QUANTIZE_INSERT_H

#include "quantize/sites.h"
#include "quantize/weights.h"

/* `weights` is by node id, as the sites are. With `integer_io`, inputs, outputs and states become codes. */
void insert_quantizers(Graph *model, Site *sites, const RoundedWeights *weights, bool integer_io);

#endif
