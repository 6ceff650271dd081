/* The schemes that each layer may have, with what they cost and the error that they are expected to give. */
#ifndef TENON_QUANTIZE_SEARCH_CHOICES_H
#define TENON_QUANTIZE_SEARCH_CHOICES_H

#include "quantize/search/costs.h"
#include "quantize/search/judge.h"

typedef struct Choice {
    Scheme scheme;
    Cost cost;
    double noise; /* the square of the error in the output. Those of different layers add. */
} Choice;

typedef struct LayerChoices {
    const Node *node;
    LIST(Choice) choices; /* the first is the plain one */
} LayerChoices;

typedef LIST(LayerChoices) Menu;

/* Whatever the options leave open. Without a stated limit, that is only what keeps products in integers. */
Menu list_choices(const Calibration *calibration);

/* From the effects of `plain`, which has each layer's first choice and its weights at their nearest codes. */
void assess_choices(Menu menu, const Plan *plain, EffectList effects);

/* By number. `picks` has a position for each layer's choices, or is NULL for the first. */
Scheme *schemes_of(const Calibration *calibration, Menu menu, const int *picks);

#endif
