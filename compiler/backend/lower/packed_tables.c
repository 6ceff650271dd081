/* A table of narrow codes is stored several to a byte, and only the rows that are gathered are unpacked. */
#include "backend/lower/lower.h"
#include "ir/build.h"
#include "ir/interpret.h"
#include "support/numbers.h"

/* A smaller table, or one with shorter rows, would save less than unpacking costs. */
enum { LEAST_CODES = 1024, LEAST_ROW = 8 };

/* Field f of a row's byte i is its element f * width + i, so that each field unpacks to a run. */
static Node *pack_rows(Graph *graph, const Tensor *codes, int64_t length, int64_t width, int bits)
{
    int64_t least = element_min(codes->type.element);
    Tensor *packed = tensor_new(graph->job, U8, SHAPE(tensor_count(codes) / length, width));
    uint8_t *bytes = packed->data;
    for (int64_t i = 0, count = tensor_count(codes); i < count; i++)
        bytes[i / length * width + i % length % width] |=
            (uint8_t)((tensor_integer(codes, i) - least) << (i % length / width * bits));
    return build_const(graph, packed);
}

Node *pack_table(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    Element element = node->type.element;
    if (node->op != OP_GATHER || node->is_constant || !node->inputs[0]->is_constant || node->gather.axis ||
        !is_integer(element) || element_bits(element) > 4)
        return node;
    Shape shape = node->inputs[0]->type.shape;
    int64_t length = shape_product(shape, 1, shape.rank);
    if (shape_count(shape) < LEAST_CODES || length < LEAST_ROW)
        return node;
    int bits = element_bits(element) == 3 ? 4 : element_bits(element);
    int64_t fields = 8 / bits;
    int64_t width = divide_up(length, fields);
    int64_t rows = shape_count(node->inputs[1]->type.shape);
    Node *table = pack_rows(graph, node_value(node->inputs[0]), length, width, bits);
    Node *bytes = build_gather(graph, table, build_reshape(graph, node->inputs[1], SHAPE(rows, 1)), 0, 0);
    Node *shifts = build_with_number(graph, FN_MUL, build_iota(graph, I32, fields), bits);
    Node *codes = build_binary(graph, FN_SHIFT_RIGHT, build_cast(graph, bytes, I32),
                               build_reshape(graph, shifts, SHAPE(fields, 1)));
    codes = build_with_number(graph, FN_AND, codes, (1 << element_bits(element)) - 1);
    codes = build_cast(graph, build_with_number(graph, FN_ADD, codes, (double)element_min(element)), element);
    codes = build_slice(graph, build_reshape(graph, codes, SHAPE(rows, fields * width)), 1, 0, length, 1);
    return build_reshape(graph, codes, node->type.shape);
}
