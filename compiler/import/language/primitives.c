/* The primitives without bodies. Each gives exactly one node, so a printed graph comes back as it was. */
#include "import/language/operators.h"

#include "ir/open_views.h"
#include "ir/view.h"
#include "ops/convolution.h"

static Element result_element(const Invocation *call)
{
    const Pattern *pattern = result_pattern(call);
    return pattern ? pattern->element : NO_ELEMENT;
}

static Element required_element(const Invocation *call)
{
    if (!result_element(call))
        refuse(call->job, "%s needs the type of its result; add to = i8, say", call->called->name);
    return result_element(call);
}

/* The type that a plain number takes as each operand. */
static Element operand_element(const Invocation *call, Function function, int index)
{
    const Value *const *operands = call->arguments;
    switch (function) {
    case FN_SELECT: return index ? element_among(operands + 1, 2) : BOOL;
    case FN_QUANTIZE: return index < 2 ? element_among(operands, 2) : I32;
    case FN_DEQUANTIZE: return index == 1 ? F32 : I32;
    case FN_RESCALE: return I32;
    case FN_LOOKUP: return NO_ELEMENT;
    default: return element_among(operands, function_info[function].operand_count);
    }
}

static int64_t bound_argument(const Invocation *call, const char *name, int64_t usual)
{
    const Value *value = argument(call, name);
    return value ? as_integer(call->translator, value, INT64_MIN, INT64_MAX) : usual;
}

static Value apply_map(Invocation *call)
{
    Function function = call->called->variant;
    Node *inputs[MAX_OPERANDS];
    Node node = {.op = OP_MAP, .inputs = inputs, .input_count = function_info[function].operand_count};
    for (int i = 0; i < node.input_count; i++)
        inputs[i] = as_node(call->translator, call->arguments[i], operand_element(call, function, i));
    node.map.function = function;
    node.map.rounding = choice_argument(call, "rounding", rounding_names, ROUNDING_COUNT, ROUND_HALF_EVEN);
    bool gives_codes = function == FN_QUANTIZE || function == FN_RESCALE;
    if (gives_codes || function == FN_CAST || function == FN_BITCAST)
        node.type.element = required_element(call);
    if (gives_codes) {
        node.map.low = bound_argument(call, "low", element_min(node.type.element));
        node.map.high = bound_argument(call, "high", element_max(node.type.element));
    }
    return tensor_value(graph_add(call->graph, node));
}

Operator map_primitive(Job *job, Function function)
{
    static const char *const special[FUNCTION_COUNT] = {
        [FN_ROUND] = "x | rounding?",
        [FN_FMA] = "a b c",
        [FN_SELECT] = "condition if_true if_false",
        [FN_CAST] = "x | to?",
        [FN_BITCAST] = "x | to?",
        [FN_LOOKUP] = "x table",
        [FN_QUANTIZE] = "x scale zero | to? rounding? low? high?",
        [FN_DEQUANTIZE] = "code scale zero",
        [FN_RESCALE] = "x multiplier shift zero | to? rounding? low? high?",
    };
    const FunctionInfo *info = &function_info[function];
    const char *parameters = special[function] ? special[function] : info->operand_count == 1 ? "x" : "a b";
    return (Operator){format(job, "@%s", info->name), parameters, apply_map, function};
}

static Shape result_shape(const Invocation *call)
{
    const Value *given = argument(call, "shape");
    if (!given && (!call->declared || call->declared->shape.rank < 0))
        refuse(call->job, "%s needs the shape of its result; add shape = [...]", call->called->name);
    Shape shape = given ? as_shape(call->translator, given) : call->declared->shape;
    shape_check(call->job, shape);
    return shape;
}

static Value add_view(const Invocation *call, Node *x, Shape shape, View view)
{
    return tensor_value(
        graph_add(call->graph,
                  (Node){.op = OP_VIEW, .type.shape = shape, .inputs = &x, .input_count = 1, .view = view}));
}

/* Strides count by the room of open axes, so they mean something else once an option changes a range. */
static void require_final_strides(const Invocation *call, const Node *x, Shape shape)
{
    const Shape *shapes[] = {&x->type.shape, argument(call, "strides") ? NULL : &shape};
    for (int side = 0; side < 2 && shapes[side]; side++) {
        for (int axis = 1; axis < shapes[side]->rank; axis++) {
            SizeList sizes = {0};
            length_list_sizes(call->job, shape_length(call->job, *shapes[side], axis), &sizes);
            for (int i = 0; i < sizes.count; i++)
                if (!size_is_listed(call->translator->final_sizes, sizes.items[i]))
                    refuse_open(call->job, shapes[side]->lengths[axis],
                                "@view needs the size of axis %d of %s", axis,
                                shape_text(call->job, *shapes[side]));
        }
    }
}

