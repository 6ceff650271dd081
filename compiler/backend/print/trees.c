/* The two walks that backend/plan/trees.h describes. */
#include "backend/plan/trees.h"

#include "backend/code/expression.h"
#include "backend/print/kernels.h"
#include "ir/interpret.h"

typedef struct Walk {
    Loops *loops;
    Job *job;
    CFunction *body;
    const TreeTables *tables;
    Reduction reduction;
    Element element;
    const Access *input, *output;
} Walk;

static Code *table(const Walk *walk, int index)
{
    return loops_address(walk->loops, walk->loops->nest->accesses.items[index], &no_shift);
}

/* Opens a loop from 0 to `end`, and gives its index. */
static Code *count_to(const Walk *walk, const char *name, Code *end)
{
    Code *index = new_variable(walk->body, "tn_index", name);
    OPEN(walk->body, "for (tn_index $0 = 0; $0 < $1; $0++)", index, end);
    return index;
}

static Code *count_to_number(const Walk *walk, const char *name, int64_t end)
{
    return count_to(walk, name, code_number(walk->job, end));
}

static Code *scaled(const Walk *walk, Code *index, int64_t stride)
{
    return code_add(walk->job, code_number(walk->job, 0), index, stride);
}

/* A pointer to a row, which counts from where the nest's loop stands. NULL is that row itself. */
static Code *row_of(const Walk *walk, const Access *access, const char *name, Code *row)
{
    Code *start = loops_address(walk->loops, access, &no_shift);
    return let(walk->body, pointer_type(walk->job, access), name,
               row ? CODE(walk->job, "$0 + $1", start, scaled(walk, row, access->strides[TREES_ROW]))
                   : start);
}

static Code *read_feature(const Walk *walk, Code *features, Code *feature)
{
    return let(walk->body, stored_type(walk->element), "value",
               code_element(walk->job, features, scaled(walk, feature, walk->input->strides[TREES_FEATURE])));
}

static void start_scores(const Walk *walk, Code *scores)
{
    Code *k = count_to_number(walk, "k", walk->tables->groups * walk->tables->width);
    LINE(walk->body, "$0[$1] = $2;", scores, scaled(walk, k, walk->output->strides[TREES_OUTPUT]),
         literal(walk->job, walk->element, reduction_start(walk->reduction, walk->element), 1));
    close_block(walk->body);
}

/* Combines leaves into a group's scores, in order. With `leaves`, each of `found` is an offset in them, and
 * otherwise the one value. */
static void take_leaves(const Walk *walk, Code *scores, Code *group, Code *leaves, CodeList found)
{
    Job *job = walk->job;
    int64_t stride = walk->output->strides[TREES_OUTPUT];
    Code *k = walk->tables->width > 1 ? count_to_number(walk, "k", walk->tables->width) : NULL;
    Code *index = scaled(walk, group, walk->tables->width * stride);
    Code *score = code_element(job, scores, k ? code_add(job, index, k, stride) : index);
    Code *total = declare(walk->body, stored_type(walk->element), "total", score);
    for (int i = 0; i < found.count; i++) {
        Code *value = !leaves ? found.items[i]
                      : k     ? CODE(job, "$0[(tn_index)$1 + $2]", leaves, found.items[i], k)
                              : code_element(job, leaves, found.items[i]);
        value = let(walk->body, stored_type(walk->element), "leaf", value);
        LINE(walk->body, "$0 = $1;", total,
             combination(job, walk->reduction, walk->element, 1, total, value));
    }
    LINE(walk->body, "$0 = $1;", score, total);
    if (k)
        close_block(walk->body);
}

