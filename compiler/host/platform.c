#include "host/platform.h"

#include "host/process.h"

#include <string.h>

#ifdef __x86_64__
#define X86_HAS(feature) __builtin_cpu_supports(feature)
#else
#define X86_HAS(feature) false
#endif

static bool has_avx2(void)
{
    return X86_HAS("avx2") && X86_HAS("fma");
}

static bool has_avx512(void)
{
    return X86_HAS("avx512vl") && X86_HAS("avx512bw") && X86_HAS("avx512dq") && X86_HAS("avx512vnni");
}

/* A target may have several rows, the best first. */
static const Platform platforms[] = {
    {.target = "portable"},
    {.target = "x86-avx2", .is_this_machine = has_avx2},
    {.target = "x86-avx512", .is_this_machine = has_avx512},
};

/* What the row needs and this machine lacks, or NULL. */
static const char *missing_for(Job *job, const Platform *platform)
{
    if (platform->is_this_machine && !platform->is_this_machine())
        return "a processor with those instructions";
    const char *commands[] = {platform->compiler, platform->emulator};
    for (int i = 0; i < COUNT_OF(commands); i++) {
        const char *program = commands[i] ? copy_string(job, commands[i], strcspn(commands[i], " ")) : NULL;
        if (program && !is_on_path(job, program))
            return program;
    }
    return NULL;
}

const Platform *find_platform(Job *job, const Target *target)
{
    for (int i = 0; i < COUNT_OF(platforms); i++)
        if (!strcmp(platforms[i].target, target_name(target)) && !missing_for(job, &platforms[i]))
            return &platforms[i];
    return NULL;
}

const Platform *platform_for(Job *job, const Target *target)
{
    const Platform *platform = find_platform(job, target);
    if (platform)
        return platform;
    const char *missing = "a processor of that kind";
    for (int i = 0; i < COUNT_OF(platforms); i++)
        if (!strcmp(platforms[i].target, target_name(target)))
            missing = missing_for(job, &platforms[i]);
    refuse(job, "code for %s cannot run here: that needs %s; try another --target, or --interpret",
           target_name(target), missing);
}

StringList runnable_targets(Job *job, bool with_emulators)
{
    StringList names = {0};
    for (int i = 0; i < COUNT_OF(platforms); i++) {
        const Platform *platform = &platforms[i];
        bool listed = names.count && !strcmp(names.items[names.count - 1], platform->target);
        if (!listed && (with_emulators || !platform->emulator) && !missing_for(job, platform))
            PUSH(job, names, platform->target);
    }
    return names;
}
