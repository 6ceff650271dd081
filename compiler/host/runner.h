/* A model made ready once, to be run on any number of samples. */
#ifndef TENON_HOST_RUNNER_H
#define TENON_HOST_RUNNER_H

#include "host/program.h"

typedef struct Runner {
    Graph *graph;
    const Program *program; /* from build_program(); NULL to use the interpreter */
} Runner;

typedef struct Runs Runs;

/* Starts from the initial state. Memory does not depend on the number of runs. */
Runs *start_runs(Runner runner, Feed inputs);

/* A tensor per output, for each run in turn. */
const Tensor **next_outputs(Job *scratch, Runs *runs);

/* All at once. The outputs have the inputs' count and sequence. */
Samples run_samples(Runner runner, Samples inputs);

#endif
