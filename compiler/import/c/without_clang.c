/* Takes the place of this folder's other files where configure finds no libclang. */
#include "import/c/c_sources.h"

static _Noreturn void refuse_c(Job *job, const char *path)
{
    refuse(job,
           "%s: reading C needs libclang, and this tenon was built without it; install libclang-dev and "
           "build again",
           path);
}

const Tensor *read_c_array(Job *job, const char *path, const char *name, StringList include_folders)
{
    (void)name, (void)include_folders;
    refuse_c(job, path);
}

Bytes read_c_model(Job *job, const char *path, const char *name, StringList include_folders)
{
    (void)name, (void)include_folders;
    refuse_c(job, path);
}

void check_prototypes(Graph *graph, const char *model_path, StringList include_folders)
{
    (void)graph, (void)model_path, (void)include_folders;
}

const Audit *audit_sources(Job *job, StringList sources, StringList flags)
{
    (void)flags;
    refuse_c(job, sources.items[0]);
}
