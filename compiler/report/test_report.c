#include "report/test_report.h"

#include "host/process.h"
#include "host/work_files.h"
#include "report/words.h"

#include <string.h>

typedef struct Form {
    const char *name;
    void (*start)(TestReport *); /* may be NULL */
    void (*add)(TestReport *, TestResult);
    void (*finish)(TestReport *);
} Form;

struct TestReport {
    Job *job;
    const Form *form;
    int counts[OUTCOME_COUNT];
    int total;
    Job *scratch;   /* for one result */
    FILE *elements; /* JUnit's, which must wait for the counts */
};

static void print_lines(const char *prefix, const char *lines)
{
    while (*lines) {
        int length = (int)strcspn(lines, "\n");
        printf("%s%.*s\n", prefix, length, lines);
        lines += length + (lines[length] != '\0');
    }
}

static void add_text(TestReport *report, TestResult result)
{
    (void)report;
    printf("%s %s %s\n", result.outcome == TEST_PASSED ? "ok  " : "FAIL", result.suite, result.name);
    if (result.outcome == TEST_FAILED) /* a refusal is on standard error */
        print_lines("     ", result.details);
}

static void finish_text(TestReport *report)
{
    printf("%d passed, %d failed\n", report->counts[TEST_PASSED],
           report->total - report->counts[TEST_PASSED]);
}

static void start_tap(TestReport *report)
{
    (void)report;
    printf("TAP version 13\n");
}

static void add_tap(TestReport *report, TestResult result)
{
    printf("%sok %d - ", result.outcome == TEST_PASSED ? "" : "not ", report->total);
    for (const char *at = format(report->scratch, "%s %s\n", result.suite, result.name); *at; at++)
        printf("%s%c", strchr("#\\", *at) ? "\\" : "", *at);
    print_lines("# ", result.details);
}

static void finish_tap(TestReport *report)
{
    printf("1..%d\n", report->total);
}

static void add_junit(TestReport *report, TestResult result)
{
    Job *job = report->scratch;
    FILE *xml = report->elements;
    fprintf(xml, "    <testcase classname=\"%s\" name=\"%s\"", markup_text(job, result.suite),
            markup_text(job, result.name));
    if (result.outcome == TEST_PASSED) {
        fprintf(xml, "/>\n");
        return;
    }
    const char *tag = result.outcome == TEST_FAILED ? "failure" : "error";
    const char *details = markup_text(job, result.details);
    fprintf(xml, ">\n      <%s message=\"%.*s\">%s</%s>\n    </testcase>\n", tag, (int)strcspn(details, "\n"),
            details, details, tag);
}

static void start_junit(TestReport *report)
{
    Job *job = report->job;
    report->elements = open_work_file(job, path_join(job, temporary_folder(job), "results"), "w+b");
    printf("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
}

static void finish_junit(TestReport *report)
{
    if (ferror(report->elements) || fseek(report->elements, 0, SEEK_SET))
        refuse(report->job, "cannot keep the results in a temporary file; make room, or set TMPDIR");
    const char *counts = format(report->job, "tests=\"%d\" failures=\"%d\" errors=\"%d\"", report->total,
                                report->counts[TEST_FAILED], report->counts[TEST_REFUSED]);
    printf("<testsuites %s>\n  <testsuite name=\"tenon\" %s>\n", counts, counts);
    for (int byte; (byte = getc(report->elements)) != EOF;)
        putchar(byte);
    printf("  </testsuite>\n</testsuites>\n");
}

static const Form forms[] = {
    {"text", NULL, add_text, finish_text},
    {"tap", start_tap, add_tap, finish_tap},
    {"junit", start_junit, add_junit, finish_junit},
};

TestReport *start_test_report(Job *job, const char *form)
{
    TestReport *report = NEW(job, TestReport);
    *report = (TestReport){.job = job, .scratch = job_temporary(job)};
    for (int i = 0; i < COUNT_OF(forms); i++)
        if (!strcmp(forms[i].name, form))
            report->form = &forms[i];
    ASSERT(report->form);
    if (report->form->start)
        report->form->start(report);
    return report;
}

void add_test_result(TestReport *report, TestResult result)
{
    Job *job = report->scratch;
    job_clear(job);
    report->counts[result.outcome]++;
    report->total++;
    report->form->add(report, (TestResult){one_line(job, result.suite), one_line(job, result.name),
                                           result.outcome, printable(job, result.details)});
    fflush(stdout);
}

bool finish_test_report(TestReport *report)
{
    report->form->finish(report);
    return report->counts[TEST_PASSED] == report->total;
}
