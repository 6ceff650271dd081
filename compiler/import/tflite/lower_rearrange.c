/* Operators that move elements by a fixed rule. */
#include "import/tflite/row_update.h"

#include "ops/rearrange.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>

static Node *lower_transpose(Operation *op)
{
    Node *x = operation_input(op, 0);
    Shape listed = operation_per_axis(op, 1, x);
    int order[MAX_RANK] = {0};
    for (int i = 0; i < listed.rank; i++)
        order[i] = shape_axis(op->job, x->type.shape, listed.dims[i]);
    return build_transpose(op->graph, x, order);
}

static Node *lower_reverse(Operation *op)
{
    Node *x = operation_input(op, 0);
    Shape axes = operation_integers(op, 1);
    for (int i = 0; i < axes.rank; i++)
        x = op_reverse(op->graph, x, (int)axes.dims[i]);
    return x;
}

static Node *lower_tile(Operation *op)
{
    Node *x = operation_input(op, 0);
    Shape repeats = operation_per_axis(op, 1, x);
    return op_tile(op->graph, x, repeats.dims);
}

/* Only the kernel for uint8 takes parts whose quantization differs from the result's. */
static Node *in_result_codes(Operation *op, Node *part)
{
    Encoding result = operation_encoding(op, NO_ACTIVATION);
    bool converts = part->type.element == U8 && result.element == U8 && is_quantized(part) &&
                    result.quantization && !quantization_equal(part->type.quantization, result.quantization);
    if (!converts) {
        require_output_codes(op, part, 0);
        return part;
    }
    Affine from = quantized_affine(op->job, part->type.quantization);
    Affine to = quantized_affine(op->job, result.quantization);
    float ratio = from.scale * (1 / to.scale);
    Tensor *table = tensor_new(op->job, U8, SHAPE(UINT8_MAX + 1));
    for (int code = 0; code <= UINT8_MAX; code++)
        tensor_set_real(table, code,
                        (double)roundf((float)code * ratio - (float)from.zero * ratio) + to.zero);
    return quantized_lookup(op->graph, part, build_const(op->graph, table));
}

static Node *lower_concatenation(Operation *op)
{
    enum { AXIS, ACTIVATION };
    Node *updated = as_row_update(op);
    if (updated)
        return updated;
    NodeList parts = operation_inputs(op);
    for (int i = 0; i < parts.count; i++) {
        parts.items[i] = in_result_codes(op, parts.items[i]);
        if (!parts.items[i]->type.shape.rank)
            parts.items[i] = build_reshape(op->graph, parts.items[i], SHAPE(1));
    }
    if (flat_byte(op->options, ACTIVATION))
        refuse(op->job, "it cannot have a fused activation; make that a layer of its own");
    int axis = shape_axis(op->job, parts.items[0]->type.shape, flat_int(op->options, AXIS));
    return build_concat(op->graph, parts.items, parts.count, axis);
}

static Node *lower_pack(Operation *op)
{
    NodeList parts = operation_inputs(op);
    for (int i = 0; i < parts.count; i++)
        require_output_codes(op, parts.items[i], 0);
    return op_stack(op->graph, parts.items, parts.count, flat_int(op->options, 1));
}

static Node *lower_unpack(Operation *op)
{
    Node *x = operation_input(op, 0);
    int axis = shape_axis(op->job, x->type.shape, flat_int(op->options, 1));
    if (x->type.shape.dims[axis] != op->outputs.count)
        refuse(op->job, "axis %d of %s does not make %d outputs", axis, type_text(op->job, x->type),
               op->outputs.count);
    for (int i = 0; i < op->outputs.count; i++) {
        require_output_codes(op, x, i);
        operation_set_output(op, i, op_pick(op->graph, x, axis, i));
    }
    return NULL;
}

/* With no sizes the parts are equal. A size of -1 takes what the others leave. */
static void split(Operation *op, Node *x, int axis, const Tensor *sizes)
{
    int64_t whole = x->type.shape.dims[axis];
    int count = op->outputs.count;
    if (sizes && tensor_count(sizes) != count)
        refuse(op->job, "there are %" PRId64 " sizes for %d outputs", tensor_count(sizes), count);
    int64_t rest = whole;
    for (int i = 0; sizes && i < count; i++)
        rest -= clamp64(tensor_integer(sizes, i), 0, MAX_ELEMENTS);
    int64_t start = 0;
    for (int i = 0; i < count; i++) {
        int64_t size = !sizes                           ? whole / count
                       : tensor_integer(sizes, i) == -1 ? rest
                                                        : tensor_integer(sizes, i);
        operation_set_output(op, i, build_slice(op->graph, x, axis, start, size, 1));
        start += size;
    }
    if (start != whole)
        refuse(op->job, "the %d parts do not add up to axis %d of %s", count, axis,
               type_text(op->job, x->type));
}

static Node *lower_split(Operation *op)
{
    Node *x = operation_input(op, 1);
    split(op, x, operation_axis(op, 0, x->type.shape), NULL);
    return NULL;
}

static Node *lower_split_v(Operation *op)
{
    Node *x = operation_input(op, 0);
    int axis = operation_axis(op, 2, x->type.shape);
    split(op, x, axis, operation_constant(op, 1));
    return NULL;
}

