/* C expressions and statements as small trees. They become text only when their function is finished, so
 * until then it is known which variables they use, and a number in them can still change. */
#ifndef TENON_BACKEND_CODE_CODE_H
#define TENON_BACKEND_CODE_CODE_H

#include "support/text.h"

typedef struct Code Code;
typedef struct CFunction CFunction;
typedef LIST(Code *) CodeList;

typedef struct Variable {
    const char *type;
    const char *stem;       /* its name, with a number if the function has several of that stem */
    const CFunction *owner; /* any other function that uses it takes it as a parameter */
    Code *argument;         /* of one with no owner: what the model's entry passes */
    int serial;             /* parameters are in this order */
    const CFunction *used_by;
    const char *name;
} Variable;

typedef enum CodeKind { CODE_TEXT, CODE_PATTERN, CODE_SUM, CODE_VARIABLE } CodeKind;

struct Code {
    CodeKind kind;
    int operand_count;
    Code **operands;     /* of a sum: its last term, then the sum of the others. A plain number has none */
    const char *text;    /* in a pattern, $ and a letter stand for an operand */
    const char *letters; /* one for each operand */
    int64_t factor;      /* of a sum's last term */
    int64_t number;      /* a sum's constant */
    Variable *variable;
};

Code *code_text(Job *job, const char *text);
Code *code_number(Job *job, int64_t number);
Code *code_pattern(Job *job, const char *pattern, const char *letters, Code *const *operands);
Code *code_list(Job *job, CodeList items); /* with commas between them */

/* `sum` + `term` * factor, or + factor if the term is NULL. `sum` is a number, or came from here. */
Code *code_add(Job *job, const Code *sum, Code *term, int64_t factor);

Code *code_element(Job *job, Code *pointer, Code *index);
Code *code_address(Job *job, Code *pointer, Code *index);

/* Calls `visit` on each use of a variable. */
void code_visit_variables(Code *code, void (*visit)(Code *variable, void *argument), void *argument);

void code_print(Text *text, const Code *code);
const char *code_string(Job *job, const Code *code);

/* CODE(job, "$0[$1 + $2]", pointer, "i", 4): a pattern and up to six operands, each a Code, a string or a
 * number. */
#define CODE(job, ...) code_of_parts(job, (Code *[]){AS_CODES(job, __VA_ARGS__), NULL})

/* The rest is for that macro. */

Code *code_of_parts(Job *job, Code *const *parts);
Code *code_itself(Job *job, Code *code);

#define AS_CODE(job, x)                                                                                   \
    _Generic((x), Code *: code_itself, char *: code_text, const char *: code_text, default: code_number)( \
        job, x)
#define AS_CODES_2(job, x, ...) AS_CODE(job, x), AS_CODE(job, __VA_ARGS__)
#define AS_CODES_3(job, x, ...) AS_CODE(job, x), AS_CODES_2(job, __VA_ARGS__)
#define AS_CODES_4(job, x, ...) AS_CODE(job, x), AS_CODES_3(job, __VA_ARGS__)
#define AS_CODES_5(job, x, ...) AS_CODE(job, x), AS_CODES_4(job, __VA_ARGS__)
#define AS_CODES_6(job, x, ...) AS_CODE(job, x), AS_CODES_5(job, __VA_ARGS__)
#define AS_CODES_7(job, x, ...) AS_CODE(job, x), AS_CODES_6(job, __VA_ARGS__)
#define EIGHTH(a, b, c, d, e, f, g, h, ...) h
#define AS_CODES(job, ...)                                                                               \
    EIGHTH(__VA_ARGS__, AS_CODES_7, AS_CODES_6, AS_CODES_5, AS_CODES_4, AS_CODES_3, AS_CODES_2, AS_CODE, \
           0)(job, __VA_ARGS__)

#endif
