/* The syntax tree of a .tenon file. */
#ifndef TENON_GRAMMAR_SYNTAX_H
#define TENON_GRAMMAR_SYNTAX_H

#include "source.h"

typedef struct Syntax Syntax;
typedef LIST(Syntax *) SyntaxList;

/* Each comment shows which fields the kind uses. */
typedef enum SyntaxKind {
    SYNTAX_NUMBER, /* text */
    SYNTAX_STRING, /* "text" */
    SYNTAX_NAME,   /* text */
    SYNTAX_LIST,   /* [items] */
    SYNTAX_NEGATE, /* -value */
    SYNTAX_CHAIN,  /* value items: operations, applied from left to right */
    SYNTAX_CALL,   /* text(items) do results[0] else results[1]; a primitive's text starts with @ */
    SYNTAX_INDEX,  /* value[items] */
    SYNTAX_QUANT,  /* value quant(items) */

    SYNTAX_OPERATION, /* text value, as in "+ b" */
    SYNTAX_RANGE,     /* items[0]:items[1]:items[2], each of which may be NULL */
    SYNTAX_BODY,      /* (items) { body } */
    SYNTAX_BINDING,   /* text as "label" "alias" at position: type = value; an argument, parameter, port or
                         target */

    SYNTAX_ASSIGN,  /* items = results */
    SYNTAX_CONST,   /* const text: type = value */
    SYNTAX_STATE,   /* state text as position: type = value */
    SYNTAX_LAYER,   /* layer "text" "label" { body } */
    SYNTAX_RETURN,  /* return results */
    SYNTAX_FOR,     /* for text in value { body } */
    SYNTAX_IF,      /* if value { body } else { results } */
    SYNTAX_REQUIRE, /* require value, results: a message or none */
    SYNTAX_ASSUME,  /* assume "text" = results */

    SYNTAX_ARCHITECTURE, /* architecture items */
    SYNTAX_ALIAS,        /* alias "text" = items */
    SYNTAX_IGNORE,       /* ignore items */
    SYNTAX_SIZE, /* size text as "label" = value final; the range of a fixed size has no second item */

    SYNTAX_WEIGHTS, /* weights "text" from value */
    SYNTAX_DEF,     /* def text(items) { body } */
    SYNTAX_EXTERN,  /* extern text(items) -> (results) from "label" */
    SYNTAX_IMPORT,  /* import text from "label" */
    SYNTAX_MODEL,   /* model text(items) -> (results) { body } */
    SYNTAX_FILE,    /* tenon text, and the declarations in body */
} SyntaxKind;

struct Syntax {
    SyntaxKind kind;
    Span span; /* of the text, where there is one */
    const char *text;
    const char *label, *alias;
    Syntax *position, *type, *value;
    SyntaxList items, results, body;
    bool is_final;
};

/* Refuses with every syntax error that it finds. */
const Syntax *parse_source(Source *source);

#endif
