/* A matrix that does not change along its diagonals, as a causal or a sliding mask, is folded a diagonal at a
 * time. It stays a view of one value for each, so it takes time and room in proportion to its side. */
#include "passes/fold.h"

#include "ir/build.h"
#include "ir/interpret.h"
#include "ir/view.h"
#include "ops/indexing.h"
#include "passes/constants.h"
#include "support/numbers.h"

#include <math.h>

/* The operand's value on each diagonal of `shape`, from the bottom left one; NULL unless its strides show
 * that it has just one. */
static Node *along_diagonals(Graph *graph, Node *operand, Shape shape)
{
    View view = {0};
    View composed;
    shape_broadcast_strides(operand->type.shape, shape, view.strides);
    if (operand->op == OP_VIEW && view_compose(operand->type.shape, operand->view, shape, view, &composed)) {
        operand = operand->inputs[0];
        view = composed;
    }
    int down = shape.rank - 2;
    if (view.strides[down] != -view.strides[down + 1])
        return NULL;
    view.offset += (shape.dims[down] - 1) * view.strides[down];
    view.strides[down] = view.strides[down + 1];
    view.strides[down + 1] = 0;
    shape.dims[down] += shape.dims[down + 1] - 1;
    shape.rank--;
    return build_view(graph, operand, shape, view);
}

/* Whether the values are whole numbers that rise by equal steps, small enough for exact differences. */
static bool find_step(const Tensor *values, double *step)
{
    *step = tensor_real(values, 1) - tensor_real(values, 0);
    for (int64_t i = 0; i < tensor_count(values); i++) {
        double value = tensor_real(values, i);
        if (value != tensor_real(values, 0) + (double)i * *step || value != floor(value) ||
            fabs(value) > INT32_MAX || (value == 0 && signbit(value)))
            return false;
    }
    return true;
}

/* For a difference or a comparison of a row's position and a column's, gives each at the first element of
 * every diagonal. */
static bool positions_along_diagonals(Graph *graph, const Node *map, Node **operands)
{
    Function function = map->map.function;
    Shape shape = map->type.shape;
    int64_t rows = shape.dims[shape.rank - 2];
    int64_t diagonals = rows + shape_channels(shape) - 1;
    if (function != FN_SUB && function != FN_EQUAL && function != FN_LESS && function != FN_LESS_EQUAL)
        return false;
    double steps[2];
    for (int k = 0; k < 2; k++) {
        Node *operand = map->inputs[k];
        bool is_row = varies_only_along(operand, shape, shape.rank - 2);
        if (is_row == varies_only_along(operand, shape, shape.rank - 1) ||
            !find_step(node_value(operand), &steps[k]))
            return false;
        Tensor *values = tensor_new(graph->job, operand->type.element, SHAPE(diagonals));
        for (int64_t i = 0; i < diagonals; i++)
            tensor_set(values, i,
                       tensor_get(node_value(operand), max64(is_row ? rows - 1 - i : i - (rows - 1), 0)));
        operands[k] = build_const(graph, values);
    }
    return steps[0] == steps[1];
}

Node *fold_diagonals(Graph *graph, Node *map)
{
    Shape shape = map->type.shape;
    if (shape.rank < 2 || node_is_map(map, FN_LOOKUP) ||
        !is_worth_computing(shape_product(shape, shape.rank - 2, shape.rank),
                            shape.dims[shape.rank - 2] + shape_channels(shape)))
        return NULL;
    Node *operands[MAX_OPERANDS];
    bool found = true;
    for (int k = 0; found && k < map->input_count; k++) {
        operands[k] = along_diagonals(graph, map->inputs[k], shape);
        found = operands[k];
    }
    if (!found && !positions_along_diagonals(graph, map, operands))
        return NULL;
    Node *values = build_const(graph, node_value(build_like(graph, map, operands)));
    Node *matrix = op_from_diagonals(graph, values, shape.dims[shape.rank - 2]);
    Node *result = build_reshape(graph, matrix, shape);
    result->type.quantization = map->type.quantization;
    return result;
}
