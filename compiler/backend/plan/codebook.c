#include "backend/plan/codebook.h"

#include "ir/view.h"
#include "support/numbers.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_TABLE_VALUES = 256, SPARE_BYTES = 4 };

/* The distinct ones among some values, in rising order. */
typedef struct Census {
    uint32_t *values;
    int64_t *counts;
    int64_t count;
} Census;

uint32_t codebook_value(const Codebook *codebook, const Tensor *values, int64_t index)
{
    Scalar weight = tensor_get(values, index);
    Element element = values->type.element;
    uint64_t bits = is_float(element) ? scalar_to_bits(weight, element) : (uint64_t)weight.integer;
    return (uint32_t)(bits & (UINT64_MAX >> (64 - 8 * codebook->value_size)));
}

static int compare_values(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *)a;
    uint32_t second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

/* Of the first value that is no less than this one. */
static int64_t position_of(const uint32_t *sorted, int64_t count, uint32_t value)
{
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
        int64_t middle = (low + high) / 2;
        *(sorted[middle] < value ? &low : &high) = middle + (sorted[middle] < value);
    }
    return low;
}

static Census take_census(Job *job, uint32_t *values, int64_t count)
{
    qsort(values, (size_t)count, sizeof *values, compare_values);
    Census census = {values, NEW_ARRAY(job, int64_t, count), 0};
    for (int64_t i = 0; i < count; i++) {
        if (!census.count || values[i] != values[census.count - 1])
            values[census.count++] = values[i];
        census.counts[census.count - 1]++;
    }
    return census;
}

/* Makes a table of the values, which are sorted in it as they come. Returns its length, which is past the
 * limit if they are too many. */
static int64_t fill_table(uint32_t table[MOST_TABLE_VALUES], const uint32_t *values, int64_t count)
{
    int64_t length = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t at = position_of(table, length, values[i]);
        if (at < length && table[at] == values[i])
            continue;
        if (length == MOST_TABLE_VALUES)
            return length + 1;
        memmove(&table[at + 1], &table[at], (size_t)(length++ - at) * sizeof *table);
        table[at] = values[i];
    }
    return length;
}

/* A file has one table, or one for each channel. But layers may have been stacked since, as an LSTM's gates
 * are, so any equal groups of channels are tried. */
static bool find_tables(Job *job, Codebook *book, const uint32_t *values)
{
    uint32_t table[MOST_TABLE_VALUES];
    int64_t count = book->channels * book->depth;
    int64_t least = INT64_MAX;
    for (int64_t group = 1; group <= book->channels; group++) {
        Codebook tried = *book;
        tried.table_channels = group;
        tried.table_length = book->channels % group ? MOST_TABLE_VALUES + 1 : 1;
        for (int64_t at = 0; at < count && tried.table_length <= MOST_TABLE_VALUES; at += group * book->depth)
            tried.table_length =
                max64(tried.table_length, fill_table(table, values + at, group * book->depth));
        tried.shortest = tried.longest = (int)max64(bit_length((uint64_t)tried.table_length - 1), 1);
        tried.code_bits = count * tried.shortest;
        if (tried.table_length <= MOST_TABLE_VALUES && compressed_parts(&tried, 0, 0).end < least) {
            least = compressed_parts(&tried, 0, 0).end;
            *book = tried;
        }
    }
    if (least == INT64_MAX)
        return false;
    int64_t shared = book->table_channels * book->depth;
    book->values = NEW_ARRAY(job, uint32_t, count / shared * book->table_length);
    for (int64_t number = 0; number < count / shared; number++) {
        int64_t length = fill_table(table, values + number * shared, shared);
        for (int64_t i = 0; i < book->table_length; i++)
            book->values[number * book->table_length + i] = table[min64(i, length - 1)];
    }
    return true;
}

static void find_filler(Codebook *book, Census census)
{
    int64_t most = 0;
    for (int64_t i = 0; i < census.count; i++)
        most = census.counts[i] > census.counts[most] ? i : most;
    int64_t count = book->channels * book->depth;
    book->filler = census.values[most];
    book->code_bits = count + (count - census.counts[most]) * 8 * book->value_size;
}

typedef struct Branch {
    int64_t weight;
    int64_t symbol, parent;
    int depth;
} Branch;

static int compare_branches(const void *a, const void *b)
{
    const Branch *first = a;
    const Branch *second = b;
    int64_t difference =
        first->weight != second->weight ? first->weight - second->weight : first->symbol - second->symbol;
    return (difference > 0) - (difference < 0);
}

/* Huffman's method, on counts that are first shifted down, which evens them out. Joined branches come in
 * rising order too, so the lightest is at the head of the leaves or of those. Returns the longest length. */
