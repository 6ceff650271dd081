#include "host/program.h"

#include "host/counter.h"
#include "host/glue.h"
#include "host/platform.h"
#include "host/process.h"
#include "host/random_sizes.h"
#include "host/work_files.h"
#include "ir/entries.h"
#include "support/numbers.h"
#include "support/outputs.h"
#include "support/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const uint8_t driver_source[] = {
#include "host/driver/driver.inc"
};

static const uint8_t board_header[] = {
#include "host/driver/board.inc"
};

static const uint8_t wasi_launcher[] = {
#include "host/driver/wasi.mjs.inc"
};

/* As in the driver. */
enum { HAS_RUN, IS_REFUSED, IS_REFUSED_BUT_WROTE };
enum { UNTIMED = -1 };

struct Program {
    Job *job;
    GraphList entries;
    EmitOptions options;
    const Emitted *code;
    const Target *processor; /* the options' target, unless portable code is built for another */
    const Platform *platform;
    const char *folder;
    bool has_sources; /* of the user's */
};

static const char *own_file(const Program *program, const char *name)
{
    return path_join(program->job, program->folder, name);
}

static bool is_counted(const Program *program)
{
    return program->platform->emulator && !program->platform->is_webassembly;
}

static StringList compiler_command(Job *job, const Platform *platform, const BuildOptions *build)
{
    const char *compiler = build && build->compiler ? build->compiler
                           : platform->compiler     ? platform->compiler
                                                    : getenv("CC");
    StringList command = {0};
    if (compiler && strchr(compiler, '/') && path_exists(compiler))
        PUSH(job, command, compiler); /* a path may have spaces in it */
    else
        push_words(job, &command, compiler);
    if (!command.count)
        PUSH(job, command, "cc");
    if (!is_on_path(job, command.items[0]))
        refuse(job, "cannot find the C compiler '%s'; install one, or name it with --cc or $CC",
               command.items[0]);
    return command;
}

/* A compiler takes a name that starts with - or @ for an option. */
static const char *as_operand(Job *job, const char *path)
{
    return *path == '/' ? path : format(job, "./%s", path);
}

typedef struct Compilation {
    Job *job;
    StringList command;
} Compilation;

static void run_compilation(void *argument)
{
    const Compilation *compilation = argument;
    run_process(compilation->job, "the C compiler", compilation->command);
}

static void find_kernel(Graph *graph, void *symbol)
{
    for (int i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->op == OP_CALL)
            *(const char **)symbol = graph->nodes.items[i]->call.symbol;
}

static void make_file(const Program *program, StringList command, const char *name)
{
    Job *job = program->job;
    PUSH(job, command, "-o");
    PUSH(job, command, own_file(program, name));
    const char *problem = attempt(job, run_compilation, &(Compilation){job, command});
    const char *package = program->platform->library_package;
    const char *kernel = NULL;
    for (int i = 0; i < program->entries.count; i++)
        graph_visit_nested(program->entries.items[i], find_kernel, (void *)&kernel);
    if (problem && kernel && !program->has_sources)
        refuse(job, "%s; the model calls '%s', so name the file that defines it with --source", problem,
               kernel);
    if (problem && package)
        refuse(job, "%s; if it found no C library, install one (on Debian: %s)", problem, package);
    if (problem)
        refuse(job, "%s", problem);
}

/* The compiler and its flags. With no `build`, the platform's own. */
static StringList start_command(const Program *program, const BuildOptions *build)
{
    Job *job = program->job;
    StringList command = compiler_command(job, program->platform, build);
    push_words(job, &command, program->options.threads > 1 ? "-O2 -fopenmp" : "-O2");
    push_words(job, &command, target_flags(program->processor));
    push_words(job, &command, program->platform->flags);
    if (!build)
        return command;
    push_words(job, &command, getenv("CFLAGS"));
    /* The assembler finds large weights this way whatever characters their path has. */
    PUSH(job, command, format(job, "-D%s_WEIGHTS_FOLDER=\".\"", upper_case(job, program->options.name)));
    PUSH(job, command, format(job, "-I%s", as_operand(job, own_file(program, "code"))));
    for (int i = 0; i < build->include_folders.count; i++)
        PUSH(job, command, format(job, "-I%s", as_operand(job, build->include_folders.items[i])));
    return command;
}

static void push_c_files(const Program *program, StringList *paths, OutputFileList files)
{
    Job *job = program->job;
    for (int i = 0; i < files.count; i++)
        if (path_has_extension(files.items[i].path, ".c"))
            PUSH(job, *paths, as_operand(job, own_file(program, files.items[i].path)));
}

