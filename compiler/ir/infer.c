#include "ir/infer.h"

#include "ir/open_views.h"
#include "ir/trees.h"
#include "support/numbers.h"

#include <inttypes.h>

#define REQUIRE(condition, ...) ((condition) ? (void)0 : refuse(job, __VA_ARGS__))

static const Type no_value = {.element = BOOL, .shape = {.rank = 1}};

static Type operand(const Node *node, int index)
{
    return node->inputs[index]->type;
}

static void require_fixed(Job *job, Shape shape, int axis, const char *what)
{
    if (shape_open(&shape, axis))
        refuse_open(job, shape.lengths[axis], "%s cannot be open, as in %s", what, shape_text(job, shape));
}

static Element declared_or(const Node *node, Element usual)
{
    return node->type.element ? node->type.element : usual;
}

static const char *title(const Node *node)
{
    return node->op == OP_MAP ? function_info[node->map.function].name : op_names[node->op];
}

static void require_operands(Job *job, const Node *node, int count)
{
    REQUIRE(node->input_count == count, "%s takes %d operand%s, not %d", title(node), count,
            count == 1 ? "" : "s", node->input_count);
}

static void require_alike(Job *job, const Node *node, Element a, Element b)
{
    REQUIRE(a == b, "%s meets %s and %s; types are never promoted, so cast one of them", title(node),
            element_name(job, a), element_name(job, b));
}

static void require_kind(Job *job, const Node *node, Element element, Signature signature)
{
    static const char *const wanted[] = {[TAKES_NUMBERS] = "numbers",
                                         [TAKES_FLOATS] = "floats",
                                         [TAKES_INTEGERS] = "integers",
                                         [TAKES_BITS] = "integers or bool"};
    bool accepted[] = {[TAKES_NUMBERS] = element != BOOL,
                       [TAKES_FLOATS] = is_float(element),
                       [TAKES_INTEGERS] = is_integer(element),
                       [TAKES_BITS] = !is_float(element)};
    REQUIRE(accepted[signature], "%s needs %s here, not %s", title(node), wanted[signature],
            element_name(job, element));
}

static void require_codes(Job *job, const Node *node, Element result)
{
    const Map *map = &node->map;
    require_kind(job, node, result, TAKES_INTEGERS);
    REQUIRE(element_min(result) <= map->low && map->low <= map->high && map->high <= element_max(result),
            "the range %" PRId64 " to %" PRId64 " does not lie in %s", map->low, map->high,
            element_name(job, result));
}

static Element mixed_map_element(Job *job, const Node *node)
{
    Element first = operand(node, 0).element;
    Element declared = declared_or(node, first);
    switch (node->map.function) {
    case FN_SELECT:
        REQUIRE(first == BOOL, "select needs a bool condition, not %s", element_name(job, first));
        require_alike(job, node, operand(node, 1).element, operand(node, 2).element);
        return operand(node, 1).element;
    case FN_BITCAST:
        REQUIRE(element_bits(first) == element_bits(declared), "%s and %s differ in width",
                element_name(job, first), element_name(job, declared));
        return declared;
    case FN_LOOKUP:
        REQUIRE(
            is_integer(first) && element_bits(first) <= 16 &&
                shape_equal(operand(node, 1).shape, SHAPE(INT64_C(1) << element_bits(first))),
            "lookup needs an integer of at most 16 bits, and a table with an entry for each of its values");
        return operand(node, 1).element;
    case FN_QUANTIZE:
        require_kind(job, node, first, TAKES_FLOATS);
        require_alike(job, node, first, operand(node, 1).element);
        require_kind(job, node, operand(node, 2).element, TAKES_INTEGERS);
        require_codes(job, node, declared);
        REQUIRE(element_bits(declared) <= 32, "quantize gives at most 32 bits");
        return declared;
    case FN_DEQUANTIZE:
        require_kind(job, node, first, TAKES_INTEGERS);
        require_kind(job, node, operand(node, 1).element, TAKES_FLOATS);
        require_kind(job, node, operand(node, 2).element, TAKES_INTEGERS);
        return operand(node, 1).element;
    case FN_RESCALE:
        for (int i = 0; i < node->input_count; i++)
            require_kind(job, node, operand(node, i).element, TAKES_INTEGERS);
        require_codes(job, node, declared);
        return declared;
    default: return declared;
    }
}

