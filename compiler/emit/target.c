#include "emit/target.h"

#include "support/text.h"

#include <string.h>

static const Target targets[] = {
    {.name = "portable",
     .flags = "",
     .machine = {.lanes = 1, .registers = 14, .alignment = 8, .likes_floor_rescale = true}},
    {.name = "x86-avx2",
     .flags = "-march=haswell",
     .header = "tenon_x86_avx2.h",
     .machine = {.lanes = 8,
                 .registers = 16,
                 .alignment = 32,
                 .byte_input = U8,
                 .byte_dot_saturates = true,
                 .has_word_dot = true,
                 .shuffles_lanes = true,
                 .likes_float_rescale = true,
                 .likes_floor_rescale = true}},
    {.name = "x86-avx512",
     .flags = "-march=cascadelake",
     .header = "tenon_x86_avx512.h",
     .machine = {.lanes = 16,
                 .registers = 32,
                 .alignment = 64,
                 .byte_input = U8,
                 .has_word_dot = true,
                 .shuffles_lanes = true,
                 .likes_float_rescale = true,
                 .likes_floor_rescale = true}},
    {.name = "cortex-m4",
     .flags = "-mthumb -mcpu=cortex-m4",
     .header = "tenon_cortex_m4.h",
     .machine = {.lanes = 1, .registers = 12, .alignment = 8, .likes_floor_rescale = true}},
    {.name = "cortex-m55",
     .flags = "-mthumb -mcpu=cortex-m55",
     .header = "tenon_cortex_m55.h",
     .machine = {.lanes = 1, .registers = 12, .alignment = 8, .likes_floor_rescale = true}},
};

static const char *best_for_this_machine(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return "x86-avx512";
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return "x86-avx2";
#endif
    return "portable";
}

const Target *target_named(Job *job, const char *name)
{
    if (!strcmp(name, "native")) {
        Target *native = NEW(job, Target);
        *native = *target_named(job, best_for_this_machine());
        native->flags = native->header ? "-march=native" : "";
        return native;
    }
    Text known = {.job = job};
    for (int i = 0; i < COUNT_OF(targets); i++) {
        if (!strcmp(name, targets[i].name))
            return &targets[i];
        text_print(&known, ", %s", targets[i].name);
    }
    refuse(job, "there is no target '%s'; the targets are native%s", name, text_string(&known));
}

StringList target_names(Job *job)
{
    StringList names = {0};
    PUSH(job, names, "native");
    for (int i = 0; i < COUNT_OF(targets); i++)
        PUSH(job, names, targets[i].name);
    return names;
}

const char *target_name(const Target *target)
{
    return target->name;
}

const char *target_flags(const Target *target)
{
    return target->flags;
}
