/* What `tenon test` works on: one model, and the cases of one folder. */
#ifndef TENON_CLI_SUITE_H
#define TENON_CLI_SUITE_H

#include "cli/model.h"
#include "report/test_report.h"

typedef struct Suite {
    const char *model;
    const char *folder; /* holds the cases and their stored options */
    StringList cases;
    StringList input_files; /* of one further case */
    const Options *given;   /* on the command line */
} Suite;

typedef struct Case {
    const char *name;
    const char *folder; /* NULL if the inputs come from elsewhere */
    Samples inputs;
} Case;

typedef LIST(Case) CaseList;

/* Those of --random and --worst-case. The graph has been through the passes. */
CaseList made_up_cases(Graph *graph, const Options *options);

_Noreturn void refuse_lack_of_worst_case(Job *job, const Suite *suite);

/* A refusal becomes a result. */
void check_suite(Job *job, const Suite *suite, TestReport *report);
void record_suite(Job *job, const Suite *suite);

#endif
