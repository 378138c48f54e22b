/* Radix sort from the top digit down, so that all passes after the first work in cache. */
#include "base/sort.h"

#include "base/alloc.h"
#include "base/parallel.h"

#include <string.h>

enum { DIGIT_BITS = 11, BY_INSERTION = 24 };

static void insertion_sort(const wh_keyed *from, wh_keyed *to, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        wh_keyed pair = from[i];
        int64_t j = i;
        for (; j > 0 && to[j - 1].key > pair.key; j--)
            to[j] = to[j - 1];
        to[j] = pair;
    }
}

/* Partitions the pairs by the `digit` bits above `shift`, with each bucket's end in `ends`. */
static void partition(const wh_keyed *from, wh_keyed *to, int64_t count, int shift, int digit,
                      int64_t *ends)
{
    uint64_t mask = (1U << digit) - 1;
    memset(ends, 0, sizeof *ends << digit);
    for (int64_t i = 0; i < count; i++)
        ends[from[i].key >> shift & mask]++;
    for (int64_t bucket = 0, start = 0; bucket <= (int64_t)mask; bucket++) {
        int64_t size = ends[bucket];
        ends[bucket] = start;
        start += size;
    }
    for (int64_t i = 0; i < count; i++)
        to[ends[from[i].key >> shift & mask]++] = from[i];
}

typedef struct {
    wh_keyed *pairs, *scratch;
    const int64_t *ends;
    int bits;
    bool into_scratch;
} buckets;

static void sort_buckets(void *args, int64_t begin, int64_t end);

/* The result lands in `scratch` if `into_scratch`, else in `pairs`. */
static void sort_range(wh_keyed *pairs, wh_keyed *scratch, int64_t count, int bits,
                       bool into_scratch, bool parallel)
{
    if (count <= BY_INSERTION || bits == 0) {
        insertion_sort(pairs, into_scratch ? scratch : pairs, count);
        return;
    }
    int digit = (int)wh_min64(wh_min64(bits, DIGIT_BITS), wh_bits_below(count) - 1);
    int64_t ends[1 << digit];
    partition(pairs, scratch, count, bits - digit, digit, ends);
    buckets b = {scratch, pairs, ends, bits - digit, !into_scratch};
    if (parallel)
        wh_parallel_for(1 << digit, 1, sort_buckets, &b);
    else
        sort_buckets(&b, 0, 1 << digit);
}

static void sort_buckets(void *args, int64_t begin, int64_t end)
{
    const buckets *b = args;
    for (int64_t i = begin; i < end; i++) {
        int64_t start = i ? b->ends[i - 1] : 0;
        sort_range(b->pairs + start, b->scratch + start, b->ends[i] - start, b->bits,
                   b->into_scratch, false);
    }
}

wh_status wh_sort_keyed(wh_keyed *pairs, int64_t count, int bits)
{
    wh_keyed *scratch = wh_alloc(count, sizeof *scratch);
    if (!scratch)
        return WH_ERR_MEMORY;
    sort_range(pairs, scratch, count, bits, false, count > WH_GRAIN);
    wh_free(scratch);
    return WH_OK;
}

wh_status wh_sort_points(int rank, const int64_t *const *axes, const int64_t *shape, int64_t count,
                         int64_t *order)
{
    bool sorted = true;
    for (int64_t i = 0; i < count && sorted; i++) {
        int d = 0;
        while (i > 0 && d < rank - 1 && axes[d][i - 1] == axes[d][i])
            d++;
        sorted = i == 0 || axes[d][i - 1] <= axes[d][i];
        order[i] = i;
    }
    if (sorted)
        return WH_OK;
    wh_keyed *pairs = wh_alloc(count, sizeof *pairs);
    if (!pairs)
        return WH_ERR_MEMORY;
    for (int64_t i = 0; i < count; i++)
        pairs[i].item = i;

    /* Each round sorts by as many of the remaining last axes as fit in one key. */
    wh_status status = WH_OK;
    for (int d = rank - 1; d >= 0 && status == WH_OK;) {
        int bits = 0;
        for (; d >= 0 && bits + wh_bits_below(shape[d]) < 64; d--) {
            for (int64_t i = 0; i < count; i++)
                pairs[i].key = (bits ? pairs[i].key : 0) | (uint64_t)axes[d][pairs[i].item] << bits;
            bits += wh_bits_below(shape[d]);
        }
        status = wh_sort_keyed(pairs, count, bits);
    }
    for (int64_t i = 0; i < count; i++)
        order[i] = pairs[i].item;
    wh_free(pairs);
    return status;
}
