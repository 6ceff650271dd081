/* Each step applies a random primitive to an earlier value. */
#include "generate.h"

#include "ir/view.h"
#include "ops/rearrange.h"
#include "support/numbers.h"

#include <math.h>

enum { MOST_ELEMENTS = 3000 };

Element random_element(Generator *generator)
{
    Dice *dice = &generator->dice;
    if (one_in(dice, 3))
        return generator->real;
    if (one_in(dice, 10))
        return integer_element(one_in(dice, 2), (int)between(dice, 1, 64));
    return (Element)ANY_OF(dice, I8, I8, I8, U8, U8, I16, I32, I32, I64, U16, U32, U64, I4, BOOL);
}

static int64_t random_size(Dice *dice)
{
    return one_in(dice, 60) ? 0 : one_in(dice, 5) ? between(dice, 8, 37) : between(dice, 1, 6);
}

static Shape random_shape(Dice *dice)
{
    Shape shape = {.rank = (int)ANY_OF(dice, 0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5)};
    for (int axis = shape.rank - 1; axis >= 0; axis--)
        shape.dims[axis] =
            shape_product(shape, axis + 1, shape.rank) > 40 ? between(dice, 1, 2) : random_size(dice);
    return shape;
}

Value derived(Node *node, Value a, Value b)
{
    return (Value){node, fmax(a.size, b.size), a.is_rounded || b.is_rounded, a.jumps || b.jumps};
}

Value operand_like(Generator *generator, Element element, Shape shape, bool may_broadcast)
{
    Dice *dice = &generator->dice;
    for (int i = generator->values.count - 1; i >= 0; i--) {
        Value value = generator->values.items[i];
        if (type_equal(value.node->type, (Type){.element = element, .shape = shape}) && one_in(dice, 4))
            return value;
    }
    int first = may_broadcast ? (int)between(dice, 0, shape.rank) : 0;
    Shape smaller = {.rank = shape.rank - first};
    for (int axis = 0; axis < smaller.rank; axis++)
        smaller.dims[axis] = may_broadcast && one_in(dice, 4) ? 1 : shape.dims[first + axis];
    if (one_in(dice, 4))
        return random_input(generator, element, smaller);
    Node *constant =
        one_in(dice, 5)
            ? build_broadcast(generator->graph,
                              build_integer(generator->graph, element, between(dice, -1, 2)), smaller)
            : random_constant(generator, element, smaller, 2);
    return (Value){.node = constant, .size = 2};
}

static int random_axis(Generator *generator, Value x)
{
    if (!x.node->type.shape.rank)
        refuse(generator->graph->job, "a scalar has no axis");
    return (int)between(&generator->dice, 0, x.node->type.shape.rank - 1);
}

static Value transposition(Generator *generator, Value x)
{
    int from = random_axis(generator, x);
    return derived(build_move_axis(generator->graph, x.node, from, random_axis(generator, x)), x, x);
}

static Value slice(Generator *generator, Value x)
{
    Dice *dice = &generator->dice;
    int axis = random_axis(generator, x);
    int64_t size = x.node->type.shape.dims[axis];
    int64_t step = ANY_OF(dice, 1, 1, 1, 2, 3, -1, -2);
    int64_t start = size ? between(dice, 0, size - 1) : 0;
    int64_t most = 1 + (step > 0 ? (size - 1 - start) / step : start / -step);
    int64_t count = one_in(dice, 2) ? most : between(dice, !one_in(dice, 8), max64(most, 1));
    return derived(build_slice(generator->graph, x.node, axis, start, count, step), x, x);
}

/* Two views that differ in their offsets alone, as a split makes them. */
static Value halves(Generator *generator, Value x)
{
    int axis = random_axis(generator, x);
    int64_t half = x.node->type.shape.dims[axis] / 2;
    keep_value(generator, derived(build_slice(generator->graph, x.node, axis, 0, half, 1), x, x));
    return derived(build_slice(generator->graph, x.node, axis, half, half, 1), x, x);
}

