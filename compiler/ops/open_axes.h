/* What operators need in order to take open axes. A dimension is only the room of such an axis, so an
 * operator must work with its length, or refuse it with fixed_dim(). */
#ifndef TENON_OPS_OPEN_AXES_H
#define TENON_OPS_OPEN_AXES_H

#include "ir/build_open.h"
#include "ir/sizes.h"

/* A column of the readers' tables: whether a lowering may be given operands with open axes. */
typedef enum Openness { FIXED, OPEN } Openness;

/* A negative axis counts from the end, here and below. */
const Length *axis_length(const Node *x, int axis);

/* These refuse an open axis. `what` names it, or the tensor, in the message. */
int64_t fixed_dim(Job *job, Shape shape, int axis, const char *what);
Shape fixed_shape(Job *job, Shape shape, const char *what);

Shape shape_of_lengths(Job *job, const Length *const *lengths, int count);
#define OPEN_SHAPE(job, ...)                               \
    shape_of_lengths(job, (const Length *[]){__VA_ARGS__}, \
                     (int)(sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *)))

/* From a model's own numbers. A fixed one may be negative, and a run requires that an open one is not. */
Shape shape_as_given(Graph *graph, const Length *const *lengths, int count);

Shape shape_part(Job *job, Shape shape, int first, int end); /* the axes from `first` up to but not `end` */
Shape shape_joined(Job *job, Shape first, Shape second);
Shape shape_with_dim(Shape shape, int axis, int64_t dim); /* that axis is then fixed */

/* The product of the lengths of the axes, a bit each. */
const Length *length_over_axes(Job *job, Shape shape, unsigned axes);

/* Whether they are equal. Two open lengths that may be equal are taken to be, and a run then requires it. */
bool lengths_agree(Graph *graph, const Length *a, const Length *b);
bool shapes_agree(Graph *graph, Shape a, Shape b);

/* For an axis that must have that length in a valid model. If the data gives both, no run can be turned away
 * for it, so x is cut to the length, or repeats its last element. Otherwise x stays as it is. */
Node *op_agree_along(Graph *graph, Node *x, int axis, const Length *length);

/* As shape_broadcast(), with open axes that agree. */
Shape common_shape(Graph *graph, Shape a, Shape b);

/* x, broadcast to its common shape with `shape`. */
Node *op_expand(Graph *graph, Node *x, Shape shape);

/* An axis's length, as a scalar. */
Node *op_axis_size(Graph *graph, Shape shape, int axis, Element element);

/* As build_with_number(). */
Node *op_with_length(Graph *graph, Function function, Node *x, const Length *length);

/* One length for both cases of a truth, which is 0 or 1. */
const Length *length_select(Job *job, const Length *truth, const Length *if_true, const Length *if_false);

#endif
