/* Blocks are read and written a byte at a time, so neither alignment nor byte order matters. */
#include "tenon_qtensor.h"

#include <float.h>
#include <string.h>

/* The header's fields. docs/quantized-tensors.md describes the format. */
enum {
    AT_VERSION = 4,
    AT_BITS = 6,
    AT_SIGNED = 7,
    AT_SCHEME = 8,
    AT_RANK = 9,
    AT_AXIS = 10,
    AT_RESERVED = 11,
    AT_BLOCK_SIZE = 12,
    AT_SIZE = 16,
    AT_CODES_OFFSET = 20,
    AT_SCALES_OFFSET = 24,
    AT_ZERO_POINTS_OFFSET = 28,
    AT_DIMS = 32,
};

#define WORD sizeof(uint32_t) /* a dimension, an offset, a scale or a zero point */
#define MAX_COUNT UINT32_C(0x7FFFFFFF)

_Static_assert(sizeof(float) == WORD && FLT_MANT_DIG == 24, "scales are IEEE 754 single precision");

static const unsigned char magic[] = {'T', 'N', 'Q', 'T'};

typedef union Word {
    uint32_t bits;
    int32_t integer;
    float real;
} Word;

const char *tenon_status_text(tenon_status status)
{
    static const char *const texts[] = {
        [TENON_OK] = "no fault",
        [TENON_BAD_FORMAT] = "the width, scheme or shape is invalid",
        [TENON_TOO_SHORT] = "the memory ends before the block does",
        [TENON_NOT_A_BLOCK] = "this is not a quantized tensor",
        [TENON_NEWER_VERSION] = "the block comes from a later release",
        [TENON_BAD_OFFSET] = "a part is misaligned, overlaps another or leaves the block",
        [TENON_BAD_SCALE] = "a scale is not positive and finite",
        [TENON_OUT_OF_RANGE] = "an index, a code or a zero point is out of range",
        [TENON_READ_ONLY] = "an opened block cannot be changed",
    };
    return (size_t)status < sizeof texts / sizeof *texts ? texts[status] : "unknown status";
}

static uint32_t load(const unsigned char *bytes, size_t count)
{
    uint32_t value = 0;
    for (size_t i = 0; i < count; i++)
        value |= (uint32_t)bytes[i] << (8 * i);
    return value;
}

static void store(unsigned char *bytes, size_t count, uint32_t value)
{
    for (size_t i = 0; i < count; i++)
        bytes[i] = (unsigned char)(value >> (8 * i));
}

static bool is_scale(float scale)
{
    return scale > 0 && scale <= FLT_MAX;
}

static int32_t lowest_code(const tenon_qformat *format)
{
    return format->is_signed ? -(INT32_C(1) << (format->bits - 1)) : 0;
}

static int32_t highest_code(const tenon_qformat *format)
{
    return lowest_code(format) + (INT32_C(1) << format->bits) - 1;
}

/* Of dims[first] up to but not dims[end]. It saturates just past MAX_COUNT. */
static uint64_t product(const tenon_qformat *format, int first, int end)
{
    uint64_t count = 1;
    for (int axis = first; axis < end; axis++) {
        count *= format->dims[axis];
        count = count > MAX_COUNT ? MAX_COUNT + 1 : count;
    }
    return count;
}

static size_t count_after_axis(const tenon_qformat *format)
{
    return (size_t)product(format, format->axis + 1, format->rank);
}

static uint32_t blocks_along_axis(const tenon_qformat *format)
{
    uint32_t length = format->dims[format->axis];
    return length / format->block_size + (length % format->block_size != 0);
}

