/* A model made ready once, to be run on any number of samples. */
#ifndef TENON_HOST_RUNNER_H
#define TENON_HOST_RUNNER_H

#include "host/program.h"

typedef struct Runner {
    Graph *graph;
    const Program *program; /* from build_program(); NULL to use the interpreter */
} Runner;

/* Starts from the initial state. The outputs have the inputs' count and sequence. */
Samples run_samples(Runner runner, Samples inputs);

#endif
