/* Operators that take or give indices. */
#include "import/tflite/step.h"

#include "ops/common.h"
#include "ops/indexing.h"
#include "ops/rearrange.h"
#include "support/numbers.h"

#include <float.h>

/* A loop's counter as its iteration, so that work on the rows that it picks can be hoisted. */
static Node *without_narrowing(Node *indices)
{
    const Graph *graph = indices->graph;
    bool is_counter = node_is_map(indices, FN_CAST) && graph->parent && graph->inputs.count &&
                      indices->inputs[0] == graph->inputs.items[0].node &&
                      indices->inputs[0]->type.element == I64;
    return is_counter ? indices->inputs[0] : indices;
}

static Node *lower_gather(Step *step)
{
    enum { AXIS, BATCH_RANK };
    Node *x = step_input(step, 0);
    Node *indices = without_narrowing(step_input(step, 1));
    int axis = shape_axis(step->job, x->type.shape, flat_int(step->options, AXIS));
    int batch_rank = flat_int(step->options, BATCH_RANK);
    batch_rank += batch_rank < 0 ? indices->type.shape.rank : 0;
    x = build_cast(step->graph, x,
                   x->type.element == I4 ? step_output_type(step, 0).element : x->type.element);
    return batch_rank ? build_gather(step->graph, x, indices, axis, batch_rank)
                      : op_gather(step->graph, x, indices, axis);
}

/* The table's scales or zero points, laid out to meet the rows that are looked up. */
static Node *for_each_code(Graph *graph, const Tensor *values, const Node *table, Node *indices)
{
    if (tensor_is_uniform(values))
        return build_const(graph,
                           tensor_from_data(graph->job, values->type.element, SCALAR_SHAPE, values->data));
    int axis = table->type.quantization->axis;
    Node *along_table = op_along_axis(graph, build_const(graph, values), axis, table->type.shape.rank);
    return axis ? along_table : op_gather(graph, along_table, indices, 0);
}

/* A quantized table gives its codes, or the floats that they stand for. */
static Node *lower_embedding_lookup(Step *step)
{
    Graph *graph = step->graph;
    Node *indices = step_input(step, 0);
    Node *table = step_input(step, 1);
    Node *rows = op_gather(graph, table, indices, 0);
    const Quantization *quantization = table->type.quantization;
    Element element = step_output_type(step, 0).element;
    if (!quantization || element != F32) {
        require_output_codes(step, table, 0);
        return table->type.element == I4 ? build_cast(graph, rows, element) : rows;
    }
    /* The first hybrid models called their signed codes uint8, and gave them no zero point. */
    if (rows->type.element == U8 && is_symmetric(quantization))
        rows = build_bitcast(graph, rows, I8);
    Node *scale = for_each_code(graph, quantization->scale, table, indices);
    return build_dequantize(graph, rows, scale,
                            for_each_code(graph, quantization->zero_point, table, indices));
}

static Node *lower_gather_nd(Step *step)
{
    Node *x = step_input(step, 0);
    return op_gather_nd(step->graph, x, step_input(step, 1), 0);
}

static Node *lower_scatter_nd(Step *step)
{
    Graph *graph = step->graph;
    Node *indices = step_input(step, 0);
    Node *updates = step_input(step, 1);
    Element element = updates->type.element;
    updates = build_cast(graph, updates, element == BOOL ? U8 : element);
    Node *zeros = build_broadcast(graph, build_integer(graph, updates->type.element, 0), step_shape(step, 2));
    return build_cast(
        graph, op_scatter_nd(graph, zeros, indices, updates, element == BOOL ? REDUCE_MAX : REDUCE_SUM),
        element);
}

static Node *lower_sparse_to_dense(Step *step)
{
    Graph *graph = step->graph;
    Node *indices = step_input(step, 0);
    Shape shape = step_shape(step, 1);
    int64_t count = shape_count(indices->type.shape) / max64(shape.rank, 1);
    indices = build_reshape(graph, indices, SHAPE(count, shape.rank));
    Node *values = build_broadcast(graph, step_input(step, 2), SHAPE(count));
    return op_scatter_nd(graph, build_broadcast(graph, step_input(step, 3), shape), indices, values,
                         REDUCE_REPLACE);
}

static double start_of(Reduction reduction, Element element)
{
    if (reduction == REDUCE_MIN)
        return is_float(element) ? FLT_MAX : (double)element_max(element);
    if (reduction == REDUCE_MAX)
        return is_float(element) ? -FLT_MAX : (double)element_min(element);
    return reduction == REDUCE_PRODUCT;
}

