#include "import/tensors/tensor_file.h"

#include "import/file_kinds.h"

#include <inttypes.h>

bool is_tensor_file(const char *path)
{
    return path_has_extension(path, ".npy") || path_has_extension(path, ".npz") ||
           path_has_extension(path, ".safetensors");
}

NamedTensorList load_tensors(Job *job, const char *path)
{
    Bytes contents = read_file(job, path);
    if (path_has_extension(path, ".npz"))
        return read_npz(job, path, contents);
    if (path_has_extension(path, ".safetensors"))
        return read_safetensors(job, path, contents);
    if (!path_has_extension(path, ".npy")) {
        refuse_other_kind(job, path, contents, FILE_UNKNOWN);
        refuse(job, "%s: a file of tensors must end in .npy, .npz or .safetensors", path);
    }
    NamedTensorList tensors = {0};
    NamedTensor named = {path_stem(job, path), read_npy(job, path, contents)};
    PUSH(job, tensors, named);
    return tensors;
}

const Tensor *load_tensor(Job *job, const char *path)
{
    NamedTensorList tensors = load_tensors(job, path);
    if (tensors.count != 1)
        refuse(job, "%s: it holds %d tensors; give a file with one", path, tensors.count);
    return tensors.items[0].tensor;
}

static bool keeps_value(Scalar value, Element from, Element to)
{
    Scalar converted = scalar_cast(value, from, to);
    if (is_float(to))
        return scalar_cast(converted, to, from).integer == value.integer;
    return converted.integer == value.integer && (value.integer >= 0 || (from == U64) == (to == U64));
}

const Tensor *convert_tensor(Job *job, const char *what, const Tensor *tensor, Element element)
{
    Element from = tensor->type.element;
    if (from == element)
        return tensor;
    if (is_float(from) && !is_float(element))
        refuse(job, "%s: it holds %s, but %s is wanted; quantize or convert it first", what,
               element_name(job, from), element_name(job, element));
    Tensor *result = tensor_new(job, element, tensor->type.shape);
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        Scalar value = tensor_get(tensor, i);
        if (!is_float(from) && !keeps_value(value, from, element))
            refuse(job, "%s: it holds %s, and element %" PRId64 " (%.0f) does not fit %s", what,
                   element_name(job, from), i, tensor_real(tensor, i), element_name(job, element));
        tensor_set(result, i, scalar_cast(value, from, element));
    }
    return result;
}
