/* Chains of convolutions, pools, residual adds and matrix products, in floats or in quantized integers. */
#include "generate.h"

#include "support/numbers.h"

#include <math.h>

enum { MOST_MACS = 400000 };

typedef struct Network {
    Generator *generator;
    Graph *graph;
    Dice *dice;
    Element element; /* of the activations */
    Node *x;
    int64_t zero; /* x's zero point */
} Network;

static int64_t random_channels(Dice *dice)
{
    return one_in(dice, 2) ? ANY_OF(dice, 4, 8, 16, 16, 24, 32, 48, 64, 80) : between(dice, 1, 70);
}

static int64_t random_zero(const Network *network)
{
    Element element = network->element;
    if (is_float(element) || element_bits(element) > 8)
        return 0;
    return one_in(network->dice, 2) ? element_min(element)
                                    : between(network->dice, element_min(element), element_max(element));
}

/* Rescales sums of about `size`, mostly to fill the codes, but at times by far too much or too little. */
static void requantize(Network *network, Node *sums, double size)
{
    Dice *dice = network->dice;
    Shape shape = one_in(dice, 3) ? SCALAR_SHAPE : SHAPE(shape_channels(sums->type.shape));
    Tensor *multipliers = tensor_new(network->graph->job, I32, shape);
    Tensor *shifts = tensor_new(network->graph->job, I32, shape);
    bool is_wild = one_in(dice, 5);
    int64_t usual = 32 + ilogb(size) - element_bits(network->element);
    for (int64_t i = 0; i < tensor_count(shifts); i++) {
        bool is_extreme = is_wild && one_in(dice, 3);
        tensor_set_integer(multipliers, i,
                           is_extreme ? ANY_OF(dice, 0, 1, 1 << 30, INT32_MAX)
                                      : between(dice, 1 << 30, INT32_MAX));
        tensor_set_integer(shifts, i,
                           is_extreme ? between(dice, 0, 62) : clamp64(usual + between(dice, -1, 1), 0, 62));
    }
    network->zero = random_zero(network);
    Rounding rounding = (Rounding)ANY_OF(dice, ROUND_TWICE, ROUND_TWICE, ROUND_TWICE, ROUND_HALF_EVEN,
                                         ROUND_HALF_UP, ROUND_HALF_AWAY);
    Codes codes = random_codes(dice, network->element, rounding);
    if (one_in(dice, 2))
        codes.low = min64(network->zero, codes.high);
    Node *multiplier = build_const(network->graph, multipliers);
    Node *shift = build_const(network->graph, shifts);
    network->x = build_rescale(network->graph, sums, multiplier, shift,
                               build_integer(network->graph, I32, network->zero), codes);
}

static Node *per_channel(const Network *network, Node *x, Function function, double low, double high)
{
    Shape shape = one_in(network->dice, 4) ? SCALAR_SHAPE : SHAPE(shape_channels(x->type.shape));
    Tensor *values = tensor_new(network->graph->job, x->type.element, shape);
    for (int64_t i = 0; i < tensor_count(values); i++)
        tensor_set_real(values, i, real_between(network->dice, low, high));
    return build_binary(network->graph, function, x, build_const(network->graph, values));
}

static Node *normalized(const Network *network, Node *x)
{
    x = per_channel(network, per_channel(network, x, FN_SUB, -1, 1), FN_DIV, 0.8, 2);
    return per_channel(network, per_channel(network, x, FN_MUL, -1.5, 1.5), FN_ADD, -1, 1);
}

static Node *activated(const Network *network, Node *x)
{
    Graph *graph = network->graph;
    switch (between(network->dice, 0, 7)) {
    case 0: return build_clamp(graph, x, 0, 1.5);
    case 1: return build_unary(graph, FN_TANH, x);
    case 2: return build_binary(graph, FN_MUL, x, build_unary(graph, FN_SIGMOID, x));
    case 3: return build_binary(graph, FN_MAX, x, build_with_number(graph, FN_MUL, x, 0.125));
    case 4:
    case 5: return build_clamp(graph, x, 0, INFINITY);
    default: return x;
    }
}

