/* Runs the float model with a plan's roundings in it, so that a plan can be tried without building it. */
#ifndef TENON_QUANTIZE_SIMULATE_H
#define TENON_QUANTIZE_SIMULATE_H

#include "quantize/plan.h"

/* One place where a plan rounds. */
typedef struct Rounded {
    const Node *node;
    bool is_weights; /* of that node, rather than its value */
} Rounded;

typedef struct Simulation {
    const Plan *plan;
    Rounded only;            /* with no node, the plan rounds everywhere */
    const Workspace *before; /* optional: the float values of this run, for the model's nodes before `only` */
    int first_changed;       /* with those: the id of the first that may differ */
} Simulation;

/* For Interpreter.compute, with a Simulation as the argument. */
NodeComputer compute_rounded;

Interpreter *simulator_new(Job *job, Simulation simulation);
Interpreter *float_interpreter_new(Job *job, const Calibration *calibration);

/* In place, as op_round_rows() does. */
void round_rows(float *values, int64_t count, int64_t run, bool symmetric);
void round_to_grid(float *values, int64_t count, Grid grid);

#endif