static Type infer_map(Job *job, const Node *node)
{
    Function function = node->map.function;
    const FunctionInfo *info = &function_info[function];
    require_operands(job, node, info->operand_count);
    REQUIRE(node->map.rounding != ROUND_TWICE || function == FN_RESCALE, "only rescale can round twice");
    Type result = {.element = operand(node, 0).element, .shape = operand(node, 0).shape};
    for (int i = 1; i < node->input_count && function != FN_LOOKUP; i++)
        result.shape = shape_broadcast(job, result.shape, operand(node, i).shape);
    if (info->signature == TAKES_MIXED) {
        result.element = mixed_map_element(job, node);
        return result;
    }
    for (int i = 1; i < node->input_count; i++)
        require_alike(job, node, result.element, operand(node, i).element);
    if (info->signature == COMPARES)
        result.element = BOOL;
    else
        require_kind(job, node, result.element, info->signature);
    return result;
}

static bool is_modest(int64_t value)
{
    return value >= -MAX_ELEMENTS && value <= MAX_ELEMENTS;
}

/* Attention's scores may pass the usual limit, since the backend computes them in blocks. */
static int64_t element_limit(const Node *node)
{
    if (node->op == OP_DOT && !node->dot.geometry.rank && !node->inputs[0]->is_constant &&
        !node->inputs[1]->is_constant)
        return MAX_SCORES;
    int64_t limit = MAX_ELEMENTS;
    for (int k = 0; (node->op == OP_MAP || node->op == OP_VIEW) && k < node->input_count; k++)
        limit = max64(limit, shape_count(operand(node, k).shape));
    return limit;
}

static Type infer_view(Job *job, const Node *node)
{
    require_operands(job, node, 1);
    Type result = {.element = operand(node, 0).element, .shape = node->type.shape};
    int64_t limit = element_limit(node);
    shape_check_within(job, result.shape, limit);
    if (!shape_count(result.shape))
        return result;
    Shape largest = shape_largest(result.shape);
    bool inside = node->view.offset >= 0 && node->view.offset <= limit;
    int64_t first = node->view.offset;
    int64_t last = first;
    for (int axis = 0; inside && axis < result.shape.rank; axis++) {
        int64_t longest = limit / max64(result.shape.dims[axis] - 1, 1);
        inside = node->view.strides[axis] >= -longest && node->view.strides[axis] <= longest;
        int64_t reach = inside ? node->view.strides[axis] * (largest.dims[axis] - 1) : 0;
        *(reach < 0 ? &first : &last) += reach;
    }
    REQUIRE(inside && first >= 0 && last < shape_count(operand(node, 0).shape),
            "a view of shape %s reaches outside %s", shape_text(job, result.shape),
            type_text(job, operand(node, 0)));
    Shape source = operand(node, 0).shape;
    if (shape_any_open(source) && !find_view_lengths(job, source, &result.shape, node->view))
        refuse_open(job, shape_any_open(source), "this rearranges %s in a way that needs its size",
                    type_text(job, operand(node, 0)));
    return result;
}

static Type infer_reshape(Job *job, const Node *node)
{
    require_operands(job, node, 1);
    Shape source = operand(node, 0).shape;
    Shape shape = node->type.shape;
    shape_check(job, shape);
    if (!shapes_hold_the_same(job, source, shape))
        refuse_unequal(job, shape_length_product(job, source, 0, source.rank),
                       shape_length_product(job, shape, 0, shape.rank), "cannot reshape %s to %s",
                       shape_text(job, source), shape_text(job, shape));
    return (Type){.element = operand(node, 0).element, .shape = shape};
}

static Type infer_size(Job *job, const Node *node)
{
    require_operands(job, node, node->op == OP_FIND_SIZE);
    if (node->op == OP_FIND_SIZE)
        REQUIRE(is_integer(operand(node, 0).element) && operand(node, 0).element != U64 &&
                    shape_count(operand(node, 0).shape) == 1,
                "a size must be one signed or narrow integer, not %s", type_text(job, operand(node, 0)));
    return (Type){.element = I64};
}

