/* Takes what enters a softmax apart into scores and masks, however the model spells their sum. */
#ifndef TENON_PASSES_MASKS_PENALTIES_H
#define TENON_PASSES_MASKS_PENALTIES_H

#include "passes/masks/levels.h"
#include "support/table.h"

enum {
    LEAST_PENALTY = 4096, /* a smaller one is a bias */
    MAX_PENALTIES = 16,
};

typedef struct Penalty {
    Node *hidden; /* bools: where it is subtracted */
    double size;  /* positive, and maybe infinite */
    bool erases;  /* it replaces the score, or is so large that the sum loses the score */
} Penalty;

/* Scores, less each penalty. All of the tensors broadcast to the shape of what was taken apart. */
typedef struct MaskedScores {
    Node *scores; /* NULL stands for zeros */
    LIST(Penalty) penalties;
} MaskedScores;

/* There are no penalties if it finds no mask. `levels_of` is from node addresses to their Levels. */
MaskedScores separate_masks(Graph *graph, Node *node, const Table *levels_of);

/* From this size on, the type's numbers are 32 or more apart, so a sum keeps nothing of a score. Half
 * types are added to masks in f32. */
double swallowing_size(Element element);

#endif
