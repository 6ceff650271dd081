/* Generated code, built into a program that this machine can run. */
#ifndef TENON_HOST_PROGRAM_H
#define TENON_HOST_PROGRAM_H

#include "backend/backend.h"
#include "host/samples.h"

#include <stdio.h>

/* May be all zero. The compiler is given -O2, the target's flags, and then $CFLAGS. */
typedef struct BuildOptions {
    const char *compiler; /* NULL: the platform's own, or else $CC, or else cc */
    StringList sources;   /* the user's kernels: C files, objects or libraries */
    StringList include_folders;
    const char *on; /* the target on whose platform portable code is built and run; may be NULL */
} BuildOptions;

typedef struct Program Program;

/* The graphs have been through the default passes. The program lasts as long as their job. */
Program *build_program(GraphList entries, const EmitOptions *emit, const BuildOptions *build);

const Emitted *program_code(const Program *program);

/* One call of a run function. */
typedef struct Request {
    int entry;
    bool resets; /* the context, first */
    const Tensor **inputs;
    const int64_t
        *claimed_sizes; /* if not NULL, the members of NAME_sizes, whatever the inputs' shapes say */
} Request;

typedef struct Requests {
    int64_t count;
    Request (*make)(Job *scratch, const void *source, int64_t index);
    const void *source;
} Requests;

/* Those of a lone entry. */
Requests requests_for(Job *job, Feed inputs);

/* Gives a file that holds the results of each call in turn. It is open until `job` is freed. */
FILE *run_program(Job *job, const Program *program, Requests requests);

/* From that file, a tensor for each output of the next call; NULL if the call gave false. */
const Tensor **read_results(Job *job, const Program *program, int entry, FILE *results);

/* Seconds for one run, from the fastest of many batches; on an emulated board, its instructions. */
typedef struct Timing {
    double whole;
    double *layers; /* if it was built with a layer hook: one for each emitted layer */
    int64_t batches, runs_per_batch;
    bool is_counted;    /* in instructions */
    bool has_footprint; /* on a board, with these: */
    int64_t flash_bytes, ram_bytes, stack_bytes;
    int64_t slices;       /* of the run; 0 without --resumable */
    double longest_slice; /* as `whole` */
    SizeValues sizes;     /* the given and the kept ones of the timed run */
} Timing;

/* Repeats one run of a lone entry for about `seconds`. That is the first of the inputs; or if a state grows,
 * the last, with the state as long as the others leave it. */
Timing time_program(const Program *program, Samples inputs, double seconds);

#endif
