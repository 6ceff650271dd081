/* What the files that select kernels share. None of them reads a weight or writes C. */
#ifndef TENON_BACKEND_SELECT_SELECTOR_H
#define TENON_BACKEND_SELECT_SELECTOR_H

#include "backend/select/kernel.h"
#include "support/text.h"

typedef struct Selector {
    Job *job;
    const Entry *entry;
    const Machine *machine;
    Favor favor;
    const Step *step, *whole;
    Sharing sharing;
    int threads; /* that the step is worth */
    Kernel *kernel;
    Nest *nest; /* the latest */
} Selector;

/* select.c */
void start_kernel(Selector *s, KernelKind kind); /* forgets any earlier try */
Nest *add_nest(Selector *s, Shape shape);
Access *add_scratch(Selector *s, const char *name, Element element,
                    int64_t count);            /* once the split is chosen */
void offer_splits(const Selector *s, int end); /* of the axes before `end` */
bool is_long_sum(Element element, int64_t terms, int block);

/* binding.c: adds the formula's operands to the nest, and the step's output too for an epilogue. */
void bind_formula(const Selector *s, Binding *binding, Formula formula);
void set_binding_lanes(const Selector *s, Binding *binding, int lanes); /* once the axes are settled */
bool formula_fits_lanes(const Formula *formula);

/* The kinds of step. */
void select_map(Selector *s);
void select_border(Selector *s);
void select_dot(Selector *s);
void select_block_dot(Selector *s);
void select_block_rows(Selector *s);
void select_depthwise(Selector *s);
void select_window(Selector *s);
void select_reduce(Selector *s);
void select_gather(Selector *s);
void select_scatter(Selector *s);
void select_sort(Selector *s);
void select_trees(Selector *s);

/* pieces.c: what --resumable asks of a kernel. */
void cut_into_pieces(Selector *s); /* once it is otherwise complete */
double step_work(const Step *step);
bool fits_slice(const Selector *s, double work); /* always, without --resumable */

/* trees.c: the work of one row, before the trees and in each of them. */
double row_start_work(const TreeTables *tables);
double tree_work(const TreeTables *tables);

/* winograd.c: false if it does not apply or does not pay. */
bool try_winograd(Selector *s);

/* dot.c: as select_dot(), for weights that are `transform` of the step's. */
void select_transformed_dot(Selector *s, Transform transform);

/* tiling.c: what dots, depthwise dots and pools share. */
bool start_tiling(Selector *s, KernelKind kind,
                  const Instruction *instruction); /* false if it does not suit */
void select_by_instruction(Selector *s, bool (*try_instruction)(Selector *, const Instruction *, void *),
                           void *argument);
Tiling *new_tiling(Selector *s, KernelKind kind, const Instruction *instruction); /* its first part */
const Length *count_pixel_tiles(const Selector *s);                               /* at least 1 */
const Length *prefetch_pace(const Selector *s, int64_t step_bytes); /* those bytes, shared among the tiles */
bool wants_sections(const Selector *s);
int most_section_vectors(
    const Instruction *instruction);  /* in a tile that leaves room for all the sections */
void add_sections(const Selector *s); /* to a kernel that is otherwise complete */
Access *access_window_input(const Selector *s, const Geometry *geometry);
Access *access_bias(const Selector *s); /* NULL if there is none */
void set_tile_steps(const Selector *s);
bool may_overread(const Selector *s);

/* weights.c */
LayoutForm choose_storage(const Selector *s);
/* Completes a layout whose depth_offsets count the elements of the weights' own shape. `first_weights` has
 * the same count for each output's first weight, by matrix. Points the tiling's weights at it. */
void pack_weights_as(Selector *s, Layout *layout, const int64_t *first_weights);

/* unpacking.c */
int unpacking_work(const Codebook *codebook); /* for each weight, in a Cortex-M4's instructions */
bool unpacks_portions(const Selector *s);
void cut_into_portions(const Selector *s);    /* if it does: once the channel axis is the nest's last */
void read_weights_from_portions(Selector *s); /* once the weights have their layout */
void gather_from_portions(const Selector *s, Access *data, Access *output);

/* tile.c */
void choose_dot_tile(const Selector *s, const LayoutForm *storage);
void choose_depthwise_tile(const Selector *s);
void choose_dot_unrolling(const Selector *s, const LayoutForm *storage);

/* requantize.c: NULL unless the epilogue starts with a rescale that the requantizer can do with this
 * instruction. */
Requantization *find_requantization(const Selector *s, const Instruction *instruction);

/* The tails of a stream whose sums are those of these outputs in turn; -1 stands for padding. */
Bytes requantizer_constants(const Selector *s, const int64_t *outputs, int64_t count);
void append_word(Text *bytes, uint32_t word);

#endif