static void lengthen(Job *job, Shape *shape, int axis, const Length *more)
{
    shape_set_length(job, shape, axis, length_add(job, shape_length(job, *shape, axis), more));
}

static Type infer_pad(Job *job, const Node *node)
{
    require_operands(job, node, 2);
    Type result = operand(node, 0);
    require_alike(job, node, result.element, operand(node, 1).element);
    REQUIRE(shape_count(operand(node, 1).shape) == 1, "pad fills with one value, not %s",
            type_text(job, operand(node, 1)));
    for (int axis = 0; axis < result.shape.rank; axis++) {
        int64_t before = node->pad.before[axis];
        int64_t after = node->pad.after[axis];
        REQUIRE(min64(before, after) >= 0 && is_modest(max64(before, after)),
                "cannot pad by %" PRId64 " and %" PRId64, before, after);
        if (shape_open(&result.shape, axis))
            lengthen(job, &result.shape, axis, length_constant(job, before + after));
        else
            result.shape.dims[axis] += before + after;
    }
    return result;
}

static void require_axis(Job *job, Shape shape, int axis)
{
    REQUIRE(axis >= 0 && axis < shape.rank, "the shape %s has no axis %d", shape_text(job, shape), axis);
}

static Type infer_concat(Job *job, const Node *node)
{
    REQUIRE(node->input_count > 0, "concat needs an operand");
    Type result = operand(node, 0);
    int axis = node->concat_axis;
    require_axis(job, result.shape, axis);
    for (int i = 1; i < node->input_count; i++) {
        Shape part = operand(node, i).shape;
        Shape expected = result.shape;
        shape_copy_axis(&expected, axis, &part, axis);
        require_alike(job, node, result.element, operand(node, i).element);
        if (!shape_equal(expected, part))
            refuse_shapes(job, expected, part, "cannot join %s and %s along axis %d",
                          shape_text(job, operand(node, 0).shape), shape_text(job, part), axis);
        if (shape_open(&result.shape, axis) || shape_open(&part, axis))
            lengthen(job, &result.shape, axis, shape_length(job, part, axis));
        else
            result.shape.dims[axis] += part.dims[axis];
    }
    return result;
}

static void require_shared_axes(Job *job, Shape a, Shape b, int count)
{
    bool shared = count >= 0 && count <= a.rank && count <= b.rank;
    for (int axis = 0; shared && axis < count; axis++)
        shared = shape_axes_equal(&a, axis, &b, axis);
    if (!shared)
        refuse_shapes(job, a, b, "%s and %s do not share their first %d axes", shape_text(job, a),
                      shape_text(job, b), count);
}

static Type infer_gather(Job *job, const Node *node)
{
    require_operands(job, node, 2);
    Shape data = operand(node, 0).shape;
    Shape indices = operand(node, 1).shape;
    Gather gather = node->gather;
    require_kind(job, node, operand(node, 1).element, TAKES_INTEGERS);
    require_axis(job, data, gather.axis);
    require_shared_axes(job, data, indices, gather.batch_rank);
    REQUIRE(gather.batch_rank <= gather.axis, "gather's axis must come after its batch axes");
    Type result = operand(node, 0);
    result.shape.rank = gather.axis;
    shape_append_axes(job, &result.shape, indices, gather.batch_rank, indices.rank);
    shape_append_axes(job, &result.shape, data, gather.axis + 1, data.rank);
    REQUIRE(data.dims[gather.axis] || !shape_count(indices), "cannot gather from an empty axis");
    return result;
}

