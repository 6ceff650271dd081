#include "generate.h"

#include "support/numbers.h"

#include <inttypes.h>

uint64_t roll(Dice *dice)
{
    dice->state = dice->state * 6364136223846793005U + 1442695040888963407U;
    uint64_t bits = (dice->state ^ dice->state >> 32) * 0xD6E8FEB86659FD93U;
    return bits ^ bits >> 32;
}

int64_t between(Dice *dice, int64_t low, int64_t high)
{
    uint64_t count = (uint64_t)high - (uint64_t)low + 1;
    return (int64_t)((uint64_t)low + (count ? roll(dice) % count : roll(dice)));
}

double real_between(Dice *dice, double low, double high)
{
    return low + (high - low) * (double)(roll(dice) >> 11) * 0x1p-53;
}

bool one_in(Dice *dice, int chances)
{
    return between(dice, 1, chances) == 1;
}

static Scalar random_scalar(Dice *dice, Element element, int64_t style, double size)
{
    if (is_float(element)) /* on a coarse grid there are ties, zeros and equal values */
        return (Scalar){.real = style ? real_between(dice, -size, size)
                                      : (double)between(dice, -8, 8) * size / 8};
    if (style == 0)
        return (Scalar){.integer = clamp64(between(dice, -4, 9), element_min(element), element_max(element))};
    if (style == 1)
        return (Scalar){.integer = one_in(dice, 2) ? element_min(element) : element_max(element)};
    uint64_t bits = roll(dice);
    if (element == BOOL)
        return (Scalar){.integer = (int64_t)(bits & 1)};
    return scalar_from_bits(style == 2 ? (uint64_t)((int64_t)bits >> between(dice, 0, 63)) : bits, element);
}

Tensor *random_tensor(Job *job, Dice *dice, Element element, Shape shape, double size)
{
    Tensor *tensor = tensor_new(job, element, shape);
    int64_t style = between(dice, 0, 3);
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++)
        tensor_set(tensor, i, random_scalar(dice, element, style, size));
    return tensor;
}

Node *random_constant(Generator *generator, Element element, Shape shape, double size)
{
    return build_const(generator->graph,
                       random_tensor(generator->graph->job, &generator->dice, element, shape, size));
}

Value random_input(Generator *generator, Element element, Shape shape)
{
    const char *name = format(generator->model->job, "x%" PRIu64 "_%d", generator->seed, generator->names++);
    return (Value){.node =
                       graph_add_input(generator->model, name, (Type){.element = element, .shape = shape}),
                   .size = 2};
}

Geometry random_geometry(Dice *dice, int rank, Shape input)
{
    Geometry geometry = {.rank = rank};
    bool is_usual = !one_in(dice, 3);
    for (int i = 0; i < rank; i++) {
        Slide *slide = &geometry.axes[i];
        if (is_usual && i) {
            *slide = geometry.axes[0];
        } else {
            slide->size = is_usual ? ANY_OF(dice, 3, 3, 3, 2, 5) : between(dice, 1, 5);
            slide->stride = is_usual ? ANY_OF(dice, 1, 1, 2) : between(dice, 1, 3);
            slide->dilation = is_usual ? 1 : ANY_OF(dice, 1, 1, 2, 3);
            slide->before =
                is_usual ? ANY_OF(dice, 0, slide->size / 2, slide->size / 2) : between(dice, 0, 3);
            slide->after = is_usual ? ANY_OF(dice, slide->before, slide->size / 2) : between(dice, 0, 3);
        }
        while (!slide_output_size(*slide, input.dims[input.rank - 1 - rank + i]))
            slide->after++;
    }
    return geometry;
}

Codes random_codes(Dice *dice, Element element, Rounding rounding)
{
    Codes codes = all_codes(element, rounding);
    if (one_in(dice, 3))
        codes.low = between(dice, codes.low, codes.high / 2);
    if (one_in(dice, 4))
        codes.high = between(dice, codes.low, codes.high);
    return codes;
}

void keep_value(Generator *generator, Value value)
{
    PUSH(generator->graph->job, generator->values, value);
}

static void add_outputs(Generator *generator, int first_node)
{
    Graph *model = generator->model;
    bool *is_read = NEW_ARRAY(model->job, bool, model->nodes.count);
    for (int id = first_node; id < model->nodes.count; id++)
        for (int k = 0; k < model->nodes.items[id]->input_count; k++)
            is_read[model->nodes.items[id]->inputs[k]->id] = true;
    for (int i = 0; i < generator->values.count; i++) {
        Value value = generator->values.items[i];
        if (is_read[value.node->id] && i + 1 < generator->values.count && !one_in(&generator->dice, 12))
            continue;
        Precision precision = generator->real == F16    ? PRECISION_HALF
                              : generator->real == BF16 ? PRECISION_BRAIN
                              : value.jumps             ? PRECISION_JUMPS
                                                        : PRECISION_SINGLE;
        graph_add_output(model, format(model->job, "%c%" PRIu64 "_%d", precision, generator->seed, i),
                         value.node);
    }
}

void generate_graph(Graph *model, uint64_t seed)
{
    Generator generator = {
        .model = model, .graph = model, .dice = {seed * 0x9E3779B97F4A7C15U}, .seed = seed};
    int first_node = model->nodes.count;
    generator.real = (Element)ANY_OF(&generator.dice, F32, F32, F32, F32, F32, F32, F32, F16, BF16, F64);
    graph_set_layer(model, format(model->job, "seed %" PRIu64, seed), "random");
    if (seed >= FIRST_TALL_SEED)
        generate_network(&generator, seed % 4);
    else if (seed_gives_stress(seed))
        generate_stress(&generator);
    else if (seed % 19 == 18)
        generate_siblings(&generator);
    else if (seed % 7 == 6)
        generate_updates(&generator);
    else if (seed % 4 < 2)
        generate_network(&generator, seed % 4 == 0);
    else
        generate_primitives(&generator, (int)between(&generator.dice, 2, 14));
    add_outputs(&generator, first_node);
}
