/* libclang, loaded when it is first needed, so that other commands start at once. */
#ifndef TENON_IMPORT_C_CLANG_H
#define TENON_IMPORT_C_CLANG_H

#include "import/c/c_sources.h"

#include <clang-c/Index.h>

/* clang-format off */
#define CLANG_FUNCTIONS(X) \
    X(createIndex) X(disposeIndex) X(parseTranslationUnit2) X(disposeTranslationUnit) \
    X(getTranslationUnitCursor) X(getInclusions) X(visitChildren) X(getCString) X(disposeString) \
    X(getNumDiagnostics) X(getDiagnostic) X(disposeDiagnostic) X(getDiagnosticSeverity) \
    X(getDiagnosticSpelling) X(getDiagnosticLocation) \
    X(getCursorLocation) X(getExpansionLocation) X(getLocationForOffset) X(getFileName) \
    X(Location_isInSystemHeader) \
    X(getCursorSpelling) X(getCursorLinkage) X(getCursorReferenced) \
    X(isCursorDefinition) X(isExpression) X(Cursor_isNull) X(Cursor_getArgument) \
    X(Cursor_getVarDeclInitializer) X(Cursor_hasVarDeclGlobalStorage) X(Cursor_hasVarDeclExternalStorage) \
    X(Cursor_Evaluate) X(EvalResult_getKind) X(EvalResult_getAsLongLong) X(EvalResult_getAsDouble) \
    X(EvalResult_isUnsignedInt) X(EvalResult_dispose) \
    X(getCursor) X(Cursor_hasAttrs) X(getCursorPrettyPrinted) X(getCursorPrintingPolicy) \
    X(PrintingPolicy_setProperty) X(PrintingPolicy_dispose) \
    X(getCursorType) X(getCanonicalType) X(getTypeSpelling) X(getPointeeType) X(getElementType) \
    X(getArraySize) X(getResultType) X(getNumArgTypes) X(isFunctionTypeVariadic) X(isConstQualifiedType) \
    X(Type_getSizeOf) X(getTypeDeclaration) X(getTypedefDeclUnderlyingType)
/* clang-format on */

typedef struct Clang {
#define DECLARE_FUNCTION(name) __typeof__(clang_##name) *name;
    CLANG_FUNCTIONS(DECLARE_FUNCTION)
#undef DECLARE_FUNCTION
} Clang;

/* One parsed source. It lives as long as the job. */
typedef struct Unit {
    Job *job;
    const Clang *clang;
    CXTranslationUnit handle;
} Unit;

typedef LIST(CXCursor) CursorList;

/* Refuses at the first error, since clang would go on by guessing. The user's files that it read are added
 * to job->files_read. A file that is included within a variable's value may never be lacking. */
Unit parse_contents(Job *job, const char *path, Bytes contents, StringList flags, bool may_lack_headers);
Unit parse_unit(Job *job, const char *path, StringList flags); /* that file, with all its headers */

void push_include_flags(Job *job, StringList *flags, StringList folders);

CursorList cursor_children(Unit unit, CXCursor parent);

/* Those at file scope, within namespaces and extern "C" too. */
CursorList unit_declarations(Unit unit);

const char *taken_string(Unit unit, CXString string); /* disposes of it */
const char *cursor_name(Unit unit, CXCursor cursor);
const char *cursor_place(Unit unit, CXCursor cursor); /* "file:line:column" */
bool is_in_system_header(Unit unit, CXCursor cursor);

/* With the line and a caret. */
_Noreturn void refuse_at_cursor(Unit unit, CXCursor cursor, const char *message);

/* NO_ELEMENT for anything but a number. A plain char counts as i8. */
Element element_of_c_type(Unit unit, CXType type);

#endif
