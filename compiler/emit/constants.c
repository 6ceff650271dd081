/* Weights and tables as C arrays. */
#include "emit/parts.h"
#include "emit/values.h"
#include "support/digest.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    /* Past this, an array is written as a string, which a C compiler reads in a twentieth of the time and
       memory. */
    MOST_LISTED_ELEMENTS = 8192,
    LINE_WIDTH = 100,
};

static const char *constant_name(Emitter *emitter, const Tensor *values)
{
    Job *job = emitter->job;
    size_t size = (size_t)type_bytes(values->type);
    NamedConstant *known = table_get_bytes(&emitter->constant_names, values->data, size);
    if (known && known->values->type.element == values->type.element)
        return known->name;
    known = NEW(job, NamedConstant);
    *known = (NamedConstant){format(job, "%s_constant_%d", emitter->options->name, emitter->constants.count),
                             values};
    table_set_bytes(job, &emitter->constant_names, values->data, size, known);
    PUSH(job, emitter->constants, *known);
    emitter->constant_bytes += (int64_t)size;
    return known->name;
}

static bool is_long(const Tensor *values)
{
    return tensor_count(values) > MOST_LISTED_ELEMENTS;
}

/* Such an array is a union, of the elements' bits and their values. */
static bool is_written_as_bits(const Tensor *values)
{
    if (is_long(values))
        return true;
    bool has_no_literal = false;
    for (int64_t i = 0; i < tensor_count(values) && is_float(values->type.element); i++)
        has_no_literal = has_no_literal || isnan(tensor_get(values, i).real);
    return has_no_literal;
}

/* A string's characters are as wide as the elements, so that the C compiler puts their bytes in the
 * processor's order. No string has characters of 8 bytes. */
static int character_size(const Tensor *values)
{
    return element_size(values->type.element) == 8 ? 4 : element_size(values->type.element);
}

static const char *declarator(Job *job, NamedConstant constant)
{
    const char *type = stored_type(constant.values->type.element);
    int64_t count = tensor_count(constant.values);
    if (!is_written_as_bits(constant.values))
        return format(job, "const %s %s[%" PRId64 "]", type, constant.name, count ? count : 1);
    int size = character_size(constant.values);
    const char *character = size == 1 ? "char" : format(job, "uint_least%d_t", 8 * size);
    const char *string =
        format(job, "%s string[%" PRId64 "]; ", character, type_bytes(constant.values->type) / size + 1);
    return format(job, "const union { %suint%d_t bits[%" PRId64 "]; %s values[%" PRId64 "]; } %s",
                  is_long(constant.values) ? string : "", 8 * element_size(constant.values->type.element),
                  count, type, count, constant.name);
}

const char *constant_address(Emitter *emitter, const Tensor *values)
{
    return format(emitter->job, "%s%s", constant_name(emitter, values),
                  is_written_as_bits(values) ? ".values" : "");
}

/* The linker sees names that hold a digest of the code and of the constants, so that two runs' files do not
 * link. */
const char *tie_constants(const Emitter *emitter, const char *entry_points)
{
    Text text = {.job = emitter->job};
    if (emitter->options->one_source || !emitter->constants.count)
        return "";
    const char *parts[] = {emitter->options->target->name, text_string(&emitter->functions), entry_points};
    uint64_t digest = EMPTY_DIGEST;
    for (int i = 0; i < COUNT_OF(parts); i++)
        digest = digest_bytes(digest, parts[i], strlen(parts[i]));
    for (int i = 0; i < emitter->constants.count; i++) {
        NamedConstant constant = emitter->constants.items[i];
        const char *declared = declarator(emitter->job, constant);
        digest = digest_bytes(digest, declared, strlen(declared));
        digest = digest_bytes(digest, constant.values->data, (size_t)type_bytes(constant.values->type));
    }
    text_line(&text, "/* The code links only with the constants that the same run of Tenon wrote. */");
    for (int i = 0; i < emitter->constants.count; i++) {
        const char *name = emitter->constants.items[i].name;
        text_line(&text, "#define %s %s%020" PRIu64, name, name, digest);
    }
    return format(emitter->job, "%s\n", text_string(&text));
}

/* Told no alignment, clang takes an array of 16 bytes or more to have the 16 that x86-64's ABI promises. */
const char *declare_constants(const Emitter *emitter)
{
    Text text = {.job = emitter->job};
    for (int i = 0; i < emitter->constants.count; i++)
        text_line(&text, "extern _Alignas(%d) %s;", emitter->machine->alignment,
                  declarator(emitter->job, emitter->constants.items[i]));
    return text_string(&text);
}

