/* A target with several levels has a module for each. They keep their constants in one pool, and agree on all
 * that the header says. */
#include "backend/module/module.h"
#include "support/numbers.h"

static void move_kept_sizes(Module *level, int64_t offset)
{
    for (int i = 0; i < level->entries.count; i++) {
        Entry *entry = level->entries.items[i];
        for (int k = 0; k < entry->interface.sizes.kept.count; k++)
            entry->kept_offsets[k] += offset - level->kept_sizes_offset;
    }
    level->context_bytes += offset - level->kept_sizes_offset;
    level->kept_sizes_offset = offset;
}

Module *fit_levels(const GraphList *graphs_by_level, const EmitOptions *options)
{
    Job *job = graphs_by_level->items[0]->job;
    ModuleList levels = {0};
    int64_t kept_sizes_offset = 0;
    for (int i = 0; i < options->target->level_count; i++) {
        EmitOptions *own = NEW(job, EmitOptions);
        *own = *options;
        own->target = &options->target->levels[i];
        Module *level = fit_module(graphs_by_level[i], own);
        verify_module(level);
        kept_sizes_offset = max64(kept_sizes_offset, level->kept_sizes_offset);
        PUSH(job, levels, level);
    }
    for (int i = 0; i < levels.count; i++)
        move_kept_sizes(levels.items[i], kept_sizes_offset);
    Module *whole = NEW(job, Module);
    *whole = *levels.items[levels.count - 1];
    whole->options = options;
    whole->levels = levels;
    for (int i = 0; i < levels.count; i++)
        join_pool(whole, levels.items[i]);
    return whole;
}
