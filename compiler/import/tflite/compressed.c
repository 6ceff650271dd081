#include "import/tflite/compressed.h"

#include "import/tflite/decoding.h"
#include "support/text.h"

#include <inttypes.h>
#include <string.h>

enum { METADATA_NAME, METADATA_BUFFER };
enum { COMPRESSION_VERSION, COMPRESSION_SUBGRAPHS };
enum { SUBGRAPH_TABLE_CODES };
enum { CODES_TENSOR, CODES_VALUE_BUFFER, CODES_BITS };

static const char *tensor_key(Job *job, int64_t subgraph, int64_t tensor)
{
    return format(job, "%" PRId64 " %" PRId64, subgraph, tensor);
}

/* The metadata is a FlatBuffer of its own, in one of the model's buffers. */
static void list_tensors(Table *listed, FlatTable root, int buffer)
{
    Job *job = root.file->job;
    FlatFile *file = NEW(job, FlatFile);
    *file = (FlatFile){job, tflite_buffer(flat_vector(root, MODEL_BUFFERS, 4), buffer)};
    FlatTable metadata = flat_root(file);
    int64_t version = flat_integer(metadata, COMPRESSION_VERSION, 4, 1);
    if (version < 0 || version > 1)
        refuse(job, "the compression metadata has version %" PRIu32 ", and only 1 is known",
               (uint32_t)version);
    FlatVector subgraphs = flat_vector(metadata, COMPRESSION_SUBGRAPHS, 4);
    for (int i = 0; i < subgraphs.count; i++) {
        FlatVector tensors = flat_vector(flat_table_at(subgraphs, i, "subgraph"), SUBGRAPH_TABLE_CODES, 4);
        for (int k = 0; k < tensors.count; k++) {
            FlatTable *codes = NEW(job, FlatTable);
            *codes = flat_table_at(tensors, k, "compressed tensor");
            int index = flat_int(*codes, CODES_TENSOR);
            FlatTable subgraph = flat_table_at(flat_vector(root, MODEL_SUBGRAPHS, 4), i, "subgraph");
            FlatTable tensor = flat_table_at(flat_vector(subgraph, SUBGRAPH_TENSORS, 4), index, "tensor");
            if (table_get(listed, tensor_key(job, i, index)))
                refuse(job, FLAT_DAMAGE "the compression metadata lists the tensor '%s' twice",
                       flat_string(tensor, TENSOR_NAME));
            table_set(job, listed, tensor_key(job, i, index), codes);
        }
    }
}

Table list_table_codes(FlatTable root)
{
    Table listed = {0};
    FlatVector metadata = flat_vector(root, MODEL_METADATA, 4);
    for (int i = 0; i < metadata.count; i++) {
        FlatTable item = flat_table_at(metadata, i, "metadata");
        if (!strcmp(flat_string(item, METADATA_NAME), "COMPRESSION_METADATA"))
            list_tensors(&listed, root, flat_int(item, METADATA_BUFFER));
    }
    return listed;
}

Value table_codes_value(Scope *scope, int64_t index)
{
    const Reader *reader = scope->reader;
    const FlatTable *codes =
        reader->table_codes.count
            ? table_get(&reader->table_codes, tensor_key(reader->job, scope->index, index))
            : NULL;
    if (!codes)
        return (Value){0};
    FlatTable tensor = scope_tensor(scope, index);
    Encoded encoded = {reader->job, flat_string(tensor, TENSOR_NAME), tflite_type(tensor),
                       tflite_buffer(reader->buffers, flat_int(tensor, TENSOR_BUFFER)),
                       tflite_buffer(reader->buffers, flat_int(*codes, CODES_VALUE_BUFFER))};
    int axis = axis_of_scales(encoded.type);
    int64_t tables = axis == ONE_TABLE ? 1 : encoded.type.shape.dims[axis];
    const Tensor *values =
        decode_by_tables(encoded, (uint8_t)flat_byte(*codes, CODES_BITS), axis,
                         (int64_t)encoded.tables.size / element_size(encoded.type.element) / tables);
    return (Value){.node = build_const(scope->graph, values), .compression = BY_TABLES};
}

/* Their types say nothing: the compression tool may leave the decoded tensor's scales on them. */
static Bytes input_bytes(const Operation *op, int index)
{
    int buffer = flat_int(scope_tensor(op->scope, flat_integer_at(op->inputs, index)), TENSOR_BUFFER);
    Bytes bytes = tflite_buffer(op->scope->reader->buffers, buffer);
    if (!bytes.size)
        refuse(op->job, "input %d has no data in the file, and only constants can be decoded", index);
    return bytes;
}

/* Later files name the axis of the tables. Earlier ones have a table for each scale, and leave that field 0,
 * so then the size of the tables tells which kind this is. */
