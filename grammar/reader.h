/* What the lexer and the parser share. */
#ifndef TENON_GRAMMAR_READER_H
#define TENON_GRAMMAR_READER_H

#include "support/limits.h"
#include "syntax.h"

/* The printer may put a layer in every body, and a nested list in the innermost. */
enum { MAX_BRACKETS = 3 * MAX_NESTING };

typedef struct Token {
    int kind;
    Span span;
} Token;

typedef struct Reader {
    Source *source;
    void *scanner;
    int offset;
    Token current, previous;   /* the last two given to the parser */
    bool previous_starts_line; /* a misspelt keyword would stand there */
    bool current_starts_line;
    Token brackets[MAX_BRACKETS]; /* those that are open */
    int bracket_count;
    int brace_count;
    int recovery_braces; /* after an error, how many braces enclose its statement; otherwise -1 */
    Syntax *file;
} Reader;

void reader_start(Reader *reader);

/* The next token as the text spells it: every word is a name, and every line break is given. */
int reader_scan(Reader *reader, const char **text, Span *span);

/* The next token for the parser. Words are keywords only where no name could stand, so none is reserved,
 * and a line break is given only where it ends a statement. */
int reader_next(Reader *reader, const char **text, Span *span);

/* Reports the error, and has the rest of the statement's blocks skipped. */
void reader_error(Reader *reader, Span span, const char *message);
void reader_unexpected(Reader *reader, const char *found, StringList expected);

#endif
