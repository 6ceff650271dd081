#include "emit/values.h"

#include "plan/machine.h"
#include "support/numbers.h"
#include "support/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

static bool is_half(Element element)
{
    return element == F16 || element == BF16;
}

const char *stored_type(Element element)
{
    static const char *const integers[2][4] = {{"uint8_t", "uint16_t", "uint32_t", "uint64_t"},
                                               {"int8_t", "int16_t", "int32_t", "int64_t"}};
    if (element == F32 || element == F64)
        return element == F32 ? "float" : "double";
    bool as_signed = is_signed(element) || (element_size(element) == 4 && fits_lanes(element));
    return integers[as_signed][bit_length((uint64_t)element_size(element)) - 1];
}

const char *value_type(Element element, int lanes)
{
    if (lanes > 1)
        return is_float(element) ? "tn_floats" : "tn_ints";
    if (is_float(element))
        return element == F64 ? "double" : "float";
    return fits_lanes(element) ? "int32_t" : element == U64 ? "uint64_t" : "int64_t";
}

static const char *real_literal(Job *job, double value, bool single)
{
    if (!isfinite(value))
        return isnan(value) ? "NAN" : value < 0 ? "-INFINITY" : "INFINITY";
    const char *digits = format(job, "%.*g", single ? 9 : 17, value);
    return format(job, "%s%s%s", digits, strpbrk(digits, ".e") ? "" : ".0", single ? "f" : "");
}

const char *literal(Job *job, Element element, Scalar value, int lanes)
{
    const char *text;
    if (is_float(element))
        text = real_literal(job, value.real, element != F64);
    else if (element == U64)
        text = format(job, "UINT64_C(%" PRIu64 ")", (uint64_t)value.integer);
    else if (value.integer == INT64_MIN || value.integer == INT32_MIN)
        text = value.integer == INT64_MIN ? "INT64_MIN" : "INT32_MIN";
    else
        text = format(job, "%" PRId64, value.integer);
    return splat(job, element, text, lanes);
}

const char *integer_literal(Job *job, int64_t value, int lanes)
{
    return literal(job, I64, (Scalar){.integer = value}, lanes);
}

const char *splat(Job *job, Element element, const char *scalar, int lanes)
{
    return lanes > 1 ? format(job, "%s_of(%s)", value_type(element, lanes), scalar) : scalar;
}

const char *from_stored(Job *job, Element element, const char *stored)
{
    return is_half(element) ? format(job, "tn_%s_from_bits(%s)", element_name(job, element), stored) : stored;
}

const char *to_stored(Job *job, Element element, const char *value)
{
    if (is_half(element))
        return format(job, "(uint16_t)tn_%s_to_bits(%s)", element_name(job, element), value);
    if (!strcmp(stored_type(element), value_type(element, 1)))
        return value;
    return format(job, "(%s)(%s)", stored_type(element), value);
}

const char *stored_suffix(Job *job, Element element)
{
    if (is_float(element))
        return element_name(job, element);
    return format(job, "%c%d", stored_type(element)[0], 8 * element_size(element));
}

const char *comment_text(Job *job, const char *text)
{
    enum { LONGEST = 200 };
    Text safe = {.job = job};
    for (size_t i = 0; text[i] && i < LONGEST; i++) {
        unsigned char byte = (unsigned char)text[i];
        bool could_end_it = byte == '*' || byte == '\\' || (byte == '?' && text[i + 1] == '?');
        text_print(&safe, byte < ' ' || byte > '~' || could_end_it ? "\\x%02x" : "%c", byte);
    }
    return format(job, "%s%s", text_string(&safe), strlen(text) > LONGEST ? "..." : "");
}

bool mentions(const char *code, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = strstr(code, name); at; at = strstr(at + 1, name))
        if ((at == code || (!isalnum((unsigned char)at[-1]) && at[-1] != '_')) &&
            !isalnum((unsigned char)at[length]) && at[length] != '_')
            return true;
    return false;
}
