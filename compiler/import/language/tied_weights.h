/* What ties a written model to its weights: each tensor's name ends in a digest of the tensor. So a model can
 * find no weights but its own, and one file can hold those of several runs. */
#ifndef TENON_IMPORT_LANGUAGE_TIED_WEIGHTS_H
#define TENON_IMPORT_LANGUAGE_TIED_WEIGHTS_H

#include "import/tensors/tensor_file.h"

const char *tied_name(Job *job, const char *name, const Tensor *tensor);
bool is_tied_name(const char *name);

/* Where the weights of this .tenon file are written. */
const char *weights_path_for(Job *job, const char *model);

/* Whether this written model was renamed together with its weights, so that its text has their old name. */
bool was_renamed_with_weights(Job *job, const char *model, Bytes text);

/* Adds the tensors of that file that other models in the folder use, such as a renamed earlier result. */
void keep_weights_of_others(Job *job, const char *model, NamedTensorList *tensors);

#endif
