#include "emit/shuffle.h"

const char *pick_lanes(Kernel *kernel, const char *type, const char *const *vectors, int count,
                       const int *picks)
{
    int lanes = kernel->machine->lanes;
    const char *so_far = vectors[0];
    for (int next = count > 1; next < count; next++) {
        Text indices = {.job = kernel->job};
        for (int lane = 0; lane < lanes; lane++) {
            int pick = picks[lane];
            int index = pick < 0                       ? lane
                        : next && pick / lanes == next ? lanes + pick % lanes
                        : next <= 1                    ? pick % lanes
                                                       : lane;
            text_print(&indices, ", %d", index);
        }
        so_far = kernel_let(
            kernel, type, "mixed",
            format(kernel->job, "TN_SHUFFLE(%s, %s%s)", so_far, vectors[next], text_string(&indices)));
    }
    return so_far;
}

/* Vector `part` of the elements of `count` rows in column order. */
static const char *zipped(Kernel *kernel, const char *type, const char *const *rows, int count, int part)
{
    int lanes = kernel->machine->lanes;
    int picks[MOST_LANES] = {0};
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = (part * lanes + lane) % count * lanes + (part * lanes + lane) / count;
    return pick_lanes(kernel, type, rows, count, picks);
}

void interleave_rows(Kernel *kernel, const char *type, const char **rows, int count)
{
    /* Each round zips the first half of the rows with the second. */
    int radix = count % 2 ? count : 2;
    for (int done = 1; done < count; done *= radix) {
        const char *next[MOST_LANES] = {0};
        for (int i = 0; i < count; i++) {
            const char *sources[3] = {0};
            for (int k = 0; k < radix; k++)
                sources[k] = rows[i / radix + k * count / radix];
            next[i] = zipped(kernel, type, sources, radix, i % radix);
        }
        for (int i = 0; i < count; i++)
            rows[i] = next[i];
    }
}