/* The user's compiler may have no linker or C library for a board, so it only compiles. Its objects, and the
 * library functions that they need, become model.o. */
static const char *make_model_object(const Program *program, StringList sources, const BuildOptions *build)
{
    Job *job = program->job;
    StringList link = start_command(program, NULL);
    for (int i = 0; i < sources.count; i++) {
        const char *path = sources.items[i];
        if (!path_has_extension(path, ".o") && !path_has_extension(path, ".a")) {
            const char *object = format(job, "part%d.o", i);
            StringList command = start_command(program, build);
            push_words(job, &command, "-ffunction-sections -fdata-sections -c");
            PUSH(job, command, path);
            make_file(program, command, object);
            path = as_operand(job, own_file(program, object));
        }
        PUSH(job, link, path);
    }
    push_words(job, &link, "-r -nostdlib -Wl,-z,noexecstack -lm -lc -lgcc");
    make_file(program, link, "model.o");
    return as_operand(job, own_file(program, "model.o"));
}

static void compile_files(const Program *program, OutputFileList code, OutputFileList driver,
                          const BuildOptions *build)
{
    Job *job = program->job;
    const Board *board = program->platform->board;
    StringList sources = {0};
    push_c_files(program, &sources, code);
    for (int i = 0; i < build->sources.count; i++) {
        PUSH(job, sources, as_operand(job, build->sources.items[i]));
        note_file_read(job, build->sources.items[i]);
    }
    write_files(job, program->folder, code);
    StringList command = start_command(program, board ? NULL : build);
    if (board) {
        add_board(job, board, program->folder, &driver, &command);
        PUSH(job, command, make_model_object(program, sources, build));
    }
    write_files(job, program->folder, driver);
    push_c_files(program, &command, driver);
    for (int i = 0; i < sources.count && !board; i++)
        PUSH(job, command, sources.items[i]);
    PUSH(job, command, "-lm");
    push_words(job, &command, board ? board_libraries(board) : is_counted(program) ? "-DCOUNTED" : "");
    make_file(program, command, "program");
}

/* Of the inputs and outputs, where they lie outside the context. */
static int64_t buffer_bytes(const Program *program)
{
    PortList sides[] = {entries_inputs(program->entries), entries_outputs(program->entries)};
    int64_t bytes = 0;
    for (int side = 0; side < COUNT_OF(sides); side++)
        for (int i = 0; i < sides[side].count; i++)
            bytes += type_bytes(sides[side].items[i].node->type);
    return program->options.overlay_io ? 0 : bytes;
}

Program *build_program(GraphList entries, const EmitOptions *emit, const BuildOptions *build)
{
    Job *job = entries.items[0]->job;
    Program *program = NEW(job, Program);
    if (build->on && emit->target->header)
        refuse(job, "--on is for --target portable; code for %s runs only on its own processor",
               target_name(emit->target));
    const Target *processor = build->on ? target_named(job, build->on) : emit->target;
    *program = (Program){.job = job,
                         .entries = entries,
                         .options = *emit,
                         .processor = processor,
                         .platform = platform_for(job, processor)};
    const Board *board = program->platform->board;
    if ((board || program->platform->is_webassembly) && emit->threads > 1)
        refuse(job, "%s has one core and no OpenMP; leave out --threads",
               board ? "the emulated board" : "WebAssembly here");
    if (emit->layer_hook && emit->target->levels)
        refuse(job, "the levels of x86 have different layers; time those of one, as with --target native");
    const Emitted *code = program->code = emit_entries(entries, emit);
    if (board)
        check_board_holds(job, board, code->weight_bytes + code->context_bytes + buffer_bytes(program));
    program->folder = temporary_folder(job);
    program->has_sources = build->sources.count > 0;
    OutputFileList driver = {0};
    PUSH(job, driver, (OutputFile){"driver/glue.h", write_glue(job, program->folder, emit, code), NULL});
    PUSH(job, driver, (OutputFile){"driver/driver.c", {driver_source, sizeof driver_source}, NULL});
    PUSH(job, driver, (OutputFile){"driver/board.h", {board_header, sizeof board_header}, NULL});
    if (program->platform->is_webassembly)
        PUSH(job, driver, (OutputFile){"driver/wasi.mjs", {wasi_launcher, sizeof wasi_launcher}, NULL});
    compile_files(program, files_under(job, "code", code->files), driver, build);
    return program;
}

const Emitted *program_code(const Program *program)
{
    return program->code;
}

static Request request_of_feed(Job *scratch, const void *source, int64_t index)
{
    const Feed *feed = source;
    return (Request){.resets = feed->sequence == DATA_SET,
                     .inputs = feed->read(scratch, feed->source, index)};
}

