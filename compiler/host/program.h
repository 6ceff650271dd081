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
} BuildOptions;

typedef struct Program Program;

/* The graph has been through the default passes. The program lasts as long as the graph's job. */
Program *build_program(Graph *graph, const EmitOptions *emit, const BuildOptions *build);

const Emitted *program_code(const Program *program);
bool program_is_emulated(const Program *program);

/* Gives a file that holds each output of each run in turn. It is open until `job` is freed. */
FILE *run_program(Job *job, const Program *program, Feed inputs);

/* Seconds for one run, from the fastest of many batches; on an emulated board, its instructions. */
typedef struct Timing {
    double whole;
    double *layers; /* if it was built with a layer hook: one for each emitted layer */
    int64_t batches, runs_per_batch;
    bool is_counted; /* in instructions, and with these: */
    int64_t flash_bytes, ram_bytes, stack_bytes;
} Timing;

/* Repeats the first of the inputs for about `seconds`. */
Timing time_program(const Program *program, Samples inputs, double seconds);

#endif