static Type infer_scatter(Job *job, const Node *node)
{
    require_operands(job, node, 3);
    Type data = operand(node, 0);
    Shape updates = data.shape;
    shape_copy_axis(&updates, 0, &node->inputs[1]->type.shape, 0);
    require_kind(job, node, operand(node, 1).element, TAKES_INTEGERS);
    require_alike(job, node, data.element, operand(node, 2).element);
    if (!data.shape.rank || operand(node, 1).shape.rank != 1 || !shape_equal(updates, operand(node, 2).shape))
        refuse_shapes(job, updates, operand(node, 2).shape,
                      "scatter needs a list of indices, and a row of updates for each");
    REQUIRE(node->scatter != REDUCE_ARGMIN && node->scatter != REDUCE_ARGMAX, "scatter cannot combine by %s",
            reduction_names[node->scatter]);
    if (node->scatter != REDUCE_REPLACE)
        require_kind(job, node, data.element, TAKES_NUMBERS);
    return data;
}

static Element reduced_element(Job *job, const Node *node, Reduction reduction)
{
    Element element = operand(node, 0).element;
    require_kind(job, node, element, TAKES_NUMBERS);
    REQUIRE(reduction != REDUCE_REPLACE, "only scatter can replace");
    if (reduction == REDUCE_ARGMIN || reduction == REDUCE_ARGMAX)
        return I64;
    Element result = declared_or(node, element);
    bool accumulates = reduction == REDUCE_SUM || reduction == REDUCE_PRODUCT;
    bool widens = is_float(element) ? result == F32 && element != F64
                                    : is_integer(result) && element_bits(result) > element_bits(element);
    REQUIRE(result == element || (accumulates && widens), "the %s of %s cannot be %s",
            reduction_names[reduction], element_name(job, element), element_name(job, result));
    return result;
}

static Type infer_reduce(Job *job, const Node *node)
{
    require_operands(job, node, 1);
    Reduce reduce = node->reduce;
    Type result = {.element = reduced_element(job, node, reduce.reduction), .shape = operand(node, 0).shape};
    bool finds_position = reduce.reduction == REDUCE_ARGMIN || reduce.reduction == REDUCE_ARGMAX;
    REQUIRE(!(reduce.axes >> result.shape.rank), "the shape %s has no axis %d", shape_text(job, result.shape),
            bit_length(reduce.axes) - 1);
    REQUIRE(!(finds_position || reduce.running) || __builtin_popcount(reduce.axes) == 1,
            "this reduction works along exactly one axis");
    REQUIRE(!(finds_position && reduce.running), "%s cannot be running", reduction_names[reduce.reduction]);
    for (int axis = 0; axis < result.shape.rank && !reduce.running; axis++)
        if (reduce.axes >> axis & 1)
            result.shape.dims[axis] = 1;
    return result;
}

static Shape slid_shape(Job *job, Shape shape, const Geometry *geometry)
{
    REQUIRE(geometry->rank >= 0 && geometry->rank <= MAX_SPATIAL_RANK && geometry->rank < shape.rank,
            "the shape %s cannot have %d spatial axes and channels", shape_text(job, shape), geometry->rank);
    Shape window = {0};
    for (int i = 0; i < geometry->rank; i++) {
        Slide slide = geometry->axes[i];
        REQUIRE(min64(slide.size, min64(slide.stride, slide.dilation)) > 0,
                "a window's size, stride and dilation must be positive");
        REQUIRE(min64(slide.before, slide.after) >= 0, "a window's padding cannot be negative");
        REQUIRE(is_modest(max64(max64(slide.size, slide.dilation), max64(slide.before, slide.after))) &&
                    is_modest(slide.stride) && is_modest(slide.size * slide.dilation),
                "a window passes the limit of %" PRId64 " elements", MAX_ELEMENTS);
        int axis = shape.rank - 1 - geometry->rank + i;
        if (shape_open(&shape, axis))
            shape_set_length(job, &shape, axis, slide_output_length(job, slide, shape.lengths[axis]));
        else
            shape.dims[axis] = slide_output_size(slide, shape.dims[axis]);
        shape_append(job, &window, slide.size);
    }
    shape_check(job, window);
    return shape;
}

static Type infer_window(Job *job, const Node *node)
{
    require_operands(job, node, 1);
    Reduction reduction = node->window.reduction;
    REQUIRE(reduction == REDUCE_SUM || reduction == REDUCE_MIN || reduction == REDUCE_MAX,
            "a window takes a sum, a min or a max");
    return (Type){.element = reduced_element(job, node, reduction),
                  .shape = slid_shape(job, operand(node, 0).shape, &node->window.geometry)};
}