Requests requests_for(Job *job, Feed inputs)
{
    Feed *feed = NEW(job, Feed);
    *feed = inputs;
    return (Requests){inputs.count, request_of_feed, feed};
}

static void put_number(FILE *file, int64_t number)
{
    fwrite(&number, sizeof number, 1, file);
}

/* Returns how many bytes its results take. */
static int64_t write_request(Job *job, FILE *file, const Program *program, Request request)
{
    const EmittedEntry *entry = &program->code->entries.items[request.entry];
    const Graph *graph = entry->graph;
    const SizeMembers *interface = entry->interface;
    const int64_t *sizes = (request.claimed_sizes ? unchecked_member_values
                                                  : member_values)(job, graph, interface, request.inputs);
    put_number(file, request.entry);
    put_number(file, request.resets);
    for (int i = 0; i < interface->members.count; i++)
        put_number(file, interface->members.items[i].is_written ? -1
                         : request.claimed_sizes                ? request.claimed_sizes[i]
                                                                : sizes[i]);
    for (int i = 0; i < graph->inputs.count; i++) {
        put_number(file, type_bytes(request.inputs[i]->type));
        fwrite(request.inputs[i]->data, 1, (size_t)type_bytes(request.inputs[i]->type), file);
    }
    int64_t answer_size = (int64_t)sizeof(int64_t) * (1 + interface->members.count + graph->outputs.count);
    for (int i = 0; i < graph->outputs.count; i++) {
        Type room = graph->outputs.items[i].node->type;
        room.shape = shape_for_members(job, interface, room.shape, sizes);
        put_number(file, type_bytes(room));
        answer_size += type_bytes(room);
    }
    return answer_size;
}

/* Returns how many bytes their results take. */
static int64_t write_requests(Job *job, const Program *program, int64_t duration, Requests requests)
{
    const char *path = path_join(job, program->folder, "request");
    Job *writing = job_temporary(job);
    Job *scratch = job_temporary(writing);
    FILE *file = open_work_file(writing, path, "wb");
    put_number(file, duration);
    put_number(file, requests.count);
    int64_t answer_size = 0;
    for (int64_t i = 0; i < requests.count && !ferror(file); i++) {
        job_clear(scratch);
        answer_size += write_request(scratch, file, program, requests.make(scratch, requests.source, i));
    }
    if (ferror(file) || fflush(file))
        refuse(job, "%s: cannot write: %s", path, strerror(errno));
    job_free(writing);
    return answer_size;
}

static FILE *answer_requests(Job *job, const Program *program, int64_t answer_size, bool is_timed)
{
    StringList command = {0};
    push_words(job, &command, program->platform->emulator);
    if (program->platform->board)
        add_board_options(job, program->platform->board, &command);
    else if (program->platform->is_webassembly)
        PUSH(job, command, path_join(job, program->folder, "driver/wasi.mjs"));
    else if (is_timed && is_counted(program))
        add_counter(job, program->folder, &command);
    PUSH(job, command, path_join(job, program->folder, "program"));
    run_process(job, "the generated code", command);
    remove(path_join(job, program->folder, "request"));
    FILE *answer = open_work_file(job, path_join(job, program->folder, "answer"), "rb");
    struct stat status = {0};
    if (fstat(fileno(answer), &status) || status.st_size != answer_size)
        refuse(job, "the generated code stopped after %" PRId64 " of %" PRId64 " bytes of results",
               (int64_t)status.st_size, answer_size);
    return answer;
}

FILE *run_program(Job *job, const Program *program, Requests requests)
{
    return answer_requests(job, program, write_requests(job, program, UNTIMED, requests), false);
}

static int64_t *get_numbers(Job *job, FILE *file, int count)
{
    int64_t *numbers = NEW_ARRAY(job, int64_t, count);
    read_work_file(job, file, numbers, (size_t)count * sizeof *numbers);
    return numbers;
}

