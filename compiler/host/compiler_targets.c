#include "host/compiler_targets.h"

#include "host/process.h"
#include "support/outputs.h"
#include "support/text.h"

#include <string.h>

#define CORTEX_M "__ARM_ARCH_PROFILE == 'M' && "
#define AVX2 "__x86_64__ && __AVX2__ && __FMA__ && __F16C__"
#define ARM64 "__aarch64__ && __ARM_NEON && __ARM_FEATURE_UNALIGNED"

/* Conditions for the preprocessor, the best first. `x86` has none, since it asks the processor when it runs.
 */
static const struct {
    const char *target, *condition;
} rows[] = {
    {"x86-avx512", AVX2 " && __AVX512F__ && __AVX512BW__ && __AVX512DQ__ && __AVX512VL__ && __AVX512VNNI__"},
    {"x86-avx-vnni", AVX2 " && __AVXVNNI__"},
    {"x86-avx2", AVX2},
    {"arm64-i8mm", ARM64 " && __ARM_FEATURE_DOTPROD && __ARM_FEATURE_MATMUL_INT8"},
    {"arm64-dot", ARM64 " && __ARM_FEATURE_DOTPROD"},
    {"arm64-neon", ARM64},
    {"armv7-neon", "__arm__ && __ARM_NEON && __ARM_FEATURE_FMA"},
    {"cortex-m55", CORTEX_M "__ARM_FEATURE_MVE"},
    {"cortex-m4", CORTEX_M "__thumb2__ && __ARM_FEATURE_DSP"},
    {"cortex-m3", CORTEX_M "__thumb2__"},
    {"cortex-m0", CORTEX_M "__thumb__"},
    {"riscv64-vector", "__riscv_xlen == 64 && __riscv_v"},
    {"rv32", "__riscv_xlen == 32 && __riscv_mul && !__riscv_32e"},
    {"wasm-simd", "__wasm_simd128__"},
};

/* What survives the preprocessor is in quotes, which no macro reaches. */
static const char *mark_of(Job *job, const char *target)
{
    return format(job, "\"suits %s\"", target);
}

static Bytes probe_source(Job *job)
{
    Text text = {.job = job};
    text_line(&text, "%s", mark_of(job, "portable"));
    for (int i = 0; i < COUNT_OF(rows); i++)
        text_line(&text, "#if __GNUC__ && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && %s\n%s\n#endif",
                  rows[i].condition, mark_of(job, rows[i].target));
    return text_bytes(&text);
}

StringList targets_for_compiler(Job *job, StringList command)
{
    const char *folder = temporary_folder(job);
    const char *source = path_join(job, folder, "probe.c"), *result = path_join(job, folder, "probe.i");
    write_file(job, source, probe_source(job));
    /* With -w, since most of the macros are undefined, and the flags may make that an error. */
    const char *own_words[] = {"-w", "-E", source, "-o", result};
    StringList words = {0};
    for (int i = 0; i < command.count + COUNT_OF(own_words); i++)
        PUSH(job, words, i < command.count ? command.items[i] : own_words[i - command.count]);
    run_process(job, "the C compiler", words);

    const char *left = (const char *)peek_file(job, result).data;
    if (!left || !strstr(left, mark_of(job, "portable")))
        refuse(job, "'%s' did not preprocess a file; give a C compiler and its flags", command.items[0]);
    StringList names = {0};
    for (int i = 0; i < COUNT_OF(rows); i++)
        if (strstr(left, mark_of(job, rows[i].target)))
            PUSH(job, names, rows[i].target);
    PUSH(job, names, "portable");
    return names;
}