/* A pair for each of `count` axes, from `first` on. */
static Pad read_pad(Operation *op, int index, int first, int count)
{
    const Tensor *amounts = operation_constant(op, index);
    if (tensor_count(amounts) != 2 * (int64_t)count)
        refuse(op->job, "input %d must hold %d pairs, not %s", index, count,
               type_text(op->job, amounts->type));
    Pad pad = {0};
    for (int i = 0; i < 2 * count; i++) {
        int64_t amount = tensor_integer(amounts, i);
        if (amount < 0 || amount > MAX_ELEMENTS)
            refuse(op->job, "cannot pad or crop by %" PRId64, amount);
        (i % 2 ? pad.after : pad.before)[first + i / 2] = amount;
    }
    return pad;
}

static Node *code_of_zero(Operation *op)
{
    Type type = operation_output_type(op, 0);
    return build_integer(op->graph, type.element,
                         type.quantization ? quantized_affine(op->job, type.quantization).zero : 0);
}

static Node *lower_pad(Operation *op)
{
    Node *x = operation_input(op, 0);
    Pad pad = read_pad(op, 1, 0, x->type.shape.rank);
    Node *value = operation_optional_input(op, 2);
    if (value)
        require_output_codes(op, value, 0);
    return op_pad(op->graph, x, pad, BORDER_CONSTANT, value ? value : code_of_zero(op));
}

static Node *lower_mirror_pad(Operation *op)
{
    Node *x = operation_input(op, 0);
    Border border = flat_byte(op->options, 0) ? BORDER_SYMMETRIC : BORDER_REFLECT;
    return op_pad(op->graph, x, read_pad(op, 1, 0, x->type.shape.rank), border, NULL);
}

static Node *lower_depth(Operation *op)
{
    Node *x = operation_input(op, 0);
    return (op->variant ? op_depth_to_space : op_space_to_depth)(op->graph, x, flat_int(op->options, 0),
                                                                 false);
}

static Shape read_blocks(Operation *op, const Node *x)
{
    Shape blocks = operation_shape(op, 1);
    if (!shape_count(blocks) || blocks.rank >= x->type.shape.rank)
        refuse(op->job, "blocks of %s do not suit %s", shape_text(op->job, blocks),
               type_text(op->job, x->type));
    return blocks;
}

/* [N, spatial..., rest] as [N, (outer, block)..., rest], with the order that gives [blocks..., N, outer...,
 * rest]. */
static Shape blocked_shape(Job *job, Shape spatial, Shape blocks, int *order)
{
    Shape split = SHAPE(spatial.dims[0]);
    for (int i = 0; i < blocks.rank; i++) {
        shape_append(job, &split, spatial.dims[1 + i] / blocks.dims[i]);
        shape_append(job, &split, blocks.dims[i]);
        order[i] = 2 + 2 * i;
        order[blocks.rank + 1 + i] = 1 + 2 * i;
    }
    shape_append(job, &split, shape_product(spatial, 1 + blocks.rank, spatial.rank));
    order[blocks.rank] = 0;
    order[split.rank - 1] = split.rank - 1;
    return split;
}

static Node *lower_space_to_batch(Operation *op)
{
    Graph *graph = op->graph;
    Node *x = operation_input(op, 0);
    Shape blocks = read_blocks(op, x);
    x = op_pad(graph, x, read_pad(op, 2, 1, blocks.rank), BORDER_CONSTANT, code_of_zero(op));
    int order[MAX_RANK] = {0};
    Shape result = x->type.shape;
    x = build_reshape(graph, x, blocked_shape(op->job, result, blocks, order));
    result.dims[0] *= shape_count(blocks);
    for (int i = 0; i < blocks.rank; i++)
        result.dims[1 + i] /= blocks.dims[i];
    return build_reshape(graph, build_transpose(graph, x, order), result);
}

static Node *lower_batch_to_space(Operation *op)
{
    Graph *graph = op->graph;
    Node *x = operation_input(op, 0);
    Shape blocks = read_blocks(op, x);
    Shape result = x->type.shape;
    result.dims[0] /= shape_count(blocks);
    for (int i = 0; i < blocks.rank; i++)
        result.dims[1 + i] *= blocks.dims[i];
    shape_check(op->job, result);
    int order[MAX_RANK] = {0};
    int inverse[MAX_RANK] = {0};
    Shape split = blocked_shape(op->job, result, blocks, order);
    Shape stacked = split;
    for (int axis = 0; axis < split.rank; axis++) {
        stacked.dims[axis] = split.dims[order[axis]];
        inverse[order[axis]] = axis;
    }
    x = build_reshape(graph, build_transpose(graph, build_reshape(graph, x, stacked), inverse), result);
    Pad crop = read_pad(op, 2, 1, blocks.rank);
    for (int axis = 1; axis <= blocks.rank; axis++)
        x = build_slice(graph, x, axis, crop.before[axis],
                        result.dims[axis] - crop.before[axis] - crop.after[axis], 1);
    return x;
}

const Builtin tflite_rearrange_builtins[] = {
    {"BATCH_TO_SPACE_ND", lower_batch_to_space, 0},
    {"CONCATENATION", lower_concatenation, 0},
    {"DEPTH_TO_SPACE", lower_depth, true},
    {"MIRROR_PAD", lower_mirror_pad, 0},
    {"PACK", lower_pack, 0},
    {"PAD", lower_pad, 0},
    {"PADV2", lower_pad, 0},
    {"REVERSE_V2", lower_reverse, 0},
    {"SPACE_TO_BATCH_ND", lower_space_to_batch, 0},
    {"SPACE_TO_DEPTH", lower_depth, false},
    {"SPLIT", lower_split, 0},
    {"SPLIT_V", lower_split_v, 0},
    {"TILE", lower_tile, 0},
    {"TRANSPOSE", lower_transpose, 0},
    {"UNPACK", lower_unpack, 0},
    {0},
};