static Value reshape(Generator *generator, Value x)
{
    int64_t left = shape_count(x.node->type.shape);
    Shape shape = {.rank = (int)between(&generator->dice, 1, 4)};
    for (int axis = shape.rank - 1; axis >= 0; left /= max64(shape.dims[axis--], 1))
        for (shape.dims[axis] = axis ? between(&generator->dice, 1, 16) : left;
             axis && left % shape.dims[axis];)
            shape.dims[axis]--;
    return derived(build_reshape(generator->graph, x.node, shape), x, x);
}

/* Any strides that stay inside: they may overlap, repeat and run backward. */
static Value strided_view(Generator *generator, Value x)
{
    Dice *dice = &generator->dice;
    Shape shape = random_shape(dice);
    View view = {0};
    int64_t room = shape_count(x.node->type.shape) - 1;
    for (int axis = 0; axis < shape.rank && room > 0; axis++) {
        int64_t reach = max64(shape.dims[axis] - 1, 1);
        int64_t stride = one_in(dice, 4) ? 0 : between(dice, 0, room / reach);
        room -= stride * reach;
        view.strides[axis] = one_in(dice, 5) ? -stride : stride;
        view.offset += view.strides[axis] < 0 ? stride * reach : 0;
    }
    view.offset += between(dice, 0, max64(room, 0));
    return derived(build_view(generator->graph, x.node, shape, view), x, x);
}

static Value padding(Generator *generator, Value x)
{
    Pad pad = {0};
    for (int axis = 0; axis < x.node->type.shape.rank; axis++) {
        pad.before[axis] = ANY_OF(&generator->dice, 0, 0, 0, 1, 2);
        pad.after[axis] = ANY_OF(&generator->dice, 0, 0, 0, 1, 3);
    }
    Value value = operand_like(generator, x.node->type.element, SCALAR_SHAPE, false);
    return derived(build_pad(generator->graph, x.node, value.node, pad), x, value);
}

static Value join(Generator *generator, Value x)
{
    Dice *dice = &generator->dice;
    int axis = random_axis(generator, x);
    int count = (int)between(dice, 1, 3);
    int64_t place = between(dice, 0, count - 1);
    Node *parts[3];
    for (int k = 0; k < count; k++) {
        Shape shape = x.node->type.shape;
        shape.dims[axis] = one_in(dice, 2) ? shape.dims[axis] : between(dice, 0, 3);
        Value part = k == place ? x : operand_like(generator, x.node->type.element, shape, false);
        parts[k] = part.node;
        x = derived(x.node, x, part);
    }
    return derived(build_concat(generator->graph, parts, count, axis), x, x);
}

static Value random_indices(Generator *generator, Shape shape)
{
    return operand_like(generator, (Element)ANY_OF(&generator->dice, I4, I4, I8, I32, I64, U8), shape, false);
}

static Value gathering(Generator *generator, Value x)
{
    Dice *dice = &generator->dice;
    int axis = random_axis(generator, x);
    Shape shape = x.node->type.shape;
    int batch_rank = shape.rank = one_in(dice, 3) ? (int)between(dice, 0, axis) : 0;
    for (int64_t left = between(dice, 0, 2); left > 0; left--)
        shape_append(generator->graph->job, &shape, between(dice, 1, 4));
    Value indices = random_indices(generator, shape);
    return derived(build_gather(generator->graph, x.node, indices.node, axis, batch_rank), x, indices);
}

static Value combined(Node *node, Value x, Reduction reduction, int64_t terms)
{
    Value result = derived(node, x, x);
    if (is_float(x.node->type.element) && reduction_accumulates(reduction)) {
        result.size = reduction == REDUCE_SUM ? x.size * (double)terms : 1;
        result.is_rounded = true;
    }
    if (is_float(x.node->type.element) && reduction_finds_position(reduction))
        result.jumps = true;
    return result;
}

static Value scattering(Generator *generator, Value x)
{
    Shape shape = x.node->type.shape;
    shape.dims[0] = between(&generator->dice, 0, 4);
    Value indices = random_indices(generator, SHAPE(shape.dims[0]));
    Value updates = operand_like(generator, x.node->type.element, shape, false);
    Reduction reduction =
        (Reduction)ANY_OF(&generator->dice, REDUCE_REPLACE, REDUCE_REPLACE, REDUCE_SUM, REDUCE_MIN,
                          REDUCE_MAX, is_float(x.node->type.element) ? REDUCE_SUM : REDUCE_PRODUCT);
    Node *node = build_scatter(generator->graph, x.node, indices.node, updates.node, reduction);
    return combined(node, derived(x.node, derived(x.node, x, indices), updates), reduction, 3);
}

