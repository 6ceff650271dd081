/* Constants and whole models from the arrays of a C or C++ source. */
#include "import/c/clang.h"

#include "import/c/attributes.h"
#include "import/file_kinds.h"
#include "support/spelling.h"

#include <inttypes.h>
#include <string.h>

typedef struct Array {
    const char *name;
    CXCursor initializer;
    Type type;
} Array;

typedef LIST(Array) ArrayList;

/* Headers are read as C++, which takes what either language's tools write. */
static StringList array_flags(Job *job, const char *path, StringList include_folders)
{
    static const char *const common[] = {"-include", "stddef.h",   "-include",   "stdint.h",
                                         "-include", "stdalign.h", "-DPROGMEM=", "-Wno-c++11-narrowing",
                                         "-x"};
    StringList flags = {0};
    push_include_flags(job, &flags, include_folders);
    for (int i = 0; i < COUNT_OF(common); i++)
        PUSH(job, flags, common[i]);
    PUSH(job, flags, path_has_extension(path, ".c") ? "c" : "c++");
    return flags;
}

static ArrayList arrays_of(Unit unit)
{
    const Clang *clang = unit.clang;
    CursorList declarations = unit_declarations(unit);
    ArrayList arrays = {0};
    for (int i = 0; i < declarations.count; i++) {
        CXCursor cursor = declarations.items[i];
        if (cursor.kind != CXCursor_VarDecl || is_in_system_header(unit, cursor))
            continue;
        Array array = {.name = cursor_name(unit, cursor),
                       .initializer = clang->Cursor_getVarDeclInitializer(cursor)};
        CXType type = clang->getCanonicalType(clang->getCursorType(cursor));
        for (; type.kind == CXType_ConstantArray && array.type.shape.rank < MAX_RANK;
             type = clang->getElementType(type))
            shape_append(unit.job, &array.type.shape, clang->getArraySize(type));
        array.type.element = element_of_c_type(unit, type);
        if (array.type.element && !clang->Cursor_isNull(array.initializer))
            PUSH(unit.job, arrays, array);
    }
    return arrays;
}

/* The value may not have the element's type yet: libclang shows a list as it was written. */
static void read_number(Unit unit, CXCursor cursor, Tensor *tensor, int64_t index)
{
    const Clang *clang = unit.clang;
    CXEvalResult result = clang->Cursor_Evaluate(cursor);
    CXEvalResultKind kind = clang->EvalResult_getKind(result);
    if (kind == CXEval_Int)
        tensor_set(tensor, index,
                   scalar_cast((Scalar){.integer = clang->EvalResult_getAsLongLong(result)},
                               clang->EvalResult_isUnsignedInt(result) ? U64 : I64, tensor->type.element));
    if (kind == CXEval_Float)
        tensor_set_real(tensor, index, clang->EvalResult_getAsDouble(result));
    clang->EvalResult_dispose(result);
    if (kind != CXEval_Int && kind != CXEval_Float)
        refuse_at_cursor(unit, cursor, "this is no constant number; list the array's values in order");
}

/* clang spells a literal in one piece, with named escapes and three-digit octal ones. */
static void read_string(Unit unit, CXCursor cursor, Tensor *tensor, int64_t first, int64_t end)
{
    static const char letters[] = "abfnrtv";
    const char *at = cursor_name(unit, cursor);
    if (*at++ != '"')
        refuse_at_cursor(unit, cursor, "only a plain string can give an array its values");
    for (int64_t i = first; i < end && *at && *at != '"'; i++) {
        int byte = (unsigned char)*at++;
        if (byte == '\\' && strspn(at, "01234567") >= 3) {
            byte = (at[0] - '0') * 64 + (at[1] - '0') * 8 + at[2] - '0';
            at += 3;
        } else if (byte == '\\' && *at) {
            byte = strchr(letters, *at) ? "\a\b\f\n\r\t\v"[strchr(letters, *at) - letters] : *at;
            at++;
        }
        tensor_set_integer(tensor, i, byte);
    }
}