const Tensor **read_results(Job *job, const Program *program, int entry, FILE *results)
{
    const SizeMembers *interface = program->code->entries.items[entry].interface;
    PortList ports = program->entries.items[entry]->outputs;
    int64_t outcome = *get_numbers(job, results, 1);
    const int64_t *sizes = get_numbers(job, results, interface->members.count);
    if (outcome == IS_REFUSED_BUT_WROTE)
        refuse(job, "the generated code gave false, but changed an output");
    for (int i = 0; i < interface->members.count && outcome == HAS_RUN; i++) {
        SizeMember member = interface->members.items[i];
        if (sizes[i] < max64(member.length->low, 0) || sizes[i] > member.length->high)
            refuse(job, "the generated code gave %" PRId64 " for '%s', outside its range", sizes[i],
                   member.name);
    }
    const Tensor **outputs = NEW_ARRAY(job, const Tensor *, ports.count);
    for (int i = 0; i < ports.count; i++) {
        Type type = ports.items[i].node->type;
        size_t size = (size_t)*get_numbers(job, results, 1);
        Tensor *output = NEW(job, Tensor);
        output->data = allocate(job, size, 1);
        read_work_file(job, results, output->data, size);
        if (outcome == HAS_RUN)
            output->type = (Type){type.element, shape_for_members(job, interface, type.shape, sizes), NULL};
        outputs[i] = output;
    }
    return outcome == HAS_RUN ? outputs : NULL;
}

static const int64_t *ask_for_numbers(const Program *program, int64_t duration, Samples inputs, int count)
{
    Job *job = program->job;
    write_requests(job, program, duration,
                   requests_for(job, feed_of(job, inputs, program->entries.items[0]->inputs)));
    return get_numbers(job, answer_requests(job, program, count * (int64_t)sizeof(int64_t), true), count);
}

/* A timer is its ticks and its readings, each of which costs as much as the clock's own timer. */
static double counted(const Board *board, const int64_t *timer, const int64_t *clock)
{
    int64_t reading = board ? board_instructions(board, *clock) : *clock;
    return (double)max64((board ? board_instructions(board, *timer) : *timer) - timer[1] * reading, 0);
}

static Timing count_instructions(const Program *program, Samples inputs, int layer_count)
{
    const Board *board = program->platform->board;
    const int64_t *timers = ask_for_numbers(program, 0, inputs, 2 * (layer_count + 2) + 3 + 2);
    const int64_t *clock = timers + 2 * (ptrdiff_t)layer_count;
    const int64_t *footprint = clock + 4;
    Timing timing = {.whole = counted(board, clock + 2, clock),
                     .is_counted = true,
                     .has_footprint = board != NULL,
                     .flash_bytes =
                         footprint[0] +
                         (program->options.stowage == STOW_APART ? program->code->weight_bytes : 0),
                     .ram_bytes = footprint[1] + program->code->context_bytes + buffer_bytes(program),
                     .stack_bytes = footprint[2],
                     .slices = footprint[3],
                     .longest_slice = counted(board, (int64_t[]){footprint[4], 1}, clock)};
    timing.layers = program->options.layer_hook ? NEW_ARRAY(program->job, double, layer_count) : NULL;
    for (ptrdiff_t i = 0; i < layer_count; i++)
        timing.layers[i] = counted(board, timers + 2 * i, clock);
    return timing;
}

static Timing read_clock(const Program *program, Samples inputs, double seconds, int layer_count)
{
    Job *job = program->job;
    const int64_t *answer =
        ask_for_numbers(program, (int64_t)(seconds * 1e9), inputs, 2 + layer_count + 2 + 2);
    Timing timing = {.layers = program->options.layer_hook ? NEW_ARRAY(job, double, layer_count) : NULL,
                     .runs_per_batch = answer[0],
                     .batches = answer[1]};
    const int64_t *timers = answer + 2;
    double unit = 1e-9 / (double)timing.runs_per_batch;
    for (int i = 0; i < layer_count; i++)
        timing.layers[i] = unit * (double)max64(timers[i] - timers[layer_count], 0);
    timing.whole = unit * (double)timers[layer_count + 1];
    timing.slices = timers[layer_count + 2];
    timing.longest_slice = 1e-9 * (double)timers[layer_count + 3];
    return timing;
}

Timing time_program(const Program *program, Samples inputs, double seconds)
{
    Job *job = program->job;
    const EmittedEntry *entry = &program->code->entries.items[0];
    const ModelSizes *sizes = &entry->interface->sizes;
    int layer_count = program->options.layer_hook ? program->code->layers.count : 0;
    inputs.count = sizes->kept.count ? inputs.count : 1;
    SizeValues values = first_kept_sizes(job, sizes);
    for (int64_t run = 0; run < inputs.count; run++) {
        values = run ? next_kept_sizes(job, sizes, values) : values;
        Type *types = NEW_ARRAY(job, Type, entry->graph->inputs.count);
        for (int i = 0; i < entry->graph->inputs.count; i++)
            types[i] = sample_at(job, inputs, i, run)->type;
        take_sizes_from_inputs(job, entry->graph, types, &values);
    }
    Timing timing = is_counted(program) ? count_instructions(program, inputs, layer_count)
                                        : read_clock(program, inputs, seconds, layer_count);
    timing.sizes = values;
    return timing;
}
