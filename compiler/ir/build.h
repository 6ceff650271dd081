/* One call per primitive, and the common views. Each checks its operands and refuses a mismatch;
 * none converts a type. Results carry no quantization: set node->type.quantization where it is wanted. */
#ifndef TENON_IR_BUILD_H
#define TENON_IR_BUILD_H

#include "ir/graph.h"

/* Constants. build_const keeps the tensor's quantization, and does not copy its data. */
Node *build_const(Graph *graph, const Tensor *tensor);
Node *build_real(Graph *graph, Element element, double value);     /* a scalar of any type */
Node *build_integer(Graph *graph, Element element, int64_t value); /* likewise */
Node *build_integers(Graph *graph, Element element, const int64_t *values, int64_t count);
Node *build_iota(Graph *graph, Element element, int64_t count); /* 0, 1, ... */

/* Maps. */
Node *build_unary(Graph *graph, Function function, Node *x);
Node *build_binary(Graph *graph, Function function, Node *a, Node *b);
Node *build_with_number(Graph *graph, Function function, Node *x, double number);   /* in x's type */
Node *build_with_integer(Graph *graph, Function function, Node *x, int64_t number); /* exact to 64 bits */
Node *build_select(Graph *graph, Node *condition, Node *if_true, Node *if_false);
Node *build_cast(Graph *graph, Node *x, Element element); /* x itself if it has that type */
Node *build_bitcast(Graph *graph, Node *x, Element element);
Node *build_round(Graph *graph, Node *x, Rounding rounding);
Node *build_clamp(Graph *graph, Node *x, double low, double high); /* an infinite bound is left out */
Node *build_dequantize(Graph *graph, Node *code, Node *scale, Node *zero);

/* What FN_QUANTIZE and FN_RESCALE round to. */
typedef struct Codes {
    Element element;
    Rounding rounding;
    int64_t low, high;
} Codes;

Codes all_codes(Element element, Rounding rounding);
Node *build_quantize(Graph *graph, Node *x, Node *scale, Node *zero, Codes codes);
Node *build_rescale(Graph *graph, Node *x, Node *multiplier, Node *shift, Node *zero, Codes codes);

/* Views. One that changes nothing gives x itself, and a view of a view is one view where strides allow. */
Node *build_view(Graph *graph, Node *x, Shape shape, View view);
Node *build_transpose(Graph *graph, Node *x, const int *order); /* result axis k is x's axis order[k] */
Node *build_move_axis(Graph *graph, Node *x, int from, int to);
Node *build_slice(Graph *graph, Node *x, int axis, int64_t start, int64_t count, int64_t step);
Node *build_broadcast(Graph *graph, Node *x, Shape shape);

/* `shape` may leave out the lengths that follow from x's. An open one may need an OP_RESHAPE, which copies.
 */
Node *build_reshape(Graph *graph, Node *x, Shape shape);

/* The rest. NO_ELEMENT as a result's type means the usual one. */
Node *build_pad(Graph *graph, Node *x, Node *value, Pad pad);
Node *build_concat(Graph *graph, Node *const *parts, int count, int axis);
Node *build_gather(Graph *graph, Node *x, Node *indices, int axis, int batch_rank);
Node *build_scatter(Graph *graph, Node *x, Node *indices, Node *updates, Reduction reduction);
Node *build_reduce(Graph *graph, Node *x, Reduction reduction, unsigned axes, Element element);
Node *build_running(Graph *graph, Node *x, Reduction reduction, int axis);
Node *build_window(Graph *graph, Node *x, Reduction reduction, Geometry geometry, Element element);
Node *build_dot(Graph *graph, Node *x, Node *weights, Node *bias, Dot dot, Element element);
Node *build_plus_bias(Graph *graph, Node *x, const Node *dot); /* x itself if that dot has none */
Node *build_sort(Graph *graph, Node *x, int64_t count, bool descending);
Node *build_trees(Graph *graph, Node *const *operands, Reduction reduction); /* see ir/trees.h */
Node *build_decode(Graph *graph, Node *bytes, const BlockFormat *format);

/* A body for a loop: its inputs are the iteration and then one for each of the `count` first values. */
Graph *build_loop_body(Graph *graph, Node *const *first_values, int count);

/* These add the operands that the bodies captured. Read their results with build_result. */
Node *build_loop(Graph *graph, Graph *body, Node *const *first_values, Loop loop);
Node *build_branch(Graph *graph, Node *condition, Graph *if_true, Graph *if_false);
Node *build_call(Graph *graph, Node *const *inputs, int count, Call call);
Node *build_result(Graph *graph, Node *source, int index);

/* A node like `node`, with other operands. */
Node *build_like(Graph *graph, const Node *node, Node *const *inputs);

#endif