static Element dot_element(Job *job, const Node *node)
{
    Element input = operand(node, 0).element;
    require_kind(job, node, input, TAKES_NUMBERS);
    Element result = declared_or(node, is_float(input) ? input : I32);
    if (is_float(input) || is_float(operand(node, 1).element)) {
        Element weights = operand(node, 1).element;
        if (input != F32 || (weights != F16 && weights != BF16))
            require_alike(job, node, input, weights);
        REQUIRE(!node->dot.input_zero, "a dot of floats has no zero point");
    } else {
        require_kind(job, node, operand(node, 1).element, TAKES_INTEGERS);
        REQUIRE(is_modest(node->dot.input_zero), "the zero point %" PRId64 " is too large",
                node->dot.input_zero);
    }
    REQUIRE(is_float(input) ? result == input || (result == F32 && input != F64)
                            : result == I32 || result == I64,
            "a dot of %s cannot give %s", element_name(job, input), element_name(job, result));
    return result;
}

static void require_depth(Job *job, Shape input, Shape weights, int64_t groups)
{
    if (!shape_open(&input, input.rank - 1) && !shape_open(&weights, weights.rank - 1) &&
        shape_channels(weights) * groups == shape_channels(input))
        return;
    const Length *given = shape_length(job, input, input.rank - 1);
    const Length *taken = length_times(job, shape_length(job, weights, weights.rank - 1), groups);
    if (given != taken)
        refuse_unequal(job, given, taken, "the input has %s channels, but the weights take %s",
                       length_text(job, given), length_text(job, taken));
}

static Type infer_dot(Job *job, const Node *node)
{
    if (node->input_count != 3)
        require_operands(job, node, 2);
    const Dot *dot = &node->dot;
    Shape input = operand(node, 0).shape;
    Shape weights = operand(node, 1).shape;
    require_shared_axes(job, input, weights, dot->batch_rank);
    int core_rank = dot->batch_rank + dot->geometry.rank;
    REQUIRE(weights.rank == core_rank + 2 && input.rank > core_rank,
            "weights of shape %s do not suit an input of shape %s with %d spatial axes",
            shape_text(job, weights), shape_text(job, input), dot->geometry.rank);
    Type result = {.element = dot_element(job, node), .shape = slid_shape(job, input, &dot->geometry)};
    int64_t outputs = weights.dims[dot->batch_rank];
    REQUIRE(dot->groups > 0 && is_modest(dot->groups) && outputs % dot->groups == 0,
            "%" PRId64 " outputs do not make %" PRId64 " groups", outputs, dot->groups);
    require_depth(job, input, weights, dot->groups);
    if (dot->groups > 1 || dot->geometry.rank) {
        require_fixed(job, weights, dot->batch_rank, "a convolution's channels");
        require_fixed(job, weights, weights.rank - 1, "a convolution's channels");
    }
    for (int i = 0; i < dot->geometry.rank; i++) {
        require_fixed(job, weights, dot->batch_rank + 1 + i, "a window");
        REQUIRE(dot->geometry.axes[i].size == weights.dims[dot->batch_rank + 1 + i],
                "the window's size differs from the weights'");
    }
    shape_copy_axis(&result.shape, result.shape.rank - 1, &weights, dot->batch_rank);
    Type bias = {.element = result.element, .shape = SHAPE(outputs)};
    if (node->input_count == 3)
        require_fixed(job, weights, dot->batch_rank, "the outputs of a dot with a bias");
    REQUIRE(node->input_count == 2 || type_equal(operand(node, 2), bias), "the bias must be %s, not %s",
            type_text(job, bias), type_text(job, operand(node, 2)));
    return result;
}

