/* The C function of one kernel. */
#include "backend/print/kernels.h"

/* A function with fewer statements costs about as much to call as to run, so the C compiler may inline it. */
enum { MOST_INLINED_STATEMENTS = 10 };

static void (*const writers[KERNEL_KIND_COUNT])(Loops *) = {
    [KERNEL_MAP] = print_map,
    [KERNEL_COPY] = print_copy,
    [KERNEL_TRANSPOSE] = print_transpose,
    [KERNEL_BORDER] = print_slab,
    [KERNEL_DOT] = print_tiles,
    [KERNEL_DEPTHWISE] = print_tiles,
    [KERNEL_WINOGRAD] = print_winograd,
    [KERNEL_REDUCE] = print_reduce,
    [KERNEL_GATHER] = print_gather,
    [KERNEL_SCATTER] = print_scatter,
    [KERNEL_SORT] = print_sort,
    [KERNEL_TREES] = print_trees,
    [KERNEL_BLOCK_ROWS] = print_block_rows,
};

const CFunction *print_kernel(Printer *printer, const Kernel *kernel, const Phase *phase, const Step *whole)
{
    Job *job = printer->job;
    CFunction *body = new_function(job, &printer->file);
    const char *name = identifier_text(job, whole->layer->name);
    name = *name ? name : step_kind_info[whole->kind].name;
    Parameters parameters = {
        printer, name, .part = new_parameter(body, "int", "part", code_text(job, "part")), .phase = phase};
    int nests = kernel->kind == KERNEL_BORDER ? kernel->nests.count : 1;
    for (int i = 0; i < nests; i++)
        if (!phase || !phase->nest || phase->nest == kernel->nests.items[i])
            writers[kernel->kind](start_loops(&parameters, kernel, kernel->nests.items[i], body));

    /* A microcontroller has little stack, and an inlined function would keep its frame for the whole run. */
    bool stands_alone = body->statements.count > MOST_INLINED_STATEMENTS || printer->machine->single_issue;
    bool is_extra =
        kernel->kind == KERNEL_BORDER || (whole->kind == STEP_MAP && !whole->epilogue.nodes.count);
    define_function(body, stands_alone ? "TN_KERNEL void" : "static void",
                    format(job, "%s_%s",
                           phase && phase->kind == PHASE_PREPARING   ? "prepare"
                           : phase && phase->kind == PHASE_UNPACKING ? "unpack"
                           : !is_extra                               ? "layer"
                           : kernel->kind == KERNEL_BORDER           ? "pad"
                                                                     : "copy",
                           name),
                    format(job, "%s; %s", step_heading(job, kernel->step), kernel->description));
    return body;
}