static bool is_valid(const tenon_qformat *format)
{
    if (format->bits < 1 || format->bits > TENON_QTENSOR_MAX_BITS || format->rank < 0 ||
        format->rank > TENON_QTENSOR_MAX_RANK)
        return false;
    for (int axis = 0; axis < format->rank; axis++)
        if (format->dims[axis] > MAX_COUNT)
            return false;
    bool has_axis = format->axis >= 0 && format->axis < format->rank;
    bool scheme_fits = (format->scheme == TENON_PER_TENSOR && !format->axis && !format->block_size) ||
                       (format->scheme == TENON_PER_CHANNEL && has_axis && !format->block_size) ||
                       (format->scheme == TENON_PER_BLOCK && has_axis && format->block_size);
    return scheme_fits && product(format, 0, format->rank) <= MAX_COUNT;
}

static uint64_t count_groups(const tenon_qformat *format)
{
    if (format->scheme != TENON_PER_BLOCK)
        return format->scheme == TENON_PER_CHANNEL ? format->dims[format->axis] : 1;
    tenon_qformat groups = *format;
    groups.dims[format->axis] = blocks_along_axis(format);
    return product(&groups, 0, groups.rank);
}

static uint64_t header_bytes(const tenon_qformat *format)
{
    return AT_DIMS + WORD * (uint64_t)format->rank;
}

static uint64_t code_bytes(const tenon_qformat *format)
{
    return (product(format, 0, format->rank) * (uint64_t)format->bits + 7) / 8;
}

static uint64_t aligned(uint64_t offset)
{
    return (offset + TENON_QTENSOR_ALIGNMENT - 1) / TENON_QTENSOR_ALIGNMENT * TENON_QTENSOR_ALIGNMENT;
}

static bool lay_out(tenon_qtensor *tensor, const tenon_qformat *format)
{
    if (!is_valid(format))
        return false;
    uint64_t group_bytes = aligned(WORD * count_groups(format));
    uint64_t codes = aligned(header_bytes(format));
    uint64_t scales = codes + aligned(code_bytes(format));
    uint64_t size = scales + group_bytes * (format->has_zero_points ? 2 : 1);
    *tensor = (tenon_qtensor){
        .format = *format,
        .count = (size_t)product(format, 0, format->rank),
        .group_count = (size_t)count_groups(format),
        .size = (size_t)size,
        .codes_offset = (size_t)codes,
        .scales_offset = (size_t)scales,
        .zero_points_offset = format->has_zero_points ? (size_t)(scales + group_bytes) : 0,
    };
    return size <= UINT32_MAX && size == tensor->size;
}

size_t tenon_qtensor_size(const tenon_qformat *format)
{
    tenon_qtensor tensor;
    return lay_out(&tensor, format) ? tensor.size : 0;
}

static void write_header(const tenon_qtensor *tensor)
{
    const tenon_qformat *format = &tensor->format;
    unsigned char *header = tensor->writable;
    memcpy(header, magic, sizeof magic);
    store(header + AT_VERSION, 2, TENON_QTENSOR_VERSION);
    header[AT_BITS] = (unsigned char)format->bits;
    header[AT_SIGNED] = format->is_signed;
    header[AT_SCHEME] = (unsigned char)format->scheme;
    header[AT_RANK] = (unsigned char)format->rank;
    header[AT_AXIS] = (unsigned char)format->axis;
    store(header + AT_BLOCK_SIZE, WORD, format->block_size);
    store(header + AT_SIZE, WORD, (uint32_t)tensor->size);
    store(header + AT_CODES_OFFSET, WORD, (uint32_t)tensor->codes_offset);
    store(header + AT_SCALES_OFFSET, WORD, (uint32_t)tensor->scales_offset);
    store(header + AT_ZERO_POINTS_OFFSET, WORD, (uint32_t)tensor->zero_points_offset);
    for (int axis = 0; axis < format->rank; axis++)
        store(header + AT_DIMS + WORD * (size_t)axis, WORD, format->dims[axis]);
}

