/* The library's one hash table, with open addressing. It holds item numbers, which are not
 * negative. The caller keeps the keys, so a table never copies one, and also owns the slots. */
#ifndef WH_BASE_HASH_TABLE_H
#define WH_BASE_HASH_TABLE_H

#include "base/util.h"

#include <string.h>

typedef struct {
    int64_t *slots; /* -1 where empty */
    int bits;
} wh_hash_table;

/* How many slots keep a table of `items` at most half full. */
static inline int64_t wh_hash_slots(int64_t items)
{
    return (int64_t)2 << wh_bits_below(items);
}

/* An empty table in wh_hash_slots(items) slots. NULL slots are passed on. */
static inline wh_hash_table wh_hash_table_in(int64_t *slots, int64_t items)
{
    if (slots)
        memset(slots, -1, (size_t)wh_hash_slots(items) * sizeof *slots);
    return (wh_hash_table){slots, wh_bits_below(items) + 1};
}

/* Adds a word to a hash that started as 0. The high bits are the well mixed ones. */
static inline uint64_t wh_hash_word(uint64_t hash, uint64_t word)
{
    return (hash ^ hash >> 32 ^ word) * 0x9e3779b97f4a7c15U;
}

static inline uint64_t wh_hash_text(const char *text)
{
    uint64_t hash = 0;
    while (*text)
        hash = wh_hash_word(hash, (unsigned char)*text++);
    return hash;
}

/* Whether `item`, one of `items`, has that key. */
typedef bool wh_has_key(const void *items, int64_t item, const void *key);

/* The slot of the item that has `key`, or else the empty one where the caller may put it. */
WH_INLINE int64_t *wh_hash_find(const wh_hash_table *table, uint64_t hash, wh_has_key *has_key,
                                const void *items, const void *key)
{
    uint64_t at = hash >> (64 - table->bits);
    while (table->slots[at] >= 0 && !has_key(items, table->slots[at], key))
        at = (at + 1) & (((uint64_t)1 << table->bits) - 1);
    return &table->slots[at];
}

static inline bool wh_has_number(const void *numbers, int64_t item, const void *number)
{
    return ((const int64_t *)numbers)[item] == *(const int64_t *)number;
}

/* wh_hash_find where item i has the key numbers[i]. */
WH_INLINE int64_t *wh_hash_find_number(const wh_hash_table *table, const int64_t *numbers,
                                       int64_t number)
{
    return wh_hash_find(table, wh_hash_word(0, (uint64_t)number), wh_has_number, numbers, &number);
}

#endif
