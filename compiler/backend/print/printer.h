/* Writes a module as C. It decides nothing that changes memory or cost. */
#ifndef TENON_BACKEND_PRINT_PRINTER_H
#define TENON_BACKEND_PRINT_PRINTER_H

#include "backend/code/function.h"
#include "backend/code/values.h"
#include "backend/module/module.h"

/* NAME.h first, then NAME.c and any further C, then the runtime headers that they need. The self-test's
 * values join the pool. */
OutputFileList print_module(Module *module);

/* The rest is for this folder's own files. */

typedef struct Team Team;
typedef struct Progress Progress;

typedef struct Printer {
    Job *job;
    Module *module;
    const Entry *entry; /* the one at hand */
    const EmitOptions *options;
    const Machine *machine;
    CFile file;
    Stowage stowage;                  /* never by size */
    StringList headers;               /* of the runtime, that NAME.c includes */
    OutputFileList level_headers;     /* the levels' own copies of others */
    Table size_variables, size_names; /* of the run function at hand */
    Team *team;                       /* if threads share that; else NULL */
    Progress *progress;               /* if it goes by slices; else NULL */
    const char *command_type;         /* inside a chain of bands; else NULL */
} Printer;

/* source.c */
Printer start_printer(Module *module);
void include_runtime(Printer *printer, const char *header);
int entry_number(const Printer *printer); /* of the one at hand */

/* levels.c: what write_entry_points() gives for other targets, with all the kernels before it. */
const char *write_levels(Printer *printer);
const char *port_offset(const Printer *printer, const Buffer *port); /* in the context, for any target */

/* header.c: NAME.h, and the heads of the functions that it declares. */
const char *write_header(Printer *printer);
const char *run_signature(const Printer *printer);
const char *pool_run_signature(const Printer *printer);
const char *start_signature(const Printer *printer);
const char *resume_signature(const Printer *printer, bool takes_pool);

/* Writes the macro that puts "CONTEXT" or "WEIGHTS" in the user's linker section, and returns its name. */
const char *define_placement(Text *text, const Printer *printer, const char *part);

/* legend.c: STEM_name(), and for an input STEM_index(). */
void define_legend(Text *header, const char *stem, Port port, bool is_input);

/* sizes.c: PREFIX_sizes and its ranges, and a port's dimensions and count in one run. */
void declare_sizes(Text *header, const Printer *printer);
void define_size_helpers(Text *header, const Printer *printer, const char *port, Shape shape);

/* As C that reads `sizes`: a port's length, and the product of its dimensions from `first` up to `end`. */
const char *length_from_sizes(const Printer *printer, const Length *length);
const char *product_from_sizes(const Printer *printer, Shape shape, int first, int end);

/* entry.c: NAME_reset and the run functions, and where a place is inside them. */
const char *write_entry_points(Printer *printer);
Code *place_address(Printer *printer, Place place);

/* run_sizes.c: a length, as C in a run function; what that starts and ends with; and a STEP_SIZE. */
Code *length_code(Printer *printer, const Length *length);
void check_sizes(Printer *printer, CFunction *body);
void leave_sizes(Printer *printer, CFunction *body);
void write_size_step(Printer *printer, CFunction *body, const Step *step);
void reset_sizes(const Printer *printer, CFunction *body);

/* kernel.c: defines the kernel's function. Each parameter has its argument. `phase` may be NULL. */
const CFunction *print_kernel(Printer *printer, const Kernel *kernel, const Phase *phase, const Step *whole);

/* progress.c: the variable of the run that counts along a phase's cut. */
Code *cut_counter(Printer *printer, int index);

/* constants.c: the C for a constant's address. */
const char *constant_address(Printer *printer, const Buffer *constant, const char *role);

/* Gives what NAME.c needs of the constants before `code`, and adds the file that defines them. If that is
 * NAME.c and they are long, they and the code become its stream. */
enum { HEADER_FILE, SOURCE_FILE };
const char *stow_as_text(const Printer *printer, const char *code, OutputFileList *files);

const char *constants_heading(const Printer *printer);
extern const char little_endian_check[];

/* weights_file.c: its part of NAME.h, and the first line of each entry point. Both are empty with no such
 * file. */
void declare_loading(Text *header, const Printer *printer);
void require_weights(const Printer *printer, CFunction *body);

/* With --updatable the scales and zero points of inputs and outputs are in that file too. */
void pool_port_scales(const Printer *printer);
int64_t offset_in_weights(const Printer *printer, const Tensor *numbers);

/* self_test.c: its parts of NAME.h, and of NAME.c. They are empty unless it was asked for. */
void declare_verdict(Text *header, const Printer *printer);
void declare_self_test(Text *header, const Printer *printer);
const char *write_self_tests(Printer *printer);

/* runtime_files.c: a header of runtime/, and those that it includes. */
void add_runtime_file(Job *job, OutputFileList *files, const char *name);
void add_text_file(Job *job, OutputFileList *files, const char *path, const char *text);

#endif