tenon_status tenon_qtensor_make(tenon_qtensor *tensor, const tenon_qformat *format, void *memory, size_t size)
{
    tenon_qtensor made;
    tenon_status status = !lay_out(&made, format) ? TENON_BAD_FORMAT
                          : size < made.size      ? TENON_TOO_SHORT
                                                  : TENON_OK;
    *tensor = (tenon_qtensor){0};
    if (status != TENON_OK)
        return status;
    made.block = made.writable = memset(memory, 0, made.size);
    write_header(&made);
    for (size_t group = 0; group < made.group_count; group++)
        tenon_qtensor_set_group(&made, group, 1, 0);
    *tensor = made;
    return TENON_OK;
}

static tenon_status read_format(tenon_qformat *format, const unsigned char *header, size_t size)
{
    if (size < sizeof magic || memcmp(header, magic, sizeof magic) != 0)
        return TENON_NOT_A_BLOCK;
    if (size < AT_DIMS)
        return TENON_TOO_SHORT;
    uint32_t version = load(header + AT_VERSION, 2);
    if (version != TENON_QTENSOR_VERSION)
        return version ? TENON_NEWER_VERSION : TENON_NOT_A_BLOCK;
    *format = (tenon_qformat){
        .bits = header[AT_BITS],
        .is_signed = header[AT_SIGNED],
        .has_zero_points = load(header + AT_ZERO_POINTS_OFFSET, WORD) != 0,
        .scheme = (tenon_scheme)header[AT_SCHEME],
        .axis = header[AT_AXIS],
        .block_size = load(header + AT_BLOCK_SIZE, WORD),
        .rank = header[AT_RANK],
    };
    if (header[AT_SIGNED] > 1 || header[AT_RESERVED] || format->rank > TENON_QTENSOR_MAX_RANK)
        return TENON_BAD_FORMAT;
    if (size < header_bytes(format))
        return TENON_TOO_SHORT;
    for (int axis = 0; axis < format->rank; axis++)
        format->dims[axis] = load(header + AT_DIMS + WORD * (size_t)axis, WORD);
    return TENON_OK;
}

/* Checks that a part starts at or after `*end`, and moves that past it. */
static bool follows(uint64_t *end, uint64_t offset, uint64_t bytes)
{
    bool fits = offset >= *end && offset == aligned(offset);
    *end = offset + bytes;
    return fits;
}

static tenon_status read_offsets(tenon_qtensor *tensor, size_t size)
{
    const tenon_qformat *format = &tensor->format;
    tensor->size = load(tensor->block + AT_SIZE, WORD);
    tensor->codes_offset = load(tensor->block + AT_CODES_OFFSET, WORD);
    tensor->scales_offset = load(tensor->block + AT_SCALES_OFFSET, WORD);
    tensor->zero_points_offset = load(tensor->block + AT_ZERO_POINTS_OFFSET, WORD);
    uint64_t end = header_bytes(format);
    uint64_t group_bytes = WORD * (uint64_t)tensor->group_count;
    bool ordered = follows(&end, tensor->codes_offset, code_bytes(format)) &&
                   follows(&end, tensor->scales_offset, group_bytes) &&
                   (!format->has_zero_points || follows(&end, tensor->zero_points_offset, group_bytes)) &&
                   follows(&end, tensor->size, 0);
    return !ordered ? TENON_BAD_OFFSET : size < tensor->size ? TENON_TOO_SHORT : TENON_OK;
}

tenon_status tenon_qtensor_open(tenon_qtensor *tensor, const void *memory, size_t size)
{
    tenon_qformat format;
    tenon_qtensor opened;
    *tensor = (tenon_qtensor){0};
    tenon_status status = read_format(&format, memory, size);
    if (status != TENON_OK)
        return status;
    if (!lay_out(&opened, &format))
        return TENON_BAD_FORMAT;
    opened.block = memory;
    status = read_offsets(&opened, size);
    for (size_t group = 0; status == TENON_OK && group < opened.group_count; group++)
        status = is_scale(tenon_qtensor_scale(&opened, group)) ? TENON_OK : TENON_BAD_SCALE;
    if (status == TENON_OK)
        *tensor = opened;
    return status;
}

