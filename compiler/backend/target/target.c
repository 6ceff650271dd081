#include "backend/target/target.h"

#include "support/text.h"

#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#define X86_HAS(feature) __builtin_cpu_supports(feature)
#else
#define X86_HAS(feature) false
#endif

#ifdef __linux__
#include <sys/auxv.h>
#endif

#if defined(__aarch64__) && defined(__linux__)
#define ARM64_HAS(feature) (getauxval(AT_HWCAP) & HWCAP_##feature)
#elif defined(__aarch64__) && defined(__APPLE__)
#define ARM64_HAS(feature) true
#else
#define ARM64_HAS(feature) false
#endif

static bool is_x86(void)
{
    return X86_HAS("sse2");
}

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

/* Not every Apple processor has it, so only Linux is asked. */
static bool has_arm64_i8mm(void)
{
#if defined(__aarch64__) && defined(HWCAP2_I8MM)
    return has_arm64_dot() && getauxval(AT_HWCAP2) & HWCAP2_I8MM;
#else
    return false;
#endif
}

static bool has_armv7_neon(void)
{
#if defined(__arm__) && defined(__linux__)
    return getauxval(AT_HWCAP) & HWCAP_ARM_NEON && getauxval(AT_HWCAP) & HWCAP_ARM_VFPv4;
#else
    return false;
#endif
}

static bool has_riscv_vectors(void)
{
#if defined(__riscv) && defined(__LP64__) && defined(__linux__)
    return getauxval(AT_HWCAP) >> ('V' - 'A') & 1;
#else
    return false;
#endif
}

/* A second-level cache of 1 MB is that of recent server and desktop cores. */
#define VECTORS(lane_count, register_count, rows, own_features)                                            \
    .lanes = (lane_count), .registers = (register_count), .alignment = CACHE_LINE, .cache_bytes = 1 << 20, \
    .instructions = (rows), .features = COPIES_RUNS | (own_features)
#define VECTOR_CORE(...) .machine = {VECTORS(__VA_ARGS__)}
#define PERMUTES (SHUFFLES_LANES | PACKS_BYTES)
#define X86_FEATURES(lanes)                                                            \
    (PERMUTES | PACKS_WORDS | TRANSLATES_BYTES | RESCALES_BY_FMA | RESCALES_BY_FLOOR | \
     ((lanes) == 8 ? FOLDS_LOADS : 0))
#define X86(lanes, registers, rows) VECTOR_CORE(lanes, registers, rows, X86_FEATURES(lanes))
#define NEON_FEATURES (PERMUTES | PACKS_LOW_WORDS | RESCALES_BY_FMA)
#define ARM64(rows) VECTOR_CORE(4, 32, rows, NEON_FEATURES | TRANSLATES_BYTES)
#define MICROCONTROLLER(lane_count, register_count, rows, rescaling, own_features) \
    .machine = {.lanes = (lane_count),                                             \
                .registers = (register_count),                                     \
                .alignment = 8,                                                    \
                .single_issue = true,                                              \
                .features = RESCALES_BY_FLOOR | (own_features),                    \
                .instructions = (rows),                                            \
                .requantizer = (rescaling)}

#define X86_LEVEL(lanes, registers, rows) \
    .machine = {VECTORS(lanes, registers, rows, X86_FEATURES(lanes)), .layout_lanes = 16}

static const Target x86_levels[] = {
    {"sse2", "sse2", "tenon_x86_sse2.h", X86_LEVEL(4, 16, sse2_as_vnni_instructions)},
    {"avx2", "avx2,fma,f16c", "tenon_x86_avx2.h", X86_LEVEL(8, 16, avx2_as_vnni_instructions)},
    {"avx_vnni", "avx2,fma,f16c", "tenon_x86_avx_vnni.h", X86_LEVEL(8, 16, vnni_instructions)},
    {"avx512", "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,fma,f16c", "tenon_x86_avx512.h",
     X86_LEVEL(16, 32, vnni_instructions)},
};

/* Of those that one processor can run, the best comes last. */
static const Target targets[] = {
    {"portable", "", .machine = {.lanes = 1, .registers = 14, .alignment = 8, .features = RESCALES_BY_FLOOR}},
    {"x86", "", "tenon_x86.h", is_x86, X86_LEVEL(16, 32, vnni_instructions), .levels = x86_levels,
     .level_count = COUNT_OF(x86_levels)},
    {"x86-avx2", "-march=haswell", "tenon_x86_avx2.h", has_avx2, X86(8, 16, avx2_instructions)},
    {"x86-avx-vnni", "-march=alderlake", "tenon_x86_avx_vnni.h", has_avx_vnni, X86(8, 16, vnni_instructions)},
    {"x86-avx512", "-march=cascadelake", "tenon_x86_avx512.h", has_avx512, X86(16, 32, vnni_instructions)},
    {"arm64-neon", "-march=armv8-a", "tenon_arm64_neon.h", has_neon, ARM64(neon_instructions)},
    {"arm64-dot", "-march=armv8.2-a+dotprod", "tenon_arm64_dot.h", has_arm64_dot, ARM64(sdot_instructions)},
    {"arm64-i8mm", "-march=armv8.6-a", "tenon_arm64_i8mm.h", has_arm64_i8mm, ARM64(i8mm_instructions)},
    {"armv7-neon", "-march=armv7-a -mfpu=neon-vfpv4", "tenon_armv7_neon.h", has_armv7_neon,
     VECTOR_CORE(4, 16, armv7_instructions, NEON_FEATURES)},
    {"cortex-m0", "-mthumb -mcpu=cortex-m0", "tenon_cortex_m0.h",
     MICROCONTROLLER(1, 8, m0_instructions, REQUANTIZE_SMMLA, 0)},
    {"cortex-m3", "-mthumb -mcpu=cortex-m3", "tenon_cortex_m3.h",
     MICROCONTROLLER(1, 12, m3_instructions, REQUANTIZE_SMMLA, COPIES_RUNS)},
    {"cortex-m4", "-mthumb -mcpu=cortex-m4", "tenon_cortex_m4.h",
     MICROCONTROLLER(1, 12, dsp_instructions, REQUANTIZE_SMMLA, COPIES_RUNS)},
    {"cortex-m55", "-mthumb -mcpu=cortex-m55", "tenon_cortex_m55.h", .float_header = "tenon_helium_float.h",
     MICROCONTROLLER(4, 8, helium_instructions, REQUANTIZE_VQRDMULH, COPIES_RUNS)},
    {"rv32", "-march=rv32imac -mabi=ilp32", "tenon_rv32.h",
     MICROCONTROLLER(1, 26, rv32_instructions, REQUANTIZE_SMMLA, 0)},
    {"riscv64-vector", "-march=rv64gcv", "tenon_riscv64_vector.h", has_riscv_vectors,
     VECTOR_CORE(16, 7, rvv_instructions, RESCALES_BY_FMA | RESCALES_BY_FLOOR)},
    /* Of x86's 16 registers, an engine keeps some for itself. */
    {"wasm-simd", "-msimd128", "tenon_wasm_simd.h",
     VECTOR_CORE(4, 13, wasm_instructions, PERMUTES | PACKS_WORDS | RESCALES_BY_FLOOR)},
};

bool target_includes_files(const Target *target)
{
    return target->header && strncmp(target->name, "wasm", strlen("wasm")) != 0;
}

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
        /* Compilers for the others know no -march=native, or leave the vectors out of it. */
        if (strstr(native->name, "x86-") || strstr(native->name, "arm64"))
            native->flags = "-march=native";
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