static Element sum_element(Generator *generator, Value x, Reduction reduction)
{
    if (!reduction_accumulates(reduction) || is_float(x.node->type.element))
        return NO_ELEMENT;
    return (Element)(element_bits(x.node->type.element) < 32 ? ANY_OF(&generator->dice, I32, I32, I64, I16)
                                                             : NO_ELEMENT);
}

static Value reduction(Generator *generator, Value x)
{
    Dice *dice = &generator->dice;
    Graph *graph = generator->graph;
    Reduction kind = one_in(dice, 3) ? REDUCE_SUM
                                     : (Reduction)ANY_OF(dice, REDUCE_SUM, REDUCE_PRODUCT, REDUCE_MIN,
                                                         REDUCE_MAX, REDUCE_ARGMIN, REDUCE_ARGMAX);
    int axis = random_axis(generator, x);
    if (kind == REDUCE_PRODUCT && is_float(x.node->type.element))
        x.node = build_clamp(graph, x.node, -1, 1);
    if (!reduction_finds_position(kind) && one_in(dice, 4))
        return combined(build_running(graph, x.node, kind, axis), x, kind, x.node->type.shape.dims[axis]);
    unsigned axes = 1U << axis;
    if (!reduction_finds_position(kind) && one_in(dice, 2))
        axes = (unsigned)between(dice, 0, (1 << x.node->type.shape.rank) - 1);
    Node *node = build_reduce(graph, x.node, kind, axes, sum_element(generator, x, kind));
    return combined(node, x, kind, shape_count(x.node->type.shape) / max64(shape_count(node->type.shape), 1));
}

static Value window(Generator *generator, Value x)
{
    Reduction kind = (Reduction)ANY_OF(&generator->dice, REDUCE_SUM, REDUCE_MIN, REDUCE_MAX);
    int rank = (int)min64(random_axis(generator, x), MAX_SPATIAL_RANK);
    Geometry geometry = random_geometry(&generator->dice, rank, x.node->type.shape);
    Node *node = build_window(generator->graph, x.node, kind, geometry, sum_element(generator, x, kind));
    return combined(node, x, kind, geometry_tap_count(&geometry));
}

static Value product(Generator *generator, Value x)
{
    Dice *dice = &generator->dice;
    Job *job = generator->graph->job;
    Shape input = x.node->type.shape;
    Element element = x.node->type.element;
    int rank = (int)min64(random_axis(generator, x), MAX_SPATIAL_RANK);
    Dot dot = {.geometry = random_geometry(dice, rank, input),
               .groups = ANY_OF(dice, 1, 1, 2, 3, shape_channels(input))};
    dot.groups = dot.groups && shape_channels(input) % dot.groups == 0 ? dot.groups : 1;
    dot.batch_rank = one_in(dice, 3) ? (int)between(dice, 0, input.rank - 1 - rank) : 0;
    dot.input_zero = is_float(element) || one_in(dice, 2) ? 0 : between(dice, -130, 260);
    Shape shape = input;
    shape.rank = dot.batch_rank;
    int64_t outputs = dot.groups * (dot.groups > 3 ? between(dice, 1, 2) : random_size(dice));
    shape_append(job, &shape, outputs);
    for (int i = 0; i < rank; i++)
        shape_append(job, &shape, dot.geometry.axes[i].size);
    shape_append(job, &shape, shape_channels(input) / dot.groups);
    Element sum = is_float(element) ? element : one_in(dice, 4) ? I64 : I32;
    Value weights =
        operand_like(generator, is_float(element) ? element : (Element)ANY_OF(dice, I8, I8, I8, U8, I4, I16),
                     shape, false);
    Value bias = one_in(dice, 2) ? operand_like(generator, sum, SHAPE(outputs), false) : (Value){0};
    Node *node = build_dot(generator->graph, x.node, weights.node, bias.node, dot, sum);
    x.size = x.size * weights.size + bias.size;
    return combined(node, derived(x.node, derived(x.node, x, weights), bias), REDUCE_SUM,
                    1 + shape_product(shape, dot.batch_rank + 1, shape.rank) / 2);
}

