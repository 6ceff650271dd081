#include "unit.h"

#include "ir/block.h"
#include "tenon_qtensor.h"

#include <math.h>
#include <string.h>

static tenon_qtensor make(Job *owner, tenon_qformat layout)
{
    size_t size = tenon_qtensor_size(&layout);
    tenon_qtensor tensor;
    ck_assert_int_eq(tenon_qtensor_make(&tensor, &layout, allocate(owner, size, 1), size), TENON_OK);
    return tensor;
}

/* Saved weights hold these bytes, so they may never change. */
static const unsigned char stored[96] = {
    'T', 'N',  'Q', 'T', 1, 0,    3,        1, 1, 2,  0,           0,    0,    0,        0,
    0,   96,   0,   0,   0, 48,   0,        0, 0, 64, 0,           0,    0,    80,       0,
    0,   0,    2,   0,   0, 0,    3,        0, 0, 0,  [48] = 0x3C, 0xA2, 0x01, [64] = 0, 0,
    0,   0x3F, 0,   0,   0, 0x40, [80] = 1, 0, 0, 0,  0xFE,        0xFF, 0xFF, 0xFF};

TEST(the_stored_format_is_fixed)
{
    static const int32_t codes[] = {-4, -1, 0, 1, 2, 3};
    tenon_qtensor made =
        make(job, (tenon_qformat){3, true, true, TENON_PER_CHANNEL, .rank = 2, .dims = {2, 3}});
    for (size_t i = 0; i < made.count; i++)
        tenon_qtensor_set_code(&made, i, codes[i]);
    tenon_qtensor_set_group(&made, 0, 0.5F, 1);
    tenon_qtensor_set_group(&made, 1, 2, -2);
    ck_assert_uint_eq(made.size, sizeof stored);
    ck_assert_mem_eq(made.block, stored, sizeof stored);

    unsigned char *misaligned = (unsigned char *)allocate(job, sizeof stored + 1, 1) + 1;
    tenon_qtensor opened;
    float values[6];
    ck_assert_int_eq(tenon_qtensor_open(&opened, memcpy(misaligned, stored, sizeof stored), sizeof stored),
                     TENON_OK);
    ck_assert_int_eq(tenon_qtensor_dequantize(&opened, 0, 6, values), TENON_OK);
    ck_assert_mem_eq(values, ((float[]){-2.5F, -1, -0.5F, 6, 8, 10}), sizeof values);
    ck_assert_int_eq(tenon_qtensor_set_code(&opened, 0, 0), TENON_READ_ONLY);
    ck_assert_int_eq(tenon_qtensor_dequantize(&opened, 4, 3, values), TENON_OUT_OF_RANGE);
}

TEST(codes_of_every_width_keep_their_neighbours)
{
    for (int kind = 0; kind < 2 * TENON_QTENSOR_MAX_BITS; kind++) {
        Element element = integer_element(kind % 2, kind / 2 + 1);
        tenon_qtensor tensor =
            make(job, (tenon_qformat){element_bits(element), is_signed(element), .rank = 1, .dims = {19}});
        int32_t ends[] = {(int32_t)element_min(element), (int32_t)element_max(element)};
        for (size_t round = 0; round < 2; round++) {
            for (size_t i = 0; i < tensor.count; i++)
                ck_assert_int_eq(tenon_qtensor_set_code(&tensor, i * 7 % 19, ends[(i * 7 % 19 + round) % 2]),
                                 TENON_OK);
            for (size_t i = 0; i < tensor.count; i++)
                ck_assert_int_eq(tenon_qtensor_code(&tensor, i), ends[(i + round) % 2]);
        }
        ck_assert_int_eq(tenon_qtensor_set_code(&tensor, 0, ends[0] - 1), TENON_OUT_OF_RANGE);
        ck_assert_int_eq(tenon_qtensor_set_code(&tensor, 0, ends[1] + 1), TENON_OUT_OF_RANGE);
        ck_assert_int_eq(tenon_qtensor_set_code(&tensor, 19, 0), TENON_OUT_OF_RANGE);
        ck_assert_int_eq(tenon_qtensor_set_group(&tensor, 1, 1, 0), TENON_OUT_OF_RANGE);
    }
}

