/* Short f32 graphs where a fast method is likely to be a wrong one. They are short so that the bounds on
 * their errors stay tight. */
#include "generate.h"

#include "ops/common.h"
#include "ops/normalization.h"

#include <inttypes.h>
#include <math.h>

static Node *reals_between(Generator *generator, Shape shape, double low, double high)
{
    Tensor *values = tensor_new(generator->graph->job, F32, shape);
    for (int64_t i = 0; i < tensor_count(values); i++)
        tensor_set_real(values, i, real_between(&generator->dice, low, high));
    return build_const(generator->graph, values);
}

static Node *image(Generator *generator, int64_t height, int64_t width, int64_t channels)
{
    return random_input(generator, F32, SHAPE(1, height, width, channels)).node;
}

static Node *convolve(Generator *generator, Node *x, int64_t size, int64_t groups, int64_t outputs)
{
    Graph *graph = generator->graph;
    Dice *dice = &generator->dice;
    Shape shape = SHAPE(outputs, size, size, shape_channels(x->type.shape) / groups);
    double reach = 1.5 / sqrt((double)shape_product(shape, 1, shape.rank));
    Node *weights = reals_between(generator, shape, -reach, reach);
    if (one_in(dice, 6))
        weights = build_cast(graph, weights, one_in(dice, 2) ? F16 : BF16);
    Slide slide = {size, 1, 1, ANY_OF(dice, 0, size / 2, size / 2), size / 2};
    Node *bias = one_in(dice, 3) ? NULL : reals_between(generator, SHAPE(outputs), -1, 1);
    Node *y =
        build_dot(graph, x, weights, bias, (Dot){.geometry = {2, {slide, slide}}, .groups = groups}, F32);
    return one_in(dice, 3) ? build_clamp(graph, y, 0, INFINITY) : y;
}

/* Large enough for Winograd's method. */
static Node *tiled_convolution(Generator *generator)
{
    Dice *dice = &generator->dice;
    int64_t height = between(dice, 4, 12);
    int64_t width = between(dice, 6, 13);
    Node *x = image(generator, height, width, ANY_OF(dice, 8, 12, 16, 16, 19));
    return convolve(generator, x, 3, 1, ANY_OF(dice, 8, 16, 16, 21));
}

/* Several groups share a vector. */
static Node *small_groups(Generator *generator)
{
    Dice *dice = &generator->dice;
    int64_t groups = ANY_OF(dice, 2, 3, 4, 6, 8, 16);
    int64_t side = between(dice, 1, 7);
    Node *x = image(generator, side, side + 1, groups * between(dice, 2, 4));
    int64_t size = ANY_OF(dice, 1, 3);
    return convolve(generator, x, size, groups, groups * between(dice, 1, 4));
}

/* Several pixels share a vector. */
static Node *few_outputs(Generator *generator)
{
    Dice *dice = &generator->dice;
    int64_t height = between(dice, 3, 7);
    int64_t width = between(dice, 8, 40);
    Node *x = image(generator, height, width, between(dice, 1, 4));
    int64_t size = between(dice, 2, 5);
    return convolve(generator, x, size, 1, between(dice, 1, 8));
}

static Node *upsampled_convolution(Generator *generator)
{
    Dice *dice = &generator->dice;
    int64_t side = between(dice, 3, 6);
    Node *x = image(generator, side, side + 1, between(dice, 1, 5));
    int64_t factor = between(dice, 2, 3);
    x = op_repeat(generator->graph, x, (int64_t[]){1, factor, factor, 1});
    int64_t size = between(dice, 2, 4);
    return convolve(generator, x, size, 1, between(dice, 1, 9));
}

static Node *long_sum(Generator *generator)
{
    Graph *graph = generator->graph;
    Dice *dice = &generator->dice;
    int64_t width = ANY_OF(dice, 1, 1, 2, 3, 9);
    int64_t length = between(dice, 5000, 40000) / (width > 3 ? 3 : 1);
    int axis = one_in(dice, 2);
    Node *x = random_input(generator, F32, axis ? SHAPE(width, length) : SHAPE(length, width)).node;
    Node *sums;
    if (one_in(dice, 2))
        sums = build_reduce(graph, x, REDUCE_SUM, 1U << axis, NO_ELEMENT);
    else if (one_in(dice, 2))
        sums = build_running(graph, x, REDUCE_SUM, axis);
    else if (axis)
        sums = build_dot(graph, x, reals_between(generator, SHAPE(2, length), 0.5, one_in(dice, 2) ? 0.5 : 1),
                         NULL, (Dot){.groups = 1}, F32);
    else
        sums = build_window(graph, x, REDUCE_SUM, (Geometry){1, {{length / 2, length / 3, 1, 0, 0}}},
                            NO_ELEMENT);
    return build_with_number(graph, FN_DIV, sums, (double)length);
}

/* The level of some readings is removed exactly, and what is left goes on. */
static Node *large_readings(Generator *generator)
{
    Graph *graph = generator->graph;
    Dice *dice = &generator->dice;
    int64_t count = between(dice, 3, 12);
    Node *x = random_input(generator, F32, SHAPE(between(dice, 1, 5), count)).node;
    if (one_in(dice, 3)) {
        x = build_with_number(graph, FN_SUB, x, LEVEL);
        return build_dot(graph, x, reals_between(generator, SHAPE(3, count), -1e-4, 1e-4), NULL,
                         (Dot){.groups = 1}, F32);
    }
    Tensor *steps = tensor_new(graph->job, F32, SHAPE(count - 1, count));
    for (int64_t row = 0; row < count - 1; row++) {
        tensor_set_real(steps, row * count + row, -1);
        tensor_set_real(steps, row * count + row + 1, 1);
    }
    x = build_dot(graph, x, build_const(graph, steps), NULL, (Dot){.groups = 1}, F32);
    if (one_in(dice, 2))
        return build_dot(graph, x, reals_between(generator, SHAPE(2, count - 1), -1, 1), NULL,
                         (Dot){.groups = 1}, F32);
    Node *constants = reals_between(generator, SHAPE(count - 1), -1, 1);
    return build_binary(graph, one_in(dice, 2) ? FN_MUL : FN_ADD, x, constants);
}

static void add_flat_norm(Generator *generator)
{
    Graph *graph = generator->graph;
    Dice *dice = &generator->dice;
    int64_t rows = between(dice, 3, 30);
    Type type = {.element = F32, .shape = SHAPE(2, rows, 3 * between(dice, 1, 130))};
    Node *x = graph_add_input(graph, format(graph->job, "%c%" PRIu64, FLAT_INPUT, generator->seed), type);
    Norm norm = {.epsilon = 1e-12};
    Node *y = one_in(dice, 3) ? op_group_norm(graph, x, 3, norm)
                              : op_layer_norm(graph, x, 2 * (unsigned)between(dice, 1, 3), norm);
    graph_add_output(graph, format(graph->job, "%c%" PRIu64, PRECISION_ZERO, generator->seed), y);
}

void generate_stress(Generator *generator)
{
    static Node *(*const kinds[])(Generator *) = {tiled_convolution, tiled_convolution,     small_groups,
                                                  few_outputs,       upsampled_convolution, long_sum,
                                                  long_sum,          large_readings};
    generator->real = F32;
    int64_t kind = between(&generator->dice, 0, COUNT_OF(kinds));
    if (kind == COUNT_OF(kinds))
        add_flat_norm(generator);
    else
        keep_value(generator, (Value){.node = kinds[kind](generator)});
}
