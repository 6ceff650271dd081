/* A space grows from a norm or from a product of two activations, towards both producers and users. */
#include "passes/rotate/spaces.h"

#include "ir/interpret.h"
#include "ir/view.h"
#include "passes/constants.h"
#include "passes/equalize/regions.h"
#include "passes/rotate/rotation.h"

enum {
    SMALLEST_SPACE = 4,
    MOST_BYTES_COPIED = 4096, /* of a constant that something else reads too */
};

typedef struct Member {
    int search;    /* the last one that reached this node */
    int64_t size;  /* of that one's space */
    int axis;      /* counted from the last, so that broadcasting keeps it */
    bool is_taken; /* by a space that was found */
    bool is_centered;
    int rows_search; /* of a dot that is a source: the search that `rows` is for */
    bool *rows;
} Member;

typedef struct Search {
    Job *job;
    const NodeList *users;
    Member *members; /* by node id */
    int number;
    Space space;
    NodeList reached;
    NodeList read; /* the members that inner products read */
    bool has_failed;
} Search;

static int64_t length_along(const Node *node, int axis)
{
    return axis < node->type.shape.rank ? node->type.shape.dims[node->type.shape.rank - 1 - axis] : 1;
}

static bool is_linear_layer(const Node *node)
{
    return is_scalable_dot(node) && node->dot.groups == 1 && node->type.element == F32 &&
           (node->input_count == 2 ||
            (node->inputs[2]->op == OP_CONST && tensor_is_finite(node->inputs[2]->constant)));
}

static void add_constant(Search *search, Turned turned)
{
    const Node *constant = turned.user->inputs[turned.operand];
    search->has_failed |= constant->op != OP_CONST || constant->type.element != F32 ||
                          !tensor_is_finite(constant->constant) ||
                          (constant->use_count > 1 && type_bytes(constant->type) > MOST_BYTES_COPIED);
    PUSH(search->job, search->space.constants, turned);
}

static void reach(Search *search, Node *node, int axis)
{
    Member *member = &search->members[node->id];
    if (member->search == search->number) {
        search->has_failed |= member->axis != axis;
    } else if (axis < 0 || member->is_taken || node->is_constant || node->type.element != F32 ||
               length_along(node, axis) % search->space.size || !shape_count(node->type.shape)) {
        search->has_failed = true;
    } else {
        member->search = search->number;
        member->size = search->space.size;
        member->axis = axis;
        member->is_centered = false;
        PUSH(search->job, search->reached, node);
    }
}

static void reach_operand(Search *search, Node *user, int operand, int axis, int64_t length)
{
    if (user->inputs[operand]->is_constant)
        add_constant(search, (Turned){user, operand, axis, length, NULL, true});
    else
        reach(search, user->inputs[operand], axis);
}

/* Whether each vector of the view is a vector of its operand. */
static bool view_keeps_vectors(const Node *view, int axis, int operand_axis, int64_t size)
{
    Shape operand = view->inputs[0]->type.shape;
    Shape shape = view->type.shape;
    int64_t inner = shape_product(operand, operand.rank - operand_axis, operand.rank);
    int64_t period = inner * size;
    int64_t least = view->view.offset % period;
    int64_t most = least;
    for (int other = 0; other < shape.rank; other++) {
        int64_t span = view->view.strides[other] % period * (shape.dims[other] - 1);
        *(span < 0 ? &least : &most) += other == shape.rank - 1 - axis ? 0 : span;
    }
    return view->view.strides[shape.rank - 1 - axis] == inner && least >= 0 && most < inner &&
           length_along(view, axis) % size == 0 && length_along(view->inputs[0], operand_axis) % size == 0;
}

/* Given the axis on one side of a view, the one on its other side, or -1. */
static int axis_across_view(const Node *view, int axis, bool is_forward, int64_t size)
{
    for (int other = 0; other < (is_forward ? view : view->inputs[0])->type.shape.rank; other++)
        if (view_keeps_vectors(view, is_forward ? other : axis, is_forward ? axis : other, size))
            return other;
    return -1;
}

static bool is_sum_along(const Node *node, int axis)
{
    return node->op == OP_REDUCE && node->reduce.reduction == REDUCE_SUM && !node->reduce.running &&
           node->reduce.axes == 1U << (node->type.shape.rank - 1 - axis);
}

