#include "base/hash_table.h"

#include "base/util.h"
#include "tensor/scope.h"

#include <string.h>

typedef struct wh_lookup_slot {
    const void *key;
    int number;
} slot;

wh_status wh_lookup_init(wh_lookup *table, int64_t keys, bool texts)
{
    int64_t size = (int64_t)2 << wh_bits_below(keys + 1);
    *table = (wh_lookup){wh_scratch(size, sizeof(slot)), (uint64_t)size - 1, texts};
    if (!table->slots)
        return WH_ERR_MEMORY;
    memset(table->slots, 0, (size_t)size * sizeof(slot));
    return WH_OK;
}

int *wh_look_up(const wh_lookup *table, const void *key)
{
    uint64_t hash = table->texts ? 0 : (uintptr_t)key;
    for (const char *at = key; table->texts && *at; at++)
        hash = (hash ^ (unsigned char)*at) * 0x100000001b3U;
    for (hash = hash * 0x9e3779b97f4a7c15U >> 32;; hash++) {
        slot *s = &table->slots[hash & table->mask];
        if (!s->key)
            *s = (slot){key, -1};
        if (s->key == key || (table->texts && strcmp(s->key, key) == 0))
            return &s->number;
    }
}