/* With no count, the segments are sorted and the last says how many there are. A negative one is left out. */
static Node *lower_segments(Step *step)
{
    Graph *graph = step->graph;
    Node *x = step_plain_input(step, 0);
    Node *segments = step_input(step, 1);
    int64_t rows = shape_count(segments->type.shape);
    int64_t count = step->inputs.count > 2 ? step_integer(step, 2)
                    : rows ? clamp64(tensor_integer(step_constant(step, 1), rows - 1), -1, MAX_ELEMENTS) + 1
                           : 0;
    Shape shape = SHAPE(rows);
    for (int axis = segments->type.shape.rank; axis < x->type.shape.rank; axis++)
        shape_append(step->job, &shape, x->type.shape.dims[axis]);
    Node *updates = build_reshape(graph, x, shape);
    shape.dims[0] = count;
    shape_check(step->job, shape);
    Node *start = build_broadcast(
        graph, build_real(graph, x->type.element, start_of(step->variant, x->type.element)), shape);
    segments = build_reshape(graph, segments, SHAPE(rows));
    Node *is_negative = build_with_number(graph, FN_LESS, segments, 0);
    segments =
        build_select(graph, is_negative, build_integer(graph, segments->type.element, count), segments);
    return build_scatter(graph, start, segments, updates, step->variant);
}

static Node *lower_one_hot(Step *step)
{
    Node *indices = step_input(step, 0);
    int64_t depth = step_integer(step, 1);
    Node *on = step_input(step, 2);
    return op_one_hot(step->graph, indices, depth, flat_int(step->options, 0), step_input(step, 3), on);
}

static Node *lower_top_k(Step *step)
{
    Node *x = step_input(step, 0);
    Node *positions = NULL;
    Node *values = op_top_k(step->graph, x, step_integer(step, 1), -1, true, &positions);
    step_set_output(step, 1, build_cast(step->graph, positions, step_output_type(step, 1).element));
    return values;
}

static Node *lower_reverse_sequence(Step *step)
{
    enum { TIME_AXIS, BATCH_AXIS };
    Node *x = step_input(step, 0);
    return op_reverse_sequence(step->graph, x, step_input(step, 1), flat_int(step->options, BATCH_AXIS),
                               flat_int(step->options, TIME_AXIS));
}

/* The last input is the diagonal. If there is another, it gives the other elements. */
static Node *lower_diagonal(Step *step)
{
    Graph *graph = step->graph;
    Node *diagonal = step_input(step, step->variant);
    int rank = shape_axis(step->job, diagonal->type.shape, -1) + 1;
    int64_t length = shape_channels(diagonal->type.shape);
    Node *others = step->variant ? step_input(step, 0) : build_integer(graph, diagonal->type.element, 0);
    Shape plane = SHAPE(length, length);
    if (step->variant) {
        require_rank(step, others, rank + 1);
        plane = SHAPE(others->type.shape.dims[rank - 1], others->type.shape.dims[rank]);
    }
    Node *rows = op_coordinates(graph, plane, 0);
    Node *is_diagonal = build_binary(graph, FN_EQUAL, rows, op_coordinates(graph, plane, 1));
    Node *spread = op_insert_axes(graph, diagonal, 1U << (plane.dims[0] == length ? rank : rank - 1));
    return build_select(graph, is_diagonal, spread, others);
}

static Node *lower_bucketize(Step *step)
{
    Graph *graph = step->graph;
    FlatVector listed = flat_vector(step->options, 0, 4);
    Tensor *boundaries = tensor_new(step->job, F32, SHAPE(listed.count));
    for (int i = 0; i < listed.count; i++)
        tensor_set_real(boundaries, i, flat_float_at(listed, i));
    Node *x = step_plain_input(step, 0);
    unsigned last = 1U << x->type.shape.rank;
    x = op_insert_axes(graph, is_float(x->type.element) ? x : build_cast(graph, x, F32), last);
    Node *is_below =
        build_binary(graph, FN_LESS, x, build_cast(graph, build_const(graph, boundaries), x->type.element));
    Node *passed = build_cast(graph, build_unary(graph, FN_NOT, is_below), I32);
    return op_drop_axes(graph, build_reduce(graph, passed, REDUCE_SUM, last, NO_ELEMENT), last);
}

const Builtin tflite_index_builtins[] = {
    {"BUCKETIZE", lower_bucketize, 0},
    {"EMBEDDING_LOOKUP", lower_embedding_lookup, 0},
    {"GATHER", lower_gather, 0},
    {"GATHER_ND", lower_gather_nd, 0},
    {"MATRIX_DIAG", lower_diagonal, 0},
    {"MATRIX_SET_DIAG", lower_diagonal, 1},
    {"ONE_HOT", lower_one_hot, 0},
    {"REVERSE_SEQUENCE", lower_reverse_sequence, 0},
    {"SCATTER_ND", lower_scatter_nd, 0},
    {"SEGMENT_SUM", lower_segments, REDUCE_SUM},
    {"SPARSE_TO_DENSE", lower_sparse_to_dense, 0},
    {"TOPK_V2", lower_top_k, 0},
    {"UNSORTED_SEGMENT_MAX", lower_segments, REDUCE_MAX},
    {"UNSORTED_SEGMENT_MIN", lower_segments, REDUCE_MIN},
    {"UNSORTED_SEGMENT_PROD", lower_segments, REDUCE_PRODUCT},
    {"UNSORTED_SEGMENT_SUM", lower_segments, REDUCE_SUM},
    {0},
};
