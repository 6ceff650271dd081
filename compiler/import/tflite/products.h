/* What convolutions, matrix products and recurrent cells share. */
#ifndef TENON_IMPORT_TFLITE_PRODUCTS_H
#define TENON_IMPORT_TFLITE_PRODUCTS_H

#include "import/tflite/operation.h"

/* Floats times integer weights. */
bool is_hybrid(const Node *x, const Node *weights);

/* Input `index` as weights for x, or NULL if it is left out and not `required`. Signed ones must be
 * symmetric. */
Node *operation_weights(Operation *op, int index, const Node *x, bool required);

/* Likewise for the matrix products, whose integer kernels do take one zero point for all the weights. */
Node *operation_matrix_weights(Operation *op, const Node *x);

/* Input `index`, or NULL. With no bias, the option in `type_field` can ask for 32-bit sums of 16-bit codes:
 * it then gives zeros of that type. A negative field is absent. */
Node *operation_bias(Operation *op, int index, const Node *x, const Node *weights, int type_field);

/* x [n..., K] times weights [O, K]. Floats give floats, whichever the weights are, with a scale per row if
 * they are hybrid. Codes give i32. */
Node *multiply_rows(Graph *graph, Node *x, Node *weights, bool asymmetric);

/* Views that keep the quantization true. */
Node *reshaped_codes(Graph *graph, Node *x, Shape shape); /* quantized per tensor, if at all */
Node *transposed_codes(Graph *graph, Node *x, const int *order);

/* Any of the schema's activations, of floats. */
Node *apply_activation(Operation *op, Graph *graph, Node *x, int field);

#endif