size_t tenon_qtensor_group(const tenon_qtensor *tensor, size_t index)
{
    const tenon_qformat *format = &tensor->format;
    if (index >= tensor->count || format->scheme == TENON_PER_TENSOR)
        return 0;
    size_t inner = count_after_axis(format);
    size_t length = format->dims[format->axis];
    size_t position = index / inner % length;
    if (format->scheme == TENON_PER_CHANNEL)
        return position;
    size_t block = index / inner / length * blocks_along_axis(format) + position / format->block_size;
    return block * inner + index % inner;
}

/* The one to three bytes that hold a code. */
typedef struct Place {
    size_t offset, byte_count;
    unsigned shift;
    uint32_t mask;
} Place;

static Place place_of(const tenon_qtensor *tensor, size_t index)
{
    unsigned bits = (unsigned)tensor->format.bits;
    uint64_t first_bit = (uint64_t)index * bits;
    unsigned shift = (unsigned)(first_bit % 8);
    return (Place){tensor->codes_offset + (size_t)(first_bit / 8), (shift + bits + 7) / 8, shift,
                   ((UINT32_C(1) << bits) - 1) << shift};
}

int32_t tenon_qtensor_code(const tenon_qtensor *tensor, size_t index)
{
    if (index >= tensor->count)
        return 0;
    Place place = place_of(tensor, index);
    int32_t code =
        (int32_t)((load(tensor->block + place.offset, place.byte_count) & place.mask) >> place.shift);
    return code > highest_code(&tensor->format) ? code - (INT32_C(1) << tensor->format.bits) : code;
}

float tenon_qtensor_scale(const tenon_qtensor *tensor, size_t group)
{
    if (group >= tensor->group_count)
        return 0;
    return (Word){load(tensor->block + tensor->scales_offset + WORD * group, WORD)}.real;
}

int32_t tenon_qtensor_zero_point(const tenon_qtensor *tensor, size_t group)
{
    if (group >= tensor->group_count || !tensor->format.has_zero_points)
        return 0;
    return (Word){load(tensor->block + tensor->zero_points_offset + WORD * group, WORD)}.integer;
}

float tenon_qtensor_value(const tenon_qtensor *tensor, size_t index)
{
    if (index >= tensor->count)
        return 0;
    size_t group = tenon_qtensor_group(tensor, index);
    int64_t steps = (int64_t)tenon_qtensor_code(tensor, index) - tenon_qtensor_zero_point(tensor, group);
    return (float)steps * tenon_qtensor_scale(tensor, group);
}

tenon_status tenon_qtensor_set_code(tenon_qtensor *tensor, size_t index, int32_t code)
{
    if (!tensor->writable)
        return TENON_READ_ONLY;
    if (index >= tensor->count || code < lowest_code(&tensor->format) || code > highest_code(&tensor->format))
        return TENON_OUT_OF_RANGE;
    Place place = place_of(tensor, index);
    uint32_t others = load(tensor->block + place.offset, place.byte_count) & ~place.mask;
    store(tensor->writable + place.offset, place.byte_count,
          others | ((uint32_t)code << place.shift & place.mask));
    return TENON_OK;
}

tenon_status tenon_qtensor_set_group(tenon_qtensor *tensor, size_t group, float scale, int32_t zero_point)
{
    if (!tensor->writable)
        return TENON_READ_ONLY;
    if (group >= tensor->group_count || (zero_point && !tensor->format.has_zero_points))
        return TENON_OUT_OF_RANGE;
    if (!is_scale(scale))
        return TENON_BAD_SCALE;
    store(tensor->writable + tensor->scales_offset + WORD * group, WORD, (Word){.real = scale}.bits);
    if (tensor->format.has_zero_points)
        store(tensor->writable + tensor->zero_points_offset + WORD * group, WORD, (uint32_t)zero_point);
    return TENON_OK;
}

