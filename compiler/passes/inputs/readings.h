/* The tensors that are only an input, rearranged, scaled and shifted by constants. */
#ifndef TENON_PASSES_INPUTS_READINGS_H
#define TENON_PASSES_INPUTS_READINGS_H

#include "ir/graph.h"

/* One element is input[position] * factor + offset. */
typedef struct Origin {
    int64_t position;
    double factor, offset;
} Origin;

/* Such a tensor, which something of another kind reads. */
typedef struct InputReading {
    Node *node;
    const Origin *origins; /* by element */
    NodeList dots;         /* that have it as their input, and plain weights */
    bool has_other_users;
    bool is_scaled; /* some arithmetic lies on the way from the input */
} InputReading;

typedef LIST(InputReading) InputReadingList;

/* `users` is from graph_users(). The result lives in `job`. */
InputReadingList find_readings(Job *job, Node *input, const NodeList *users);

/* `values`, which have the input's shape, through the views that lead to the reading. */
Node *build_arranged_as(Graph *graph, const Node *reading, Node *values);

#endif
