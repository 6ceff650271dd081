/* Sparse tensors: a tree with a level per axis, and then per blocked axis, each dense or compressed. */
#include "import/tflite/schema.h"

enum { SPARSITY_ORDER, SPARSITY_BLOCKED_AXES, SPARSITY_LEVELS };
enum {
    LEVEL_IS_COMPRESSED,
    LEVEL_SIZE,
    LEVEL_SEGMENTS_TAG,
    LEVEL_SEGMENTS,
    LEVEL_INDICES_TAG,
    LEVEL_INDICES
};

typedef struct Level {
    bool compressed;
    FlatVector segments, indices;
    int64_t size, stride;
} Level;

typedef struct Expansion {
    Job *job;
    Level levels[2 * MAX_RANK];
    int level_count;
    const Tensor *stored;
    Tensor *dense;
} Expansion;

static void require(Job *job, bool condition)
{
    if (!condition)
        refuse(job, FLAT_DAMAGE "a sparse tensor's indices do not fit its shape");
}

static FlatVector index_vector(FlatTable level, int tag_field)
{
    static const int item_sizes[] = {4, 4, 2, 1};
    int tag = flat_byte(level, tag_field);
    require(level.file->job, tag >= 0 && tag < COUNT_OF(item_sizes));
    return flat_vector(flat_table(level, tag_field + 1), 0, item_sizes[tag]);
}

static int64_t index_at(FlatVector vector, int64_t position)
{
    return flat_integer_at(vector, position) & ((INT64_C(1) << 8 * vector.item_size) - 1);
}

static void expand(const Expansion *expansion, int depth, int64_t parent, int64_t offset)
{
    if (depth == expansion->level_count) {
        require(expansion->job, parent < tensor_count(expansion->stored));
        tensor_set(expansion->dense, offset, tensor_get(expansion->stored, parent));
        return;
    }
    const Level *level = &expansion->levels[depth];
    int64_t first = level->compressed ? index_at(level->segments, parent) : parent * level->size;
    int64_t end = level->compressed ? index_at(level->segments, parent + 1) : first + level->size;
    require(expansion->job, end - first <= level->size && end <= MAX_ELEMENTS);
    for (int64_t child = first; child < end; child++) {
        int64_t index = level->compressed ? index_at(level->indices, child) : child - first;
        require(expansion->job, index < level->size);
        expand(expansion, depth + 1, child, offset + index * level->stride);
    }
}

void tflite_densify(FlatTable sparsity, const Tensor *stored, Tensor *dense)
{
    Job *job = sparsity.file->job;
    Shape shape = dense->type.shape;
    FlatVector order = flat_vector(sparsity, SPARSITY_ORDER, 4);
    FlatVector blocked = flat_vector(sparsity, SPARSITY_BLOCKED_AXES, 4);
    FlatVector levels = flat_vector(sparsity, SPARSITY_LEVELS, 4);
    require(job, blocked.count <= shape.rank && order.count == shape.rank + blocked.count);
    Expansion expansion = {.job = job, .level_count = order.count, .stored = stored, .dense = dense};
    int64_t strides[MAX_RANK];
    shape_strides(shape, strides);

    /* From the innermost level, since a block's size decides what is left of its axis. */
    for (int depth = order.count - 1; depth >= 0; depth--) {
        FlatTable table = flat_table_at(levels, depth, "level");
        int64_t axis = flat_integer_at(order, depth);
        bool is_block = axis >= shape.rank;
        axis = is_block ? flat_integer_at(blocked, axis - shape.rank) : axis;
        require(job, axis >= 0 && axis < shape.rank);
        int64_t size = is_block ? flat_int(table, LEVEL_SIZE) : shape.dims[axis];
        require(job, size > 0 && shape.dims[axis] >= size && shape.dims[axis] % size == 0);
        expansion.levels[depth] =
            (Level){flat_byte(table, LEVEL_IS_COMPRESSED), index_vector(table, LEVEL_SEGMENTS_TAG),
                    index_vector(table, LEVEL_INDICES_TAG), size, strides[axis]};
        shape.dims[axis] /= size;
        strides[axis] *= size;
    }
    require(job, shape_count(shape) == 1);
    expand(&expansion, 0, 0, 0);
}
