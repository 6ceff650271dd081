/* The parts of `fold`. Each gives what should take a node's place: the node itself if no rule applies. */
#ifndef TENON_PASSES_FOLD_H
#define TENON_PASSES_FOLD_H

#include "ir/graph.h"
#include "support/table.h"

Node *simplify_map(Graph *graph, Node *node);

/* Views, pads, joins, gathers, reductions, windows and dots. */
Node *simplify_structure(Graph *graph, Node *node);

/* Exporters flatten [batch, tokens, C] for a product, and restore it afterwards. With both sizes open each of
 * those is a copy, so the first moves down past products and maps until it meets the second. */
bool node_joins_rows(const Node *node);
Node *build_open_reshape(Graph *graph, Node *x, Shape shape); /* `shape` has its lengths */

/* Loops, branches and their results. `inlined` starts empty, and lasts for one walk over the graph. */
Node *simplify_control(Graph *graph, Node *node, Table *inlined);

/* Drops the results of loops and branches that nothing reads, and tells whether there were any. */
bool drop_unread_results(Graph *graph);

/* Ready for use when zeroed; lasts for one walk over a graph. */
typedef struct Repeats {
    Job *job;
    Table seen;
    LIST(int64_t) key; /* of the node at hand */
} Repeats;

/* An earlier node with the same value, if there is one. */
Node *share_node(Node *node, Repeats *repeats);

/* A constant map as a view of one value for each diagonal, or NULL if it is small or has no such form. */
Node *fold_diagonals(Graph *graph, Node *map);

#endif
