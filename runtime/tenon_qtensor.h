/* A quantized tensor as one block of memory: a header, packed codes, scales and zero points.
 * Real value = scale * (code - zero point). The caller owns the memory, and a block's bytes are the same on
 * every machine, so it can be saved, or kept in flash. Link with -ltenon. */
#ifndef TENON_QTENSOR_H
#define TENON_QTENSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TENON_QTENSOR_VERSION 1
#define TENON_QTENSOR_MAX_RANK 12
#define TENON_QTENSOR_MAX_BITS 16
#define TENON_QTENSOR_ALIGNMENT 16 /* of each part within a block, and of a block's size */

/* Which elements form a group, and so share a scale and a zero point. */
typedef enum tenon_scheme {
    TENON_PER_TENSOR = 0,
    TENON_PER_CHANNEL = 1, /* those with one index along `axis` */
    TENON_PER_BLOCK = 2    /* `block_size` neighbours along `axis`; the last block may be short */
} tenon_scheme;

typedef enum tenon_status {
    TENON_OK = 0,
    TENON_BAD_FORMAT = 1,
    TENON_TOO_SHORT = 2,
    TENON_NOT_A_BLOCK = 3,
    TENON_NEWER_VERSION = 4,
    TENON_BAD_OFFSET = 5,
    TENON_BAD_SCALE = 6,
    TENON_OUT_OF_RANGE = 7,
    TENON_READ_ONLY = 8
} tenon_status;

typedef struct tenon_qformat {
    int bits; /* 1 to 16 */
    bool is_signed;
    bool has_zero_points; /* otherwise they are all 0, and take no room */
    tenon_scheme scheme;
    int axis;            /* 0 if per tensor */
    uint32_t block_size; /* 0 unless per block */
    int rank;
    uint32_t dims[TENON_QTENSOR_MAX_RANK]; /* the last is fastest */
} tenon_qformat;

/* A checked view of a block, filled by make or open. Read its fields, but do not set them. */
typedef struct tenon_qtensor {
    tenon_qformat format;
    size_t count; /* of elements */
    size_t group_count;
    size_t size;                                            /* of the block, in bytes */
    size_t codes_offset, scales_offset, zero_points_offset; /* the last is 0 if there are none */
    const unsigned char *block;
    unsigned char *writable; /* the block again if it was made, and NULL if it was opened */
} tenon_qtensor;

const char *tenon_status_text(tenon_status status);

/* The bytes that a block needs; 0 if the format is invalid, or the block would reach 4 GiB. */
size_t tenon_qtensor_size(const tenon_qformat *format);

/* Lays out a new block in `memory`, with codes and zero points 0 and scales 1. */
tenon_status tenon_qtensor_make(tenon_qtensor *tensor, const tenon_qformat *format, void *memory,
                                size_t size);

/* Validates a stored block, which need not be trusted or aligned, and views it in place.
 * If make or open fails, `tensor` is left empty. */
tenon_status tenon_qtensor_open(tenon_qtensor *tensor, const void *memory, size_t size);

/* An index or a group out of range gives 0. */
size_t tenon_qtensor_group(const tenon_qtensor *tensor, size_t index);
int32_t tenon_qtensor_code(const tenon_qtensor *tensor, size_t index);
float tenon_qtensor_value(const tenon_qtensor *tensor, size_t index);
float tenon_qtensor_scale(const tenon_qtensor *tensor, size_t group);
int32_t tenon_qtensor_zero_point(const tenon_qtensor *tensor, size_t group);

/* A scale must be positive and finite. */
tenon_status tenon_qtensor_set_code(tenon_qtensor *tensor, size_t index, int32_t code);
tenon_status tenon_qtensor_set_group(tenon_qtensor *tensor, size_t group, float scale, int32_t zero_point);

/* Sets each group's scale and zero point so that its codes span 0 and its finite `values` (`count` floats).
 */
tenon_status tenon_qtensor_choose_scales(tenon_qtensor *tensor, const float *values);

/* Sets every code from `count` floats: ties go to even, the ends saturate, and NaN gives the lowest code. */
tenon_status tenon_qtensor_quantize(tenon_qtensor *tensor, const float *values);

/* Writes the values of `count` elements, starting from element `first`. */
tenon_status tenon_qtensor_dequantize(const tenon_qtensor *tensor, size_t first, size_t count, float *values);

#ifdef __cplusplus
}
#endif

#endif