static int axis_of_tables(const Encoded *encoded, int field, int64_t length)
{
    enum { WHOLE_TENSOR = 15 };
    Shape shape = encoded->type.shape;
    int earlier = axis_of_scales(encoded->type);
    if (field && field != WHOLE_TENSOR && field >= shape.rank)
        refuse(encoded->job, FLAT_DAMAGE "the compressed tensor '%s' is %s, and has tables along axis %d",
               encoded->name, shape_text(encoded->job, shape), field);
    if (field)
        return field == WHOLE_TENSOR ? ONE_TABLE : field;
    if (!shape.rank ||
        (int64_t)encoded->tables.size != shape.dims[0] * length * element_size(encoded->type.element))
        return earlier;
    if (earlier > 0 && shape.dims[earlier] == shape.dims[0])
        refuse(encoded->job,
               "the tables of the tensor '%s' may lie along axis 0, or along axis %d as its scales do; "
               "compress it again with TensorFlow Lite Micro's latest tool, along the scales or per tensor",
               encoded->name, earlier);
    return 0;
}

/* A header comes before the tables. It has the scheme and its own version, and from its fifth byte on the
 * scheme's version and two bytes of settings. */
static Value decode_output(Operation *op, int index)
{
    enum { TABLES, HUFFMAN, PRUNED, HEADER_BYTES = 16 };
    Job *job = op->job;
    const char *name = flat_string(scope_tensor(op->scope, flat_integer_at(op->outputs, index)), TENSOR_NAME);
    Bytes ancillary = input_bytes(op, 2 * index + 1);
    const uint8_t *header = ancillary.data;
    if (ancillary.size < HEADER_BYTES)
        refuse(job, FLAT_DAMAGE "the compressed tensor '%s' has %zu bytes for a header of %d", name,
               ancillary.size, HEADER_BYTES);
    if (header[0] > PRUNED)
        refuse(job,
               "the tensor '%s' has the decode type %d; only look-up tables, Huffman codes and pruning are "
               "known",
               name, header[0]);
    if (header[1] != 1 || header[4] != 1)
        refuse(job, "the tensor '%s' is compressed in version %d of its form, and only 1 is known", name,
               header[header[1] != 1 ? 1 : 4]);
    Encoded encoded = {job,
                       name,
                       operation_output_type(op, index),
                       input_bytes(op, 2 * index),
                       {header + HEADER_BYTES, ancillary.size - HEADER_BYTES}};
    if (header[0] == PRUNED)
        return (Value){.node = build_const(op->graph, decode_pruned(encoded)), .compression = BY_PRUNING};
    int settings = header[5];
    const Tensor *values =
        header[0] == TABLES ? decode_by_tables(encoded, settings & 7,
                                               axis_of_tables(&encoded, settings >> 4, header[6]), header[6])
                            : decode_huffman(encoded, (settings >> 4) + 1, settings & 1 ? 4 : 2);
    return (Value){.node = build_const(op->graph, values),
                   .compression = header[0] == TABLES ? BY_TABLES : BY_HUFFMAN};
}

/* Each output has two inputs: its codes, and its header with its tables. */
static Node *lower_decode(Operation *op)
{
    if (op->inputs.count != 2 * op->outputs.count)
        refuse(op->job, "it has %d inputs, and needs two for each of its %d outputs", op->inputs.count,
               op->outputs.count);
    for (int i = 0; i < op->outputs.count; i++)
        scope_set(op->scope, flat_integer_at(op->outputs, i), decode_output(op, i));
    return NULL;
}

const Builtin tflite_compression_customs[] = {
    {"TFLM_DECODE", lower_decode, 1, OPEN},
    {0},
};

static void mark_nodes(Graph *graph, int first, Compression compression)
{
    for (Node **node = graph->nodes.items + first; node < LIST_END(graph->nodes); node++) {
        if ((*node)->op == OP_DOT && (*node)->inputs[1]->is_constant)
            (*node)->dot.compression = compression;
        if ((*node)->op == OP_GATHER && (*node)->inputs[0]->is_constant)
            (*node)->gather.compression = compression;
        if ((*node)->op == OP_LOOP)
            mark_nodes((*node)->bodies[0], 0, compression);
    }
}

void inherit_compression(Operation *op)
{
    Compression compression = UNCOMPRESSED;
    Value *values = op->scope->values;
    for (int i = 0; i < op->inputs.count; i++) {
        int64_t index = flat_integer_at(op->inputs, i);
        bool is_known = index >= 0 && index < op->scope->tensors.count && values[index].compression;
        if (is_known &&
            (values[index].node->type.shape.rank > 1 || !i)) /* a bias says nothing of the weights */
            compression = values[index].compression;
    }
    if (!compression)
        return;
    mark_nodes(op->graph, op->first_node, compression);
    for (int i = 0; i < op->outputs.count; i++) {
        int64_t index = flat_integer_at(op->outputs, i);
        if (index >= 0 && index < op->scope->tensors.count && values[index].node &&
            values[index].node->is_constant)
            values[index].compression = compression;
    }
}
