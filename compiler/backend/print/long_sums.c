#include "backend/print/kernels.h"

LongSums begin_long_sums(Loops *loops, CodeList sums, int lanes)
{
    if (!loops->kernel->carry_period)
        return (LongSums){0};
    /* Volatile, so that these take no registers from the sums. */
    Code *carried = new_variable(loops->body, value_type(F32, lanes), "carried");
    LINE(loops->body, "volatile $0 $1[$2] = {$3};", value_type(F32, lanes), carried, sums.count,
         lanes > 1 ? "{0}" : "0");
    Code *trips = declare(loops->body, "uint32_t", "trips", code_number(loops->job, 0));
    for (int i = 0; i < sums.count; i++)
        loops_keep(loops, CODE(loops->job, "$0[$1]", carried, i), value_type(F32, lanes));
    loops_keep(loops, trips, "uint32_t");
    return (LongSums){loops, lanes, sums, carried, trips};
}

void carry_long_sums(const LongSums *all)
{
    if (!all->sums.count)
        return;
    CFunction *body = all->loops->body;
    OPEN(body, "if (++$0 >= $1)", all->trips, all->loops->kernel->carry_period);
    LINE(body, "$0 = 0;", all->trips);
    for (int i = 0; i < all->sums.count; i++)
        LINE(body, "$0 = tn_carry$1(&$2[$3], $0);", all->sums.items[i], all->lanes > 1 ? "_lanes" : "",
             all->carried, i);
    close_block(body);
}

Code *long_sum_value(const LongSums *all, int index, Code *variable)
{
    return all->sums.count ? CODE(all->loops->job, "($0[$1] + $2)", all->carried, index, variable) : variable;
}

void end_long_sums(const LongSums *all)
{
    for (int i = 0; i < all->sums.count; i++)
        LINE(all->loops->body, "$0 += $1[$2];", all->sums.items[i], all->carried, i);
}