/* Whether it is x - mean(x), over one whole vector. */
static bool is_centering(const Search *search, const Node *node, int axis)
{
    const Node *mean = node_is_map(node, FN_SUB) ? node->inputs[1] : NULL;
    double number;
    if (!mean || (!node_is_map(mean, FN_DIV) && !node_is_map(mean, FN_MUL)) ||
        !node_is_uniform(mean->inputs[1], &number))
        return false;
    const Node *sum = mean->inputs[0];
    double size = (double)search->space.size;
    return sum->op == OP_REDUCE && sum->inputs[0] == node->inputs[0] && is_sum_along(sum, axis) &&
           type_equal(node->type, node->inputs[0]->type) && length_along(node, axis) == search->space.size &&
           number == (float)(node_is_map(mean, FN_DIV) ? size : 1 / size);
}

static bool only_centers(const Search *search, const Node *sum, int axis)
{
    NodeList means = search->users[sum->id];
    if (sum->use_count != 1 || means.count != 1)
        return false;
    NodeList users = search->users[means.items[0]->id];
    bool centers = users.count == means.items[0]->use_count;
    for (int i = 0; i < users.count; i++)
        centers &= is_centering(search, users.items[i], axis);
    return centers;
}

/* The sum of a tensor's squares, else NULL. */
static const Node *sum_of_squares(const Search *search, const Node *squares)
{
    NodeList users = search->users[squares->id];
    bool matches = node_is_map(squares, FN_MUL) && squares->inputs[0] == squares->inputs[1] &&
                   squares->use_count == 1 && users.count == 1 && users.items[0]->op == OP_REDUCE;
    return matches ? users.items[0] : NULL;
}

/* The operand of a multiply or a divide that holds the vectors, if the other is the same along each; else -1.
 */
static int scaled_operand(const Node *node, int axis)
{
    if (length_along(node->inputs[1], axis) == 1)
        return 0;
    return node_is_map(node, FN_MUL) && length_along(node->inputs[0], axis) == 1 ? 1 : -1;
}

static void add_sink(Search *search, Node *dot)
{
    add_constant(search, (Turned){dot, 1, 0, length_along(dot->inputs[0], 0), NULL, false});
}

static bool is_gain_or_bias(const Node *node)
{
    if (!node_is_map(node, FN_MUL) && !node_is_map(node, FN_ADD))
        return false;
    int side = node->inputs[0]->is_constant;
    const Node *constant = node->inputs[!side];
    return constant->op == OP_CONST && tensor_is_finite(constant->constant) &&
           type_equal(node->inputs[side]->type, node->type) &&
           varies_only_along(constant, node->type.shape, node->type.shape.rank - 1);
}

/* From a gain on, there may be only more constants per channel, views that keep the channels, and dots. */
static void follow_gain(Search *search, Node *node, int depth)
{
    NodeList users = search->users[node->id];
    search->has_failed |= users.count != node->use_count || depth > MAX_NESTING;
    if (node->op == OP_MAP)
        PUSH(search->job, search->space.gains, node);
    for (int i = 0; i < users.count && depth <= MAX_NESTING; i++) {
        Node *user = users.items[i];
        if (is_linear_layer(user) && !user->dot.geometry.rank)
            add_sink(search, user);
        else if (is_gain_or_bias(user) || (user->op == OP_VIEW && user->type.shape.rank &&
                                           view_channel_axis(user) == user->type.shape.rank - 1))
            follow_gain(search, user, depth + 1);
        else
            search->has_failed = true;
    }
}

/* A gain for each channel, or the bias of a norm whose gain is the same for all. */
static bool starts_gains(const Node *node, const Node *user)
{
    bool is_scaled = node_is_map(node, FN_MUL) || node_is_map(node, FN_DIV);
    return is_gain_or_bias(user) && (node_is_map(user, FN_MUL) ? scaled_operand(user, 0) < 0 : is_scaled);
}

static void follow_into_map(Search *search, Node *node, Node *user, int axis)
{
    const Node *sum = sum_of_squares(search, user);
    if (sum && is_sum_along(sum, axis)) {
        PUSH(search->job, search->read, node);
    } else if (!axis && starts_gains(node, user)) {
        PUSH(search->job, search->read, node);
        follow_gain(search, user, 0);
    } else {
        reach(search, user, axis);
    }
}

