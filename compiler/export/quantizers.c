/* QuantizeLinear and DequantizeLinear. A node's scale and zero point have one shape, and the zero point has
 * the type of the codes. */
#include "export/nodes.h"

const Tensor *recoded_tensor(Job *job, const Tensor *tensor, Element element, int64_t added)
{
    Tensor *result = tensor_new(job, element, tensor->type.shape);
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++)
        tensor_set_integer(result, i, tensor_integer(tensor, i) + added);
    return result;
}

/* The one axis of the node along which its scale changes, or -1. */
static int only_axis(const Node *node)
{
    Shape scales = node->inputs[1]->type.shape;
    for (int axis = 0; axis < scales.rank; axis++)
        if (scales.dims[axis] == shape_count(scales))
            return axis + node->type.shape.rank - scales.rank;
    return -1;
}

/* The longest axis along which the scale stays. If there is none, each element is a block of its own. */
static int block_axis(Shape shape, Shape scales)
{
    int best = shape.rank - 1;
    for (int axis = shape.rank - 2; axis >= 0; axis--)
        if (shape.dims[axis] / scales.dims[axis] > shape.dims[best] / scales.dims[best])
            best = axis;
    return best;
}

static Value write_conversion(Draft *draft, const char *op, const Node *node, const Value *values)
{
    Value x = dequantized(draft, operand_value(node, 0, values));
    Shape scales = raised_to_rank(draft, operand_value(node, 1, values), x.shape.rank).shape;
    const char *inputs[4] = {0};
    Operator operation = {.op = op, .inputs = inputs};
    int axis = only_axis(node);
    if (shape_count(scales) == 1) {
        for (int k = 1; k < 3; k++)
            inputs[k] = plain_name(draft, reshaped(draft, operand_value(node, k, values), SCALAR_SHAPE));
        inputs[0] = stored_name(draft, x);
        return value_like(x, draft_add(draft, operation));
    }
    if (axis >= 0) {
        for (int k = 1; k < 3; k++)
            inputs[k] =
                plain_name(draft, reshaped(draft, operand_value(node, k, values), SHAPE(x.shape.dims[axis])));
    } else {
        axis = block_axis(x.shape, scales);
        Shape blocks = x.shape;
        blocks.dims[axis] = scales.dims[axis];
        View spread = {0};
        shape_broadcast_strides(scales, blocks, spread.strides);
        for (int k = 1; k < 3; k++)
            inputs[k] =
                name_in_order(draft, viewed(draft, operand_value(node, k, values), blocks, spread), x.order);
        operation.attributes[1] =
            (Attribute){.name = "block_size", .integer = x.shape.dims[axis] / blocks.dims[axis]};
    }
    operation.attributes[0] = (Attribute){.name = "axis", .integer = place_of_axis(x.order, axis)};
    inputs[0] = name_in_order(draft, x, x.order);
    return ordered_value(draft_add(draft, operation), x.shape, x.order);
}

/* Whether x is what dequantizing with these gives, so that quantizing it gives its codes back. */
static bool is_on_grid(Value x, Value scale, Value zero)
{
    return has_one_scale(x) && is_plain_constant(scale) && is_plain_constant(zero) &&
           shape_count(scale.shape) == 1 && tensor_real(scale.constant, 0) == tensor_real(x.scale, 0) &&
           zero.constant->type.element == x.zero->type.element &&
           tensor_integer(zero.constant, 0) == tensor_integer(x.zero, 0);
}

static const char *bound_name(Draft *draft, Element element, int64_t bound)
{
    Tensor *tensor = tensor_new(draft->file->job, element, SCALAR_SHAPE);
    tensor_set_integer(tensor, 0, bound);
    return draft_constant(draft, tensor);
}

/* A narrower range is applied to the codes, so that nothing stands between a product and its QuantizeLinear.
 */
Value write_quantize(Draft *draft, const Node *node, const Value *values)
{
    Element element = node->type.element;
    Value codes = operand_value(node, 0, values);
    if (is_on_grid(codes, operand_value(node, 1, values), operand_value(node, 2, values)))
        codes.scale = NULL;
    else
        codes = write_conversion(draft, "QuantizeLinear", node, values);
    if (node->map.low == element_min(element) && node->map.high == element_max(element))
        return codes;
    const char *inputs[4] = {stored_name(draft, codes)};
    inputs[1] = bound_name(draft, element, node->map.low);
    inputs[2] = bound_name(draft, element, node->map.high);
    return value_like(codes, draft_add(draft, (Operator){.op = "Clip", .inputs = inputs}));
}

Value write_dequantize(Draft *draft, const Node *node, const Value *values)
{
    Value codes = operand_value(node, 0, values);
    Value scale = operand_value(node, 1, values);
    Value zero = operand_value(node, 2, values);
    int64_t count = shape_count(scale.shape);
    codes.axis = only_axis(node);
    draft->file->has_dequantizers = true;
    if (!is_plain_constant(scale) || !is_plain_constant(zero) || (count > 1 && codes.axis < 0))
        return write_conversion(draft, "DequantizeLinear", node, values);
    Shape shape = count > 1 ? SHAPE(count) : SCALAR_SHAPE;
    codes.scale = tensor_reshaped(draft->file->job, scale.constant, shape);
    codes.zero = tensor_reshaped(draft->file->job, zero.constant, shape);
    return codes;
}
