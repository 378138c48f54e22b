/* A table from addresses, or from texts, to numbers. It lasts until the innermost scope ends. */
#ifndef WH_BASE_HASH_TABLE_H
#define WH_BASE_HASH_TABLE_H

#include "wherry/base.h"

typedef struct {
    struct wh_lookup_slot *slots;
    uint64_t mask;
    bool texts;
} wh_lookup;

/* With room for `keys` different keys. Texts are borrowed. */
wh_status wh_lookup_init(wh_lookup *table, int64_t keys, bool texts);

/* The number of `key`, which is not NULL. A new key is added, with -1. */
int *wh_look_up(const wh_lookup *table, const void *key);

#endif
