/* Operators whose result is known at compile time. */
#include "import/onnx/lowering.h"
#include "ops/arithmetic.h"
#include "ops/common.h"
#include "ops/indexing.h"
#include "ops/runs.h"
#include "support/numbers.h"

#include <math.h>

static Node *lower_constant(OnnxNode *node)
{
    static const char *const names[] = {"value",        "sparse_value", "value_float",
                                        "value_floats", "value_int",    "value_ints"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (onnx_has(node, names[i]))
            return build_const(node->graph, onnx_as_tensor(node, names[i]));
    refuse(node->job, "it has no numeric value, and strings are not supported");
}

static Node *lower_constant_of_shape(OnnxNode *node)
{
    Graph *graph = node->graph;
    Shape shape = onnx_constant_shape(node, 0);
    shape_check(node->job, shape);
    const Tensor *given = onnx_tensor(node, "value");
    Node *value =
        given ? build_reshape(graph, build_const(graph, given), SCALAR_SHAPE) : build_real(graph, F32, 0);
    return build_broadcast(graph, value, shape);
}

static int64_t axis_bound(int64_t bound, int rank)
{
    return clamp64(bound < 0 ? bound + rank : bound, 0, rank);
}

static Node *lower_shape(OnnxNode *node)
{
    Shape shape = onnx_input(node, 0)->type.shape;
    int64_t start = axis_bound(onnx_int(node, "start", 0), shape.rank);
    int64_t end = axis_bound(onnx_int(node, "end", shape.rank), shape.rank);
    return build_integers(node->graph, I64, shape.dims + start, max64(end - start, 0));
}

static Node *lower_size(OnnxNode *node)
{
    return build_integer(node->graph, I64, shape_count(onnx_input(node, 0)->type.shape));
}

static Node *real_range(OnnxNode *node, Element element)
{
    double start = onnx_constant_real(node, 0, 0);
    double step = onnx_constant_real(node, 2, 0);
    if (step == 0)
        refuse(node->job, "the step cannot be 0");
    double steps = ceil((onnx_constant_real(node, 1, 0) - start) / step);
    int64_t count = steps > 0 ? (int64_t)fmin(steps, 0x1p62) : 0;
    Tensor *range = table_tensor(node->job, element, SHAPE(count));
    for (int64_t i = 0; i < count; i++)
        tensor_set_real(range, i, start + (double)i * step);
    return build_const(node->graph, range);
}

static Node *lower_range(OnnxNode *node)
{
    Element element = onnx_input(node, 0)->type.element;
    onnx_ignore(node, "stash_type"); /* each element is rounded once, from a double */
    if (onnx_input(node, 1)->type.element != element || onnx_input(node, 2)->type.element != element)
        refuse(node->job, "the start, the limit and the step must have one type");
    if (is_float(element))
        return real_range(node, element);
    Bound bounds[] = {{onnx_input(node, 0), 0}, {onnx_input(node, 1), 0}};
    bool moves = !bounds[0].tensor->is_constant && shape_count(bounds[0].tensor->type.shape) == 1 &&
                 shape_count(bounds[1].tensor->type.shape) == 1;
    Node *range =
        moves ? op_range_from(node->graph, bounds[0], bounds[1], onnx_constant_int(node, 2, 0)) : NULL;
    if (range)
        return range;
    int64_t start = onnx_constant_int(node, 0, 0);
    int64_t limit = onnx_constant_int(node, 1, 0);
    return op_integer_range(node->graph, element, start, limit, onnx_constant_int(node, 2, 0));
}

static Node *lower_eye_like(OnnxNode *node)
{
    Graph *graph = node->graph;
    Type type = onnx_input(node, 0)->type;
    Node *diagonal = build_integer(graph, I32, clamp64(onnx_int(node, "k", 0), INT32_MIN, INT32_MAX));
    Node *ones = build_binary(graph, FN_EQUAL, op_diagonals(graph, type.shape), diagonal);
    return build_cast(graph, build_reshape(graph, ones, type.shape),
                      onnx_element(node, "dtype", type.element));
}

/* Only of a constant, since the values decide the shape. Exporters use it to count, with a tensor of ones. */
static Node *lower_non_zero(OnnxNode *node)
{
    Shape shape = onnx_input(node, 0)->type.shape;
    const Tensor *x = onnx_mask(node, 0);
    int64_t size = shape_count(shape);
    int64_t count = 0;
    for (int64_t i = 0; i < size; i++)
        count += tensor_real(x, i) != 0;
    Tensor *positions = table_tensor(node->job, I64, SHAPE(shape.rank, count));
    int64_t index[MAX_RANK] = {0};
    for (int64_t i = 0, found = 0; i < size; i++, shape_next_index(&shape, index)) {
        if (tensor_real(x, i) == 0)
            continue;
        for (int axis = 0; axis < shape.rank; axis++)
            tensor_set_integer(positions, axis * count + found, index[axis]);
        found++;
    }
    return build_const(node->graph, positions);
}

const OnnxOperator onnx_constant_operators[] = {
    {"", "Constant", lower_constant, 0}, {"", "ConstantOfShape", lower_constant_of_shape, 0},
    {"", "EyeLike", lower_eye_like, 0},  {"", "NonZero", lower_non_zero, 0},
    {"", "Range", lower_range, 0},       {"", "Shape", lower_shape, 0},
    {"", "Size", lower_size, 0},         {0},
};
