#include "emit/target.h"

#include "support/text.h"

#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#define X86_HAS(feature) __builtin_cpu_supports(feature)
#else
#define X86_HAS(feature) false
#endif

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#define ARM64_HAS(feature) (getauxval(AT_HWCAP) & HWCAP_##feature)
#elif defined(__aarch64__) && defined(__APPLE__)
#define ARM64_HAS(feature) true
#else
#define ARM64_HAS(feature) false
#endif

static bool has_avx2(void)
{
    return X86_HAS("avx2") && X86_HAS("fma");
}

/* Only recent compilers know this feature by name. */
static bool has_avx_vnni(void)
{
    unsigned words[4] = {0};
#ifdef __x86_64__
    __get_cpuid_count(7, 1, &words[0], &words[1], &words[2], &words[3]);
#endif
    return has_avx2() && words[0] >> 4 & 1;
}

static bool has_avx512(void)
{
    return X86_HAS("avx512vl") && X86_HAS("avx512bw") && X86_HAS("avx512dq") && X86_HAS("avx512vnni");
}

static bool has_neon(void)
{
    return ARM64_HAS(ASIMD);
}

static bool has_arm64_dot(void)
{
    return ARM64_HAS(ASIMDDP);
}

/* Of those that one processor can run, the best comes last. */
static const Target targets[] = {
    {.name = "portable",
     .flags = "",
     .machine = {.lanes = 1, .registers = 14, .alignment = 8, .likes_floor_rescale = true}},
    {.name = "x86-avx2",
     .flags = "-march=haswell",
     .header = "tenon_x86_avx2.h",
     .is_this_processor = has_avx2,
     .machine = {.lanes = 8,
                 .registers = 16,
                 .alignment = 32,
                 .cache_bytes = 1 << 20,
                 .byte_input = U8,
                 .byte_dot_saturates = true,
                 .has_word_dot = true,
                 .shuffles_lanes = true,
                 .translates_bytes = true,
                 .likes_float_rescale = true,
                 .likes_floor_rescale = true}},
    {.name = "x86-avx-vnni",
     .flags = "-march=alderlake",
     .header = "tenon_x86_avx_vnni.h",
     .is_this_processor = has_avx_vnni,
     .machine = {.lanes = 8,
                 .registers = 16,
                 .alignment = 32,
                 .cache_bytes = 1 << 20,
                 .byte_input = U8,
                 .has_word_dot = true,
                 .shuffles_lanes = true,
                 .translates_bytes = true,
                 .likes_float_rescale = true,
                 .likes_floor_rescale = true}},
    {.name = "x86-avx512",
     .flags = "-march=cascadelake",
     .header = "tenon_x86_avx512.h",
     .is_this_processor = has_avx512,
     .machine = {.lanes = 16,
                 .registers = 32,
                 .alignment = 64,
                 .cache_bytes = 1 << 20,
                 .byte_input = U8,
                 .has_word_dot = true,
                 .shuffles_lanes = true,
                 .translates_bytes = true,
                 .likes_float_rescale = true,
                 .likes_floor_rescale = true}},
    {.name = "arm64-neon",
     .flags = "-march=armv8-a",
     .header = "tenon_arm64_neon.h",
     .is_this_processor = has_neon,
     .machine = {.lanes = 4,
                 .registers = 32,
                 .alignment = 16,
                 .cache_bytes = 1 << 20,
                 .byte_input = I8,
                 .has_word_dot = true,
                 .byte_dot_in_halves = true,
                 .word_dot_in_halves = true,
                 .multiplies_by_lane = true,
                 .translates_bytes = true,
                 .shuffles_lanes = true,
                 .likes_float_rescale = true}},
    {.name = "arm64-dot",
     .flags = "-march=armv8.2-a+dotprod",
     .header = "tenon_arm64_dot.h",
     .is_this_processor = has_arm64_dot,
     .machine = {.lanes = 4,
                 .registers = 32,
                 .alignment = 16,
                 .cache_bytes = 1 << 20,
                 .byte_input = I8,
                 .has_word_dot = true,
                 .word_dot_in_halves = true,
                 .multiplies_by_lane = true,
                 .translates_bytes = true,
                 .shuffles_lanes = true,
                 .likes_float_rescale = true}},
    {.name = "cortex-m4",
     .flags = "-mthumb -mcpu=cortex-m4",
     .header = "tenon_cortex_m4.h",
     .machine = {.lanes = 1,
                 .registers = 12,
                 .alignment = 8,
                 .byte_input = I8,
                 .is_microcontroller = true,
                 .float_registers = 32,
                 .byte_tiles = DSP_TILES,
                 .likes_floor_rescale = true}},
    {.name = "cortex-m55",
     .flags = "-mthumb -mcpu=cortex-m55",
     .header = "tenon_cortex_m55.h",
     .float_header = "tenon_helium_float.h",
     .machine = {.lanes = 4,
                 .registers = 8,
                 .alignment = 8,
                 .byte_input = I8,
                 .is_microcontroller = true,
                 .multiplies_by_scalar = true,
                 .byte_tiles = HELIUM_TILES,
                 .stores_narrow = true,
                 .likes_floor_rescale = true}},
};

bool target_runs_here(const Target *target)
{
    return !target->header || (target->is_this_processor && target->is_this_processor());
}

const Target *target_named(Job *job, const char *name)
{
    if (!strcmp(name, "native")) {
        Target *native = NEW(job, Target);
        for (int i = 0; i < COUNT_OF(targets); i++)
            if (target_runs_here(&targets[i]))
                *native = targets[i];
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
