/* Tables whose rows are looked up, which hold most of a text model's weights. */
#ifndef TENON_QUANTIZE_EMBEDDINGS_H
#define TENON_QUANTIZE_EMBEDDINGS_H

#include "quantize/quantize.h"

/* Stores each as 8-bit codes with a scale per row; only the rows that are looked up become floats again.
 * Gives the error of each. */
LayerErrorList quantize_embeddings(Graph *model, const QuantizeOptions *options);

#endif