static Type infer_sort(Job *job, const Node *node)
{
    require_operands(job, node, 1);
    Type result = {.element = I64, .shape = operand(node, 0).shape};
    require_kind(job, node, operand(node, 0).element, TAKES_NUMBERS);
    REQUIRE(result.shape.rank && node->sort.count >= 0 && node->sort.count <= shape_channels(result.shape),
            "cannot take %" PRId64 " sorted elements from the last axis of %s", node->sort.count,
            shape_text(job, result.shape));
    const Length *open = shape_open(&result.shape, result.shape.rank - 1);
    if (open && node->sort.count > open->low && node->sort.count != length_room(open))
        refuse_open(job, open, "%s may have fewer than %" PRId64 " elements to sort",
                    shape_text(job, result.shape), node->sort.count);
    result.shape.dims[result.shape.rank - 1] = node->sort.count;
    return result;
}

static Type infer_decode(Job *job, const Node *node)
{
    require_operands(job, node, 1);
    Type bytes = operand(node, 0);
    const BlockFormat *format = node->format;
    REQUIRE(bytes.element == U8 && bytes.shape.rank && shape_channels(bytes.shape) % format->bytes == 0,
            "%s needs rows of u8 that are a multiple of %d long, not %s", format->name, format->bytes,
            type_text(job, bytes));
    require_fixed(job, bytes.shape, bytes.shape.rank - 1, "a row of blocks");
    Type result = {.element = F32, .shape = bytes.shape};
    result.shape.dims[result.shape.rank - 1] = shape_channels(bytes.shape) / format->bytes * format->weights;
    return result;
}

static Type infer_block_dot(const Node *node)
{
    Type result = {.element = F32, .shape = operand(node, 0).shape};
    result.shape.dims[result.shape.rank - 1] = operand(node, 1).shape.dims[0];
    return result;
}

static Type infer_block_rows(Job *job, const Node *node)
{
    Type result = {.element = F32, .shape = operand(node, 1).shape};
    shape_append(job, &result.shape,
                 shape_channels(operand(node, 0).shape) / node->format->bytes * node->format->weights);
    return result;
}

static void require_port(Job *job, const char *what, Port port, Type type)
{
    if (!type_equal(port.node->type, type))
        refuse_shapes(job, type.shape, port.node->type.shape,
                      "%s changes from %s to %s; types and shapes must be fixed", what, type_text(job, type),
                      type_text(job, port.node->type));
}

static void require_condition(Job *job, Type type)
{
    REQUIRE(type.element == BOOL && shape_count(type.shape) == 1, "a condition must be one bool, not %s",
            type_text(job, type));
}

static Type infer_loop(Job *job, const Node *node)
{
    const Graph *body = node->bodies[0];
    Loop loop = node->loop;
    REQUIRE(body && body->inputs.count == node->input_count + 1 && loop.carried_count >= loop.conditional &&
                loop.carried_count <= min64(node->input_count, body->outputs.count),
            "a loop's body does not match its operands");
    REQUIRE(loop.trips >= 0 && (loop.conditional || is_modest(loop.trips)),
            "a loop with no condition needs 0 to %" PRId64 " trips", MAX_ELEMENTS);
    REQUIRE(!loop.length || (loop.length->low >= 0 && loop.trips == length_room(loop.length) &&
                             !length_is_constant(loop.length)),
            "a loop's trips do not match their length");
    require_port(job, "the iteration", body->inputs.items[0], (Type){.element = I64});
    for (int i = 0; i < node->input_count; i++)
        require_port(job, "a loop's operand", body->inputs.items[i + 1], operand(node, i));
    for (int i = 0; i < loop.carried_count; i++)
        require_port(job, "a value carried by a loop", body->outputs.items[i], operand(node, i));
    if (loop.conditional) {
        require_condition(job, operand(node, 0));
        REQUIRE(body->outputs.count == loop.carried_count,
                "a loop that ends on a condition cannot stack values: their shape would depend on the data");
    }
    return no_value;
}

