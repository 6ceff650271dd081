#include "backend/print/shuffle.h"

Code *pick_lanes(CFunction *body, int lanes, const char *type, Code *const *vectors, int count,
                 const int *picks)
{
    Job *job = body->job;
    Code *so_far = vectors[0];
    for (int next = count > 1; next < count; next++) {
        CodeList indices = {0};
        for (int lane = 0; lane < lanes; lane++) {
            int pick = picks[lane];
            int index = pick < 0                       ? lane
                        : next && pick / lanes == next ? lanes + pick % lanes
                        : next <= 1                    ? pick % lanes
                                                       : lane;
            PUSH(job, indices, code_number(job, index));
        }
        so_far = let(body, type, "mixed",
                     CODE(job, "TN_SHUFFLE($0, $1, $2)", so_far, vectors[next], code_list(job, indices)));
    }
    return so_far;
}

/* Each round zips the first half of the rows with the second. */
void interleave_rows(CFunction *body, int lanes, const char *type, Code **rows, int count)
{
    int radix = count % 2 ? count : 2;
    for (int done = 1; done < count; done *= radix) {
        Code *next[MOST_LANES] = {0};
        for (int i = 0; i < count; i++) {
            Code *sources[3] = {0};
            int picks[MOST_LANES] = {0};
            for (int k = 0; k < radix; k++)
                sources[k] = rows[i / radix + k * count / radix];
            for (int lane = 0, at = i % radix * lanes; lane < lanes; lane++, at++)
                picks[lane] = at % radix * lanes + at / radix;
            next[i] = pick_lanes(body, lanes, type, sources, radix, picks);
        }
        for (int i = 0; i < count; i++)
            rows[i] = next[i];
    }
}
