/* The results of `tenon test` on standard output: for people, as TAP, or as JUnit XML. */
#ifndef TENON_REPORT_TEST_REPORT_H
#define TENON_REPORT_TEST_REPORT_H

#include "support/job.h"

typedef enum Outcome { TEST_PASSED, TEST_FAILED, TEST_REFUSED, OUTCOME_COUNT } Outcome;

typedef struct TestResult {
    const char *suite;
    const char *name;
    Outcome outcome;
    const char *details; /* lines */
} TestResult;

typedef struct TestReport TestReport;

/* The form is "text", "tap" or "junit". */
TestReport *start_test_report(Job *job, const char *form);

/* Keeps no pointer into the result. */
void add_test_result(TestReport *report, TestResult result);

/* Tells whether all passed. */
bool finish_test_report(TestReport *report);

#endif
