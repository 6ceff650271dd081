/* Memory that is freed all at once. */
#ifndef TENON_SUPPORT_ARENA_H
#define TENON_SUPPORT_ARENA_H

#include <stddef.h>

typedef struct ArenaBlock ArenaBlock;
typedef struct ArenaCleanup ArenaCleanup;

/* Ready for use when zeroed. */
typedef struct Arena {
    ArenaBlock *blocks;
    ArenaCleanup *cleanups;
    char *next;
    size_t room;
} Arena;

/* Zeroed memory aligned for any type, or NULL if there is none. */
void *arena_allocate(Arena *arena, size_t size);

/* Calls `release(resource)` when the arena is freed, last first. Returns 0 if there is no memory. */
int arena_defer(Arena *arena, void (*release)(void *), void *resource);

/* Frees everything, and leaves the arena ready for use. */
void arena_free(Arena *arena);

#endif
