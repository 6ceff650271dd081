/* Symbolic dimensions, and what --size and --shape make of them: a number, or a size that stays open. */
#include "import/import.h"

#include "support/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Reads N or LOW..HIGH, and gives what follows it. NULL if there is neither. */
static const char *parse_range(const char *text, Interval *range)
{
    char *end;
    if (!isdigit((unsigned char)*text))
        return NULL;
    range->low = range->high = strtoll(text, &end, 10);
    if (strncmp(end, "..", 2) != 0)
        return end;
    if (!isdigit((unsigned char)end[2]))
        return NULL;
    range->high = strtoll(end + 2, &end, 10);
    return end;
}

static const Length *length_in(Job *job, const char *option, const Setting *setting, const char *name,
                               Interval range)
{
    if (range.low == range.high)
        return length_constant(job, range.low);
    if (range.low > range.high)
        refuse(job, "%s %s=%s: put the lower bound first", option, setting->input, setting->text);
    if (range.high > MAX_ELEMENTS)
        refuse(job, "%s %s=%s: that passes the limit of %" PRId64, option, setting->input, setting->text,
               MAX_ELEMENTS);
    return length_of_size(job, size_like(job, (Size){name, range.low, range.high, false}));
}

static const Setting *size_setting(Job *job, ImportOptions *options, const char *name)
{
    bool is_new = true;
    for (int i = 0; i < options->size_names.count; i++)
        is_new = is_new && strcmp(options->size_names.items[i], name) != 0;
    if (is_new)
        PUSH(job, options->size_names, copy_string(job, name, strlen(name)));
    return take_setting(options->sizes, (PortNames){.name = name});
}

const Length *import_size(Job *job, ImportOptions *options, const char *name)
{
    const Length *given = options->caller ? table_get(&options->caller->sizes, name) : NULL;
    if (given)
        return given;
    const Setting *setting = size_setting(job, options, name);
    if (!setting)
        return NULL;
    Interval range;
    const char *end = parse_range(setting->text, &range);
    if (!end || *end)
        refuse(job, "--size %s=%s: give a whole number, or a range such as 1..128", name, setting->text);
    return length_in(job, "--size", setting, name, range);
}

/* Of "past + tokens + 1". NULL unless --size gives every name in it. */
static const Length *sum_of_sizes(Job *job, ImportOptions *options, const char *text)
{
    const Length *sum = length_constant(job, 0);
    for (const char *at = text; at; at = strchr(at, '+') ? strchr(at, '+') + 1 : NULL) {
        at += strspn(at, " ");
        size_t length = strcspn(at, "+");
        while (length && at[length - 1] == ' ')
            length--;
        Interval number;
        bool is_number = parse_range(at, &number) == at + length && number.low == number.high &&
                         number.low <= MAX_ELEMENTS;
        const Length *term = is_number ? length_constant(job, number.low)
                                       : import_size(job, options, copy_string(job, at, length));
        if (!term)
            return NULL;
        sum = length_add(job, sum, term);
    }
    return sum;
}

const Length *import_dimension(Job *job, ImportOptions *options, PortNames names, int position, int axis)
{
    const char *name = dimension_name(job, names, position, axis);
    const Setting *setting = size_setting(job, options, name);
    const char *text = setting ? setting->text : name;
    if (!strchr(text, '+'))
        return import_size(job, options, name);
    const Length *sum = sum_of_sizes(job, options, text);
    if (!sum && setting)
        refuse(job, "--size %s=%s: each name in the sum needs a --size of its own", name, text);
    if (!sum || length_is_constant(sum) || take_setting(options->values, names))
        return sum;
    /* The caller gives it like any other size, since the sum may hold one that is kept in the context. */
    if (strchr(name, '+'))
        name = dimension_name(job, (PortNames){0}, position, axis);
    return length_of_size(job, size_like(job, (Size){name, sum->low, sum->high, false}));
}

const char *dimension_name(Job *job, PortNames names, int position, int axis)
{
    const char *own = names.dim_names && axis < names.dim_count ? names.dim_names[axis] : NULL;
    return own && *own ? own : format(job, "input_%d_dim_%d", position, axis);
}

Shape parse_shape(Job *job, const char *option, const Setting *setting, PortNames names, int position)
{
    Shape shape = SCALAR_SHAPE;
    for (const char *at = setting->text; *at;) {
        Interval range;
        const char *end = parse_range(at, &range);
        if (!end || (*end && (!strchr("xX,", *end) || !end[1])))
            refuse(job, "%s %s=%s: give whole numbers or ranges joined by x, such as 1x3x48x16..320", option,
                   setting->input, setting->text);
        shape_append_length(
            job, &shape,
            length_in(job, option, setting, dimension_name(job, names, position, shape.rank), range));
        at = end + (*end != '\0');
    }
    return shape;
}

void refuse_unused_sizes(Job *job, const char *place, const ImportOptions *options)
{
    Text names = {.job = job};
    for (int i = 0; i < options->size_names.count; i++)
        text_print(&names, "%s'%s'", i ? ", " : "; it has ", options->size_names.items[i]);
    for (int i = 0; i < options->sizes.count; i++)
        if (!options->sizes.items[i].used)
            refuse(job, "%s: --size: the model has no symbolic dimension '%s'%s", place,
                   options->sizes.items[i].input, text_string(&names));
}
