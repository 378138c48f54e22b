/* Sorting in two stages: one pass over memory partitions 64-bit words into buckets, and each bucket
 * is then sorted in cache. */
#include "base/alloc.h"
#include "base/parallel.h"
#include "base/sort.h"

#include <string.h>

typedef struct {
    wh_bucket_function *classify;
    const void *args;
    int64_t count, parts, stride;
    int64_t *cursors; /* for each part and bucket; no two parts share a cache line */
    uint64_t *words;  /* NULL while counting */
} partitioning;

/* A step that adds one to the counter of each word's key, and leaves the old counts in `slots`. */
WH_INLINE void count_strip(int64_t k, const int n, int64_t *counters, const uint64_t *words,
                           int shift, uint64_t mask, int64_t *slots)
{
    uint64_t keys[WH_STRIP];
    for (int i = 0; i < n; i++)
        keys[i] = words[k + i] >> shift & mask;
    for (int i = 0; i < n; i++)
        slots[i] = counters[keys[i]]++;
}

static inline void count_keys(int64_t *counters, const uint64_t *words, int64_t count, int shift,
                              uint64_t mask)
{
    int64_t slots[WH_STRIP];
    WH_IN_STRIPS(count, count_strip, counters, words, shift, mask, slots);
}

WH_INLINE void scatter_strip(int64_t k, const int n, int64_t *cursors, const uint64_t *keys,
                             int shift, uint64_t mask, const uint64_t *words, uint64_t *to,
                             const bool prefetch)
{
    uint64_t held[WH_STRIP];
    int64_t slots[WH_STRIP];
    for (int i = 0; i < n; i++)
        held[i] = words[k + i];
    count_strip(k, n, cursors, keys, shift, mask, slots);
    for (int i = 0; i < n; i++) {
        to[slots[i]] = held[i];
        if (prefetch)
            __builtin_prefetch(to + slots[i] + 8, 1);
    }
}

static void partition_part(const partitioning *d, int64_t part)
{
    uint64_t buckets[WH_PARTITION_BLOCK];
    uint64_t words[WH_PARTITION_BLOCK];
    int64_t *cursors = d->cursors + part * d->stride;
    uint64_t *to = d->words;
    int64_t end = d->count * (part + 1) / d->parts;
    for (int64_t begin = d->count * part / d->parts; begin < end; begin += WH_PARTITION_BLOCK) {
        int64_t count = wh_min64(WH_PARTITION_BLOCK, end - begin);
        d->classify(d->args, begin, begin + count, buckets, to ? words : NULL);
        if (to)
            WH_IN_STRIPS(count, scatter_strip, cursors, buckets, 0, UINT64_MAX, words, to, true);
        else
            count_keys(cursors, buckets, count, 0, UINT64_MAX);
    }
}

static void partition_parts(void *args, int64_t begin, int64_t end)
{
    for (int64_t part = begin; part < end; part++)
        partition_part(args, part);
}

uint64_t *wh_partition(int64_t count, int64_t buckets, wh_bucket_function *classify,
                       const void *args, int64_t *starts)
{
    int64_t parts = wh_sorting_parts(count, buckets);
    partitioning d = {classify, args, count, parts, buckets + 16, NULL, NULL};
    d.cursors = wh_alloc_zero(parts * d.stride, sizeof(int64_t));
    if (!d.cursors)
        return NULL;
    if (buckets > 1)
        wh_parallel_for(parts, 1, partition_parts, &d);
    for (int64_t part = 0; buckets == 1 && part < parts; part++)
        d.cursors[part * d.stride] = count * (part + 1) / parts - count * part / parts;
    for (int64_t bucket = 0, start = 0; bucket < buckets; bucket++) {
        starts[bucket] = start;
        for (int64_t *cursor = d.cursors + bucket, part = 0; part < parts; part++) {
            int64_t size = cursor[part * d.stride];
            cursor[part * d.stride] = start;
            start += size;
        }
    }
    starts[buckets] = count;
    d.words = wh_alloc(count + 8, sizeof *d.words);
    if (d.words)
        wh_parallel_for(parts, 1, partition_parts, &d);
    wh_free(d.cursors);
    return d.words;
}

static void insertion_sort(uint64_t *words, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        uint64_t word = words[i];
        int64_t j = i;
        for (; j > 0 && words[j - 1] > word; j--)
            words[j] = words[j - 1];
        words[j] = word;
    }
}

static void sort_by_digit(const uint64_t *from, uint64_t *to, int64_t count, int shift, int bits)
{
    int64_t cursors[1 << WH_BUCKET_BITS];
    uint64_t mask = (1U << bits) - 1;
    memset(cursors, 0, sizeof *cursors << bits);
    count_keys(cursors, from, count, shift, mask);
    for (int64_t digit = 0, start = 0; digit <= (int64_t)mask; digit++) {
        int64_t size = cursors[digit];
        cursors[digit] = start;
        start += size;
    }
    WH_IN_STRIPS(count, scatter_strip, cursors, from, shift, mask, from, to, false);
}

void wh_sort_words(uint64_t *words, uint64_t *scratch, int64_t count, int shift, int bits)
{
    enum { BY_INSERTION = 32 };
    int64_t sorted = 1;
    while (sorted < count && words[sorted - 1] < words[sorted])
        sorted++;
    if (sorted >= count)
        return;
    if (count <= BY_INSERTION) {
        insertion_sort(words, count);
        return;
    }
    uint64_t *from = words;
    for (int64_t passes = wh_ceil_div(bits, wh_min64(WH_BUCKET_BITS, wh_bits_below(count)));
         passes > 0; passes--) {
        uint64_t *to = from == words ? scratch : words;
        int digit = (int)wh_ceil_div(bits, passes);
        sort_by_digit(from, to, count, shift, digit);
        shift += digit;
        bits -= digit;
        from = to;
    }
    if (from != words)
        memcpy(words, from, (size_t)count * sizeof *words);
}
