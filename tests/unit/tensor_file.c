#include "unit.h"

#include "import/file_kinds.h"
#include "import/tensors/tensor_file.h"
#include "support/text.h"

#include <string.h>

#define LITERAL(text) ((Bytes){(const uint8_t *)(text), sizeof(text) - 1})

static Bytes npy_with(Job *job, const char *header, Bytes data)
{
    Text file = {.job = job};
    text_append(&file, "\x93NUMPY\x01\x00", 8);
    text_append(&file, (uint8_t[]){(uint8_t)strlen(header), 0}, 2);
    text_print(&file, "%s", header);
    text_append(&file, data.data, data.size);
    return text_bytes(&file);
}

static Bytes safetensors_with(Job *job, const char *header, Bytes data)
{
    Text file = {.job = job};
    text_append(&file, (uint8_t[8]){(uint8_t)strlen(header)}, 8);
    text_print(&file, "%s", header);
    text_append(&file, data.data, data.size);
    return text_bytes(&file);
}

static Tensor *counting(Job *job, Element element, Shape shape)
{
    Tensor *tensor = tensor_new(job, element, shape);
    for (int64_t i = 0; i < tensor_count(tensor); i++)
        tensor_set_integer(tensor, i, i - 2);
    return tensor;
}

TEST(every_type_and_rank_comes_back)
{
    const Element elements[] = {BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64};
    const Shape shapes[] = {SCALAR_SHAPE, SHAPE(5), SHAPE(2, 0), SHAPE(2, 3, 4)};
    for (int i = 0; i < COUNT_OF(elements) * COUNT_OF(shapes); i++) {
        NamedTensor named = {"a \"b\"",
                             counting(job, elements[i / COUNT_OF(shapes)], shapes[i % COUNT_OF(shapes)])};
        const Tensor *from_npy = read_npy(job, "a.npy", write_npy(job, named.tensor));
        ck_assert(tensor_equal(named.tensor, convert_tensor(job, "a", from_npy, named.tensor->type.element)));
        NamedTensorList back =
            read_safetensors(job, "a", write_safetensors(job, (NamedTensorList){&named, 1, 1}));
        ck_assert_str_eq(back.items[0].name, named.name);
        ck_assert(tensor_equal(named.tensor, back.items[0].tensor));
    }
}

TEST(big_endian_fortran_order_is_rearranged)
{
    Bytes file = npy_with(job, "{\"shape\": (2L, 3L), 'fortran_order': True, 'descr': '>i2'}",
                          LITERAL("\0\1\0\4\0\2\0\5\0\3\1\6"));
    ck_assert(tensor_equal(read_npy(job, "a.npy", file),
                           tensor_from_data(job, I16, SHAPE(2, 3), (int16_t[]){1, 2, 3, 4, 5, 262})));
}

static void refuse_cut(Job *job, Bytes npy, Bytes safetensors, size_t cut)
{
    if (cut < npy.size)
        ASSERT_REFUSED(read_npy(job, "a.npy", (Bytes){npy.data, cut}), "a.npy: ");
    if (cut < safetensors.size)
        ASSERT_REFUSED(read_safetensors(job, "b", (Bytes){safetensors.data, cut}), "b: ");
}

TEST(every_cut_is_refused)
{
    NamedTensor named = {"w", counting(job, F32, SHAPE(2, 3))};
    Bytes npy = write_npy(job, named.tensor);
    Bytes safetensors = write_safetensors(job, (NamedTensorList){&named, 1, 1});
    for (size_t cut = 0; cut < npy.size + safetensors.size; cut++)
        refuse_cut(job, npy, safetensors, cut);
}

static void refuse_npy(Job *job, const char *description, const char *shape, const char *part)
{
    const char *header =
        format(job, "{'descr': %s, 'fortran_order': False, 'shape': %s}", description, shape);
    ASSERT_REFUSED(read_npy(job, "a.npy", npy_with(job, header, LITERAL("1234"))), part);
}

TEST(bad_npy_headers_are_explained)
{
    refuse_npy(job, "'|O'", "(1,)", "pickled");
    refuse_npy(job, "'<c8'", "(1,)", "'<c8' is not supported");
    refuse_npy(job, "[('a', '<f4')]", "(1,)", "records");
    refuse_npy(job, "'<f4'", "(-1,)", "a.npy: ");
    refuse_npy(job, "'<f4'", "(99999999999999999999, 99999999999)", "limit");
    refuse_npy(job, "'<f4'", "(2000000000,)", "cut short");
    refuse_npy(job, "'<f4'", "(,)", "expected a dimension");
}

TEST(overlapping_safetensors_are_refused)
{
    const char *entry = "{\"dtype\":\"U8\",\"shape\":[4],\"data_offsets\":[0,4]}";
    Bytes file = safetensors_with(job, format(job, "{\"a\":%s,\"b\":%s}", entry, entry), LITERAL("1234"));
    ASSERT_REFUSED(read_safetensors(job, "w", file), "w: 'b': the header is damaged: tensors overlap");
}

TEST(conversions_keep_values_or_are_refused)
{
    const Tensor *wide = counting(job, I64, SHAPE(5));
    ck_assert(tensor_equal(convert_tensor(job, "x", wide, I4), counting(job, I4, SHAPE(5))));
    ck_assert(tensor_equal(convert_tensor(job, "x", wide, F32), counting(job, F32, SHAPE(5))));
    ASSERT_REFUSED(convert_tensor(job, "x", wide, U8), "element 0 (-2) does not fit u8");
    ASSERT_REFUSED(convert_tensor(job, "x", wide, U64), "does not fit u64");
    ASSERT_REFUSED(convert_tensor(job, "x", counting(job, F32, SHAPE(1)), I8), "holds f32, but i8 is wanted");
}

TEST(other_kinds_of_file_are_named)
{
    ASSERT_REFUSED(read_npy(job, "a", LITERAL("version https://git-lfs.github.com/spec/v1\n")),
                   "git lfs pull");
    ASSERT_REFUSED(read_npz(job, "a", LITERAL("\n<!DOCTYPE HTML><html>")), "HTML page");
    ASSERT_REFUSED(read_safetensors(job, "a", LITERAL("\x89HDF\r\n")), "Keras");
    ASSERT_REFUSED(read_npy(job, "a", LITERAL("")), "empty");
    ck_assert_int_eq(file_kind(LITERAL("tenon 1\n{}")), FILE_UNKNOWN);
}
