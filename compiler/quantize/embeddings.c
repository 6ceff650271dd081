#include "quantize/embeddings.h"

#include "ir/build.h"
#include "ir/interpret.h"
#include "passes/constants.h"
#include "quantize/sites.h"

#include <math.h>

enum { SHORTEST_ROW = 16 }; /* shorter ones are rarely learned features, and their scales cost much */

typedef struct Embeddings {
    const QuantizeOptions *options;
    LayerErrorList errors;
} Embeddings;

static bool is_embedding(const Node *node, const QuantizeOptions *options)
{
    if (node->op != OP_GATHER || node->is_constant || node->gather.axis || is_kept_float(node, options))
        return false;
    const Node *table = node->inputs[0];
    return table->op == OP_CONST && is_float(table->type.element) && table->type.shape.rank == 2 &&
           table->type.shape.dims[1] >= SHORTEST_ROW && tensor_is_finite(table->constant);
}

/* Returns the root mean square of the error, relative to the table's. */
static double round_table(const Tensor *table, Tensor *codes, Tensor *scales)
{
    int64_t length = table->type.shape.dims[1];
    double noise = 0;
    double power = 0;
    for (int64_t row = 0; row < tensor_count(scales); row++) {
        double largest = 0;
        for (int64_t i = row * length; i < (row + 1) * length; i++)
            largest = fmax(largest, fabs(tensor_real(table, i)));
        tensor_set_real(scales, row, fmin(fmax(largest / INT8_MAX, 0x1p-60), 0x1p120));
        double scale = tensor_real(scales, row);
        for (int64_t i = row * length; i < (row + 1) * length; i++) {
            double value = tensor_real(table, i);
            double code = fmin(fmax(rint(value / scale), -INT8_MAX), INT8_MAX);
            tensor_set_real(codes, i, code);
            noise += pow(code * scale - value, 2);
            power += value * value;
        }
    }
    return noise ? sqrt(noise / power) : 0;
}

static Node *look_up_codes(Graph *graph, Node *node, void *argument)
{
    Embeddings *embeddings = argument;
    if (!is_embedding(node, embeddings->options))
        return node;
    const Tensor *table = node->inputs[0]->constant;
    Tensor *codes = tensor_new(graph->job, I8, table->type.shape);
    Tensor *scales = tensor_new(graph->job, F32, SHAPE(table->type.shape.dims[0], 1));
    double error = round_table(table, codes, scales);
    PUSH(graph->job, embeddings->errors, (LayerError){node->layer, error, 0, error});
    Node *rows = build_gather(graph, build_const(graph, codes), node->inputs[1], 0, 0);
    Node *row_scales = build_gather(graph, build_const(graph, scales), node->inputs[1], 0, 0);
    return build_cast(graph, build_dequantize(graph, rows, row_scales, build_integer(graph, I32, 0)),
                      node->type.element);
}

LayerErrorList quantize_embeddings(Graph *model, const QuantizeOptions *options)
{
    Embeddings embeddings = {options, {0}};
    if (!options->integer_io) /* then the table is stored as an activation is, with one scale */
        graph_rewrite(model, look_up_codes, &embeddings);
    return embeddings.errors;
}
