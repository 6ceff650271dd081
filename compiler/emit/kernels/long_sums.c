#include "emit/kernels/long_sums.h"

#include "emit/values.h"

#include <inttypes.h>

enum { MOST_PLAIN_BLOCKS = 8 };

bool is_long_sum(Element element, int64_t terms, int block)
{
    return is_float(element) && element != F64 && terms > (int64_t)MOST_PLAIN_BLOCKS * block;
}

LongSums begin_long_sums(Kernel *kernel, StringList sums, int lanes)
{
    LongSums all = {kernel, lanes, sums, NULL};
    if (!sums.count)
        return all;
    all.carried = format(kernel->job, "carried%d", kernel->variable_count++);
    /* Volatile, so that these take no registers from the sums. */
    text_line(&kernel->body, "volatile %s %s[%d] = {%s};", value_type(F32, lanes), all.carried, sums.count,
              lanes > 1 ? "{0}" : "0");
    text_line(&kernel->body, "uint32_t %s_trips = 0;", all.carried);
    return all;
}

void carry_long_sums(const LongSums *all, int64_t period)
{
    Text *body = &all->kernel->body;
    if (!all->sums.count)
        return;
    text_open(body, "if (++%s_trips >= %" PRId64 ")", all->carried, period);
    text_line(body, "%s_trips = 0;", all->carried);
    for (int i = 0; i < all->sums.count; i++)
        text_line(body, "%s = tn_carry%s(&%s[%d], %s);", all->sums.items[i], all->lanes > 1 ? "_lanes" : "",
                  all->carried, i, all->sums.items[i]);
    text_close(body);
}

const char *long_sum_value(const LongSums *all, int index, const char *variable)
{
    return all->sums.count ? format(all->kernel->job, "(%s[%d] + %s)", all->carried, index, variable)
                           : variable;
}

void end_long_sums(const LongSums *all)
{
    for (int i = 0; i < all->sums.count; i++)
        text_line(&all->kernel->body, "%s += %s[%d];", all->sums.items[i], all->carried, i);
}
