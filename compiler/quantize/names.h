/* The names of layers, as options take them and messages give them. */
#ifndef TENON_QUANTIZE_NAMES_H
#define TENON_QUANTIZE_NAMES_H

#include "quantize/quantize.h"

/* TensorFlow joins the names of fused operators by semicolons. The first will do. */
const char *short_name(Job *job, const Layer *layer);
bool layer_is_named(const Layer *layer, const char *name);
bool is_kept_float(const Node *node, const QuantizeOptions *options);

/* "'a' (Conv), 'b' (Add) and 3 more": the layers of the nodes that match, each once. Empty if there is none.
 */
typedef bool NodeTest(const Node *node, const QuantizeOptions *options);
const char *name_layers(Graph *model, NodeTest *matches, const QuantizeOptions *options);

#endif
