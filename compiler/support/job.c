#include "support/job.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void job_free(Job *job)
{
    arena_free(&job->arena);
    *job = (Job){0};
}

Job *outermost_job(Job *job)
{
    while (job->owner)
        job = job->owner;
    return job;
}

const char *attempt(Job *job, void (*action)(void *), void *argument)
{
    jmp_buf handler;
    jmp_buf *outer = job->handler;
    job->handler = &handler;
    if (setjmp(handler)) {
        job->handler = outer;
        return job->refusal;
    }
    action(argument);
    job->handler = outer;
    return NULL;
}

static _Noreturn void leave_attempt(Job *job, const char *message)
{
    while (!job->handler && job->owner)
        job = job->owner;
    if (!job->handler)
        BUG(message);
    job->refusal = message;
    longjmp(*job->handler, 1);
}

void refuse(Job *job, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    const char *message = format_list(job, pattern, arguments);
    va_end(arguments);
    leave_attempt(job, message);
}

void report_bug(const char *file, int line, const char *what)
{
    fprintf(stderr, "tenon: internal error at %s:%d: %s\nPlease report this, with the model.\n", file, line,
            what);
    abort();
}

void *allocate(Job *job, size_t count, size_t size)
{
    void *memory = size && count > SIZE_MAX / size ? NULL : arena_allocate(&job->arena, count * size);
    if (!memory)
        leave_attempt(job, "out of memory");
    return memory;
}

void defer(Job *job, void (*release)(void *), void *resource)
{
    if (!arena_defer(&job->arena, release, resource)) {
        release(resource);
        leave_attempt(job, "out of memory");
    }
}

static void release_job(void *job)
{
    job_free(job);
}

Job *job_temporary(Job *job)
{
    Job *temporary = NEW(job, Job);
    temporary->owner = job;
    defer(job, release_job, temporary);
    return temporary;
}

void job_clear(Job *temporary)
{
    Job *owner = temporary->owner;
    job_free(temporary);
    temporary->owner = owner;
}

typedef struct ScratchCall {
    Job scratch;
    void (*action)(Job *, void *);
    void *argument;
} ScratchCall;

static void run_scratch_call(void *argument)
{
    ScratchCall *call = argument;
    call->action(&call->scratch, call->argument);
}

void with_scratch(Job *job, void (*action)(Job *scratch, void *argument), void *argument)
{
    ScratchCall call = {.scratch.owner = job, .action = action, .argument = argument};
    const char *message = attempt(&call.scratch, run_scratch_call, &call);
    if (message)
        message = format(job, "%s", message);
    job_free(&call.scratch);
    if (message)
        leave_attempt(job, message);
}

/* How long the text is that the pattern gives up to `end`. */
static int formatted_length(Job *job, const char *pattern, const char *end, va_list arguments)
{
    const char *start = copy_string(job, pattern, (size_t)(end - pattern));
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, start, again);
    va_end(again);
    return length;
}

void hide_quoted_controls(Job *job, char *result, const char *pattern, va_list arguments)
{
    for (const char *at = pattern; (at = strstr(at, "'%")); at++) {
        const char *conversion = at + 2 + strspn(at + 2, ".*0123456789");
        if (strncmp(conversion, "s'", 2) != 0)
            continue;
        int end = formatted_length(job, pattern, conversion + 1, arguments);
        for (int i = formatted_length(job, pattern, at, arguments); i < end; i++)
            if ((unsigned char)result[i] < ' ')
                result[i] = '?';
    }
}

char *format_list(Job *job, const char *pattern, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, pattern, again);
    va_end(again);
    if (length < 0)
        leave_attempt(job, "out of memory");
    char *result = allocate(job, (size_t)length + 1, 1);
    va_copy(again, arguments);
    vsnprintf(result, (size_t)length + 1, pattern, again);
    va_end(again);
    hide_quoted_controls(job, result, pattern, arguments);
    return result;
}

char *format(Job *job, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    char *result = format_list(job, pattern, arguments);
    va_end(arguments);
    return result;
}

char *copy_string(Job *job, const char *start, size_t length)
{
    char *copy = allocate(job, length + 1, 1);
    if (length)
        memcpy(copy, start, length);
    return copy;
}

void *list_make_room(Job *job, void *items, int count, int *capacity, size_t item_size)
{
    if (count < *capacity)
        return items;
    if (count > INT_MAX / 2)
        leave_attempt(job, "out of memory");
    *capacity = count ? 2 * count : 4;
    void *larger = allocate(job, (size_t)*capacity, item_size);
    if (count)
        memcpy(larger, items, (size_t)count * item_size);
    return larger;
}