/* Without libm, and whatever the rounding mode. */
static int32_t nearest_code(const tenon_qformat *format, float steps, int32_t zero_point)
{
    if (!(steps > (double)lowest_code(format) - zero_point))
        return lowest_code(format);
    if (steps >= (double)highest_code(format) - zero_point)
        return highest_code(format);
    int64_t below = (int64_t)steps - ((float)(int64_t)steps > steps);
    double fraction = (double)steps - (double)below;
    return (int32_t)(below + (fraction > 0.5 || (fraction == 0.5 && below % 2)) + zero_point);
}

/* A group's elements are `count` runs of `length`, which start `stride` apart. */
typedef struct Runs {
    size_t first, count, stride, length;
} Runs;

static Runs runs_of(const tenon_qtensor *tensor, size_t group)
{
    const tenon_qformat *format = &tensor->format;
    if (format->scheme == TENON_PER_TENSOR || !tensor->count)
        return (Runs){0, 1, 0, tensor->count};
    size_t inner = count_after_axis(format);
    size_t length = format->dims[format->axis];
    if (format->scheme == TENON_PER_CHANNEL)
        return (Runs){group * inner, (size_t)product(format, 0, format->axis), length * inner, inner};
    size_t blocks = blocks_along_axis(format);
    size_t start = group / inner % blocks * format->block_size;
    size_t count = length - start < format->block_size ? length - start : format->block_size;
    return (Runs){(group / inner / blocks * length + start) * inner + group % inner, count, inner, 1};
}

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static void choose_scale(tenon_qtensor *tensor, size_t group, const float *values)
{
    const tenon_qformat *format = &tensor->format;
    Runs runs = runs_of(tensor, group);
    double below = 0;
    double above = 0;
    for (size_t run = 0; run < runs.count; run++) {
        for (size_t i = 0; i < runs.length; i++) {
            float value = values[runs.first + run * runs.stride + i];
            below = value >= -FLT_MAX ? larger(below, -value) : below;
            above = value <= FLT_MAX ? larger(above, value) : above;
        }
    }
    int32_t low = lowest_code(format);
    int32_t high = highest_code(format);
    double step = format->has_zero_points ? (below + above) / (high - low)
                                          : larger(low ? below / -low : 0, high ? above / high : 0);
    float scale = step == 0 ? 1 : step > FLT_MAX ? FLT_MAX : (float)larger(step, FLT_MIN);
    int32_t zero_point = format->has_zero_points ? nearest_code(format, (float)(below / scale), low) : 0;
    tenon_qtensor_set_group(tensor, group, scale, zero_point);
}

tenon_status tenon_qtensor_choose_scales(tenon_qtensor *tensor, const float *values)
{
    if (!tensor->writable)
        return TENON_READ_ONLY;
    for (size_t group = 0; group < tensor->group_count; group++)
        choose_scale(tensor, group, values);
    return TENON_OK;
}

tenon_status tenon_qtensor_quantize(tenon_qtensor *tensor, const float *values)
{
    if (!tensor->writable)
        return TENON_READ_ONLY;
    for (size_t index = 0; index < tensor->count; index++) {
        size_t group = tenon_qtensor_group(tensor, index);
        float steps = values[index] / tenon_qtensor_scale(tensor, group);
        tenon_qtensor_set_code(tensor, index,
                               nearest_code(&tensor->format, steps, tenon_qtensor_zero_point(tensor, group)));
    }
    return TENON_OK;
}

tenon_status tenon_qtensor_dequantize(const tenon_qtensor *tensor, size_t first, size_t count, float *values)
{
    if (first > tensor->count || count > tensor->count - first)
        return TENON_OUT_OF_RANGE;
    for (size_t i = 0; i < count; i++)
        values[i] = tenon_qtensor_value(tensor, first + i);
    return TENON_OK;
}
