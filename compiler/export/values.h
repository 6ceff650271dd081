/* Where a node's value is in the ONNX graph. Reshapes, transposes and dequantizing are put off until an
 * operator needs them. So transposes cancel, and a DequantizeLinear stands right before its user, where ONNX
 * Runtime looks for it. */
#ifndef TENON_EXPORT_VALUES_H
#define TENON_EXPORT_VALUES_H

#include "export/draft.h"

/* Axis k in memory is the value's axis axes[k]. */
typedef struct AxisOrder {
    int axes[MAX_RANK];
} AxisOrder;

typedef struct Value {
    Shape shape;
    AxisOrder order;
    const char *name;       /* of the tensor that holds the elements in that order */
    const Tensor *constant; /* in place of a name */
    Shape stored;           /* the shape of either */

    /* If there is a scale, the elements are codes. Both are scalars, or vectors along `axis`. */
    const Tensor *scale, *zero;
    int axis;
} Value;

AxisOrder plain_order(void);
AxisOrder channels_first(int rank); /* ONNX's order for a value whose channels are last */
Shape shape_in_order(Shape shape, AxisOrder order);
int place_of_axis(AxisOrder order, int axis);

Value named_value(const char *name, Type type);
Value ordered_value(const char *name, Shape shape, AxisOrder order);
Value constant_value(const Tensor *tensor);

/* With the same shape and order as `like`, and no scale. */
Value value_like(Value like, const char *name);

bool is_plain_constant(Value value);
bool has_one_scale(Value value);
bool lies_in_order(Value value, AxisOrder order);

/* The same value, with its elements moved into that order. */
Value reordered(Draft *draft, Value value, AxisOrder order);

/* The same value, with no scale. */
Value dequantized(Draft *draft, Value value);

/* The name of the value as it is stored, whatever that shape is. */
const char *stored_name(Draft *draft, Value value);

/* The name of the value, with its axes in that order. */
const char *name_in_order(Draft *draft, Value value, AxisOrder order);
const char *plain_name(Draft *draft, Value value);

/* Likewise, of the codes. */
const char *codes_in_order(Draft *draft, Value value, AxisOrder order);

/* Of a constant, with its axes in the plain order. */
const Tensor *value_tensor(Draft *draft, Value value);

/* From views.c. */
Value viewed(Draft *draft, Value value, Shape shape, View view);
Value reshaped(Draft *draft, Value value, Shape shape);
Value raised_to_rank(Draft *draft, Value value, int rank); /* axes of size 1 are put in front */

#endif
