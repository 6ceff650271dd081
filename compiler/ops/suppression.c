/* A loop over the classes holds one that picks the best score left, and drops what that box overlaps, until
 * nothing is left. So the work is one pass over the boxes for each pick. */
#include "ops/suppression.h"

#include "ops/common.h"
#include "ops/indexing.h"
#include "ops/rearrange.h"
#include "ops/selection.h"

#include <float.h>
#include <math.h>

static void check_boxes(Job *job, Shape shape)
{
    if (shape.rank != 3 || fixed_dim(job, shape, 2, "the numbers of a box") != 4)
        refuse(job, "each box needs 4 numbers, unlike those of %s", shape_text(job, shape));
}

Boxes op_boxes_from_corners(Graph *graph, Node *corners)
{
    check_boxes(graph->job, corners->type.shape);
    Boxes boxes;
    for (int i = 0; i < 2; i++) {
        Node *one = op_pick(graph, corners, 2, i);
        Node *other = op_pick(graph, corners, 2, 2 + i);
        boxes.low[i] = build_binary(graph, FN_MIN, one, other);
        boxes.high[i] = build_binary(graph, FN_MAX, one, other);
    }
    return boxes;
}

Boxes op_boxes_from_centers(Graph *graph, Node *centers)
{
    check_boxes(graph->job, centers->type.shape);
    Boxes boxes;
    for (int i = 0; i < 2; i++) {
        Node *center = op_pick(graph, centers, 2, i);
        Node *half = build_with_number(graph, FN_MUL, op_pick(graph, centers, 2, 2 + i), 0.5);
        boxes.low[i] = build_binary(graph, FN_SUB, center, half);
        boxes.high[i] = build_binary(graph, FN_ADD, center, half);
    }
    return boxes;
}

static Boxes gathered(Graph *graph, Boxes boxes, Node *index)
{
    for (int i = 0; i < 2; i++) {
        boxes.low[i] = op_gather(graph, boxes.low[i], index, 0);
        boxes.high[i] = op_gather(graph, boxes.high[i], index, 0);
    }
    return boxes;
}

static Node *area_of(Graph *graph, Boxes boxes)
{
    Node *sides[2];
    for (int i = 0; i < 2; i++)
        sides[i] =
            build_with_number(graph, FN_MAX, build_binary(graph, FN_SUB, boxes.high[i], boxes.low[i]), 0);
    return build_binary(graph, FN_MUL, sides[0], sides[1]);
}

/* Intersection over union. It is 0 for boxes that have no area. */
static Node *overlaps(Graph *graph, Boxes all, Boxes one)
{
    Boxes common;
    for (int i = 0; i < 2; i++) {
        common.low[i] = build_binary(graph, FN_MAX, all.low[i], one.low[i]);
        common.high[i] = build_binary(graph, FN_MIN, all.high[i], one.high[i]);
    }
    Node *shared = area_of(graph, common);
    Node *area = area_of(graph, all);
    Node *both = build_binary(graph, FN_ADD, area, area_of(graph, one));
    Node *ratio = build_binary(graph, FN_DIV, shared, build_binary(graph, FN_SUB, both, shared));
    Node *zero = build_real(graph, shared->type.element, 0);
    return build_select(graph, build_binary(graph, FN_LESS, zero, shared), ratio, zero);
}

/* A score of minus infinity marks a box that is out. */
static Node *kept_if(Graph *graph, Node *condition, Node *scores)
{
    return build_select(graph, condition, scores, build_real(graph, scores->type.element, -INFINITY));
}

static Node *is_in(Graph *graph, Node *scores)
{
    return build_binary(graph, FN_LESS, build_real(graph, scores->type.element, -INFINITY), scores);
}

static Node *scores_after(Graph *graph, Node *scores, Boxes boxes, Node *picked, const Suppression *how)
{
    Node *overlap = overlaps(graph, boxes, gathered(graph, boxes, picked));
    Node *itself = build_binary(graph, FN_EQUAL, op_coordinates(graph, scores->type.shape, 0), picked);
    Node *too_close =
        build_binary(graph, how->is_strict ? FN_LESS_EQUAL : FN_LESS, how->max_overlap, overlap);
    Node *stays = build_unary(graph, FN_NOT, build_binary(graph, FN_OR, too_close, itself));
    if (how->decay) {
        Node *power = build_binary(graph, FN_MUL, build_binary(graph, FN_MUL, how->decay, overlap), overlap);
        scores = build_binary(graph, FN_MUL, scores, build_unary(graph, FN_EXP, power));
        stays = build_binary(graph, FN_AND, stays, build_binary(graph, FN_LESS, how->least_score, scores));
    }
    return kept_if(graph, stays, scores);
}

/* What the inner loop carries. */
enum { GOES_ON, LEFT, BEST_SCORE, COUNT, PICKED_BOXES, PICKED_SCORES, CARRIED_COUNT };

/* From what is left, and the count. */
static void find_next_pick(Graph *graph, Node **values, const Suppression *how)
{
    Node *score = op_drop_axes(graph, build_reduce(graph, values[LEFT], REDUCE_MAX, 1, NO_ELEMENT), 1);
    values[BEST_SCORE] = score;
    values[GOES_ON] = is_in(graph, score);
    if (how->most_picks)
        values[GOES_ON] = build_binary(
            graph, FN_AND, values[GOES_ON],
            build_binary(graph, FN_LESS, build_cast(graph, values[COUNT], how->most_picks->type.element),
                         how->most_picks));
}

