/* Tensors from a file of any format, which its extension tells. */
#ifndef TENON_IMPORT_TENSORS_TENSOR_FILE_H
#define TENON_IMPORT_TENSORS_TENSOR_FILE_H

#include "import/tensors/formats.h"

bool is_tensor_file(const char *path); /* by its extension */

/* The tensor of a .npy file is named after the file's stem. */
NamedTensorList load_tensors(Job *job, const char *path);

/* Likewise, for a file that holds exactly one. */
const Tensor *load_tensor(Job *job, const char *path);

/* A tensor from a file, in the type that the model wants. Floats are rounded to a float type; any other
 * conversion must keep every value, and a float never becomes an integer. `what` heads the refusal. */
const Tensor *convert_tensor(Job *job, const char *what, const Tensor *tensor, Element element);

#endif
