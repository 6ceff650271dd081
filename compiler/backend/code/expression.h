/* One map as C, on scalars or on vectors. */
#ifndef TENON_BACKEND_CODE_EXPRESSION_H
#define TENON_BACKEND_CODE_EXPRESSION_H

#include "backend/code/code.h"
#include "ir/graph.h"

typedef struct Expression {
    Job *job;
    Node *node;
    Code *operands[MAX_OPERANDS]; /* variables or elements, which need no brackets */
    int lanes;
    bool store_saturates; /* the result goes straight into a store that rounds halves and clamps bytes */
    bool store_clamps;    /* to the bounds of this rescale */
    bool in_idle_lanes;   /* it is scalar, but also meets the values in lanes that are not stored */
} Expression;

/* NULL if vectors have no form of it, and it must be done lane by lane. */
Code *map_expression(const Expression *expression);
Code *rescale_expression(const Expression *expression);
bool has_vector_form(Job *job, Node *map, bool is_stored);

/* Two values combined by a reduction. */
Code *combination(Job *job, Reduction reduction, Element element, int lanes, Code *a, Code *b);

/* Whether scalar a is less than b, where NaN is largest. */
Code *comes_before(Job *job, Element element, Code *a, Code *b);

#endif
