/* A user's kernel must be declared as the generated code will call it. */
#include "import/c/clang.h"

#include "support/spelling.h"
#include "support/table.h"
#include "support/text.h"

#include <inttypes.h>
#include <string.h>

typedef struct Header {
    const char *path;
    Unit unit;
    CursorList declarations;
    Table functions;
} Header;

typedef struct Checker {
    Job *job;
    StringList folders;
    Table headers;
} Checker;

/* The type that holds an element in generated code. */
static Element stored_element(Element element)
{
    if (element == F32 || element == F64)
        return element;
    return integer_element(is_signed(element), 8 * element_size(element));
}

static const char *c_type_name(Job *job, Element element)
{
    element = stored_element(element);
    if (is_float(element))
        return element == F32 ? "float" : "double";
    return format(job, "%sint%d_t", is_signed(element) ? "" : "u", element_bits(element));
}

static Type parameter_type(const Node *call, int index)
{
    return index < call_input_count(call) ? call->inputs[index]->type
                                          : call->call.results[index - call_input_count(call)];
}

static const char *wanted_prototype(Job *job, const Node *call)
{
    Text text = {.job = job};
    for (int i = 0; i < call_input_count(call) + call->call.result_count; i++)
        text_print(&text, "%s%s%s *", i ? ", " : "", i < call_input_count(call) ? "const " : "",
                   c_type_name(job, parameter_type(call, i).element));
    return format(job, "void %s(%s)", call->call.symbol, text.length ? text_string(&text) : "void");
}

static const Header *open_header(Checker *checker, const char *name)
{
    Job *job = checker->job;
    Header *header = table_get(&checker->headers, name);
    if (header)
        return header;
    header = NEW(job, Header);
    for (int i = 0; i < checker->folders.count && !header->path; i++)
        if (path_exists(path_join(job, checker->folders.items[i], name)))
            header->path = path_join(job, checker->folders.items[i], name);
    if (!header->path)
        refuse(job, "%s: this header is not beside the model; give its folder with -I", name);
    StringList flags = {0};
    PUSH(job, flags, "-xc");
    push_include_flags(job, &flags, checker->folders);
    header->unit = parse_unit(job, header->path, flags);
    header->declarations = unit_declarations(header->unit);
    for (int i = 0; i < header->declarations.count; i++)
        if (header->declarations.items[i].kind == CXCursor_FunctionDecl)
            table_set(job, &header->functions, cursor_name(header->unit, header->declarations.items[i]),
                      &header->declarations.items[i]);
    table_set(job, &checker->headers, name, header);
    return header;
}

/* The header is read for this machine. A long, a size_t or an int_fast8_t may have another width elsewhere.
 */
static bool has_fixed_width(Unit unit, CXType type)
{
    const Clang *clang = unit.clang;
    for (;;) {
        CXCursor declaration = clang->getTypeDeclaration(type);
        if (declaration.kind == CXCursor_TypedefDecl) {
            const char *name = cursor_name(unit, declaration);
            if (!strcmp(name + (*name == 'u'), "int64_t"))
                return true;
            if (strstr(name, "int_fast"))
                return false;
            type = clang->getTypedefDeclUnderlyingType(declaration);
        } else if (type.kind == CXType_Pointer) {
            type = clang->getPointeeType(type);
        } else if (type.kind == CXType_ConstantArray || type.kind == CXType_IncompleteArray) {
            type = clang->getElementType(type);
        } else {
            type = clang->getCanonicalType(type);
            return type.kind != CXType_Long && type.kind != CXType_ULong;
        }
    }
}

