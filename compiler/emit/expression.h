/* One map as C, on scalars or on vectors. */
#ifndef TENON_EMIT_EXPRESSION_H
#define TENON_EMIT_EXPRESSION_H

#include "ir/graph.h"

typedef struct Expression {
    Job *job;
    Node *node;
    const char *operands[MAX_OPERANDS]; /* names or literals */
    int lanes;
    bool store_saturates; /* the result goes straight into a store that rounds halves and clamps bytes */
    bool in_idle_lanes;   /* it is scalar, but also meets the values in lanes that are not stored */
} Expression;

/* NULL if vectors have no form of it, and it must be done lane by lane. */
const char *map_expression(const Expression *expression);
const char *rescale_expression(const Expression *expression);

/* Two values combined by a reduction. */
const char *combination(Job *job, Reduction reduction, Element element, int lanes, const char *a,
                        const char *b);

/* Replaces $0 to $3 by the operands. */
const char *fill_pattern(Job *job, const char *pattern, const char *const *operands);

#endif
