/* A hash table from byte strings to pointers. */
#ifndef TENON_SUPPORT_TABLE_H
#define TENON_SUPPORT_TABLE_H

#include "support/job.h"

typedef struct TableEntry TableEntry;

/* Ready for use when zeroed. Keys are not copied: they must outlive the table. */
typedef struct Table {
    TableEntry *entries;
    size_t count;
    size_t capacity;
} Table;

/* NULL if the key is absent. */
void *table_get(const Table *table, const char *key);
void *table_get_bytes(const Table *table, const void *key, size_t length);

void table_set(Job *job, Table *table, const char *key, void *value);
void table_set_bytes(Job *job, Table *table, const void *key, size_t length, void *value);

#endif