/* Unlike an argmax, a maximum and this minimum run on vectors. */
static Node *first_place_of(Graph *graph, Node *value, Node *list)
{
    Node *places = op_coordinates(graph, list->type.shape, 0);
    Node *is_there = build_binary(graph, FN_EQUAL, list, value);
    places = build_select(graph, is_there, places, build_integer(graph, I32, list->type.shape.dims[0]));
    return op_drop_axes(graph, build_reduce(graph, places, REDUCE_MIN, 1, NO_ELEMENT), 1);
}

static Node *with_entry(Graph *graph, Node *list, Node *place, Node *value)
{
    return build_scatter(graph, list, op_flatten(graph, place), op_flatten(graph, value), REDUCE_REPLACE);
}

/* Of one class. Its scores are a vector, as are the parts of the boxes. */
static Node *picking_loop(Graph *graph, Boxes boxes, Node *scores, const Suppression *how)
{
    Job *job = graph->job;
    Node *first[CARRIED_COUNT] = {[LEFT] = scores, [COUNT] = build_integer(graph, I32, 0)};
    first[PICKED_BOXES] = op_zeros(graph, I32, SHAPE(how->room));
    first[PICKED_SCORES] = op_zeros(graph, scores->type.element, SHAPE(how->room));
    find_next_pick(graph, first, how);

    Graph *body = build_loop_body(graph, first, CARRIED_COUNT);
    Node *trip = body->inputs.items[0].node;
    Node *values[CARRIED_COUNT];
    for (int i = 0; i < CARRIED_COUNT; i++)
        values[i] = body->inputs.items[1 + i].node;
    Node *best = first_place_of(body, values[BEST_SCORE], values[LEFT]);
    values[PICKED_BOXES] = with_entry(body, values[PICKED_BOXES], trip, best);
    values[PICKED_SCORES] = with_entry(body, values[PICKED_SCORES], trip, values[BEST_SCORE]);
    values[LEFT] = scores_after(body, values[LEFT], boxes, best, how);
    values[COUNT] = build_with_number(body, FN_ADD, build_cast(body, trip, I32), 1);
    find_next_pick(body, values, how);
    for (int i = 0; i < CARRIED_COUNT; i++)
        graph_add_output(body, "carried", values[i]);
    const Length *trips = length_min(job, axis_length(scores, 0), length_constant(job, how->room));
    Loop loop = loop_of_length(trips, CARRIED_COUNT);
    loop.conditional = true;
    return build_loop(graph, body, first, loop);
}

/* Gives the body its outputs: what the inner loop carries, from the count on. */
static void pick_in_class(Graph *body, Boxes boxes, Node *scores, const Suppression *how)
{
    Node *packed = how->counts ? op_true_positions(how->counts, body, is_in(body, scores)) : NULL;
    if (packed) {
        boxes = gathered(body, boxes, packed);
        scores = build_gather(body, scores, packed, 0, 0);
    }
    Node *loop = picking_loop(body, boxes, scores, how);
    for (int i = COUNT; i < CARRIED_COUNT; i++) {
        Node *row = build_result(body, loop, i);
        graph_add_output(body, "row",
                         packed && i == PICKED_BOXES ? build_gather(body, packed, row, 0, 0) : row);
    }
}

Picks op_suppress(Graph *graph, Boxes boxes, Node *scores, Node *candidates, Suppression how)
{
    Job *job = graph->job;
    Element element = scores->type.element;
    Shape shape = scores->type.shape;
    Shape each = OPEN_SHAPE(job, axis_length(scores, 0), axis_length(scores, 2));
    if (!shapes_agree(graph, boxes.low[0]->type.shape, each))
        refuse_shapes(job, boxes.low[0]->type.shape, each, "scores of shape %s do not suit %s boxes",
                      shape_text(job, shape), shape_text(job, boxes.low[0]->type.shape));
    Shape rows = OPEN_SHAPE(job, shape_length_product(job, shape, 0, 2));
    if (!shape_count(shape) || !how.room) {
        Shape places = shape_joined(job, rows, SHAPE(how.room));
        Node *zeros = op_zeros(graph, I32, places);
        return (Picks){zeros, build_cast(graph, zeros, element), op_zeros(graph, I32, rows)};
    }
    for (int i = 0; i < 2; i++) {
        boxes.low[i] = build_cut(graph, boxes.low[i], 1, axis_length(scores, 2));
        boxes.high[i] = build_cut(graph, boxes.high[i], 1, axis_length(scores, 2));
    }
    scores = kept_if(graph, candidates, build_with_number(graph, FN_MAX, scores, -FLT_MAX));
    scores = op_merge_axes(graph, scores, 0, 2);

    Graph *body = build_loop_body(graph, NULL, 0);
    Node *row = body->inputs.items[0].node;
    boxes = shape.dims[0] == 1
                ? gathered(graph, boxes, build_integer(graph, I32, 0))
                : gathered(body, boxes, op_with_length(body, FN_DIV, row, shape_length(job, shape, 1)));
    pick_in_class(body, boxes, build_gather(body, scores, row, 0, 0), &how);
    Node *loop = build_loop(graph, body, NULL, loop_of_length(shape_length(graph->job, rows, 0), 0));
    Picks picks = {.counts = build_result(graph, loop, 0)};
    picks.boxes = build_result(graph, loop, PICKED_BOXES - COUNT);
    picks.scores = build_result(graph, loop, PICKED_SCORES - COUNT);
    return picks;
}

Node *op_picked_places(Graph *graph, Picks picks)
{
    Node *places = op_coordinates(graph, picks.boxes->type.shape, 1);
    return build_binary(graph, FN_LESS, places, op_insert_axes(graph, picks.counts, 1U << 1));
}
