#include "backend/plan/weights.h"

#include "ir/interpret.h"
#include "ir/learned.h"
#include "ir/view.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <stdlib.h>

/* With fewer weights to a scale, the factors would take more room and time than the codes save. */
enum { LEAST_BLOCK = 16 };

/* The element of a constant operand that broadcasts to position `index` of `shape`. */
static double spread_value(Node *operand, const Shape *shape, int64_t index)
{
    Shape own = operand->type.shape;
    int64_t at = 0;
    for (int64_t back = 1, stride = 1; back <= own.rank; stride *= own.dims[own.rank - back++]) {
        at += index % shape->dims[shape->rank - back] % own.dims[own.rank - back] * stride;
        index /= shape->dims[shape->rank - back];
    }
    return tensor_real(node_value(operand), at);
}

/* How many neighbouring codes always have one scale and zero, as a divisor of `depth`. */
static int64_t find_block(const Node *dequantize, int64_t depth)
{
    const Shape *shape = &dequantize->type.shape;
    int64_t run = 1;
    for (int back = 1; back <= shape->rank; run *= shape->dims[shape->rank - back++]) {
        Shape scale = dequantize->inputs[1]->type.shape;
        Shape zero = dequantize->inputs[2]->type.shape;
        if (shape_product(scale, (int)max64(scale.rank - back, 0), scale.rank) > 1 ||
            shape_product(zero, (int)max64(zero.rank - back, 0), zero.rank) > 1)
            break;
    }
    if (node_is_learned(dequantize))
        return common_divisor(run, depth);
    int64_t block = depth;
    for (int64_t i = run; i < shape_count(*shape) && block > 1; i += run)
        for (int k = 1; k <= 2 && i % block; k++)
            if (spread_value(dequantize->inputs[k], shape, i) !=
                spread_value(dequantize->inputs[k], shape, i - 1))
                block = common_divisor(i, block);
    return block;
}

/* Returns the codes, or NULL if the weights must be stored as floats. */
static Node *find_factors(Job *job, const Node *node, Weights *weights)
{
    Shape shape = node->type.shape;
    const Node *source = node_is_reshape(node) ? node->inputs[0] : node;
    int64_t count = shape_count(shape);
    if (!node_is_map(source, FN_DEQUANTIZE) || source->type.element == F64 || !count ||
        !constant_fits(source->inputs[2], I16) || element_bits(source->inputs[0]->type.element) > 8 ||
        shape_count(source->inputs[0]->type.shape) != count)
        return NULL;
    int64_t depth = count / shape.dims[0];
    int64_t block = find_block(source, depth);
    if (block < depth && (block < LEAST_BLOCK || shape_channels(shape) < depth))
        return NULL;
    Tensor *factors[2];
    for (int k = 0; k < 2; k++) {
        Element element = !k                                     ? source->type.element
                          : constant_fits(source->inputs[2], I8) ? I8
                          : constant_fits(source->inputs[2], U8) ? U8
                                                                 : I16;
        factors[k] = tensor_new(job, element, SHAPE(depth / block, shape.dims[0]));
        for (int64_t i = 0; i < count; i += block)
            tensor_set_real(factors[k], i % depth / block * shape.dims[0] + i / depth,
                            spread_value(source->inputs[1 + k], &source->type.shape, i));
    }
    weights->scales = factors[0];
    weights->zeros = factors[1];
    weights->has_one_zero = !node_is_learned(source->inputs[2]) && tensor_is_uniform(factors[1]);
    weights->block = block;
    return source->inputs[0];
}

/* A transpose of a tensor is that tensor, so that its readers can share it. */
static void find_values(Node *node, Shape shape, Weights *weights)
{
    weights->facts = weight_facts_of(node, shape);
    weights->view = view_dense(shape);
    for (View composed;
         node->op == OP_VIEW && shape_count(node->inputs[0]->type.shape) == shape_count(shape) &&
         view_compose(node->type.shape, node->view, shape, weights->view, &composed);
         node = node->inputs[0])
        weights->view = composed;
    weights->values = node_value(node);
}

static const void *address_key(Job *job, const void *pointer)
{
    const void **key = NEW(job, const void *);
    *key = pointer;
    return (const void *)key;
}