static void walk_compact_trees(const Walk *walk, Code *scores)
{
    Job *job = walk->job;
    CFunction *body = walk->body;
    const TreeTables *tables = walk->tables;
    Code *features = row_of(walk, walk->input, "features", NULL);
    loops_open_axes(walk->loops, TREES_GROUP, TREES_TREE + 1);
    Code *group = loops_position(walk->loops, TREES_GROUP);
    Code *tree = loops_position(walk->loops, TREES_TREE);
    Code *at = declare(
        body, "tn_index", "at",
        CODE(job, "(tn_index)$0[$1 * $2 + $3]", table(walk, COMPACT_ROOTS), group, tables->trees, tree));
    if (tables->depth) {
        OPEN(body, "while ($0 >= $1)", at, tables->leaf_count);
        Code *split = let(body, "tn_index", "split", CODE(job, "$0 - $1", at, tables->leaf_count));
        Code *test =
            let(body, "tn_index", "test", CODE(job, "(tn_index)$0[$1]", table(walk, COMPACT_TESTS), split));
        Code *value =
            read_feature(walk, features, tables->has_missing_below ? CODE(job, "($0 >> 1)", test) : test);
        Code *below =
            let(body, "int", "below",
                CODE(job, tables->has_missing_below ? "$0 <= $1[$2] || ($3 & 1 && $0 != $0)" : "$0 <= $1[$2]",
                     value, table(walk, COMPACT_THRESHOLDS), split, test));
        LINE(body, "$0 = (tn_index)$1[2 * $2 + !$3];", at, table(walk, COMPACT_CHILDREN), split, below);
        close_block(body);
    }
    Code *offset = tables->width > 1 ? CODE(job, "$0 * $1", at, tables->width) : at;
    take_leaves(walk, scores, group, table(walk, COMPACT_LEAVES), (CodeList){&offset, 1, 1});
    loops_close_axes(walk->loops, TREES_GROUP, TREES_TREE + 1);
}

static void print_compact(const Walk *walk)
{
    loops_open_axes(walk->loops, TREES_ROW, TREES_ROW + 1);
    Code *scores = row_of(walk, walk->output, "scores", NULL);
    if (loops_prepare(walk->loops))
        start_scores(walk, scores);
    if (loops_compute(walk->loops))
        walk_compact_trees(walk, scores);
    loops_close_axes(walk->loops, TREES_ROW, TREES_ROW + 1);
}

static const char *word_type(const Walk *walk)
{
    return stored_type(access_element(walk->loops->nest->accesses.items[QUICK_RECORDS]));
}

static Code *keys_of(const Walk *walk, Code *row)
{
    const Nest *nest = walk->loops->nest;
    return let(walk->body, format(walk->job, "%s *", word_type(walk)), "key",
               CODE(walk->job, "$0 + $1", table(walk, nest->accesses.count - 1),
                    scaled(walk, row, walk->tables->columns)));
}

/* A negative float's bits are all flipped, and a positive one's sign. NaN is told by its bits, so that no
 * flag of the C compiler can change where it goes. */
static void make_keys(const Walk *walk, Code *row)
{
    Job *job = walk->job;
    CFunction *body = walk->body;
    bool is_double = walk->element == F64;
    const char *type = is_double ? "uint64_t" : "uint32_t";
    const char *sign = is_double ? "0x8000000000000000U" : "0x80000000U";
    Code *keys = keys_of(walk, row);
    LINE(body, "$0[0] = 0;", keys);
    if (walk->tables->columns == 1)
        return;
    Code *features = row_of(walk, walk->input, "features", row);
    Code *column = count_to_number(walk, "column", walk->tables->columns - 1);
    Code *test =
        let(body, "tn_index", "test", CODE(job, "(tn_index)$0[$1]", table(walk, QUICK_TESTS), column));
    Code *value = read_feature(walk, features, CODE(job, "($0 >> 1)", test));
    Code *bits =
        let(body, type, "bits", CODE(job, "($0)tn_$1_to_bits($2)", type, is_double ? "f64" : "f32", value));
    Code *key = let(body, type, "ordered",
                    CODE(job, "$0 ^ ((0 - ($0 >> $1)) | $2)", bits, element_bits(walk->element) - 1, sign));
    Code *at_end = CODE(job, "($0)($1 & 1) - 1", type, test);
    Code *is_missing =
        CODE(job, "($0 & ~$1) > $2", bits, sign, is_double ? "0x7FF0000000000000U" : "0x7F800000U");
    LINE(body, "$0[$1 + 1] = $2 ? $3 : $4;", keys, column, is_missing, at_end, key);
    close_block(body);
}