static void write_byte_string(Text *text, const Tensor *values)
{
    const uint8_t *bytes = values->data;
    char line[LINE_WIDTH * 10 + 8];
    size_t length = 0;
    for (int64_t i = 0, size = type_bytes(values->type); i < size; i++) {
        uint8_t byte = bytes[i];
        if (!length)
            line[length++] = '"';
        bool digit_follows = i + 1 < size && bytes[i + 1] >= '0' && bytes[i + 1] <= '7';
        if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?') {
            line[length++] = (char)byte;
        } else {
            line[length++] = '\\';
            for (int shift = digit_follows || byte >= 64 ? 6 : byte >= 8 ? 3 : 0; shift >= 0; shift -= 3)
                line[length++] = (char)('0' + (byte >> shift & 7));
        }
        if (length >= sizeof line - 8 || i + 1 == size) {
            text_append(text, line, length);
            text_append(text, "\"\n", 2);
            length = 0;
        }
    }
}

static uint64_t element_bits_at(const Tensor *values, int64_t index)
{
    union {
        uint16_t half;
        uint32_t word;
        uint64_t pair;
    } bits = {0};
    int size = element_size(values->type.element);
    memcpy(&bits, (const char *)values->data + index * size, (size_t)size);
    return size == 2 ? bits.half : size == 4 ? bits.word : bits.pair;
}

/* Of 64-bit elements, the low word comes first. */
static void write_wide_string(Text *text, const Tensor *values)
{
    int size = character_size(values);
    int per_element = element_size(values->type.element) / size;
    char line[LINE_WIDTH * 10 + 16];
    size_t length = 0;
    for (int64_t i = 0, count = tensor_count(values) * per_element; i < count; i++) {
        uint32_t character = (uint32_t)(element_bits_at(values, i / per_element) >> (32 * (i % per_element)));
        if (!length) {
            line[length++] = size == 2 ? 'u' : 'U';
            line[length++] = '"';
        }
        line[length++] = '\\';
        line[length++] = 'x';
        for (int shift = 8 * size - 4; shift >= 0; shift -= 4)
            if (character >> shift || !shift)
                line[length++] = "0123456789abcdef"[character >> shift & 15];
        if (length >= sizeof line - 16 || i + 1 == count) {
            text_append(text, line, length);
            text_append(text, "\"\n", 2);
            length = 0;
        }
    }
}

static void write_list(Text *text, const Tensor *values, bool as_bits)
{
    Element element = values->type.element;
    size_t line_start = text->length;
    for (int64_t i = 0, count = tensor_count(values); i < count; i++) {
        if (as_bits || element == F16 || element == BF16)
            text_print(text, "0x%" PRIx64 ",", element_bits_at(values, i));
        else
            text_print(text, "%s,", literal(text->job, element, tensor_get(values, i), 1));
        bool ends_line = text->length - line_start >= LINE_WIDTH || i + 1 == count;
        text_append(text, ends_line ? "\n" : " ", 1);
        line_start = ends_line ? text->length : line_start;
    }
    if (!tensor_count(values))
        text_line(text, "0");
}

static void write_bits(Text *text, const Tensor *values)
{
    int size = element_size(values->type.element);
    if (is_long(values) && size < 8) {
        (size == 1 ? write_byte_string : write_wide_string)(text, values);
        return;
    }
    if (is_long(values)) {
        text_line(text, "#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__");
        write_wide_string(text, values);
        text_line(text, "#else");
    }
    text_line(text, ".bits = {");
    write_list(text, values, true);
    text_line(text, "}%s", is_long(values) ? "\n#endif" : "");
}

static void write_preamble(Text *text, const Emitter *emitter)
{
    bool has_strings = false;
    bool has_floats = false;
    for (int i = 0; i < emitter->constants.count; i++) {
        const Tensor *values = emitter->constants.items[i].values;
        has_strings = has_strings || is_long(values);
        has_floats = has_floats || is_float(values->type.element);
    }
    text_line(text,
              "/* Constants of the model %s, in the order that its kernels read them. Generated by Tenon. */",
              emitter->options->name);
    text_line(text, "%s#include <stdint.h>\n", has_floats ? "#include <math.h>\n" : "");
    if (has_strings)
        text_line(text, "#if defined(__GNUC__) || defined(__clang__)\n#pragma GCC diagnostic ignored "
                        "\"-Woverlength-strings\"\n#endif");
    if (emitter->options->target->header)
        text_line(text,
                  "#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__\n"
                  "#error \"this code is for a little-endian processor; use --target portable\"\n#endif");
}

const char *define_constants(const Emitter *emitter, const char *ties)
{
    Job *job = emitter->job;
    Text text = {.job = job};
    text_reserve(&text, (size_t)emitter->constant_bytes * 4);
    write_preamble(&text, emitter);
    text_print(&text, "%s", ties);
    const char *placement = define_placement(&text, emitter, "WEIGHTS");
    for (int i = 0; i < emitter->constants.count; i++) {
        NamedConstant constant = emitter->constants.items[i];
        text_print(&text, "\n%s _Alignas(%d) %s = {\n", placement, emitter->machine->alignment,
                   declarator(job, constant));
        if (is_written_as_bits(constant.values))
            write_bits(&text, constant.values);
        else
            write_list(&text, constant.values, false);
        text_line(&text, "};");
    }
    return text_string(&text);
}
