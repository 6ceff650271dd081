/* Questions about strided views. */
#ifndef TENON_IR_VIEW_H
#define TENON_IR_VIEW_H

#include "ir/graph.h"

View view_dense(Shape shape);

/* Whether the view reads one run of memory, in order. */
bool view_is_contiguous(Shape shape, View view);

/* Whether `node` is a view that keeps every element, in order. */
bool node_is_reshape(const Node *node);

/* Whether the map only feeds a reduction, perhaps through further maps, from a view that others read too.
 * Moved before that view, it would be stored. `users` is from graph_users(). */
bool is_term_of_reduction(const NodeList *users, const Node *map);

/* Whether `node` is a view that only reorders its operand's axes; fills `order` as build_transpose takes it.
 */
bool node_is_transpose(const Node *node, int *order);

/* Finds the one view that equals `outer` applied to the result of `inner`, if strides can express it. */
bool view_compose(Shape inner_shape, View inner, Shape outer_shape, View outer, View *composed);

/* The offset of the element that is number `index` of a view, in the order of its shape. */
int64_t view_offset(Shape shape, View view, int64_t index);

#endif
