/* The text of a .tenon file, and the errors that point into it. */
#ifndef TENON_GRAMMAR_SOURCE_H
#define TENON_GRAMMAR_SOURCE_H

#include "support/files.h"
#include "support/text.h"

enum { MAX_ERRORS = 20 };

/* Byte offsets into the text. */
typedef struct Span {
    int start, end;
} Span;

typedef struct Source {
    Job *job;
    const char *path;
    const char *text; /* after any byte-order mark; followed by a zero byte */
    int size;
    Text messages;
    int error_count;
} Source;

Source *source_new(Job *job, const char *path, Bytes contents);
int source_line(const Source *source, int offset);

/* These add "path:line:column: ...", the line and a caret. Errors past MAX_ERRORS are dropped. */
void source_error(Source *source, Span span, const char *message);
void source_note(Source *source, Span span, const char *message);

/* Refuses with all the messages, if there are any. */
void source_refuse_errors(const Source *source);

#endif
