/* A number for each node of a model and of its bodies, so that facts about nodes can be kept in arrays. */
#ifndef TENON_IR_NUMBERING_H
#define TENON_IR_NUMBERING_H

#include "ir/graph.h"
#include "support/table.h"

typedef struct Numbering {
    Graph *model;
    NodeList nodes; /* by number: the model's own first, so that theirs are their ids */
    Table firsts;   /* by body: the number of its first node */
} Numbering;

/* The graphs are swept. A copy of the model gets the same numbers. */
Numbering *number_nodes(Job *job, Graph *model);

int node_number(const Numbering *numbering, const Node *node);

#endif