TEST(quantizing_rounds_ties_to_even_and_saturates)
{
    static const float values[] = {0.25F, 0.75F, -0.25F, -0.75F, 0.3F, 1e30F, -INFINITY, NAN};
    static const int32_t codes[] = {1, 3, 1, -1, 2, 7, -8, -8};
    tenon_qtensor tensor = make(job, (tenon_qformat){4, true, true, .rank = 1, .dims = {8}});
    tenon_qtensor_set_group(&tensor, 0, 0.5F, 1);
    tenon_qtensor_quantize(&tensor, values);
    for (size_t i = 0; i < tensor.count; i++)
        ck_assert_int_eq(tenon_qtensor_code(&tensor, i), codes[i]);
}

TEST(chosen_scales_fit_each_group)
{
    for (int kind = 0; kind < 6; kind++) {
        tenon_scheme scheme = (tenon_scheme)(kind / 2);
        tenon_qtensor tensor = make(job, (tenon_qformat){6,
                                                         true,
                                                         kind % 2,
                                                         scheme,
                                                         scheme != TENON_PER_TENSOR,
                                                         scheme == TENON_PER_BLOCK ? 2 : 0,
                                                         3,
                                                         {2, 5, 3}});
        float values[30];
        float largest[30] = {0};
        for (size_t i = 0; i < tensor.count; i++) {
            size_t group = tenon_qtensor_group(&tensor, i);
            values[i] = ldexpf(sinf((float)i + 1), (int)group);
            largest[group] = fmaxf(largest[group], fabsf(values[i]));
        }
        tenon_qtensor_choose_scales(&tensor, values);
        tenon_qtensor_quantize(&tensor, values);
        for (size_t i = 0; i < tensor.count; i++)
            ck_assert_float_le(fabsf(tenon_qtensor_value(&tensor, i) - values[i]),
                               largest[tenon_qtensor_group(&tensor, i)] / 61);
    }
}

TEST(blocks_are_numbered_as_in_onnx)
{
    static const size_t groups[] = {0, 1, 0, 1, 2, 3, 4, 5, 4, 5, 6, 7};
    tenon_qtensor tensor = make(job, (tenon_qformat){8, false, false, TENON_PER_BLOCK, 1, 2, 3, {2, 3, 2}});
    ck_assert_uint_eq(tensor.group_count, 8);
    for (size_t i = 0; i < tensor.count; i++)
        ck_assert_uint_eq(tenon_qtensor_group(&tensor, i), groups[i]);
}

TEST(damaged_blocks_are_refused)
{
    static const struct {
        int at;
        unsigned char value;
        tenon_status status;
    } damages[] = {
        {0, 'X', TENON_NOT_A_BLOCK}, {4, 2, TENON_NEWER_VERSION},  {6, 17, TENON_BAD_FORMAT},
        {8, 3, TENON_BAD_FORMAT},    {9, 13, TENON_BAD_FORMAT},    {10, 2, TENON_BAD_FORMAT},
        {16, 112, TENON_TOO_SHORT},  {20, 32, TENON_BAD_OFFSET},   {24, 65, TENON_BAD_OFFSET},
        {28, 96, TENON_BAD_OFFSET},  {35, 0xFF, TENON_BAD_FORMAT}, {36, 200, TENON_BAD_OFFSET},
        {67, 0xBF, TENON_BAD_SCALE},
    };
    tenon_qtensor tensor;
    for (int i = 0; i < COUNT_OF(damages); i++) {
        unsigned char copy[sizeof stored];
        memcpy(copy, stored, sizeof stored);
        copy[damages[i].at] = damages[i].value;
        ck_assert_int_eq(tenon_qtensor_open(&tensor, copy, sizeof copy), damages[i].status);
        ck_assert_uint_eq(tensor.count, 0);
    }
    for (size_t size = 0; size < sizeof stored; size++)
        ck_assert_int_ne(tenon_qtensor_open(&tensor, stored, size), TENON_OK);
}

TEST(the_compiler_reads_and_writes_the_same_block)
{
    Tensor *tensor = tensor_from_block(job, (Bytes){stored, sizeof stored});
    ck_assert_str_eq(type_text(job, tensor->type), "i3[2, 3]");
    ck_assert_int_eq(tensor_integer(tensor, 0), -4);
    ck_assert_int_eq(tensor_integer(tensor->type.quantization->zero_point, 1), -2);
    Bytes written = tensor_to_block(job, tensor);
    ck_assert_uint_eq(written.size, sizeof stored);
    ck_assert_mem_eq(written.data, stored, sizeof stored);
    ASSERT_REFUSED(tensor_from_block(job, (Bytes){stored, 50}), "ends before");
    tensor->type.quantization = quantization_per_tensor(job, 0, 0);
    ck_assert(!tensor_fits_block(tensor));
}
