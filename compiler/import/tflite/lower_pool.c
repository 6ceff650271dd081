/* Pools and reductions. */
#include "import/tflite/step.h"

#include "ops/pooling.h"

static Node *lower_pool(Step *step)
{
    enum { PADDING, STRIDE_WIDTH, STRIDE_HEIGHT, WIDTH, HEIGHT, ACTIVATION };
    Graph *graph = step->graph;
    Node *x = step_input(step, 0);
    require_rank(step, x, 4);
    Pool pool = {.geometry = geometry_unit(step->job, 2), .padding = step_padding(step, PADDING)};
    for (int i = 0; i < 2; i++) {
        pool.geometry.axes[i].size = flat_int(step->options, HEIGHT - i);
        pool.geometry.axes[i].stride = flat_int(step->options, STRIDE_HEIGHT - i);
    }
    bool is_max = step->variant == REDUCE_MAX;
    if (is_quantized(x))
        return (is_max ? quantized_max_pool : quantized_average_pool)(
            graph, x, pool_geometry(step->job, pool, x->type.shape), step_encoding(step, ACTIVATION));
    return step_activate(step, (is_max ? op_max_pool : op_average_pool)(graph, x, pool), ACTIVATION);
}

static Node *lower_mean(Step *step)
{
    Node *x = step_input(step, 0);
    Shape listed = step_integers(step, 1);
    unsigned axes = 0;
    for (int i = 0; i < listed.rank; i++)
        axes |= 1U << shape_axis(step->job, x->type.shape, listed.dims[i]);
    Node *mean = is_quantized(x) ? quantized_mean(step->graph, x, axes, step_encoding(step, NO_ACTIVATION))
                                 : op_mean(step->graph, x, axes);
    Shape kept = {0};
    for (int axis = 0; axis < x->type.shape.rank; axis++)
        if (flat_byte(step->options, 0) || !(axes >> axis & 1))
            shape_append(step->job, &kept, mean->type.shape.dims[axis]);
    return build_reshape(step->graph, mean, kept);
}

const Builtin tflite_pool_builtins[] = {
    {"AVERAGE_POOL_2D", lower_pool, REDUCE_SUM},
    {"MAX_POOL_2D", lower_pool, REDUCE_MAX},
    {"MEAN", lower_mean, 0},
    {0},
};
