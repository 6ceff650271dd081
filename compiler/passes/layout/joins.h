/* Views of joins. */
#ifndef TENON_PASSES_LAYOUT_JOINS_H
#define TENON_PASSES_LAYOUT_JOINS_H

#include "ir/graph.h"

/* A view of part of a join, as a view of one of its operands or, if it may be split, as a join of views of
 * several. Any other node is given back as it is. */
Node *read_through_joins(Graph *graph, Node *view, bool may_split);

#endif
