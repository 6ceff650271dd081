/* Written against two generated headers and the runtime's API. */
#include "dense.h"
#include "inside.h" /* the same model, with --overlay-io */
#include "tenon_qtensor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))

static void use_model(void)
{
    static dense_context context;
    CHECK(DENSE_INPUTS == 1 && DENSE_OUTPUTS == 2 && sizeof context >= DENSE_CONTEXT_BYTES);
    CHECK(DENSE_INPUT_0_RANK == 2 && DENSE_INPUT_0_DIM_1 == 3 && DENSE_OUTPUT_1_BYTES == 4);
    CHECK(DENSE_INPUT_0_SCALE == 0.5f && DENSE_OUTPUT_0_ZERO_POINT == 4);
    const int8_t x[DENSE_INPUT_0_COUNT] = {dense_quantize_input_0(1), dense_quantize_input_0(-0.25f),
                                           dense_quantize_input_0(2)};
    CHECK(x[0] == 4 && x[1] == 1 && x[2] == 6);
    uint8_t y[DENSE_OUTPUT_0_COUNT];
    int32_t calls;
    dense_reset(&context);
    dense_run(&context, x, y, &calls);
    dense_run(&context, x, y, &calls);
    CHECK(y[0] == 30 && y[1] == 4 && calls == 2 && dense_dequantize_output_0(y[0]) == 3.25f);
    dense_reset(&context);
    dense_run(&context, x, y, &calls);
    CHECK(calls == 1);

    static inside_context inside;
    inside_reset(&inside);
    memcpy(inside_input_0(&inside), x, INSIDE_INPUT_0_BYTES);
    inside_run(&inside);
    CHECK(!memcmp(inside_output_0(&inside), y, sizeof y) && *inside_output_1(&inside) == 1);
}

static size_t make_block(unsigned char *memory, size_t room)
{
    static const float values[8] = {0, 1, 2, 7, -4, 0, 2, 10};
    tenon_qformat format;
    memset(&format, 0, sizeof format);
    format.bits = 3;
    format.has_zero_points = true;
    format.scheme = TENON_PER_BLOCK;
    format.axis = 1;
    format.block_size = 4;
    format.rank = 2;
    format.dims[0] = 1;
    format.dims[1] = 8;
    tenon_qtensor tensor;
    CHECK(tenon_qtensor_make(&tensor, &format, memory, 1) == TENON_TOO_SHORT);
    CHECK(tenon_qtensor_make(&tensor, &format, memory, room) == TENON_OK);
    CHECK(tenon_qtensor_choose_scales(&tensor, values) == TENON_OK);
    CHECK(tenon_qtensor_quantize(&tensor, values) == TENON_OK);
    CHECK(tenon_qtensor_set_code(&tensor, 0, 8) == TENON_OUT_OF_RANGE);
    CHECK(tenon_qtensor_set_group(&tensor, 0, 0, 0) == TENON_BAD_SCALE);
    CHECK(tensor.size == tenon_qtensor_size(&format));
    return tensor.size;
}

static void use_block(const unsigned char *block, size_t size)
{
    tenon_qtensor tensor;
    float values[2];
    CHECK(tenon_qtensor_open(&tensor, block, size) == TENON_OK);
    CHECK(tensor.count == 8 && tensor.group_count == 2 && !tensor.format.is_signed);
    CHECK(tenon_qtensor_group(&tensor, 7) == 1 && tenon_qtensor_code(&tensor, 7) == 7);
    CHECK(tenon_qtensor_scale(&tensor, 1) == 2 && tenon_qtensor_zero_point(&tensor, 1) == 2);
    CHECK(tenon_qtensor_value(&tensor, 7) == 10);
    CHECK(tenon_qtensor_dequantize(&tensor, 3, 2, values) == TENON_OK && values[0] == 7 && values[1] == -4);
    CHECK(tenon_qtensor_set_code(&tensor, 0, 0) == TENON_READ_ONLY && *tenon_status_text(TENON_READ_ONLY));
}

int main(void)
{
    static unsigned char block[1024];
    use_model();
    use_block(block, make_block(block, sizeof block));
    FILE *saved = fopen("block.bin", "rb");
    CHECK(saved);
    use_block(block, fread(block, 1, sizeof block, saved));
    return fclose(saved);
}
