#include "ops/plane.h"

#include "ops/fixed_point.h"
#include "support/numbers.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_CODES = 256, REACH = 3, LEAST_SHIFT = 8, MOST_SHIFT = 24 };

typedef struct Plane {
    int64_t slopes[2], offset;
    int shift;
} Plane;

typedef struct Search {
    const CodeSum *sum;
    Codes codes;
    int64_t zero;
    int64_t first[2], count[2]; /* of each operand's codes */
    double slopes[2];           /* in steps of the result */
    int32_t *wanted;            /* for every pair */
    Plane plane;
    bool found;
} Search;

static void tabulate(Job *job, Search *search)
{
    const CodeSum *sum = search->sum;
    Multiplier multiplier = fixed_multiplier(job, sum->factor);
    int64_t terms[2][MOST_CODES] = {0};
    for (int side = 0; side < 2; side++) {
        int sign = side && sum->function == FN_SUB ? -1 : 1;
        int64_t last = search->count[side] - 1;
        for (int64_t i = 0; i <= last; i++)
            terms[side][i] = sign * tensor_integer(sum->terms[side], i);
        search->slopes[side] = (double)(terms[side][last] - terms[side][0]) / (double)last * sum->factor;
    }
    int32_t *wanted = search->wanted = NEW_ARRAY(job, int32_t, search->count[0] * search->count[1]);
    for (int64_t i = 0; i < search->count[0]; i++) {
        for (int64_t k = 0; k < search->count[1]; k++) {
            int64_t product = (terms[0][i] + terms[1][k]) * multiplier.mantissa;
            int64_t code = round_shift(product, 31 - multiplier.exponent, ROUND_TWICE) + search->zero;
            *wanted++ = (int32_t)clamp64(code, search->codes.low, search->codes.high);
        }
    }
}

/* Each pair bounds the offset, from one side only where its result is clamped. */
static bool fit_offset(const Search *search, Plane *plane)
{
    int64_t step = INT64_C(1) << plane->shift;
    int64_t room = INT32_MAX;
    for (int side = 0; side < 2; side++)
        room -= llabs(plane->slopes[side]) *
                max64(-search->first[side], search->first[side] + search->count[side] - 1);
    Interval offsets = {-room, room};
    const int32_t *wanted = search->wanted;
    for (int64_t i = 0; i < search->count[0] && offsets.low <= offsets.high; i++) {
        int64_t height = plane->slopes[0] * (search->first[0] + i) + plane->slopes[1] * search->first[1];
        for (int64_t k = 0; k < search->count[1]; k++, wanted++, height += plane->slopes[1]) {
            int64_t least = *wanted * step - height;
            offsets.low = *wanted > search->codes.low ? max64(offsets.low, least) : offsets.low;
            offsets.high =
                *wanted < search->codes.high ? min64(offsets.high, least + step - 1) : offsets.high;
        }
    }
    plane->offset = clamp64(0, offsets.low, offsets.high);
    return offsets.low <= offsets.high;
}

/* The largest at which no sum, partial or whole, should pass 32 bits. */
static int choose_shift(Job *job, const Search *search)
{
    double offset = (double)search->zero;
    double reach = 1;
    for (int side = 0; side < 2; side++) {
        offset -=
            search->slopes[side] * quantized_affine(job, search->sum->operands[side]->type.quantization).zero;
        reach += fabs(search->slopes[side]) * (double)(search->first[side] + search->count[side]);
    }
    return (int)fmin(floor(31 - log2(reach + fabs(offset))), MOST_SHIFT);
}

/* Tries the slopes around the true ones, nearest first. */
static void find_plane(Job *scratch, void *argument)
{
    Search *search = argument;
    tabulate(scratch, search);
    Plane *plane = &search->plane;
    plane->shift = choose_shift(scratch, search);
    for (int distance = 0; distance <= REACH && plane->shift >= LEAST_SHIFT; distance++) {
        for (int i = -distance; i <= distance; i++) {
            for (int k = -distance; k <= distance; k += abs(i) == distance ? 1 : 2 * distance) {
                plane->slopes[0] = llround(ldexp(search->slopes[0], plane->shift)) + i;
                plane->slopes[1] = llround(ldexp(search->slopes[1], plane->shift)) + k;
                search->found = fit_offset(search, plane);
                if (search->found)
                    return;
            }
        }
    }
}

Node *sum_as_plane(Graph *graph, const CodeSum *sum, Encoding result)
{
    Search search = {.sum = sum,
                     .codes = encoding_codes(graph->job, result, ROUND_FLOOR),
                     .zero = quantized_affine(graph->job, result.quantization).zero};
    for (int side = 0; side < 2; side++) {
        search.first[side] = element_min(sum->operands[side]->type.element);
        search.count[side] = tensor_count(sum->terms[side]);
        ASSERT(search.count[side] <= MOST_CODES);
    }
    with_scratch(graph->job, find_plane, &search);
    if (!search.found)
        return NULL;
    Node *total = build_integer(graph, I32, search.plane.offset);
    for (int side = 0; side < 2; side++) {
        Node *codes = build_cast(graph, sum->operands[side], I32);
        total = build_binary(
            graph, FN_ADD, build_with_number(graph, FN_MUL, codes, (double)search.plane.slopes[side]), total);
    }
    total = build_with_number(graph, FN_SHIFT_RIGHT, total, search.plane.shift);
    Node *codes =
        build_cast(graph, build_clamp(graph, total, (double)search.codes.low, (double)search.codes.high),
                   result.element);
    codes->type.quantization = result.quantization;
    return codes;
}
