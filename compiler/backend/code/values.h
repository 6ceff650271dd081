/* How values are spelled in C. `lanes` is 1 for a scalar, and otherwise means a vector. */
#ifndef TENON_BACKEND_CODE_VALUES_H
#define TENON_BACKEND_CODE_VALUES_H

#include "backend/code/code.h"
#include "ir/tensor.h"

/* In memory. Half types are uint16_t, and bool is uint8_t. */
const char *stored_type(Element element);

/* In a variable: integers widen to 32 or 64 bits, and half types to float. */
const char *value_type(Element element, int lanes);

const char *literal_text(Job *job, Element element, Scalar value);
Code *literal(Job *job, Element element, Scalar value, int lanes);
Code *integer_literal(Job *job, int64_t value, int lanes);

/* A scalar in every lane. */
Code *splat(Job *job, Element element, Code *scalar, int lanes);

/* Between a stored element and a scalar value. */
Code *from_stored(Job *job, Element element, Code *stored);
Code *to_stored(Job *job, Element element, Code *value);

/* "u8", "f32", ...: the runtime's name for the stored type. */
const char *stored_suffix(Job *job, Element element);

/* The user's text, made safe inside a comment: as much as fits a line, or its first `length` bytes. */
const char *comment_text(Job *job, const char *text);
const char *comment_prefix(Job *job, const char *text, size_t length);

/* The user's name for a layer or a tensor, as a short part of a C identifier. May be empty. */
const char *identifier_text(Job *job, const char *name);

#endif
