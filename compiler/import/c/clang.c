#include "import/c/clang.h"

#include "source.h"

#include <dlfcn.h>
#include <string.h>

/* The library stays loaded: it does not support unloading. */
static const Clang *load_clang(Job *job, const char *path)
{
    void *library = dlopen(LIBCLANG_PATH, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        refuse(job, "%s: reading C needs libclang: %s", path, dlerror());
    Clang *clang = NEW(job, Clang);
#define LOAD_FUNCTION(name)                                         \
    if (!(*(void **)&clang->name = dlsym(library, "clang_" #name))) \
        refuse(job, "%s: reading C needs a newer libclang: %s", path, dlerror());
    CLANG_FUNCTIONS(LOAD_FUNCTION)
#undef LOAD_FUNCTION
    return clang;
}

typedef struct Parsed {
    Unit unit;
    CXIndex index;
} Parsed;

static void release_parsed(void *resource)
{
    const Parsed *parsed = resource;
    parsed->unit.clang->disposeTranslationUnit(parsed->unit.handle);
    parsed->unit.clang->disposeIndex(parsed->index);
}

const char *taken_string(Unit unit, CXString string)
{
    const char *text = unit.clang->getCString(string);
    text = format(unit.job, "%s", text ? text : "");
    unit.clang->disposeString(string);
    return text;
}

static _Noreturn void refuse_at_location(Unit unit, CXSourceLocation location, const char *message)
{
    CXFile file;
    unsigned offset;
    unit.clang->getExpansionLocation(location, &file, NULL, NULL, &offset);
    if (!file)
        refuse(unit.job, "%s", message);
    const char *path = taken_string(unit, unit.clang->getFileName(file));
    Bytes contents = read_file(unit.job, path);
    Source *source = source_new(unit.job, path, contents);
    int start = (int)offset - ((int)contents.size - source->size);
    start = start < 0 || start > source->size ? 0 : start;
    source_error(source, (Span){start, start}, message);
    refuse(unit.job, "%s", text_string(&source->messages));
}

void refuse_at_cursor(Unit unit, CXCursor cursor, const char *message)
{
    refuse_at_location(unit, unit.clang->getCursorLocation(cursor), message);
}

static bool is_within_a_variable(Unit unit, CXSourceLocation location)
{
    enum CXCursorKind kind = unit.clang->getCursor(unit.handle, location).kind;
    return kind == CXCursor_VarDecl || unit.clang->isExpression(kind);
}

static void refuse_errors(Unit unit, bool may_lack_headers)
{
    const Clang *clang = unit.clang;
    for (unsigned i = 0, count = clang->getNumDiagnostics(unit.handle); i < count; i++) {
        CXDiagnostic diagnostic = clang->getDiagnostic(unit.handle, i);
        bool is_error = clang->getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error;
        const char *message = taken_string(unit, clang->getDiagnosticSpelling(diagnostic));
        CXSourceLocation location = clang->getDiagnosticLocation(diagnostic);
        clang->disposeDiagnostic(diagnostic);
        bool lacks_header = strstr(message, "file not found");
        if (is_error && !(lacks_header && may_lack_headers && !is_within_a_variable(unit, location)))
            refuse_at_location(
                unit, location,
                format(unit.job, "%s%s", message, lacks_header ? "; give its folder with -I" : ""));
    }
}

static void note_file(CXFile file, CXSourceLocation *stack, unsigned depth, CXClientData argument)
{
    (void)stack, (void)depth;
    const Unit *unit = argument;
    if (unit->clang->Location_isInSystemHeader(unit->clang->getLocationForOffset(unit->handle, file, 0)))
        return;
    const char *path = taken_string(*unit, unit->clang->getFileName(file));
    note_file_read(unit->job, path);
}

#define BUILT_IN_FOLDER "/tenon-built-in"

static const uint8_t kernel_header[] = {
#include "import/c/tenon_kernel.inc"
};

Unit parse_contents(Job *job, const char *path, Bytes contents, StringList flags, bool may_lack_headers)
{
    const Clang *clang = load_clang(job, path);
    StringList arguments = {0};
    PUSH(job, arguments, "-resource-dir=" LIBCLANG_RESOURCES);
    PUSH(job, arguments, "-w");
    PUSH(job, arguments, "-isystem" BUILT_IN_FOLDER);
    for (int i = 0; i < flags.count; i++)
        PUSH(job, arguments, flags.items[i]);
    /* So that no name can pass for an option. */
    const char *file = path[0] == '-' || path[0] == '@' ? format(job, "./%s", path) : path;
    struct CXUnsavedFile texts[] = {
        {file, (const char *)contents.data, contents.size},
        {BUILT_IN_FOLDER "/tenon_kernel.h", (const char *)kernel_header, sizeof kernel_header}};
    Parsed *parsed = NEW(job, Parsed);
    *parsed = (Parsed){{job, clang, NULL}, clang->createIndex(0, 0)};
    defer(job, release_parsed, parsed);
    if (clang->parseTranslationUnit2(parsed->index, file, arguments.items, arguments.count, texts,
                                     COUNT_OF(texts), CXTranslationUnit_KeepGoing,
                                     &parsed->unit.handle) != CXError_Success)
        refuse(job, "%s: libclang cannot parse it", path);
    refuse_errors(parsed->unit, may_lack_headers);
    clang->getInclusions(parsed->unit.handle, note_file, &parsed->unit);
    return parsed->unit;
}

Unit parse_unit(Job *job, const char *path, StringList flags)
{
    return parse_contents(job, path, read_file(job, path), flags, false);
}

void push_include_flags(Job *job, StringList *flags, StringList folders)
{
    for (int i = 0; i < folders.count; i++) {
        PUSH(job, *flags, "-I");
        PUSH(job, *flags, folders.items[i]);
    }
}

typedef struct Collector {
    Job *job;
    CursorList cursors;
    bool enters_scopes;
} Collector;

static enum CXChildVisitResult collect(CXCursor cursor, CXCursor parent, CXClientData argument)
{
    (void)parent;
    Collector *collector = argument;
    bool is_scope = cursor.kind == CXCursor_Namespace || cursor.kind == CXCursor_LinkageSpec ||
                    cursor.kind == CXCursor_UnexposedDecl;
    if (is_scope && collector->enters_scopes)
        return CXChildVisit_Recurse;
    PUSH(collector->job, collector->cursors, cursor);
    return CXChildVisit_Continue;
}

CursorList cursor_children(Unit unit, CXCursor parent)
{
    Collector collector = {.job = unit.job};
    unit.clang->visitChildren(parent, collect, &collector);
    return collector.cursors;
}

CursorList unit_declarations(Unit unit)
{
    Collector collector = {.job = unit.job, .enters_scopes = true};
    unit.clang->visitChildren(unit.clang->getTranslationUnitCursor(unit.handle), collect, &collector);
    return collector.cursors;
}

const char *cursor_name(Unit unit, CXCursor cursor)
{
    return taken_string(unit, unit.clang->getCursorSpelling(cursor));
}

const char *cursor_place(Unit unit, CXCursor cursor)
{
    CXFile file;
    unsigned line;
    unsigned column;
    unit.clang->getExpansionLocation(unit.clang->getCursorLocation(cursor), &file, &line, &column, NULL);
    return format(unit.job, "%s:%u:%u", taken_string(unit, unit.clang->getFileName(file)), line, column);
}

bool is_in_system_header(Unit unit, CXCursor cursor)
{
    return unit.clang->Location_isInSystemHeader(unit.clang->getCursorLocation(cursor));
}

Element element_of_c_type(Unit unit, CXType type)
{
    type = unit.clang->getCanonicalType(type);
    switch (type.kind) {
    case CXType_Bool: return BOOL;
    case CXType_Half:
    case CXType_Float16: return F16;
    case CXType_BFloat16: return BF16;
    case CXType_Float: return F32;
    case CXType_Double: return F64;
    case CXType_Char_S:
    case CXType_Char_U:
    case CXType_SChar:
    case CXType_Short:
    case CXType_Int:
    case CXType_Long:
    case CXType_LongLong: return integer_element(true, 8 * (int)unit.clang->Type_getSizeOf(type));
    case CXType_UChar:
    case CXType_UShort:
    case CXType_UInt:
    case CXType_ULong:
    case CXType_ULongLong: return integer_element(false, 8 * (int)unit.clang->Type_getSizeOf(type));
    default: return NO_ELEMENT;
    }
}
