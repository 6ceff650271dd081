/* The steps from a model file to something that runs, as the options direct them. */
#ifndef TENON_CLI_MODEL_H
#define TENON_CLI_MODEL_H

#include "cli/command.h"
#include "host/runner.h"
#include "passes/passes.h"

/* With --shape and --set; no pass has run. */
GraphList load_entries(Job *job, StringList paths, const Options *options);

/* The same as a reference: with --pulse it keeps the window, and runs whole on it. Refuses several entries.
 */
Graph *load_model(Job *job, const char *path, const Options *options);

/* Of the files of --calibration, those of one entry: each has a file per input, in the entries' order. */
StringList calibration_files(GraphList entries, int index, const Options *options);

/* With --dtype, --alpha and --calibration; and then --pulse. `path` is for messages. */
void run_passes_on_entries(GraphList entries, const char *path, const char *names, const Options *options);

/* Loads it, and runs the passes of --pass and then the default ones. With both --pass and --interpret, the
 * default ones are left out. */
GraphList prepare_entries(Job *job, StringList paths, const Options *options);
Graph *prepare_model(Job *job, const char *path, const Options *options);

/* The operands after the model: its input files, or the folder of a case. */
Samples load_operands(const Graph *graph, const Options *options);

/* These need `options` to name one target. */
const Target *one_target(Job *job, const Options *options);
EmitOptions emit_options(Job *job, const char *path, const Options *options);
Program *build_model(Graph *graph, const char *path, const Options *options, bool layer_hook);

/* The interpreter with --interpret, and otherwise a program. `graph` is from prepare_model(). */
Runner make_runner(Graph *graph, const char *path, const Options *options);

#endif
