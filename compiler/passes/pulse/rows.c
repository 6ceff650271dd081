#include "passes/pulse/rows.h"

#include "support/numbers.h"

int64_t range_count(RowRange range)
{
    return max64(range.end - range.first, 0);
}

RowRange range_overlap(RowRange a, RowRange b)
{
    return (RowRange){max64(a.first, b.first), min64(a.end, b.end)};
}

bool range_holds(RowRange outer, RowRange inner)
{
    return outer.first <= inner.first && inner.end <= outer.end;
}

/* It starts no earlier than the last range does. */
static void append(Job *job, RowSet *rows, RowRange range)
{
    if (!range_count(range))
        return;
    if (rows->count && range.first <= rows->items[rows->count - 1].end)
        rows->items[rows->count - 1].end = max64(rows->items[rows->count - 1].end, range.end);
    else
        PUSH(job, *rows, range);
}

RowSet rows_in(Job *job, RowRange range)
{
    RowSet rows = {0};
    append(job, &rows, range);
    return rows;
}

RowSet rows_united(Job *job, RowSet a, RowSet b)
{
    RowSet both = {0};
    for (int i = 0, k = 0; i < a.count || k < b.count;) {
        bool takes_a = k == b.count || (i < a.count && a.items[i].first < b.items[k].first);
        append(job, &both, takes_a ? a.items[i++] : b.items[k++]);
    }
    return both;
}

RowSet rows_within(Job *job, RowSet rows, RowRange range)
{
    RowSet inside = {0};
    for (int i = 0; i < rows.count; i++)
        append(job, &inside, range_overlap(rows.items[i], range));
    return inside;
}

RowSet rows_without(Job *job, RowSet rows, RowRange range)
{
    return rows_united(job, rows_within(job, rows, (RowRange){INT64_MIN, range.first}),
                       rows_within(job, rows, (RowRange){range.end, INT64_MAX}));
}

RowSet rows_coarsened(Job *job, RowSet rows, int most)
{
    RowSet coarse = rows_in(job, rows_hull(rows));
    while (coarse.count < min64(most, rows.count)) {
        RowRange widest = {0};
        for (int i = 1; i < rows.count; i++) {
            RowRange gap = {rows.items[i - 1].end, rows.items[i].first};
            for (int k = 0; k < coarse.count; k++)
                if (range_holds(coarse.items[k], gap) && range_count(gap) > range_count(widest))
                    widest = gap;
        }
        coarse = rows_without(job, coarse, widest);
    }
    return coarse;
}

int64_t rows_count(RowSet rows)
{
    int64_t count = 0;
    for (int i = 0; i < rows.count; i++)
        count += range_count(rows.items[i]);
    return count;
}

RowRange rows_hull(RowSet rows)
{
    return rows.count ? (RowRange){rows.items[0].first, rows.items[rows.count - 1].end} : (RowRange){0};
}