/* NULL if the parameter can take the tensor. */
static const char *parameter_fault(Unit unit, CXType declared, Type tensor, bool is_input)
{
    const Clang *clang = unit.clang;
    CXType type = clang->getCanonicalType(declared);
    bool is_array = type.kind == CXType_ConstantArray || type.kind == CXType_IncompleteArray;
    if (!is_array && type.kind != CXType_Pointer)
        return "a tensor, even a scalar, is passed by its address";
    CXType target = is_array ? clang->getElementType(type) : clang->getPointeeType(type);
    bool is_const = clang->isConstQualifiedType(target) || (is_array && clang->isConstQualifiedType(type));
    bool is_plain_char = target.kind == CXType_Char_S || target.kind == CXType_Char_U;
    if (target.kind != CXType_Void &&
        (is_plain_char || element_of_c_type(unit, target) != stored_element(tensor.element)))
        return format(unit.job, "its elements are %s", c_type_name(unit.job, tensor.element));
    if (!has_fixed_width(unit, declared))
        return format(unit.job, "that type's width depends on the processor; use %s",
                      c_type_name(unit.job, tensor.element));
    if (is_const != is_input)
        return is_input ? "an input must be const" : "a result cannot be const";
    if (type.kind == CXType_ConstantArray && clang->getArraySize(type) != shape_count(tensor.shape))
        return format(unit.job, "it has %" PRId64 " elements", shape_count(tensor.shape));
    return NULL;
}

static _Noreturn void refuse_prototype(Unit unit, CXCursor cursor, const Node *call, const char *fault)
{
    refuse_at_cursor(unit, cursor,
                     format(unit.job, "%s; the model calls %s", fault, wanted_prototype(unit.job, call)));
}

static CXCursor function_for(const Header *header, const Node *call)
{
    Job *job = header->unit.job;
    const CXCursor *function = table_get(&header->functions, call->call.symbol);
    if (function)
        return *function;
    Suggestion suggestion = {.typed = call->call.symbol};
    for (int i = 0; i < header->declarations.count; i++)
        if (header->declarations.items[i].kind == CXCursor_FunctionDecl)
            suggestion_consider(&suggestion, cursor_name(header->unit, header->declarations.items[i]));
    refuse(job, "%s: it does not declare %s%s", header->path, wanted_prototype(job, call),
           suggestion_text(job, &suggestion));
}

static void check_call(const Header *header, const Node *call)
{
    Unit unit = header->unit;
    const Clang *clang = unit.clang;
    CXCursor function = function_for(header, call);
    CXType type = clang->getCanonicalType(clang->getCursorType(function));
    int count = call_input_count(call) + call->call.result_count;
    if (clang->getResultType(type).kind != CXType_Void)
        refuse_prototype(unit, function, call, "what this function returns would be ignored");
    if (type.kind != CXType_FunctionProto || clang->isFunctionTypeVariadic(type) ||
        clang->getNumArgTypes(type) != count)
        refuse_prototype(unit, function, call,
                         format(unit.job, "this function must have exactly %d parameters", count));
    for (int i = 0; i < count; i++) {
        CXCursor parameter = clang->Cursor_getArgument(function, (unsigned)i);
        CXType declared = clang->getCursorType(parameter);
        Type tensor = parameter_type(call, i);
        const char *fault = parameter_fault(unit, declared, tensor, i < call_input_count(call));
        if (fault)
            refuse_prototype(unit, parameter, call,
                             format(unit.job, "'%s' cannot take %s: %s",
                                    taken_string(unit, clang->getTypeSpelling(declared)),
                                    type_text(unit.job, tensor), fault));
    }
}

static void check_graph(Graph *graph, void *checker)
{
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (node->op == OP_CALL && node->call.header)
            check_call(open_header(checker, node->call.header), node);
    }
}

void check_prototypes(Graph *graph, const char *model_path, StringList include_folders)
{
    Checker checker = {.job = graph->job};
    PUSH(graph->job, checker.folders, path_folder(graph->job, model_path));
    for (int i = 0; i < include_folders.count; i++)
        PUSH(graph->job, checker.folders, include_folders.items[i]);
    graph_visit_nested(graph, check_graph, &checker);
}
