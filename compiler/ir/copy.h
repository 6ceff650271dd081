/* Copies of whole graphs. */
#ifndef TENON_IR_COPY_H
#define TENON_IR_COPY_H

#include "ir/graph.h"

/* The same nodes in the same order, in `job`. Constants, layers and names are shared with the original. */
Graph *graph_copy(Job *job, const Graph *model);

/* A copy that shares nothing, so that the original's job can be freed with all that passes left in it. */
Graph *graph_detached(Job *job, const Graph *model);

/* Adds the nodes of `part` to the graph, with `arguments` for its inputs, and gives its outputs. Its bodies,
 * states and requirements become the graph's, so it must not be used again. */
Node **graph_inline(Graph *graph, const Graph *part, Node *const *arguments);

#endif
