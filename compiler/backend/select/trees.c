/* Trees. The accesses are the step's inputs, then the output, and then the quick form's keys. */
#include "backend/plan/trees.h"

#include "backend/select/selector.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>

/* The rows of a block go through a few trees while those are in the cache. */
enum { MOST_BLOCK_ROWS = 256, MOST_KEYS = 16384 };

double row_start_work(const TreeTables *tables)
{
    enum { KEY_WORK = 12, SCORE_WORK = 2 };
    return (double)(KEY_WORK * tables->columns + SCORE_WORK * tables->groups * tables->width);
}

double tree_work(const TreeTables *tables)
{
    enum { SPLIT_WORK = 12, LEAF_WORK = 4 };
    return (double)(SPLIT_WORK * tables->depth + LEAF_WORK * tables->width);
}

/* A piece is never less than the start of a block, or its way through the trees that go side by side. */
static int64_t choose_block_rows(const Selector *s, int64_t rows)
{
    const TreeTables *tables = s->step->trees;
    int64_t block =
        clamp64(min64(MOST_KEYS / tables->columns, divide_up(rows, s->threads)), 1, MOST_BLOCK_ROWS);
    double work = fmax(row_start_work(tables), tables->side_by_side * tree_work(tables)) * s->threads;
    while (block > 1 && !fits_slice(s, (double)block * work))
        block /= 2;
    return block;
}

void select_trees(Selector *s)
{
    static const char *const compact_names[] = {"input",    "tests", "thresholds",
                                                "children", "roots", "leaves"};
    static const char *const quick_names[] = {"input", "tests", "records", "leaves"};
    const Step *step = s->step;
    const TreeTables *tables = step->trees;
    start_kernel(s, KERNEL_TREES);
    Nest *nest = add_nest(s, step->output.shape);
    for (int k = 0; k < step->inputs.count; k++) {
        Place place = step->inputs.items[k];
        Access *access =
            nest_access(nest, (tables->is_compact ? compact_names : quick_names)[k], place, false);
        clear_strides(access);
        access->reach = k ? shape_count(place.shape) - 1 : 0;
    }
    nest_access(nest, "output", step->output, true);
    Place rows = step->inputs.items[0];
    int features = nest_add_axis(nest, "feature", rows.shape.dims[1]);
    nest->accesses.items[0]->strides[0] = rows.view.strides[0];
    nest->accesses.items[0]->strides[features] = rows.view.strides[1];
    nest->axes[0].name = "row";
    nest_add_axis(nest, "group", tables->groups);
    nest_add_axis(nest, "tree", tables->trees);
    if (!tables->is_compact) {
        nest->axes[TREES_ROW].step = choose_block_rows(s, rows.shape.dims[0]);
        nest->axes[TREES_TREE].step = tables->side_by_side;
    }
    offer_splits(s, 1);
    if (!tables->is_compact) {
        int64_t count = nest->axes[0].step * tables->columns;
        add_scratch(s, "keys", access_element(nest->accesses.items[QUICK_RECORDS]), count)->reach = count - 1;
    }
    s->kernel->description =
        format(s->job, "trees up to %" PRId64 " deep, %s", tables->depth,
               tables->is_compact ? "compact" : format(s->job, "%d side by side", tables->side_by_side));
}
