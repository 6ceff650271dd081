#include "support/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>

#ifndef __has_feature
#define __has_feature(name) 0
#endif

/* Under AddressSanitizer each allocation is a block, so that overruns are seen. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
enum { SHARED_BLOCK_SIZE = 0 };
#else
enum { SHARED_BLOCK_SIZE = 1 << 16 };
#endif

struct ArenaBlock {
    ArenaBlock *next;
    alignas(max_align_t) char bytes[];
};

struct ArenaCleanup {
    ArenaCleanup *next;
    void (*release)(void *);
    void *resource;
};

static char *add_block(Arena *arena, size_t size)
{
    ArenaBlock *block = size < PTRDIFF_MAX - sizeof *block ? calloc(1, sizeof *block + size) : NULL;
    if (!block)
        return NULL;
    block->next = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *arena_allocate(Arena *arena, size_t size)
{
    if (size == 0 || size > SHARED_BLOCK_SIZE / 8)
        return add_block(arena, size);
    size = (size / alignof(max_align_t) + 1) * alignof(max_align_t);
    if (size > arena->room) {
        arena->next = add_block(arena, SHARED_BLOCK_SIZE);
        arena->room = arena->next ? SHARED_BLOCK_SIZE : 0;
        if (!arena->next)
            return NULL;
    }
    arena->room -= size;
    arena->next += size;
    return arena->next - size;
}

int arena_defer(Arena *arena, void (*release)(void *), void *resource)
{
    ArenaCleanup *cleanup = arena_allocate(arena, sizeof *cleanup);
    if (!cleanup)
        return 0;
    *cleanup = (ArenaCleanup){arena->cleanups, release, resource};
    arena->cleanups = cleanup;
    return 1;
}

void arena_free(Arena *arena)
{
    for (ArenaCleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->next)
        cleanup->release(cleanup->resource);
    while (arena->blocks) {
        ArenaBlock *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    *arena = (Arena){0};
}