const Weights *find_weights(Catalog *catalog, const Node *dot)
{
    Weights *weights = table_get_bytes(&catalog->weights_by_dot, (const void *)&dot, sizeof(Node *));
    if (weights)
        return weights;
    Job *job = catalog->job;
    Node *node = dot->inputs[1];
    weights = NEW(job, Weights);
    table_set_bytes(job, &catalog->weights_by_dot, address_key(job, dot), sizeof(Node *), weights);
    if (!node->is_constant) {
        weights->facts = weight_facts_of(node, node->type.shape);
        return weights;
    }
    Node *codes = dot->dot.batch_rank || is_depthwise(dot) ? NULL : find_factors(job, node, weights);
    find_values(codes ? codes : node, node->type.shape, weights);
    return weights;
}

/* That each weight would take without compression: a dot packs integers of a few bits anyway. */
static int usual_bits(const Codebook *codebook, Catalog *catalog, const Node *node, Element element)
{
    if (node->op != OP_DOT || is_float(element))
        return 8 * element_size(element);
    Interval range = find_weights(catalog, node)->facts.range;
    int bits = bit_length((uint64_t)(max64(range.high, 0) - min64(range.low, 0)));
    return bits > 4 || is_depthwise(node) ? 8 * codebook->value_size : bits == 3 ? 4 : bits;
}

const Codebook *choose_codebook(Catalog *catalog, const Node *node, Channels stored)
{
    enum { LEAST_SAVING = 32 }; /* bytes */
    static const Codebook none;
    Job *job = catalog->job;
    Compression scheme = node->op == OP_DOT ? node->dot.compression : node->gather.compression;
    if (!scheme)
        return NULL;
    if (job->is_updatable)
        refuse(job,
               "the layer '%s' has compressed weights, whose size and code depend on their values; give "
               "--updatable the model from before compression, or use --weights-file",
               node->layer->name);
    const Codebook *codebook =
        table_get_bytes(&catalog->codebooks_by_node, (const void *)&node, sizeof(Node *));
    if (!codebook) {
        codebook = find_codebook(job, scheme, stored);
        bool saves = codebook && compressed_parts(codebook, node->op == OP_DOT ? 1 : stored.count, 0).end +
                                         LEAST_SAVING <=
                                     shape_count(stored.shape) *
                                         usual_bits(codebook, catalog, node, stored.values->type.element) / 8;
        codebook = saves ? codebook : &none;
        table_set_bytes(job, &catalog->codebooks_by_node, address_key(job, node), sizeof(Node *),
                        (void *)codebook);
    }
    return codebook->scheme ? codebook : NULL;
}

int64_t largest_tap_sum(const Weights *weights, Shape shape, View view, int64_t first, int64_t end)
{
    int64_t taps = shape_count(shape) / shape.dims[0];
    int64_t largest = 0;
    for (int64_t channel = 0; channel < shape.dims[0]; channel++) {
        int64_t sum = 0;
        for (int64_t tap = first; tap < end; tap++)
            sum += llabs(tensor_get(weights->values, view_offset(shape, view, channel * taps + tap)).integer);
        largest = max64(largest, sum);
    }
    return largest;
}

/* Learned tensors are one only if the model ties them. A file may also share small ones that happen to be
 * equal. */
static const Tensor *first_alias(Catalog *catalog, const Tensor *tensor)
{
    enum { LEAST_TIED_BYTES = 4096 };
    if (type_bytes(tensor->type) < LEAST_TIED_BYTES ||
        tensor_count(tensor) == shape_channels(tensor->type.shape))
        return tensor;
    const char *key =
        format(catalog->job, "%p %d %" PRId64, tensor->data, tensor->type.element, tensor_count(tensor));
    if (!table_get(&catalog->tensors_by_bytes, key))
        table_set(catalog->job, &catalog->tensors_by_bytes, key, (void *)tensor);
    return table_get(&catalog->tensors_by_bytes, key);
}

const Tensor *first_equal_tensor(Catalog *catalog, const Tensor *tensor)
{
    const Tensor *first =
        table_get_bytes(&catalog->tensors_by_address, (const void *)&tensor, sizeof(Tensor *));
    if (first)
        return first;
    if (catalog->job->is_updatable)
        return first_alias(catalog, tensor);
    size_t size = (size_t)type_bytes(tensor_in_use(catalog->job, tensor)->type);
    first = table_get_bytes(&catalog->tensors_by_bytes, tensor->data, size);
    if (!first || first->type.element != tensor->type.element) {
        first = tensor;
        table_set_bytes(catalog->job, &catalog->tensors_by_bytes, tensor->data, size, (void *)tensor);
    }
    table_set_bytes(catalog->job, &catalog->tensors_by_address, address_key(catalog->job, tensor),
                    sizeof(Tensor *), (void *)first);
    return first;
}
