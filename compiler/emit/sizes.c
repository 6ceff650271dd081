/* Under --favor flash, sizes and strides are parameters. Like layers then have the same text, and so one
 * function. Where all its callers pass the same number, the C compiler makes it a constant again. */
#include "emit/nest.h"
#include "emit/values.h"

#include <inttypes.h>
#include <string.h>

bool takes_sizes(const Kernel *kernel)
{
    return kernel->emitter->options->favor == FAVOR_FLASH;
}

const char *kernel_size(Kernel *kernel, const char *stem, int64_t value)
{
    if (!takes_sizes(kernel))
        return format(kernel->job, "%" PRId64, value);
    int namesakes = 0;
    for (int i = 0; i < kernel->sizes.count; i++) {
        Size size = kernel->sizes.items[i];
        if (strcmp(size.stem, stem) != 0)
            continue;
        if (size.value == value)
            return size.name;
        namesakes++;
    }
    const char *name = namesakes ? format(kernel->job, "%s_%d", stem, namesakes) : stem;
    PUSH(kernel->job, kernel->sizes, (Size){stem, name, value});
    return name;
}

const char *add_stride(Kernel *kernel, const char *sum, const char *variable, const char *stem,
                       int64_t stride)
{
    if (!takes_sizes(kernel) || (stride >= -1 && stride <= 1))
        return add_term(kernel->job, sum, variable, stride);
    return add_term(kernel->job, sum,
                    format(kernel->job, "%s * %s", variable, kernel_size(kernel, stem, stride)), 1);
}

const char *size_parameters(Kernel *kernel)
{
    Text text = {.job = kernel->job};
    int kept = 0;
    for (int i = 0; i < kernel->sizes.count; i++) {
        Size size = kernel->sizes.items[i];
        if (!mentions(text_string(&kernel->body), size.name))
            continue;
        kernel->sizes.items[kept++] = size;
        text_print(&text, ", tn_index %s", size.name);
    }
    kernel->sizes.count = kept;
    return text_string(&text);
}

const char *size_arguments(const Kernel *callee, Kernel *caller)
{
    Text text = {.job = callee->job};
    for (int i = 0; i < callee->sizes.count; i++) {
        Size size = callee->sizes.items[i];
        text_print(&text, ", %s",
                   caller ? kernel_size(caller, size.stem, size.value)
                          : integer_literal(text.job, size.value, 1));
    }
    return text_string(&text);
}
