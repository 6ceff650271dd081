/* How values are spelled in C. `lanes` is 1 for a scalar, and otherwise means a vector. */
#ifndef TENON_EMIT_VALUES_H
#define TENON_EMIT_VALUES_H

#include "ir/tensor.h"

/* In memory. Half types are uint16_t, and bool is uint8_t. */
const char *stored_type(Element element);

/* In a variable: integers widen to 32 or 64 bits, and half types to float. */
const char *value_type(Element element, int lanes);

const char *literal(Job *job, Element element, Scalar value, int lanes);
const char *integer_literal(Job *job, int64_t value, int lanes);

/* A scalar in every lane. */
const char *splat(Job *job, Element element, const char *scalar, int lanes);

/* Between a stored element and a scalar value. */
const char *from_stored(Job *job, Element element, const char *stored);
const char *to_stored(Job *job, Element element, const char *value);

/* "u8", "f32", ...: the runtime's name for the stored type. */
const char *stored_suffix(Job *job, Element element);

/* The user's text, made safe inside a comment. */
const char *comment_text(Job *job, const char *text);

/* Whether the code has that identifier. */
bool mentions(const char *code, const char *name);

#endif
