/* What the operators that run other subgraphs share. */
#ifndef TENON_IMPORT_TFLITE_SUBGRAPH_H
#define TENON_IMPORT_TFLITE_SUBGRAPH_H

#include "import/tflite/step.h"

typedef LIST(Value) ValueList;

ValueList step_values(Step *step, int first); /* the inputs from `first` on */
void step_set_values(Step *step, ValueList values);

/* Lowers into `graph` the subgraph that the option in `field` names, and gives its outputs. */
ValueList run_subgraph(Step *step, Graph *graph, int field, ValueList arguments);

Node *as_condition(Step *step, Value value); /* refuses all but one bool */

/* The values of the variables so far. One that is declared later counts as having its value at the run's
 * start. */
NodeList save_variables(const Reader *reader);
Node *saved_value(const Reader *reader, NodeList saved, int index);
void restore_variables(Reader *reader, NodeList saved);

#endif
