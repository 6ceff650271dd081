/* Which nodes are computed together, in one kernel. */
#ifndef TENON_BACKEND_PLAN_FUSE_H
#define TENON_BACKEND_PLAN_FUSE_H

#include "backend/plan/options.h"

/* Maps, around at most one dot, window or reduction. Only `result` and its siblings reach memory. */
typedef struct Group {
    Node *result;
    NodeList siblings; /* earlier maps that share terms with it, as a butterfly's outputs do; only with no
                          anchor */
    Node *anchor;
    Node *blocks;      /* a dot whose scaled products the reduction adds up: see Step */
    NodeList prologue; /* the maps that give a reduction its operand, last first */
    NodeList epilogue; /* the others, last first */
    bool is_wide;      /* a map of the epilogue does not fit vector lanes */
} Group;

bool is_sibling(const Group *group, const Node *node); /* the group may be NULL */

/* The group of each node, by id; NULL for stored constants and for the other primitives. */
Group **fuse_graph(Graph *graph, const EmitOptions *options);

#endif