static void follow_into_dot(Search *search, Node *node, Node *dot, int axis)
{
    bool is_product = is_product_of_activations(dot);
    if (!axis && (is_product || is_linear_layer(dot))) {
        PUSH(search->job, search->read, node);
        if (is_product)
            reach(search, dot->inputs[dot->inputs[0] == node], 0);
        else
            add_sink(search, dot);
    } else {
        reach(search, dot, is_product && dot->inputs[0] != node && axis == 1 ? 0 : -1);
    }
}

/* The axis of a gather's result for one of its table, or the other way round; -1 among the gathered ones. */
static int axis_across_gather(const Node *gather, int axis, bool is_forward)
{
    int table_rank = gather->inputs[0]->type.shape.rank;
    int after = table_rank - 1 - gather->gather.axis;
    int growth = gather->type.shape.rank - table_rank;
    int other = is_forward ? axis + growth : axis - growth;
    int in_table = is_forward ? axis : other;
    return axis < after                                                                 ? axis
           : in_table > after && table_rank - 1 - in_table >= gather->gather.batch_rank ? other
                                                                                        : -1;
}

static void follow_user(Search *search, Node *node, Node *user, int axis)
{
    switch (user->op) {
    case OP_VIEW: reach(search, user, axis_across_view(user, axis, true, search->space.size)); break;
    case OP_MAP: follow_into_map(search, node, user, axis); break;
    case OP_DOT: follow_into_dot(search, node, user, axis); break;
    case OP_GATHER: reach(search, user, axis_across_gather(user, axis, true)); break;
    default:
        if (!is_sum_along(user, axis) || !only_centers(search, user, axis))
            reach(search, user, axis);
    }
}

/* Marks the rows of a dot that `user` reads, unless it only asks. Tells whether any was marked before. */
static bool meets_rows(const Node *user, bool *rows, int64_t width, bool marks)
{
    Shape shape = SHAPE(width);
    View view = view_dense(shape);
    if (user->op == OP_VIEW) {
        shape = user->type.shape;
        view = user->view;
    }
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] =
            view.strides[axis] % width ? (shape.dims[axis] < width ? shape.dims[axis] : width) : 1;
    bool meets = false;
    int64_t index[MAX_RANK] = {0};
    do {
        int64_t position = view.offset;
        for (int axis = 0; axis < shape.rank; axis++)
            position += index[axis] * view.strides[axis];
        meets |= rows[position % width];
        rows[position % width] |= marks;
    } while (shape_next_index(&shape, index));
    return meets;
}

static bool *source_rows(Search *search, Node *dot)
{
    Member *member = &search->members[dot->id];
    int64_t width = length_along(dot, 0);
    if (member->rows_search != search->number) {
        member->rows_search = search->number;
        member->rows = NEW_ARRAY(search->job, bool, width);
        add_constant(search,
                     (Turned){dot, 1, dot->inputs[1]->type.shape.rank - 1, width, member->rows, true});
    }
    return member->rows;
}

/* One dot may give queries, keys and values, so only the rows that are read join, with all that reads those.
 */
static void follow_rows(Search *search, Node *dot, const Node *reader)
{
    bool *rows = source_rows(search, dot);
    int64_t width = length_along(dot, 0);
    meets_rows(reader, rows, width, true);
    NodeList users = search->users[dot->id];
    search->has_failed |= users.count != dot->use_count;
    for (int i = 0; i < users.count; i++) {
        Node *user = users.items[i];
        if (user->op != OP_VIEW)
            reach(search, dot, 0);
        else if (shape_count(user->type.shape) && meets_rows(user, rows, width, false))
            follow_user(search, dot, user, 0);
    }
}

static void follow_out_of_map(Search *search, Node *node, int axis)
{
    int first = 0;
    int end = node->input_count;
    if (is_centering(search, node, axis)) {
        PUSH(search->job, search->space.centerings, node);
        end = 1;
    } else if ((node_is_map(node, FN_MUL) || node_is_map(node, FN_DIV)) && scaled_operand(node, axis) >= 0) {
        first = scaled_operand(node, axis);
        end = first + 1;
    } else if (node_is_map(node, FN_SELECT) && length_along(node->inputs[0], axis) == 1) {
        first = 1;
    } else if (!node_is_map(node, FN_ADD) && !node_is_map(node, FN_SUB) && !node_is_map(node, FN_NEG)) {
        search->has_failed = true;
        end = 0;
    }
    for (int k = first; k < end; k++)
        reach_operand(search, node, k, axis, length_along(node, axis));
}

