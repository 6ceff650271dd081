/* The order in which each tensor's axes should lie in memory. */
#ifndef TENON_PASSES_LAYOUT_ORDERS_H
#define TENON_PASSES_LAYOUT_ORDERS_H

#include "ir/graph.h"

/* As build_transpose takes it. */
typedef struct Order {
    int axes[MAX_RANK];
} Order;

/* Whether an operand's axes are those of its user, a node that works in any order. */
bool operand_follows_order(const Node *node, int index);

/* By id: the order in which a node should compute, or NULL if it should stay as it is. */
const Order **choose_orders(Graph *graph);

#endif
