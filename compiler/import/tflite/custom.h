/* The options of a custom operator. */
#ifndef TENON_IMPORT_TFLITE_CUSTOM_H
#define TENON_IMPORT_TFLITE_CUSTOM_H

#include "import/tflite/operation.h"

FlatVector custom_bytes(const Operation *op);

/* From a FlexBuffers map. An option is required if `absent` is NaN. */
double custom_number(const Operation *op, const char *name, double absent);
int64_t custom_count(const Operation *op, const char *name, double absent);               /* at least 1 */
int64_t custom_integer(const Operation *op, const char *name, int64_t low, int64_t high); /* required */

/* An input of that type, unless that is NO_ELEMENT. It is not empty, and its last axis is fixed. */
Node *custom_input(Operation *op, int index, Element element);

/* A state of the operator's own, which starts as zeros. */
Variable *custom_state(Operation *op, const char *role, Type type);

#endif
