/* The constant that tells a user's kernel about its tensors, as tenon_kernel.h reads it. */
#include "import/kernels.h"

#include "ir/build.h"
#include "tenon_kernel.h"

typedef LIST(int32_t) Words;

static tenon_kind kind_of(Element element)
{
    if (is_float(element))
        return element == BF16 ? TENON_BFLOAT : TENON_FLOAT;
    return element == BOOL ? TENON_BOOL : is_signed(element) ? TENON_SIGNED : TENON_UNSIGNED;
}

static void add_record(Job *job, Words *words, Type type)
{
    const Quantization *quantization = type.quantization;
    int64_t scales = quantization ? tensor_count(quantization->scale) : 0;
    const int64_t fields[TENON_FACT_DIMS] = {
        [TENON_FACT_KIND] = kind_of(type.element),
        [TENON_FACT_BITS] = element_bits(type.element),
        [TENON_FACT_COUNT] = shape_count(type.shape),
        [TENON_FACT_RANK] = type.shape.rank,
        [TENON_FACT_SCALE_COUNT] = scales,
        [TENON_FACT_SCALE_AXIS] = scales > 1 ? quantization->axis : 0,
        [TENON_FACT_BLOCK_SIZE] = quantization ? quantization->block_size : 0,
    };
    for (int i = 0; i < COUNT_OF(fields); i++)
        PUSH(job, *words, (int32_t)fields[i]);
    for (int axis = 0; axis < type.shape.rank; axis++)
        PUSH(job, *words, (int32_t)type.shape.dims[axis]);
    for (int64_t i = 0; i < scales; i++)
        PUSH(job, *words, (int32_t)scalar_to_bits(tensor_get(quantization->scale, i), F32));
    for (int64_t i = 0; i < scales; i++)
        PUSH(job, *words, (int32_t)tensor_integer(quantization->zero_point, i));
}

Node *build_facts(Graph *graph, NodeList inputs, const Type *outputs, int output_count)
{
    Job *job = graph->job;
    Words words = {0};
    PUSH(job, words, inputs.count);
    PUSH(job, words, output_count);
    int first_start = words.count;
    for (int i = 0; i < inputs.count + output_count; i++)
        PUSH(job, words, 0);
    for (int i = 0; i < inputs.count + output_count; i++) {
        words.items[first_start + i] = words.count;
        add_record(job, &words, i < inputs.count ? inputs.items[i]->type : outputs[i - inputs.count]);
    }
    return build_const(graph, tensor_from_data(job, I32, SHAPE(words.count), words.items));
}
