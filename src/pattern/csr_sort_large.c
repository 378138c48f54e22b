/* The sort of csr_sort.c for a large pattern whose entries are scattered. One counting sort would
 * miss the cache at every entry, so they are first partitioned into buckets of neighbouring keys. A
 * word holds the low bits of an entry's key, then its number, then its partner. */
#include "pattern/csr_sort_large.h"

#include "base/alloc.h"
#include "base/sort.h"

enum { BUCKET_ENTRIES = 1 << 14, MOST_BITS = 10 };

typedef struct {
    const wh_pattern *p;
    bool transposed;
    wh_csr *r;
    int low_bits, entry_shift, key_shift;
    const uint64_t *words;
    const int64_t *starts; /* of the buckets */
} staging;

static void classify(const void *args, int64_t begin, int64_t end, uint64_t *restrict buckets,
                     uint64_t *restrict words)
{
    const staging s = *(const staging *)args;
    int64_t buffers[2][WH_PARTITION_BLOCK];
    const int64_t *keys = wh_pattern_lines(s.p, s.transposed, begin, end, buffers[0]);
    for (int64_t k = 0; k < end - begin; k++)
        buckets[k] = (uint64_t)keys[k] >> s.low_bits;
    if (!words)
        return;
    const int64_t *partners = wh_pattern_lines(s.p, !s.transposed, begin, end, buffers[1]);
    for (int64_t k = 0; k < end - begin; k++)
        words[k] = ((uint64_t)keys[k] - (buckets[k] << s.low_bits)) << s.key_shift |
                   (uint64_t)(begin + k) << s.entry_shift | (uint64_t)partners[k];
}

WH_INLINE void place(int64_t k, const int n, const staging *s, const uint64_t *words,
                     int64_t *cursors, int32_t *cols, int32_t *order)
{
    uint64_t held[WH_STRIP];
    int64_t slots[WH_STRIP];
    for (int i = 0; i < n; i++)
        held[i] = words[k + i];
    for (int i = 0; i < n; i++)
        slots[i] = cursors[held[i] >> s->key_shift]++;
    for (int i = 0; cols && i < n; i++) {
        cols[slots[i]] = (int32_t)(held[i] & ((1ULL << s->entry_shift) - 1));
        order[slots[i]] = (int32_t)((held[i] & ((1ULL << s->key_shift) - 1)) >> s->entry_shift);
    }
}

static void sort_buckets(void *args, int64_t begin, int64_t end)
{
    const staging s = *(const staging *)args;
    int32_t *cols = s.r->cols;
    int32_t *order = s.r->order;
    for (int64_t bucket = begin; bucket < end; bucket++) {
        int64_t first_key = bucket << s.low_bits;
        int64_t keys = wh_min64(1LL << s.low_bits, s.r->count - first_key);
        int64_t start = s.starts[bucket];
        int64_t count = s.starts[bucket + 1] - start;
        const uint64_t *words = s.words + start;
        int64_t *cursors = memset(s.r->starts + 1 + first_key, 0, (size_t)keys * sizeof *cursors);
        /* Writing the results in order first brings them into the cache. */
        memset(cols + start, 0, (size_t)count * sizeof *cols);
        memset(order + start, 0, (size_t)count * sizeof *order);
        WH_IN_STRIPS(count, place, &s, words, cursors, NULL, NULL);
        for (int64_t key = 0; key < keys; key++) {
            int64_t size = cursors[key];
            cursors[key] = start;
            start += size;
        }
        WH_IN_STRIPS(count, place, &s, words, cursors, cols, order);
    }
}

wh_status wh_csr_sort_large(const wh_pattern *p, bool transposed, wh_csr *r, bool *sorted)
{
    staging s = {p, transposed, .r = r};
    int bits = (int)wh_min64(wh_bits_below(p->nnz / BUCKET_ENTRIES + 1), MOST_BITS);
    s.low_bits = (int)wh_max64(wh_bits_below(r->count) - bits, 0);
    s.entry_shift = wh_bits_below(wh_line_count(p->rank, p->shape, !transposed));
    s.key_shift = s.entry_shift + wh_bits_below(p->nnz);
    *sorted = s.key_shift + s.low_bits < 64;
    if (!*sorted)
        return WH_OK;
    int64_t buckets = wh_ceil_div(r->count, 1LL << s.low_bits);
    int64_t starts[(1 << MOST_BITS) + 1];
    uint64_t *words = wh_partition(p->nnz, buckets, classify, &s, starts);
    if (!words)
        return WH_ERR_MEMORY;
    s.words = words;
    s.starts = starts;
    wh_parallel_for(buckets, 1, sort_buckets, &s);
    wh_free(words);
    return WH_OK;
}
