/* What `tenon test` works on: one model, and the cases of one folder. */
#ifndef TENON_CLI_SUITE_H
#define TENON_CLI_SUITE_H

#include "cli/model.h"
#include "host/worst_cases.h"
#include "report/test_report.h"

typedef struct Suite {
    const char *model;
    const char *folder; /* holds the cases and their stored options */
    StringList cases;
    StringList input_files; /* of one further case */
    const Options *given;   /* on the command line */
} Suite;

typedef enum Origin { IN_FOLDER, FROM_FILES, FROM_SEED, WORST } Origin;

typedef struct Case {
    Origin origin;
    const char *name;
    const char *folder; /* IN_FOLDER */
    StringList files;   /* FROM_FILES */
    uint64_t seed;      /* FROM_SEED */
    Samples worst;      /* WORST */
} Case;

/* The suite's cases, and those of --random and --worst-case. Each is made only when it is asked for. */
typedef struct Cases {
    const Suite *suite;
    int64_t first_seed, random_count;
    SamplesList worst;
    int64_t count;
} Cases;

/* The graph has been through the passes. Refuses if there are none. */
Cases list_cases(Graph *graph, const Suite *suite, const Options *options);
Case case_at(Job *job, const Cases *cases, int64_t index);

Samples case_inputs(const Graph *graph, Case item);

typedef struct Verdict {
    Samples inputs;    /* for `graph` */
    Samples outputs;   /* of the judge */
    int blind_outputs; /* how many are all NaN, which any wrong model may match */
    int first_blind;
} Verdict;

/* Runs the model that defines the results. Seeded inputs are drawn again, from other ranges, while an output
 * has no finite value. */
Verdict judge_case(const Graph *graph, Case item, Runner judge);

/* A refusal becomes a result. */
void check_suite(Job *job, const Suite *suite, TestReport *report);
void record_suite(Job *job, const Suite *suite);

#endif
