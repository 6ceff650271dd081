/* Brings inputs whose channels have unlike units, or a large level, to one range. */
#ifndef TENON_PASSES_INPUTS_SCALE_INPUTS_H
#define TENON_PASSES_INPUTS_SCALE_INPUTS_H

#include "passes/inputs/units.h"

typedef struct ScaledInput {
    int index;   /* among the model's inputs */
    Node *steps; /* (x - center) / step, which has the range of i8 */
    InputUnits units;
} ScaledInput;

typedef LIST(ScaledInput) ScaledInputList;

/* The pass scale-inputs. fuse-bias may undo it. */
ScaledInputList scale_inputs_by_samples(Graph *model, const Tensor *const *samples);

/* Makes a float input take the steps as codes, with a scale and a zero point for each unit. As i8 they are
 * whole steps, and as i16 they are 256ths. An input of integers stays as it is. */
void take_input_as_codes(Graph *model, ScaledInput input, Element element);

#endif
