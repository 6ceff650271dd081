/* Which channel each element of a tensor belongs to. */
#ifndef TENON_PASSES_EQUALIZE_LABELS_H
#define TENON_PASSES_EQUALIZE_LABELS_H

#include "ir/graph.h"

/* The channel at each position along some axes of a tensor: usually one, but attention's heads take two. */
typedef struct Labels {
    int *channels; /* NULL if the whole tensor is pinned */
    unsigned axes; /* a bit for each */
} Labels;

/* The shape in which the channels broadcast to the tensor. */
Shape labels_shape(const Node *node, unsigned axes);

int64_t label_count(const Node *node, Labels labels);

/* The one labelled axis, or -1. */
int only_axis(Labels labels);

/* The position, among the labels, of the element at that position in memory. */
int64_t label_position(const Node *node, unsigned axes, int64_t position);

/* The axes of a view that alone decide which label of its operand it reads. 0 if there are none, or if they
 * have more than `most` positions. */
unsigned viewed_axes(const Node *view, unsigned operand_axes, int64_t most);

/* Where in its operand a view reads, at that index. */
int64_t viewed_position(const Node *view, const int64_t *index);

#endif
