/* Stable radix sorts, and the steps that the counting sorts of patterns share. */
#ifndef WH_BASE_SORT_H
#define WH_BASE_SORT_H

#include "base/parallel.h"
#include "wherry/base.h"

typedef struct {
    uint64_t key;
    int64_t item;
} wh_keyed;

/* A stable sort by keys that are all below 2^bits. */
wh_status wh_sort_keyed(wh_keyed *pairs, int64_t count, int bits);

/* Puts in `order` the stable row-major order of `count` points, whose coordinates on axis d
 * are axes[d][...] and lie below shape[d]. The shape may hold more than 2^64 points. */
wh_status wh_sort_points(int rank, const int64_t *const *axes, const int64_t *shape, int64_t count,
                         int64_t *order);

/* Calls step(k, n, ...) on strips of n items that cover [0, count). Where speculative store bypass
 * is disabled, as in many virtual machines, a load waits for every earlier store's address. So a
 * step that stores at computed addresses loads all of its strip first. */
enum { WH_STRIP = 4 };
#define WH_IN_STRIPS(count, step, ...)                                                             \
    do {                                                                                           \
        int64_t strip = 0;                                                                         \
        for (; strip + WH_STRIP <= (count); strip += WH_STRIP)                                     \
            step(strip, WH_STRIP, __VA_ARGS__);                                                    \
        for (; strip < (count); strip++)                                                           \
            step(strip, 1, __VA_ARGS__);                                                           \
    } while (0)

/* A counting sort's step: increments each key's cursor, and puts its old value in places[i], or
 * with `listed` in places[k + i]. */
WH_INLINE void wh_take_places(int64_t k, const int n, uint32_t *cursors, const int32_t *keys,
                              uint32_t *places, const bool listed)
{
    int32_t held[WH_STRIP];
    for (int i = 0; i < n; i++)
        held[i] = keys[k + i];
    for (int i = 0; i < n; i++)
        places[listed ? k + i : i] = cursors[held[i]]++;
}

/* How many threads should share `count` items, if each needs a cursor for each of `keys`. */
static inline int64_t wh_sorting_parts(int64_t count, int64_t keys)
{
    return wh_min64(wh_running_threads(), 1 + count / (keys + WH_GRAIN));
}

enum { WH_PARTITION_BLOCK = 1024, WH_BUCKET_BITS = 11 };

/* Writes the bucket of each of the items [begin, end), at most WH_PARTITION_BLOCK of them, and
 * unless `words` is NULL each item packed into a word. */
typedef void wh_bucket_function(const void *args, int64_t begin, int64_t end,
                                uint64_t *restrict buckets, uint64_t *restrict words);

/* A stable parallel partition: returns the words of `count` items, bucket by bucket, for the caller
 * to free. `starts` gets the bounds of the buckets, of which there are at most 2^WH_BUCKET_BITS. */
uint64_t *wh_partition(int64_t count, int64_t buckets, wh_bucket_function *classify,
                       const void *args, int64_t *starts);

/* Sorts words that fit the cache. Those that agree on their `bits` bits above `shift` must be in
 * order already, and no higher bit may be set. */
void wh_sort_words(uint64_t *words, uint64_t *scratch, int64_t count, int shift, int bits);

#endif
