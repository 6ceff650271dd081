/* Unit tests. A file of TESTs needs only a line in tests/local.mk, and becomes a suite named after itself:
 * CK_RUN_SUITE=tensor_file build/tests/unit/unit runs tensor_file.c. */
#ifndef TENON_TESTS_UNIT_H
#define TENON_TESTS_UNIT_H

#include "support/job.h"

#include <check.h>

/* Followed by a body, in which `job` is a fresh job. A refusal fails the test. */
#define TEST(name)                                                 \
    static void name(Job *job);                                    \
    START_TEST(name##_test)                                        \
    {                                                              \
        run_in_job(name);                                          \
    }                                                              \
    END_TEST                                                       \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        register_test(__FILE__, name##_test);                      \
    }                                                              \
    static void name(__attribute__((unused)) Job *job)

/* At -O0 gcc warns of the statement's compound literals below, though nothing reads them after the jump. */
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wclobbered"
#endif

/* Fails unless the statement refuses with a message that contains `part`. */
#define ASSERT_REFUSED(statement, part)                  \
    do {                                                 \
        jmp_buf handler;                                 \
        jmp_buf *outer = job->handler;                   \
        job->handler = &handler;                         \
        if (!setjmp(handler)) {                          \
            (void)(statement);                           \
            ck_abort_msg("not refused: %s", #statement); \
        }                                                \
        job->handler = outer;                            \
        ASSERT_CONTAINS(job->refusal, part);             \
    } while (0)

#define ASSERT_CONTAINS(text, part) assert_contains(__FILE__, __LINE__, text, part)

void assert_contains(const char *file, int line, const char *text, const char *part);
void register_test(const char *file, const TTest *test);
void run_in_job(void (*body)(Job *));

#endif
