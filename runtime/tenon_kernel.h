/* For the user's own kernels: how to read `facts`, which describe each of a call's tensors.
 *
 *     const tenon_facts *x = tenon_input(facts, 0);
 *     float first = tenon_scale(x, 0) * (float)(input[0] - tenon_zero_point(x, 0));
 *
 * Facts are constant numbers, with no pointer among them, so they lie with the weights. They are the number
 * of inputs, that of outputs, and where each one's record starts. A record has the fields below, and then the
 * dimensions, the bits of each scale, and the zero points. */
#ifndef TENON_KERNEL_H
#define TENON_KERNEL_H

#include <stdint.h>
#include <string.h>

typedef int32_t tenon_facts;

typedef enum tenon_kind {
    TENON_BOOL = 1,
    TENON_SIGNED,
    TENON_UNSIGNED,
    TENON_FLOAT,
    TENON_BFLOAT
} tenon_kind;

enum {
    TENON_FACT_KIND,
    TENON_FACT_BITS,
    TENON_FACT_COUNT,
    TENON_FACT_RANK,
    TENON_FACT_SCALE_COUNT,
    TENON_FACT_SCALE_AXIS,
    TENON_FACT_BLOCK_SIZE,
    TENON_FACT_DIMS
};

/* The parameters before `facts`. Options and attributes are among them. */
static inline int tenon_input_count(const tenon_facts *facts)
{
    return (int)facts[0];
}

/* The parameters after it. Scratch and state are among them. */
static inline int tenon_output_count(const tenon_facts *facts)
{
    return (int)facts[1];
}

/* These two give a tensor's record, which the functions after them take. */
static inline const tenon_facts *tenon_input(const tenon_facts *facts, int index)
{
    return facts + facts[2 + index];
}

static inline const tenon_facts *tenon_output(const tenon_facts *facts, int index)
{
    return tenon_input(facts, tenon_input_count(facts) + index);
}

static inline tenon_kind tenon_element_kind(const tenon_facts *tensor)
{
    return (tenon_kind)tensor[TENON_FACT_KIND];
}

static inline int tenon_element_bits(const tenon_facts *tensor)
{
    return (int)tensor[TENON_FACT_BITS];
}

/* Of its elements. Those of options, scratch and state are bytes. */
static inline int32_t tenon_count(const tenon_facts *tensor)
{
    return tensor[TENON_FACT_COUNT];
}

static inline int tenon_rank(const tenon_facts *tensor)
{
    return (int)tensor[TENON_FACT_RANK];
}

/* A negative axis counts from the end. */
static inline int32_t tenon_dim(const tenon_facts *tensor, int axis)
{
    return tensor[TENON_FACT_DIMS + (axis < 0 ? tenon_rank(tensor) + axis : axis)];
}

/* 0 if it is not quantized; 1 for the whole tensor; else one for each channel or block along the axis. */
static inline int32_t tenon_scale_count(const tenon_facts *tensor)
{
    return tensor[TENON_FACT_SCALE_COUNT];
}

static inline int tenon_scale_axis(const tenon_facts *tensor)
{
    return (int)tensor[TENON_FACT_SCALE_AXIS];
}

/* 0 unless the scales are by block. Those are in the order of the tensor's own elements. */
static inline int32_t tenon_block_size(const tenon_facts *tensor)
{
    return tensor[TENON_FACT_BLOCK_SIZE];
}

/* With one scale, every channel has it. With none, it is 1. */
static inline float tenon_scale(const tenon_facts *tensor, int32_t channel)
{
    const int32_t count = tenon_scale_count(tensor);
    float scale = 1.0F;
    if (count > 0)
        memcpy(&scale, &tensor[TENON_FACT_DIMS + tenon_rank(tensor) + (count > 1 ? channel : 0)],
               sizeof scale);
    return scale;
}

static inline int32_t tenon_zero_point(const tenon_facts *tensor, int32_t channel)
{
    const int32_t count = tenon_scale_count(tensor);
    return count > 0 ? tensor[TENON_FACT_DIMS + tenon_rank(tensor) + count + (count > 1 ? channel : 0)] : 0;
}

#endif