static Type infer_branch(Job *job, const Node *node)
{
    Graph *const *bodies = node->bodies;
    REQUIRE(bodies[0] && bodies[1] &&
                node->input_count == 1 + bodies[0]->inputs.count + bodies[1]->inputs.count,
            "a branch's bodies do not match its operands");
    require_condition(job, operand(node, 0));
    REQUIRE(bodies[0]->outputs.count == bodies[1]->outputs.count, "the branches give %d and %d results",
            bodies[0]->outputs.count, bodies[1]->outputs.count);
    for (int side = 0, next = 1; side < 2; side++)
        for (int i = 0; i < bodies[side]->inputs.count; i++)
            require_port(job, "a branch's operand", bodies[side]->inputs.items[i], operand(node, next++));
    for (int i = 0; i < bodies[0]->outputs.count; i++)
        require_port(job, "between the branches, a result", bodies[1]->outputs.items[i],
                     bodies[0]->outputs.items[i].node->type);
    return no_value;
}

int node_result_count(const Node *node)
{
    return node->op == OP_CALL ? node->call.result_count
           : node->bodies[0]   ? node->bodies[0]->outputs.count
                               : 0;
}

static Type infer_result(Job *job, const Node *node)
{
    require_operands(job, node, 1);
    const Node *source = node->inputs[0];
    int index = node->result_index;
    REQUIRE(index >= 0 && index < node_result_count(source), "the %s has no result %d", title(source), index);
    if (source->op == OP_CALL)
        return source->call.results[index];
    Type each = source->bodies[0]->outputs.items[index].node->type;
    if (source->op == OP_BRANCH || index < source->loop.carried_count)
        return each;
    Type stacked = {.element = each.element, .shape = SHAPE(source->loop.trips)};
    stacked.shape.lengths[0] = source->loop.length;
    shape_append_axes(job, &stacked.shape, each.shape, 0, each.shape.rank);
    return stacked;
}

static Type infer_call(Job *job, const Node *node)
{
    const Length *open = node_any_open(node);
    for (int i = 0; i < node->call.result_count && !open; i++)
        open = shape_any_open(node->call.results[i].shape);
    if (open)
        refuse_open(job, open, "the C function '%s' cannot take an open size", node->call.symbol);
    int updated = node->call.updated_count;
    REQUIRE(updated >= 0 && updated <= node->input_count && updated <= node->call.result_count,
            "'%s' has too few operands or results to update %d", node->call.symbol, updated);
    for (int i = node->call.result_count - updated; i < node->call.result_count; i++) {
        Type old = call_updated_operand(node, i)->type;
        REQUIRE(type_equal(old, node->call.results[i]), "'%s' cannot update %s to %s", node->call.symbol,
                type_text(job, old), type_text(job, node->call.results[i]));
    }
    return no_value;
}

static Type infer_unchecked(Job *job, const Node *node)
{
    switch (node->op) {
    case OP_CONST: return node->constant->type;
    case OP_MAP: return infer_map(job, node);
    case OP_VIEW: return infer_view(job, node);
    case OP_RESHAPE: return infer_reshape(job, node);
    case OP_SIZE:
    case OP_FIND_SIZE: return infer_size(job, node);
    case OP_PAD: return infer_pad(job, node);
    case OP_CONCAT: return infer_concat(job, node);
    case OP_GATHER: return infer_gather(job, node);
    case OP_SCATTER: return infer_scatter(job, node);
    case OP_REDUCE: return infer_reduce(job, node);
    case OP_WINDOW: return infer_window(job, node);
    case OP_DOT: return infer_dot(job, node);
    case OP_TREES: return infer_trees(job, node);
    case OP_SORT: return infer_sort(job, node);
    case OP_DECODE: return infer_decode(job, node);
    case OP_BLOCK_DOT: return infer_block_dot(node);
    case OP_BLOCK_ROWS: return infer_block_rows(job, node);
    case OP_LOOP: return infer_loop(job, node);
    case OP_BRANCH: return infer_branch(job, node);
    case OP_CALL: return infer_call(job, node);
    case OP_RESULT: return infer_result(job, node);
    default: return node->type;
    }
}

Type infer_type(Job *job, const Node *node)
{
    Type type = infer_unchecked(job, node);
    shape_check_within(job, type.shape, element_limit(node));
    for (int axis = 0; axis < MAX_RANK; axis++)
        type.shape.lengths[axis] = axis < type.shape.rank ? shape_open(&type.shape, axis) : NULL;
    type.quantization = node->type.quantization;
    return type;
}
