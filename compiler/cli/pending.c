/* Stands in for the parts that have not landed yet. */
#include "emit/emit.h"
#define PENDING __attribute__((weak))
#pragma GCC diagnostic ignored "-Wunused-parameter"
PENDING const Target *target_named(Job *job, const char *name)
{
    refuse(job, "there is no code generator yet; use --interpret");
}
PENDING const char *target_name(const Target *target)
{
    return "";
}
PENDING const char *target_flags(const Target *target)
{
    return "";
}
PENDING Emitted *emit_model(Graph *graph, const EmitOptions *options)
{
    refuse(graph->job, "there is no code generator yet");
}