static Value apply_view(Invocation *call)
{
    Shape shape = result_shape(call);
    View view = view_dense(shape);
    view.offset = integer_argument(call, "offset", 0);
    Shape strides = list_argument(call, "strides", shape.rank, 0);
    for (int axis = 0; axis < shape.rank && argument(call, "strides"); axis++)
        view.strides[axis] = strides.dims[axis];
    Node *x = tensor_argument(call, "x");
    require_final_strides(call, x, shape);
    Value result = add_view(call, x, shape, view);
    if (!shape_equal(result.node->type.shape, shape))
        refuse_shapes(call->job, result.node->type.shape, shape, "this view may reach outside %s",
                      type_text(call->job, x->type));
    return result;
}

static Value apply_reshape(Invocation *call)
{
    Node *x = tensor_argument(call, "x");
    Shape shape = result_shape(call);
    Shape source = x->type.shape;
    if (shape_count(shape) == shape_count(source) && shapes_hold_the_same(call->job, source, shape) &&
        view_stays_inside(call->job, source, shape, view_dense(shape)))
        return add_view(call, x, shape, view_dense(shape));
    return tensor_value(graph_add(
        call->graph, (Node){.op = OP_RESHAPE, .type.shape = shape, .inputs = &x, .input_count = 1}));
}

void order_argument(const Invocation *call, int rank, int *order)
{
    const Value *value = argument(call, "order");
    Shape given = as_integers(call->translator, value);
    if (axes_argument(call, "order", rank, 0) != (1U << rank) - 1)
        fail_expecting(call->translator, value, format(call->job, "each of the %d axes once", rank));
    for (int axis = 0; axis < rank; axis++)
        order[axis] = (int)(given.dims[axis] + rank) % rank;
}

static Value apply_transpose(Invocation *call)
{
    Node *x = tensor_argument(call, "x");
    Shape shape = x->type.shape;
    View dense = view_dense(shape);
    View view = {0};
    int order[MAX_RANK];
    order_argument(call, shape.rank, order);
    for (int axis = 0; axis < shape.rank; axis++) {
        shape_copy_axis(&shape, axis, &x->type.shape, order[axis]);
        view.strides[axis] = dense.strides[order[axis]];
    }
    return add_view(call, x, shape, view);
}

Pad pad_arguments(const Invocation *call, int rank)
{
    Shape before = list_argument(call, "before", rank, 0);
    Shape after = list_argument(call, "after", rank, 0);
    Pad pad = {0};
    for (int axis = 0; axis < rank; axis++) {
        pad.before[axis] = before.dims[axis];
        pad.after[axis] = after.dims[axis];
    }
    return pad;
}

static Value apply_pad(Invocation *call)
{
    Node *x = tensor_argument(call, "x");
    Node *value = operand_argument(call, "value", x->type.element);
    return tensor_value(build_pad(call->graph, x, value, pad_arguments(call, x->type.shape.rank)));
}

static Value apply_concat(Invocation *call)
{
    NodeList parts = rest_nodes(call, NO_ELEMENT);
    int axis = parts.count ? axis_argument(call, "axis", parts.items[0]->type.shape.rank, 0) : 0;
    return tensor_value(build_concat(call->graph, parts.items, parts.count, axis));
}

static int batch_rank_argument(const Invocation *call)
{
    const Value *value = argument(call, "batch_rank");
    return value ? (int)as_integer(call->translator, value, 0, MAX_RANK) : 0;
}

static Compression compression_argument(const Invocation *call)
{
    return choice_argument(call, "compression", compression_names, COMPRESSION_COUNT, UNCOMPRESSED);
}

static Value apply_gather(Invocation *call)
{
    Node *x = tensor_argument(call, "x");
    Node *indices = operand_argument(call, "indices", I32);
    int axis = axis_argument(call, "axis", x->type.shape.rank, 0);
    Node *rows = build_gather(call->graph, x, indices, axis, batch_rank_argument(call));
    if (rows->op == OP_GATHER)
        rows->gather.compression = compression_argument(call);
    return tensor_value(rows);
}

static Reduction reduction_argument(const Invocation *call)
{
    return choice_argument(call, "reduction", reduction_names, REDUCTION_COUNT, REDUCE_REPLACE);
}

