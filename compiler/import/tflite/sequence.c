#include "import/tflite/sequence.h"

#include "ops/rearrange.h"

static Node *loop_over_time(Graph *graph, Node *drives, Node **states, const Sequence *sequence)
{
    int count = sequence->state_count;
    Graph *body = build_loop_body(graph, states, count);
    Node *carried[MAX_CELL_STATES] = {0};
    for (int i = 0; i < count; i++)
        carried[i] = body->inputs.items[1 + i].node;
    Node *drive = build_gather(body, drives, body->inputs.items[0].node, 0, 0);
    sequence->advance(body, drive, carried, sequence->cell);
    for (int i = 0; i <= count; i++)
        graph_add_output(body, i < count ? "state" : "output", carried[i < count ? i : 0]);
    Node *loop = build_loop(graph, body, states, loop_of_length(axis_length(drives, 0), count));
    for (int i = 0; i < count; i++)
        states[i] = build_result(graph, loop, i);
    return build_result(graph, loop, count);
}

static Node *run_time_major(Graph *graph, Node *drives, Node **states, const Sequence *sequence)
{
    if (drives->type.shape.dims[0] == 1) {
        sequence->advance(graph, op_drop_axes(graph, drives, 1), states, sequence->cell);
        return op_insert_axes(graph, states[0], 1);
    }
    if (!sequence->backward)
        return loop_over_time(graph, drives, states, sequence);
    return op_reverse(graph, loop_over_time(graph, op_reverse(graph, drives, 0), states, sequence), 0);
}

Node *run_sequence(Operation *op, Node *drives, const Sequence *sequence)
{
    Graph *graph = op->graph;
    bool is_one_step = drives->type.shape.rank == 2;
    int time_axis = !is_one_step && !sequence->time_major;
    if (!is_one_step)
        require_rank(op, drives, 3);
    drives = is_one_step ? op_insert_axes(graph, drives, 1) : build_move_axis(graph, drives, time_axis, 0);
    Node *states[MAX_CELL_STATES] = {0};
    for (int i = 0; i < sequence->state_count; i++)
        states[i] =
            build_reshape(graph, operation_input(op, sequence->state_input + i),
                          SHAPE(fixed_dim(op->job, drives->type.shape, 1, "the batch of a layer with state"),
                                sequence->state_sizes[i]));
    Node *outputs = run_time_major(graph, drives, states, sequence);
    for (int i = 0; i < sequence->state_count; i++)
        operation_update_state(op, sequence->state_input + i, states[i]);
    return is_one_step ? op_drop_axes(graph, outputs, 1) : build_move_axis(graph, outputs, 0, time_axis);
}

void set_both_directions(Operation *op, Node *forward, Node *backward, bool merge)
{
    if (merge)
        forward = build_concat(op->graph, (Node *[]){forward, backward}, 2, forward->type.shape.rank - 1);
    else
        operation_set_output(op, 1, backward);
    operation_set_output(op, 0, forward);
}