/* Fills the part that starts at `first` and spans the axes from `axis` on. What is left out stays 0. */
static void read_initializer(Unit unit, CXCursor cursor, Tensor *tensor, int axis, int64_t first)
{
    Shape shape = tensor->type.shape;
    int64_t end = first + shape_product(shape, axis, shape.rank);
    if (cursor.kind == CXCursor_StringLiteral) {
        read_string(unit, cursor, tensor, first, end);
        return;
    }
    CursorList items =
        cursor.kind == CXCursor_InitListExpr ? cursor_children(unit, cursor) : (CursorList){&cursor, 1, 1};
    int64_t next = first;
    for (int i = 0; i < items.count; i++) {
        CXCursor item = items.items[i];
        bool is_list = item.kind == CXCursor_InitListExpr;
        bool is_string = item.kind == CXCursor_StringLiteral && element_bits(tensor->type.element) == 8;
        if (next == end || ((is_list || is_string) && axis == shape.rank))
            refuse_at_cursor(unit, item, "this does not fit the array's shape");
        /* Where braces are left out, a list fills the largest part that starts here, and a string one row. */
        int inner = is_list ? axis + 1 : is_string ? shape.rank - 1 : shape.rank;
        while (is_list && next % shape_product(shape, inner, shape.rank))
            inner++;
        if (next % shape_product(shape, inner, shape.rank))
            refuse_at_cursor(unit, item, "this does not fit the array's shape");
        if (is_list || is_string)
            read_initializer(unit, item, tensor, inner, next);
        else
            read_number(unit, item, tensor, next);
        next += shape_product(shape, inner, shape.rank);
    }
}

static const Tensor *values_of(Unit unit, Array array)
{
    shape_check(unit.job, array.type.shape);
    if (type_bytes(array.type) > MAX_FOLDED_BYTES)
        refuse_at_cursor(
            unit, array.initializer,
            format(unit.job, "the array passes the limit of %" PRId64 " bytes", MAX_FOLDED_BYTES));
    Tensor *tensor = tensor_new(unit.job, array.type.element, array.type.shape);
    read_initializer(unit, array.initializer, tensor, 0, 0);
    return tensor;
}

static Array array_named(Job *job, const char *path, ArrayList arrays, const char *name)
{
    StringList names = {0};
    for (int i = 0; i < arrays.count; i++) {
        if (!strcmp(arrays.items[i].name, name))
            return arrays.items[i];
        PUSH(job, names, arrays.items[i].name);
    }
    refuse(job, "%s: it defines no array of numbers named '%s'%s%s", path, name, names.count ? "; use " : "",
           alternatives_text(job, names));
}

const Tensor *read_c_array(Job *job, const char *path, const char *name, StringList include_folders)
{
    Unit unit = parse_unit(job, path, array_flags(job, path, include_folders));
    return values_of(unit, array_named(job, path, arrays_of(unit), name));
}

static Bytes bytes_of(const Tensor *tensor)
{
    return (Bytes){tensor->data, (size_t)type_bytes(tensor->type)};
}

typedef struct ModelSource {
    const char *path;
    Bytes contents;
    StringList flags;
    Unit unit;
} ModelSource;

static void parse_as_written(void *argument)
{
    ModelSource *source = argument;
    source->unit = parse_contents(source->unit.job, source->path, source->contents, source->flags, true);
}

/* Such a file often includes headers of the project that it was taken from, which declare the array and
 * define its attributes. */
static Unit parse_model_source(Job *job, const char *path, StringList include_folders)
{
    ModelSource source = {path, read_file(job, path), array_flags(job, path, include_folders), {.job = job}};
    if (!attempt(job, parse_as_written, &source))
        return source.unit;
    return parse_contents(job, path, without_attributes(job, source.contents), source.flags, true);
}

Bytes read_c_model(Job *job, const char *path, const char *name, StringList include_folders)
{
    Unit unit = parse_model_source(job, path, include_folders);
    ArrayList arrays = arrays_of(unit);
    if (name)
        return bytes_of(values_of(unit, array_named(job, path, arrays, name)));
    /* Of the arrays of bytes, those marked as TensorFlow Lite come first. */
    StringList names[2] = {0};
    Bytes models[2] = {0};
    for (int i = 0; i < arrays.count; i++) {
        if (element_bits(arrays.items[i].type.element) != 8 || arrays.items[i].type.shape.rank != 1)
            continue;
        Bytes bytes = bytes_of(values_of(unit, arrays.items[i]));
        int rank = file_kind(bytes) != FILE_TFLITE;
        models[rank] = bytes;
        PUSH(job, names[rank], arrays.items[i].name);
    }
    int best = !names[0].count;
    if (!names[best].count)
        refuse(
            job,
            "%s: it defines no array of bytes; give the source that holds the model's data, not its header",
            path);
    if (names[best].count > 1)
        refuse(job, "%s: it holds several arrays; choose with --array %s", path,
               alternatives_text(job, names[best]));
    return models[best];
}
