/* What Tenon reads from C, through libclang. The library is loaded by the first of these that needs it.
 * In a build without it, check_prototypes does nothing and the others refuse. */
#ifndef TENON_IMPORT_C_C_SOURCES_H
#define TENON_IMPORT_C_C_SOURCES_H

#include "import/import.h"

static inline bool is_c_source(const char *path)
{
    static const char *const extensions[] = {".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp"};
    bool found = false;
    for (int i = 0; i < COUNT_OF(extensions); i++)
        found = found || path_has_extension(path, extensions[i]);
    return found;
}

/* The array of numbers with that name, in its own element type and shape. */
const Tensor *read_c_array(Job *job, const char *path, const char *name, StringList include_folders);

/* The bytes of the model that a source holds as an array. `name` may be NULL if it holds just one. */
Bytes read_c_model(Job *job, const char *path, const char *name, StringList include_folders);

/* Checks each call that names a header against the prototype there. Headers are sought beside the model
 * first. */
void check_prototypes(Graph *graph, const char *model_path, StringList include_folders);

typedef enum Concern {
    CONCERN_HEAP,
    CONCERN_RECURSION,
    CONCERN_VARIABLE_ARRAY,
    CONCERN_MUTABLE_GLOBAL,
    CONCERN_INDIRECT_CALL,
    CONCERN_FLOATING_POINT,
    CONCERN_OUTSIDE_SYMBOL,
    CONCERN_COUNT
} Concern;

typedef struct Finding {
    const char *name;  /* of the function or the variable */
    const char *place; /* "file:line:column" */
} Finding;

typedef struct Audit {
    LIST(Finding) findings[CONCERN_COUNT];
    int function_count;
} Audit;

/* Looks at all that the sources' external functions and variables can reach. `flags` are for clang. */
const Audit *audit_sources(Job *job, StringList sources, StringList flags);

#endif