static Value sorting(Generator *generator, Value x)
{
    int64_t count = between(&generator->dice, 0, shape_channels(x.node->type.shape));
    return combined(build_sort(generator->graph, x.node, count, one_in(&generator->dice, 2)), x,
                    REDUCE_ARGMAX, 0);
}

/* Keeps floats finite and near 1, and refuses a threshold on a value whose last bits are not defined. */
static Value tamed(Generator *generator, Value value)
{
    Graph *graph = generator->graph;
    Node *node = value.node;
    bool is_real = is_float(node->type.element);
    bool is_threshold = node_is_map(node, FN_ROUND) || node_is_map(node, FN_REM) || !is_real;
    if (shape_count(node->type.shape) > MOST_ELEMENTS || (value.is_rounded && is_threshold))
        refuse(graph->job, "unsuitable");
    if (is_real && value.size > 6)
        value = (Value){build_with_number(graph, FN_MUL, node, 2 / value.size), 2, true, value.jumps};
    if (is_real && (node->op == OP_WINDOW || node->op == OP_REDUCE))
        value.node = build_clamp(graph, value.node, -4, 4);
    return value;
}

static void take_step(void *argument)
{
    static Value (*const steps[])(Generator *, Value) = {
        transposition, halves,    slice,      reshape,     strided_view,  padding,
        join,          gathering, scattering, reduction,   reduction,     window,
        product,       product,   sorting,    random_loop, random_branch, random_state};
    Generator *generator = argument;
    Dice *dice = &generator->dice;
    int count = generator->values.count;
    Value x = generator->values.items[one_in(dice, 3) ? between(dice, 0, count - 1) : count - 1];
    Value (*step)(Generator *, Value) =
        one_in(dice, 2) ? random_map : steps[between(dice, 0, COUNT_OF(steps) - 1)];
    for (int64_t repeats = ANY_OF(dice, 1, 1, 1, 1, 2); repeats > 0;
         repeats--) /* twins tempt passes to merge them */
        keep_value(generator, tamed(generator, step(generator, x)));
}

void generate_primitives(Generator *generator, int steps)
{
    if (!generator->values.count) {
        Element element = random_element(generator);
        keep_value(generator, random_input(generator, element, random_shape(&generator->dice)));
    }
    for (int step = 0; step < steps; step++) {
        Graph *graph = generator->graph;
        int values = generator->values.count;
        if (attempt(graph->job, take_step, generator)) {
            generator->graph = graph;
            generator->values.count = values;
        }
    }
}

static void take_shared_step(void *argument)
{
    Generator *generator = argument;
    Dice *dice = &generator->dice;
    Value x = generator->values.items[between(dice, 0, generator->values.count - 1)];
    Value shared = tamed(generator, random_map(generator, x));
    int count = generator->values.count;
    for (int64_t results = between(dice, 2, 4); results > 0; results--)
        keep_value(generator, tamed(generator, random_map(generator, shared)));
    Value first = generator->values.items[count];
    Value last = generator->values.items[generator->values.count - 1];
    if (one_in(dice, 2) && first.node->type.shape.rank && type_equal(first.node->type, last.node->type)) {
        int axis = (int)between(dice, 0, first.node->type.shape.rank - 1);
        Node *parts[] = {first.node, op_reverse(generator->graph, last.node, axis)};
        keep_value(generator,
                   tamed(generator, derived(build_concat(generator->graph, parts, 2, axis), first, last)));
    }
}

void generate_siblings(Generator *generator)
{
    generate_primitives(generator, (int)between(&generator->dice, 0, 2));
    for (int64_t rounds = between(&generator->dice, 2, 4); rounds > 0; rounds--) {
        attempt(generator->graph->job, take_shared_step, generator);
        generate_primitives(generator, (int)between(&generator->dice, 0, 3));
    }
}