/* Trained networks have rows and columns of zeros, which make channels constant or unread. */
static Node *random_weights(const Network *network, Shape shape, int batch_rank)
{
    Dice *dice = network->dice;
    int64_t row_size = shape_product(shape, batch_rank + 1, shape.rank);
    bool is_coded = !is_float(network->element) || one_in(dice, 8);
    Element codes = (Element)ANY_OF(dice, I8, I8, I8, I8, I8, I4, KIND_SIGNED | 2);
    Tensor *weights = random_tensor(network->graph->job, dice, is_coded ? codes : network->element, shape,
                                    1.5 / sqrt((double)row_size));
    uint64_t dead_rows = one_in(dice, 2) ? roll(dice) & (one_in(dice, 2) ? roll(dice) : UINT64_MAX) : 0;
    uint64_t dead_columns = one_in(dice, 4) && shape_channels(shape) > 1 ? roll(dice) : 0;
    for (int64_t i = 0; i < tensor_count(weights); i++)
        if ((dead_rows >> (i / row_size % 64) | dead_columns >> (i % shape_channels(shape) % 64)) & 1)
            tensor_set_integer(weights, i, 0);
    Node *node = build_const(network->graph, weights);
    if (!is_coded || !is_float(network->element))
        return node;
    for (int axis = batch_rank + 1; axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    double step = 1 / sqrt((double)row_size) / (double)-element_min(codes);
    Node *scales = random_constant(network->generator, network->element, shape, step);
    return build_dequantize(network->graph, node, scales,
                            build_integer(network->graph, codes, between(dice, -1, 1)));
}

static Node *random_bias(const Network *network, Element element, int64_t outputs, double size)
{
    if (is_float(element))
        return random_constant(network->generator, element, SHAPE(outputs), 1);
    Tensor *bias = tensor_new(network->graph->job, element, SHAPE(outputs));
    int64_t reach = ANY_OF(network->dice, 1, (int64_t)size, (int64_t)size, (int64_t)size);
    for (int64_t i = 0; i < outputs; i++)
        tensor_set_integer(bias, i,
                           one_in(network->dice, 40) ? ANY_OF(network->dice, -(1 << 30), 1 << 30)
                                                     : between(network->dice, -reach, reach));
    return build_const(network->graph, bias);
}

static void finish_dot(Network *network, Node *weights, Dot dot)
{
    Dice *dice = network->dice;
    Shape shape = weights->type.shape;
    bool is_real = is_float(network->element);
    Element sum = is_real ? network->element : element_bits(network->element) > 8 ? I64 : I32;
    double size = ldexp(sqrt((double)shape_product(shape, dot.batch_rank + 1, shape.rank)),
                        element_bits(network->element) + element_bits(weights->type.element) - 3);
    dot.input_zero = network->zero;
    Node *bias = one_in(dice, 5) ? NULL : random_bias(network, sum, shape.dims[dot.batch_rank], size);
    bool adds_after = bias && one_in(dice, 2);
    Node *y = build_dot(network->graph, network->x, weights, adds_after ? NULL : bias, dot, sum);
    y = adds_after ? build_binary(network->graph, FN_ADD, y, bias) : y;
    if (is_real)
        network->x = activated(network, one_in(dice, 4) ? normalized(network, y) : y);
    else
        requantize(network, y, size);
}

static int spatial_rank(const Network *network)
{
    return network->x->type.shape.rank - 2;
}

static void add_convolution(Network *network, Geometry geometry, int64_t groups, int64_t outputs)
{
    Shape input = network->x->type.shape;
    int64_t work = shape_count(input) / groups * geometry_tap_count(&geometry);
    Shape shape = SHAPE(groups * clamp64(MOST_MACS / work / groups, 1, outputs / groups));
    for (int i = 0; i < geometry.rank; i++)
        shape_append(network->graph->job, &shape, geometry.axes[i].size);
    shape_append(network->graph->job, &shape, shape_channels(input) / groups);
    finish_dot(network, random_weights(network, shape, 0), (Dot){.geometry = geometry, .groups = groups});
}

static Geometry any_geometry(const Network *network)
{
    return random_geometry(network->dice, spatial_rank(network), network->x->type.shape);
}

static Geometry same_geometry(const Network *network, int64_t size)
{
    Geometry geometry = {.rank = spatial_rank(network)};
    for (int i = 0; i < geometry.rank; i++)
        geometry.axes[i] = (Slide){size, 1, 1, size / 2, size / 2};
    return geometry;
}

static void convolution(Network *network)
{
    Geometry geometry = any_geometry(network);
    int64_t groups = one_in(network->dice, 6) && shape_channels(network->x->type.shape) % 2 == 0 ? 2 : 1;
    add_convolution(network, geometry, groups, groups * random_channels(network->dice));
}

static void pointwise(Network *network)
{
    add_convolution(network, same_geometry(network, 1), 1, random_channels(network->dice));
}

static void depthwise(Network *network)
{
    int64_t channels = shape_channels(network->x->type.shape);
    Geometry geometry = any_geometry(network);
    add_convolution(network, geometry, channels,
                    channels * (channels < 20 ? ANY_OF(network->dice, 1, 1, 1, 2, 8) : 1));
}

static void padding(Network *network)
{
    Pad pad = {0};
    for (int axis = 1; axis <= spatial_rank(network); axis++) {
        pad.before[axis] = between(network->dice, 0, 2);
        pad.after[axis] = between(network->dice, 0, 2);
    }
    Node *value =
        build_integer(network->graph, network->element, one_in(network->dice, 4) ? 1 : network->zero);
    network->x = build_pad(network->graph, network->x, value, pad);
    (one_in(network->dice, 2) ? convolution : depthwise)(network);
}

static void pool(Network *network)
{
    Graph *graph = network->graph;
    Geometry geometry = any_geometry(network);
    if (one_in(network->dice, 2)) {
        network->x = build_window(graph, network->x, REDUCE_MAX, geometry, NO_ELEMENT);
        if (is_float(network->element)) /* a window of padding alone gives minus infinity */
            network->x = build_clamp(graph, network->x, -4, INFINITY);
        return;
    }
    Element sum = is_float(network->element) ? NO_ELEMENT : I32;
    Node *sums = one_in(network->dice, 3)
                     ? build_reduce(graph, network->x, REDUCE_SUM, (2U << geometry.rank) - 2, sum)
                     : build_window(graph, network->x, REDUCE_SUM, geometry, sum);
    int64_t terms = sums->op == OP_WINDOW
                        ? geometry_tap_count(&geometry)
                        : shape_count(network->x->type.shape) / shape_count(sums->type.shape);
    if (sum)
        requantize(network, sums, ldexp((double)terms, element_bits(network->element) - 1));
    else
        network->x = build_with_number(graph, FN_DIV, sums, (double)terms);
}

static Node *steps_of(const Network *network)
{
    Graph *graph = network->graph;
    Node *steps = build_with_number(graph, FN_SUB, build_cast(graph, network->x, I32), (double)network->zero);
    Node *multiplier = build_integer(graph, I32, between(network->dice, 1 << 29, 1 << 30));
    Node *shift = build_integer(graph, I32, 3 + element_bits(network->element));
    return build_rescale(graph, steps, multiplier, shift, build_integer(graph, I32, 0),
                         all_codes(I32, ROUND_TWICE));
}

static void residual(Network *network)
{
    Network skip = *network;
    int64_t channels = shape_channels(skip.x->type.shape);
    if (one_in(network->dice, 2)) {
        pointwise(network);
        int64_t middle = shape_channels(network->x->type.shape);
        add_convolution(network, same_geometry(network, 3), middle, middle);
    }
    add_convolution(network, same_geometry(network, ANY_OF(network->dice, 1, 1, 3)), 1, channels);
    if (!type_equal(network->x->type, skip.x->type))
        return;
    if (is_float(network->element)) {
        network->x = activated(network, build_binary(network->graph, FN_ADD, network->x, skip.x));
        return;
    }
    Node *first = steps_of(network);
    requantize(network, build_binary(network->graph, FN_ADD, first, steps_of(&skip)), 0x1p27);
}

static void fork_and_join(Network *network)
{
    Network other = *network;
    pointwise(network);
    add_convolution(&other, same_geometry(&other, ANY_OF(network->dice, 1, 1, 3)), 1,
                    between(network->dice, 1, 9));
    network->x =
        build_concat(network->graph, (Node *[]){network->x, other.x}, 2, other.x->type.shape.rank - 1);
}

static void flatten(Network *network)
{
    Shape shape = network->x->type.shape;
    network->x =
        build_reshape(network->graph, network->x, SHAPE(shape.dims[0], shape_count(shape) / shape.dims[0]));
    pointwise(network);
}

/* A product of two activations, as in attention. */
static void self_product(Network *network)
{
    Shape shape = network->x->type.shape;
    int64_t depth = shape_channels(shape);
    int64_t rows = shape_count(shape) / depth / shape.dims[0];
    if (rows > 50)
        return;
    Node *x = network->x = build_reshape(network->graph, network->x, SHAPE(shape.dims[0], rows, depth));
    if (is_float(network->element))
        x = build_with_number(network->graph, FN_MUL, build_unary(network->graph, FN_TANH, x),
                              1 / (double)depth);
    finish_dot(network, x, (Dot){.groups = 1, .batch_rank = 1});
}

static void norm_first(Network *network)
{
    if (is_float(network->element))
        network->x = normalized(network, network->x);
    convolution(network);
}

/* The last layer of a quantized model often gives reals, with a bias that may or may not be whole steps. */
static void leave_integers(Network *network)
{
    Graph *graph = network->graph;
    int64_t depth = shape_channels(network->x->type.shape);
    Node *weights = random_weights(network, SHAPE(between(network->dice, 1, 20), depth), 0);
    Node *sums =
        build_dot(graph, network->x, weights, NULL, (Dot){.groups = 1, .input_zero = network->zero}, I32);
    Node *scale = build_real(graph, F32, ldexp(1, -8 - element_bits(network->element)));
    Node *y = build_dequantize(graph, sums, scale, build_integer(graph, I32, 0));
    y = one_in(network->dice, 2) ? build_with_number(graph, FN_ADD, y, 0.25) : y;
    network->x = one_in(network->dice, 2) ? normalized(network, y) : y;
}

void generate_network(Generator *generator, bool is_quantized)
{
    static void (*const layers[])(Network *) = {convolution, convolution,   pointwise, pointwise,   depthwise,
                                                depthwise,   padding,       pool,      pool,        residual,
                                                norm_first,  fork_and_join, flatten,   self_product};
    Dice *dice = &generator->dice;
    Network network = {generator, generator->graph, dice, generator->real, NULL, 0};
    if (is_quantized)
        network.element = (Element)ANY_OF(dice, I8, I8, I8, I8, I8, U8, U8, I16, U4);
    Shape shape = SHAPE(ANY_OF(dice, 1, 1, 1, 1, 2, 3));
    int64_t rank = ANY_OF(dice, 2, 2, 2, 2, 2, 1, 1, 0, 3);
    for (int i = 0; i < rank; i++)
        shape_append(generator->graph->job, &shape, between(dice, 1, rank == 1 ? 40 : rank == 2 ? 14 : 5));
    bool is_tall = generator->seed >= FIRST_TALL_SEED;
    if (is_tall && rank)
        shape.dims[1] += between(dice, 8, 30);
    if (is_tall)
        shape.dims[0] = !rank ? between(dice, 8, 60) : one_in(dice, 2) ? 1 : shape.dims[0];
    shape_append(generator->graph->job, &shape, one_in(dice, 3) ? ANY_OF(dice, 1, 3) : random_channels(dice));
    network.x = random_input(generator, network.element, shape).node;
    network.zero = random_zero(&network);
    for (int64_t left = between(dice, 1, 4) + (is_tall ? 2 : 0); left > 0; left--) {
        layers[between(dice, 0, COUNT_OF(layers) - 1)](&network);
        keep_value(generator, (Value){.node = network.x});
    }
    if (is_quantized && one_in(dice, 5)) {
        leave_integers(&network);
        keep_value(generator, (Value){.node = network.x});
    }
}