static void follow_producer(Search *search, Node *node, int axis)
{
    Node *x = node->input_count ? node->inputs[0] : NULL;
    int from_first = node->type.shape.rank - 1 - axis;
    if (node->op == OP_VIEW) {
        int operand_axis = axis_across_view(node, axis, false, search->space.size);
        if (!operand_axis && is_linear_layer(x))
            follow_rows(search, x, node);
        else
            reach(search, x, operand_axis);
    } else if (node->op == OP_MAP) {
        follow_out_of_map(search, node, axis);
    } else if (!axis && is_linear_layer(node)) {
        meets_rows(node, source_rows(search, node), length_along(node, 0), true);
    } else if (!axis && is_product_of_activations(node)) {
        reach(search, node->inputs[1], 1);
    } else if (node->op == OP_GATHER && axis_across_gather(node, axis, false) >= 0) {
        reach_operand(search, node, 0, axis_across_gather(node, axis, false), length_along(node, axis));
    } else if (node->op == OP_CONCAT && node->concat_axis != from_first) {
        for (int k = 0; k < node->input_count; k++)
            reach_operand(search, node, k, axis, length_along(node, axis));
    } else if (node->op == OP_REDUCE && node->reduce.reduction == REDUCE_SUM &&
               !(node->reduce.axes >> from_first & 1)) {
        reach(search, x, axis);
    } else {
        search->has_failed = true;
    }
}

/* Taking the means out of the sources changes the stream, so all that reads it must have taken them out. */
static bool is_read_only_when_centered(const Search *search)
{
    for (int i = 0; i < search->space.centerings.count; i++)
        search->members[search->space.centerings.items[i]->id].is_centered = true;
    for (int i = 0; i < search->read.count; i++) {
        const Node *node = search->read.items[i];
        while (!search->members[node->id].is_centered) {
            int axis = search->members[node->id].axis;
            if (node_is_map(node, FN_MUL) || node_is_map(node, FN_DIV))
                node = node->inputs[scaled_operand(node, axis)];
            else if (node->op == OP_VIEW || node->op == OP_GATHER || node->op == OP_REDUCE)
                node = node->inputs[0];
            else
                return false;
            if (search->members[node->id].search != search->number)
                return false;
        }
    }
    return true;
}

static void grow_space(Search *search, SpaceList *spaces, Node *seed, int axis)
{
    int64_t size = length_along(seed, axis);
    if (size < SMALLEST_SPACE || odd_factor(size) > MAX_ODD_SIZE || search->members[seed->id].size == size)
        return;
    search->number++;
    search->space = (Space){.size = size};
    search->reached.count = search->read.count = 0;
    search->has_failed = false;
    reach(search, seed, axis);
    for (int i = 0; i < search->reached.count; i++) {
        Node *node = search->reached.items[i];
        NodeList users = search->users[node->id];
        search->has_failed |= users.count != node->use_count;
        follow_producer(search, node, search->members[node->id].axis);
        for (int k = 0; k < users.count; k++)
            follow_user(search, node, users.items[k], search->members[node->id].axis);
    }
    if (search->has_failed || (search->space.centerings.count && !is_read_only_when_centered(search)))
        return;
    for (int i = 0; i < search->reached.count; i++)
        search->members[search->reached.items[i]->id].is_taken = true;
    PUSH(search->job, *spaces, search->space);
}

SpaceList find_spaces(Graph *graph)
{
    Search search = {graph->job, graph_users(graph), NEW_ARRAY(graph->job, Member, graph->nodes.count),
                     .number = 0};
    SpaceList spaces = {0};
    for (int id = 0; id < graph->nodes.count; id++) {
        Node *node = graph->nodes.items[id];
        if (is_product_of_activations(node)) {
            grow_space(&search, &spaces, node->inputs[0], 0);
            grow_space(&search, &spaces, node, 0);
        } else if (sum_of_squares(&search, node) && is_sum_along(sum_of_squares(&search, node), 0)) {
            grow_space(&search, &spaces, node->inputs[0], 0);
        }
    }
    return spaces;
}
