/* Arithmetic on quantized tensors. It is done in integers wide enough never to wrap, and rounded only when
 * the result is given a quantized type. */
#ifndef TENON_IMPORT_LANGUAGE_EXACT_H
#define TENON_IMPORT_LANGUAGE_EXACT_H

#include "import/language/operators.h"

/* The real value is steps * unit. */
typedef struct Exact {
    Node *steps;  /* integers */
    Node *unit;   /* a positive f64 constant that broadcasts */
    double bound; /* on the magnitude of the steps */
} Exact;

static inline bool is_quantized(const Value *value)
{
    return value && value->kind == VALUE_TENSOR && value->node->type.quantization;
}

Exact exact_of(const Invocation *call, const Value *quantized);

/* i32 if that holds the bound, else i64. */
Element element_holding(const Invocation *call, double bound);
Node *exact_steps(const Invocation *call, Exact x, double bound); /* in such a type */

/* `b` is quantized, or a constant of real numbers. */
Exact exact_add(const Invocation *call, Exact a, const Value *b, bool subtract);
Exact exact_multiply(const Invocation *call, Exact a, const Value *b);
Exact exact_scale(const Invocation *call, Exact a, Node *factors); /* by an f64 constant */
Node *real_constant(const Invocation *call, const Value *value);   /* in f64 */

/* The code of a quantized type that is nearest to a real value: a constant that broadcasts. */
Node *nearest_codes(const Invocation *call, double real, Type type);

/* The bias may be NULL. One of plain integers counts the steps of the sums. */
Exact add_bias(const Invocation *call, Exact sums, const Value *bias);

/* The quantized type that `to` or the declaration asks for; else one with no quantization. */
Type requested_type(const Invocation *call, Shape shape);
Type required_type(const Invocation *call, Shape shape); /* refuses if there is none */

/* Rounds to that type, within real bounds. */
Value exact_round(const Invocation *call, Exact x, Type type, double low, double high);

/* Rounds to the requested type. If there is none, the steps themselves are the result's codes. */
Value exact_result(const Invocation *call, Exact x);

/* The node's codes with this meaning, or with none. A node that the call did not make is left as it is. */
Value with_quantization(const Invocation *call, Node *node, const Quantization *quantization);

/* As operand_argument, but not quantized. A quantized constant that meets floats gives its real values. */
Node *plain_argument(const Invocation *call, const char *name, Element element);

#endif
