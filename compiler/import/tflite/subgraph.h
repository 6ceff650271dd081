/* What the operators that run other subgraphs share. */
#ifndef TENON_IMPORT_TFLITE_SUBGRAPH_H
#define TENON_IMPORT_TFLITE_SUBGRAPH_H

#include "import/tflite/operation.h"

typedef LIST(Value) ValueList;

ValueList operation_values(Operation *op, int first); /* the inputs from `first` on */
void operation_set_values(Operation *op, ValueList values);

/* Lowers into `graph` the subgraph that the option in `field` names, and gives its outputs. */
ValueList run_subgraph(Operation *op, Graph *graph, int field, ValueList arguments);

Node *as_condition(Operation *op, Value value); /* refuses all but one bool */

/* The values of the variables so far. One that is declared later counts as having its value at the run's
 * start. */
NodeList save_variables(const Reader *reader);
Node *saved_value(const Reader *reader, NodeList saved, int index);
void restore_variables(Reader *reader, NodeList saved);

/* A branch while it is built. */
typedef struct Sides {
    Graph *bodies[2];
    NodeList variables[2]; /* as each side leaves them */
    LIST(Node **) targets; /* where its results go */
} Sides;

void add_side_results(Job *job, Sides *sides, Node **target, Node *if_true, Node *if_false);

/* Builds the branch in `graph`. The variables that differ between its sides become results too. */
void join_sides(Reader *reader, Graph *graph, Node *condition, Sides *sides);

#endif