/* Takes the trees from `first` on to their leaves, and gives what those hold. */
static CodeList descend(const Walk *walk, Code *first, Code *row)
{
    Job *job = walk->job;
    CFunction *body = walk->body;
    const TreeTables *tables = walk->tables;
    int64_t mask = (INT64_C(1) << tables->column_bits) - 1;
    Code *records = table(walk, QUICK_RECORDS);
    Code *keys = keys_of(walk, row);
    CodeList ats = {0};
    for (int i = 0; i < tables->side_by_side; i++) {
        Code *at = declare(body, "size_t", "at", CODE(job, i ? "(size_t)$0 + $1" : "(size_t)$0", first, i));
        PUSH(job, ats, at);
    }
    count_to_number(walk, "depth", tables->depth);
    Code *links = declare(body, word_type(walk), "links", code_number(job, 0));
    for (int i = 0; i < ats.count; i++) {
        Code *link = let(body, word_type(walk), "link", CODE(job, "$0[2 * $1 + 1]", records, ats.items[i]));
        LINE(body, "$0 |= $1;", links, link);
        LINE(body, "$0 = (size_t)($1 >> $2) + ($3[$1 & $4] > $5[2 * $0]);", ats.items[i], link,
             tables->column_bits, keys, mask, records);
    }
    LINE(body, "if (!($0 & $1))", links, mask);
    LINE(body, "    break;");
    close_block(body);
    for (int i = 0; i < ats.count; i++)
        ats.items[i] = CODE(job,
                            tables->width > 1      ? "$0[2 * $1]"
                            : walk->element == F64 ? "tn_f64_from_bits((int64_t)$0[2 * $1])"
                                                   : "tn_f32_from_bits((int32_t)$0[2 * $1])",
                            records, ats.items[i]);
    return ats;
}

/* The last block is just shorter, since no code here depends on a block's size. */
static void print_quick(const Walk *walk)
{
    Job *job = walk->job;
    CFunction *body = walk->body;
    Loops *loops = walk->loops;
    const TreeTables *tables = walk->tables;
    int64_t block = loops->nest->axes[TREES_ROW].step;
    start_ladder(loops, TREES_ROW);
    Ladder ladder = loops->ladders[TREES_ROW];
    loops->axes[TREES_ROW] = (OpenAxis){.index = ladder.index, .step = block};
    OPEN(body, "for (; $0 < $1; $0 += $2)", ladder.index, ladder.end, block);
    Code *count =
        let(body, "tn_index", "count", CODE(job, "tn_shorter($0, $1 - $2)", block, ladder.end, ladder.index));
    if (loops_prepare(loops)) {
        Code *row = count_to(walk, "i", count);
        make_keys(walk, row);
        start_scores(walk, row_of(walk, walk->output, "scores", row));
        close_block(body);
    }
    if (loops_compute(loops)) {
        loops_open_axes(loops, TREES_GROUP, TREES_TREE + 1);
        Code *group = loops_position(loops, TREES_GROUP);
        Code *first = let(body, "tn_index", "first",
                          CODE(job, "$0 * $1 + $2", group, tables->trees, loops_position(loops, TREES_TREE)));
        Code *row = count_to(walk, "i", count);
        CodeList found = descend(walk, first, row);
        take_leaves(walk, row_of(walk, walk->output, "scores", row), group,
                    tables->width > 1 ? table(walk, QUICK_LEAVES) : NULL, found);
        close_block(body);
        loops_close_axes(loops, TREES_GROUP, TREES_TREE + 1);
    }
    close_block(body);
}

void print_trees(Loops *loops)
{
    const Step *step = loops->kernel->step;
    const Access *output = loops->nest->accesses.items[step->inputs.count];
    Walk walk = {loops,
                 loops->job,
                 loops->body,
                 step->trees,
                 step->anchor->trees,
                 access_element(output),
                 loops->nest->accesses.items[0],
                 output};
    (step->trees->is_compact ? print_compact : print_quick)(&walk);
}