static Value apply_scatter(Invocation *call)
{
    Node *x = tensor_argument(call, "x");
    Node *indices = operand_argument(call, "indices", I32);
    Node *updates = operand_argument(call, "updates", x->type.element);
    return tensor_value(build_scatter(call->graph, x, indices, updates, reduction_argument(call)));
}

static Value apply_reduce(Invocation *call)
{
    Node *x = tensor_argument(call, "x");
    Node node = {.op = OP_REDUCE, .type.element = result_element(call), .inputs = &x, .input_count = 1};
    node.reduce.reduction = reduction_argument(call);
    node.reduce.axes = axes_argument(call, "axes", x->type.shape.rank, 0);
    node.reduce.running = flag_argument(call, "running", false);
    return tensor_value(graph_add(call->graph, node));
}

static Value apply_window(Invocation *call)
{
    Node *x = tensor_argument(call, "x");
    Shape sizes = as_integers(call->translator, argument(call, "size"));
    Geometry geometry = geometry_unit(call->job, sizes.rank);
    for (int i = 0; i < sizes.rank; i++)
        geometry.axes[i].size = sizes.dims[i];
    slide_arguments(call, &geometry);
    return tensor_value(
        build_window(call->graph, x, reduction_argument(call), geometry, result_element(call)));
}

static Value apply_dot(Invocation *call)
{
    Node *x = tensor_argument(call, "x");
    Node *weights = operand_argument(call, "weights", x->type.element);
    Element element = result_element(call);
    Node *bias = operand_argument(call, "bias",
                                  element                     ? element
                                  : is_float(x->type.element) ? x->type.element
                                                              : I32);
    Dot dot = {.groups = integer_argument(call, "groups", 1)};
    dot.batch_rank = batch_rank_argument(call);
    dot.input_zero = integer_argument(call, "input_zero", 0);
    dot.compression = compression_argument(call);
    int spatial_rank = weights->type.shape.rank - dot.batch_rank - 2;
    dot.geometry = geometry_unit(call->job, spatial_rank < 0 ? 0 : spatial_rank);
    slide_arguments(call, &dot.geometry);
    return tensor_value(build_dot(call->graph, x, weights, bias, dot, element));
}

static Value apply_sort(Invocation *call)
{
    Node *x = tensor_argument(call, "x");
    int64_t count = integer_argument(call, "count", shape_channels(x->type.shape));
    if (argument(call, "count") && x->type.shape.rank && count == shape_channels(x->type.shape))
        require_fixed_axes(call, x, 1U << (x->type.shape.rank - 1)); /* it would be taken for "all" */
    return tensor_value(build_sort(call->graph, x, count, flag_argument(call, "descending", false)));
}

static Value apply_trees(Invocation *call)
{
    Node *x = tensor_argument(call, "x");
    Node *operands[] = {
        x, operand_argument(call, "splits", I32), operand_argument(call, "thresholds", x->type.element),
        operand_argument(call, "leaves", x->type.element), operand_argument(call, "roots", I32)};
    return tensor_value(build_trees(call->graph, operands, reduction_argument(call)));
}

static Value apply_decode(Invocation *call)
{
    const char *names[BLOCK_FORMAT_COUNT];
    for (int i = 0; i < BLOCK_FORMAT_COUNT; i++)
        names[i] = block_formats[i].name;
    const BlockFormat *format = &block_formats[choice_argument(call, "format", names, BLOCK_FORMAT_COUNT, 0)];
    return tensor_value(build_decode(call->graph, operand_argument(call, "bytes", U8), format));
}

const Operator primitive_operators[] = {
    {"@view", "x | shape? offset? strides?", apply_view, 0},
    {"@reshape", "x | shape?", apply_reshape, 0},
    {"@transpose", "x | order", apply_transpose, 0},
    {"@pad", "x value | before? after?", apply_pad, 0},
    {"@concat", "parts... | axis", apply_concat, 0},
    {"@gather", "x indices | axis? batch_rank? compression?", apply_gather, 0},
    {"@scatter", "x indices updates reduction?", apply_scatter, 0},
    {"@reduce", "x reduction | axes running? to?", apply_reduce, 0},
    {"@window", "x reduction | size stride? dilation? before? after? to?", apply_window, 0},
    {"@dot",
     "x weights bias? | stride? dilation? before? after? groups? batch_rank? input_zero? compression? to?",
     apply_dot, 0},
    {"@sort", "x | count? descending?", apply_sort, 0},
    {"@trees", "x splits thresholds leaves roots reduction", apply_trees, 0},
    {"@decode", "bytes | format", apply_decode, 0},
    {0},
};
