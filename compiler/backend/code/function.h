/* A C function while it is written. Declarations that nothing uses are dropped, variables are numbered
 * without gaps, and each variable that the function uses but does not declare becomes a parameter. */
#ifndef TENON_BACKEND_CODE_FUNCTION_H
#define TENON_BACKEND_CODE_FUNCTION_H

#include "backend/code/code.h"
#include "support/table.h"

typedef struct CFile {
    Text functions;
    Table names_by_text; /* functions with the same text are written once */
    Table taken_names;
    int variable_count;
} CFile;

typedef struct Statement {
    Code *code;
    const Variable *declared; /* if the statement does nothing else */
    int depth;
} Statement;

struct CFunction {
    Job *job;
    CFile *file;
    LIST(Statement) statements;
    int depth;
    Code *kept_parameter; /* it is one even if nothing uses it; may be NULL */

    /* From define_function(). */
    const char *name;
    CodeList parameters;
};

CFunction *new_function(Job *job, CFile *file);

/* A variable that a statement of the caller's own declares. */
Code *new_variable(CFunction *function, const char *type, const char *stem);

/* A variable that no function declares. `argument` may be NULL if the caller writes the calls itself. */
Code *new_parameter(CFunction *function, const char *type, const char *stem, Code *argument);

/* These declare a variable, and return it. That of let() is constant. */
Code *let(CFunction *function, const char *type, const char *stem, Code *value);
Code *declare(CFunction *function, const char *type, const char *stem, Code *value);

/* A statement that only gives the variable its value, and so is dropped with it. */
void add_assignment(CFunction *function, Code *variable, Code *code);

void add_statement(CFunction *function, Code *code);
void open_block(CFunction *function, Code *head);
void close_block(CFunction *function);

#define LINE(function, ...) add_statement(function, CODE((function)->job, __VA_ARGS__))
#define OPEN(function, ...) open_block(function, CODE((function)->job, __VA_ARGS__))

/* Adds the function to its file, as `name` or that with a number, unless the file has one with the same text.
 */
void define_function(CFunction *function, const char *head, const char *name, const char *comment);

/* A call from a function that has the callee's variables in scope. */
Code *call_function(const CFunction *callee);

/* The statements alone, for a function whose head is fixed. */
const char *function_body(CFunction *function);

/* `name`, with a number after it if that is taken already. */
const char *unique_name(Job *job, Table *taken, const char *name);

/* Adds C, or a comment, broken into lines of ordinary length. */
void print_wrapped(Text *text, const char *line);

#endif
