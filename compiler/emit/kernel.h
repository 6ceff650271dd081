/* The C function of one step, while it is being written. */
#ifndef TENON_EMIT_KERNEL_H
#define TENON_EMIT_KERNEL_H

#include "emit/target.h"
#include "plan/plan.h"
#include "support/table.h"
#include "support/text.h"

typedef struct NamedConstant {
    const char *name;
    const Tensor *values;
} NamedConstant;

typedef LIST(struct Kernel *) KernelList;

/* One model's C. */
typedef struct Emitter {
    Job *job;
    const EmitOptions *options;
    const Machine *machine;
    Plan *plan;
    KernelList *kernels; /* by step: one if it computes, or one for each of its stages if it runs by bands */
    StringList headers;  /* of the runtime, that NAME.c includes */
    Text functions;
    Table function_names; /* by their text, so that like layers share one */
    LIST(NamedConstant) constants;
    Table constant_names; /* by their bytes */
    int64_t constant_bytes;
} Emitter;

typedef struct Argument {
    const char *name;
    Place place;
    bool is_written;
} Argument;

typedef struct Size {
    const char *stem, *name;
    int64_t value;
} Size;

typedef struct Kernel {
    Job *job;
    Emitter *emitter;
    const Machine *machine;
    Step *step;
    int step_index;
    Text body;
    LIST(Argument) arguments;
    LIST(Size) sizes;
    int variable_count;
    int parts;               /* threads that may share it */
    bool is_split;           /* it takes `part`, and does only that share */
    const char *description; /* for reports */
    const char *function;    /* its name, once it is finished */
} Kernel;

/* Makes the tensor at `place` a parameter. It points at the first element, and strides are the kernel's
 * affair. */
void kernel_takes(Kernel *kernel, const char *name, Place place, bool is_written);

/* sizes.c: a number in C, which is a parameter if takes_sizes(); and `sum` + `variable` * such a number. */
bool takes_sizes(const Kernel *kernel);
const char *kernel_size(Kernel *kernel, const char *stem, int64_t value);
const char *add_stride(Kernel *kernel, const char *sum, const char *variable, const char *stem,
                       int64_t stride);

/* Once the body is whole. Each item follows a comma. With no caller, the arguments are literals. */
const char *size_parameters(Kernel *kernel);
const char *size_arguments(const Kernel *callee, Kernel *caller);

/* The plan's step, of which the kernel's own may be a band or a part. */
const Step *whole_step(const Kernel *kernel);

/* Declares a constant variable, and returns its name. */
const char *kernel_let(Kernel *kernel, const char *type, const char *stem, const char *value);

/* Defines a function, unless one with this text exists. Returns its name. */
const char *define_function(Emitter *emitter, const char *comment, const char *head, const char *stem,
                            const char *parameters, const char *body);

/* A pointer to an array with these values. */
const char *constant_address(Emitter *emitter, const Tensor *values);

/* Writes the function of the plan's step with that index, or of one of its stages. */
Kernel *emit_kernel(Emitter *emitter, Step *step, int step_index);

/* The function of a step that is none of the plan's, for `whole` to call. */
Kernel *emit_part_of_kernel(const Kernel *whole, Step *step);

void include_runtime(Emitter *emitter, const char *header);

/* "name: op, types", safe inside a comment. */
const char *step_heading(Job *job, const Step *step);

/* The generators, in kernels/. */
bool try_byte_tiles(Kernel *kernel); /* false, with nothing written, if they do not suit the step */
void emit_map(Kernel *kernel);
void emit_border(Kernel *kernel);
void emit_dot(Kernel *kernel);
int winograd_size(const Kernel *kernel); /* 0 if it does not apply or does not pay */
void emit_winograd(Kernel *kernel, int size);
void emit_depthwise(Kernel *kernel);
void emit_window(Kernel *kernel);
void emit_reduce(Kernel *kernel);
void emit_gather(Kernel *kernel);
void emit_scatter(Kernel *kernel);
void emit_sort(Kernel *kernel);

#endif
