/* The parts of a model's files. */
#ifndef TENON_EMIT_PARTS_H
#define TENON_EMIT_PARTS_H

#include "emit/kernel.h"

/* header.c: NAME.h, and the heads of the functions that it declares. */
const char *write_header(const Emitter *emitter);
const char *run_signature(const Emitter *emitter);

/* Writes the macro that puts "CONTEXT" or "WEIGHTS" in the user's linker section, and returns its name. */
const char *define_placement(Text *text, const Emitter *emitter, const char *part);

/* emit.c: the headers that the target always needs for this model. */
void include_basic_runtime(Emitter *emitter);

/* fit.c: the plan that suits the options, with its kernels written and its context laid out. */
Emitter *fit_model(Graph *graph, const EmitOptions *options);

/* schedule.c: NAME_reset and NAME_run, and how a step is computed, in a few words. */
const char *write_entry_points(Emitter *emitter);
const char *describe_kernels(const Step *step, KernelList kernels);

/* constants.c: their declarations for NAME.c, and the file that defines them. Both need the same `ties`. */
const char *tie_constants(const Emitter *emitter, const char *entry_points);
const char *declare_constants(const Emitter *emitter);
const char *define_constants(const Emitter *emitter, const char *ties);

/* self_test.c: its part of NAME.h, and of NAME.c. Both are empty unless it was asked for. */
void declare_self_test(Text *header, const Emitter *emitter);
const char *write_self_test(Emitter *emitter);

/* runtime_files.c: a header of runtime/, and those that it includes. */
void add_runtime_file(Job *job, OutputFileList *files, const char *name);

void add_text_file(Job *job, OutputFileList *files, const char *path, const char *text);

#endif
