/* Rewrites that suit a graph to one machine. Each keeps the graph's function, bit for bit for integers. */
#ifndef TENON_BACKEND_LOWER_LOWER_H
#define TENON_BACKEND_LOWER_LOWER_H

#include "backend/target/machine.h"

/* The next seven and some smaller ones, in order, in the bodies too. It needs intervals, and leaves them up
 * to date. Dots, windows and reductions are changed in place, so they can be recognized afterwards. */
void lower_graph(Graph *graph, const Machine *machine);

/* Gives each integer dot the activations that the machine multiplies, by shifting their producers' codes. */
void suit_dot_inputs(Graph *graph, const Machine *machine);

/* Replaces rescaling by a cheaper formula, where one gives the same result for every proven input. */
void fit_rescales(Graph *graph, const Machine *machine);

/* The same for the sum of two tensors of bytes, where it agrees on every pair. */
void fit_pairs(Graph *graph);

/* Makes the pads of one tensor with one value slices of a single pad, where that is smaller than they are. */
void share_pads(Graph *graph);

/* Moves reshapes below maps, where they would otherwise keep those out of the kernel above. */
void sink_reshapes(Graph *graph);

/* A Rewriter: gives a map formulas in the place of large constants that follow a pattern. */
Node *compute_patterns(Graph *graph, Node *node, void *unused);

/* A Rewriter: packs the narrow codes that a gather reads. */
Node *pack_table(Graph *graph, Node *node, void *unused);

/* Before lower_graph(): leaves no OP_DECODE. */
void lower_decodes(Graph *model, const Machine *machine);

/* Before lower_graph(), for graph_visit_nested(): gives large attention scores a row for each query. */
void turn_scores_to_rows(Graph *graph, void *machine);

/* Likewise: lets pointwise dots pick their channels from where those are computed. */
void remove_shuffles(Graph *graph, void *machine);

/* Likewise: makes a convolution from a few channels to one a depthwise one, and a sum. */
void split_lone_outputs(Graph *graph, void *machine);

/* A dot or a reduction that does some of the work of another, which it replaces. */
typedef struct Copy {
    const Node *node, *original;
} Copy;

typedef LIST(Copy) Copies;

/* Before lower_graph(), with intervals: sums in 32 bits where no instruction takes a dot of 64. */
Copies split_wide_sums(Graph *graph, const Machine *machine);

/* After lower_graph(), to save RAM: each trip of a loop computes the rows that it reads of other tensors. */
Copies sink_into_loops(Graph *graph);

/* After lower_graph(): runs each large region of lower/regions.h a block of rows at a time. */
Copies loop_over_rows(Graph *graph, const Machine *machine);

/* x, clamped to the range of `rescale` and in its type. */
Node *build_clamped_like(Graph *graph, Node *x, const Node *rescale);

/* x with the geometry's padding, which that then no longer has. */
Node *build_padding_of(Graph *graph, Node *x, Geometry *geometry, Node *fill);

/* The one that will take the dot, once its zero point is in its bias. */
const Instruction *instruction_once_lowered(const Machine *machine, const Node *dot);

/* Gives a dot another bias. */
void set_dot_bias(Graph *graph, Node *dot, Node *bias);

/* learned.c: rewriters for --updatable. The first goes before suit_dot_inputs(), and the second after. */
Node *subtract_learned_zero(Graph *graph, Node *node, void *unused);
Node *free_of_learned_numbers(Graph *graph, Node *node, void *unused);

#endif