static int find_lengths(Job *job, Census census, int shift, CodeWord *words)
{
    int64_t leaves = census.count;
    Branch *tree = NEW_ARRAY(job, Branch, 2 * leaves);
    for (int64_t i = 0; i < leaves; i++)
        tree[i] = (Branch){.weight = (census.counts[i] >> shift) + 1, .symbol = i};
    qsort(tree, (size_t)leaves, sizeof *tree, compare_branches);
    for (int64_t leaf = 0, joined = leaves, next = leaves; next < 2 * leaves - 1; next++) {
        for (int side = 0; side < 2; side++) {
            bool takes_leaf = leaf < leaves && (joined == next || tree[leaf].weight <= tree[joined].weight);
            Branch *child = &tree[takes_leaf ? leaf++ : joined++];
            child->parent = next;
            tree[next].weight += child->weight;
        }
    }
    for (int64_t i = 2 * leaves - 3; i >= 0; i--)
        tree[i].depth = tree[tree[i].parent].depth + 1;
    int longest = 1;
    for (int64_t i = 0; i < leaves; i++) {
        words[tree[i].symbol].length = (int)max64(tree[i].depth, 1);
        longest = (int)max64(longest, tree[i].depth);
    }
    return longest;
}

/* The codes count up, from the shortest to the longest, so that their lengths alone define them. */
static bool find_huffman_code(Job *job, Job *scratch, Codebook *book, Census census)
{
    if (census.count > UINT16_MAX + 1)
        return false;
    book->table_length = census.count;
    book->symbols = NEW_ARRAY(job, uint32_t, census.count);
    book->values = NEW_ARRAY(job, uint32_t, census.count);
    book->words = NEW_ARRAY(job, CodeWord, census.count);
    memcpy(book->symbols, census.values, (size_t)census.count * sizeof(uint32_t));
    int shift = 0;
    while ((book->longest = find_lengths(scratch, census, shift, book->words)) > LONGEST_CODE)
        shift++;
    uint64_t code = 0;
    for (int length = 1, position = 0; length <= book->longest; length++, code *= 2) {
        for (int64_t i = 0; i < census.count; i++) {
            if (book->words[i].length != length)
                continue;
            book->shortest = position ? book->shortest : length;
            book->words[i].bits = code++;
            book->values[position++] = census.values[i];
            book->counts[length]++;
            book->code_bits += census.counts[i] * length;
        }
    }
    return true;
}

/* The fewest bytes that hold each weight. */
static void choose_value_size(Codebook *book, const Tensor *values)
{
    Element element = values->type.element;
    Interval range = {0, 0};
    for (int64_t i = 0, count = is_float(element) ? 0 : tensor_count(values); i < count; i++) {
        int64_t weight = tensor_get(values, i).integer;
        range = (Interval){min64(range.low, weight), max64(range.high, weight)};
    }
    book->is_signed = range.low < 0;
    int bits = is_float(element) ? element_bits(element)
                                 : bit_length((uint64_t)max64(range.high, ~range.low)) + book->is_signed;
    book->value_size = bits <= 8 ? 1 : bits <= 16 ? 2 : 4;
}

const Codebook *find_codebook(Job *job, Compression scheme, Channels weights)
{
    int64_t count = shape_count(weights.shape);
    if (!count || element_bits(weights.values->type.element) > 32)
        return NULL;
    Codebook *book = NEW(job, Codebook);
    *book = (Codebook){scheme, .channels = weights.count, .depth = count / weights.count,
                       .table_channels = weights.count};
    choose_value_size(book, weights.values);
    Job *scratch = job_temporary(job);
    uint32_t *values = NEW_ARRAY(scratch, uint32_t, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = codebook_value(book, weights.values, view_offset(weights.shape, weights.view, i));
    bool found = true;
    if (scheme == BY_TABLES)
        found = find_tables(job, book, values);
    else if (scheme == BY_HUFFMAN)
        found = find_huffman_code(job, scratch, book, take_census(scratch, values, count));
    else
        find_filler(book, take_census(scratch, values, count));
    job_free(scratch);
    return found && book->code_bits <= INT32_MAX ? book : NULL;
}

CodeWord codebook_word(const Codebook *codebook, int64_t channel, uint32_t value)
{
    int64_t length = codebook->table_length;
    int bits = 8 * codebook->value_size;
    if (codebook->scheme == BY_HUFFMAN)
        return codebook->words[position_of(codebook->symbols, length, value)];
    if (codebook->scheme == BY_PRUNING)
        return value == codebook->filler ? (CodeWord){0, 1}
                                         : (CodeWord){UINT64_C(1) << bits | value, 1 + bits};
    const uint32_t *table = codebook->values + channel / codebook->table_channels * length;
    return (CodeWord){(uint64_t)position_of(table, length, value), codebook->shortest};
}

CompressedParts compressed_parts(const Codebook *codebook, int64_t portions, int64_t spans)
{
    CompressedParts parts = {.spans = codebook->scheme == BY_TABLES ? 0 : 4 * portions};
    parts.limits = parts.spans + 8 * spans;
    parts.values = parts.limits +
                   (codebook->scheme == BY_HUFFMAN ? 8 * (codebook->longest - codebook->shortest + 1) : 0);
    parts.codes = parts.values + codebook->channels / codebook->table_channels * codebook->table_length *
                                     codebook->value_size;
    parts.end = parts.codes + divide_up(codebook->code_bits, 8) + SPARE_BYTES;
    return parts;
}
