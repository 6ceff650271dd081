#include "unit.h"

#include "support/files.h"
#include "support/table.h"

#include <stdlib.h>
#include <string.h>

enum { TIMEOUT_SECONDS = 120 };

static Job registry;
static Table cases_by_file;
static SRunner *runner;

void register_test(const char *file, const TTest *test)
{
    if (!runner)
        runner = srunner_create(NULL);
    TCase *tests = table_get(&cases_by_file, file);
    if (!tests) {
        const char *name = path_stem(&registry, file);
        Suite *suite = suite_create(name);
        tests = tcase_create(name);
        tcase_set_timeout(tests, TIMEOUT_SECONDS);
        suite_add_tcase(suite, tests);
        srunner_add_suite(runner, suite);
        table_set(&registry, &cases_by_file, file, tests);
    }
    tcase_add_test(tests, test);
}

typedef struct Body {
    void (*run)(Job *);
    Job job;
} Body;

static void run_body(void *argument)
{
    Body *body = argument;
    body->run(&body->job);
}

void run_in_job(void (*run)(Job *))
{
    Body body = {.run = run};
    const char *message = attempt(&body.job, run_body, &body);
    ck_assert_msg(!message, "refused: %s", message);
    job_free(&body.job);
}

void assert_contains(const char *file, int line, const char *text, const char *part)
{
    ck_assert_msg(strstr(text, part), "%s:%d: '%s' lacks '%s'", file, line, text, part);
}

int main(void)
{
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) && !srunner_ntests_failed(runner);
    srunner_free(runner);
    job_free(&registry);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
