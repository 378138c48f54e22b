/* A pattern's compressed rows or columns, by a stable counting sort of its entries. A "key" is the
 * line that an entry is sorted by, and its "partner" is its other line. */
#include "core/alloc.h"
#include "core/parallel.h"
#include "core/pattern.h"
#include "core/sort.h"

typedef struct {
    const wh_pattern *p;
    bool transposed;
    wh_rows *r;

    int64_t parts;
    int64_t *cursors; /* of each part but the last, whose cursors become the starts */

    int key_bits, entry_bits; /* a word is the partner, the entry, and the low bits of the key */
    uint64_t *words;
    const int64_t *bounds;
} sorting;

static int64_t *cursors_of(const sorting *s, int64_t part)
{
    return part == s->parts - 1 ? s->r->starts + 1 : s->cursors + part * s->r->count;
}

static void count_parts(void *args, int64_t begin, int64_t end)
{
    const sorting *s = args;
    int64_t buffer[WH_PATTERN_BLOCK];
    for (int64_t part = begin; part < end; part++) {
        int64_t *restrict sizes = cursors_of(s, part);
        memset(sizes, 0, (size_t)s->r->count * sizeof *sizes);
        int64_t stop = s->p->entries * (part + 1) / s->parts;
        for (int64_t at = s->p->entries * part / s->parts; at < stop; at += WH_PATTERN_BLOCK) {
            int64_t count = wh_min64(WH_PATTERN_BLOCK, stop - at);
            const int64_t *keys = wh_pattern_lines(s->p, s->transposed, at, at + count, buffer);
            for (int64_t k = 0; k < count; k++)
                sizes[keys[k]]++;
        }
    }
}

WH_INLINE void place_part(const sorting *s, int64_t part, const bool wide)
{
    int64_t buffers[2][WH_PATTERN_BLOCK];
    int64_t *restrict cursors = cursors_of(s, part);
    void *cols = s->r->cols;
    void *order = s->r->order;
    int64_t stop = s->p->entries * (part + 1) / s->parts;
    for (int64_t at = s->p->entries * part / s->parts; at < stop; at += WH_PATTERN_BLOCK) {
        int64_t count = wh_min64(WH_PATTERN_BLOCK, stop - at);
        const int64_t *keys = wh_pattern_lines(s->p, s->transposed, at, at + count, buffers[0]);
        const int64_t *partners =
            wh_pattern_lines(s->p, !s->transposed, at, at + count, buffers[1]);
        for (int64_t k = 0; k < count; k++) {
            int64_t slot = cursors[keys[k]]++;
            wh_index_put_at(cols, wide, slot, partners[k]);
            wh_index_put_at(order, wide, slot, at + k);
        }
    }
}

static void place_parts(void *args, int64_t begin, int64_t end)
{
    const sorting *s = args;
    for (int64_t part = begin; part < end; part++)
        if (s->r->wide)
            place_part(s, part, true);
        else
            place_part(s, part, false);
}

static wh_status sort_directly(sorting *s)
{
    int64_t count = s->r->count;
    s->parts = wh_min64(wh_get_num_threads(), 1 + s->p->entries / (count + WH_GRAIN));
    s->cursors = wh_alloc(count, (size_t)(s->parts - 1) * sizeof(int64_t));
    if (!s->cursors)
        return WH_ERR_MEMORY;
    wh_parallel_for(s->parts, 1, count_parts, s);
    int64_t *restrict last = s->r->starts + 1;
    for (int64_t key = 0, start = 0, others = s->parts - 1; key < count; key++) {
        for (int64_t part = 0, *cursor = s->cursors + key; part < others; part++) {
            int64_t size = cursor[part * count];
            cursor[part * count] = start;
            start += size;
        }
        int64_t size = last[key];
        last[key] = start;
        start += size;
    }
    wh_parallel_for(s->parts, 1, place_parts, s);
    wh_free(s->cursors);
    return WH_OK;
}

static void describe(const void *args, int64_t begin, int64_t end, uint32_t *restrict buckets,
                     uint64_t *restrict words)
{
    const sorting s = *(const sorting *)args;
    int64_t buffers[2][WH_DEAL_BLOCK];
    const int64_t *keys = wh_pattern_lines(s.p, s.transposed, begin, end, buffers[0]);
    for (int64_t k = 0; k < end - begin; k++)
        buckets[k] = (uint32_t)((uint64_t)keys[k] >> s.key_bits);
    if (!words)
        return;
    const int64_t *partners = wh_pattern_lines(s.p, !s.transposed, begin, end, buffers[1]);
    uint64_t mask = ((uint64_t)1 << s.key_bits) - 1;
    for (int64_t k = 0; k < end - begin; k++)
        words[k] = ((uint64_t)partners[k] << s.entry_bits | (uint64_t)(begin + k)) << s.key_bits |
                   ((uint64_t)keys[k] & mask);
}

static void place_buckets(void *args, int64_t begin, int64_t end)
{
    const sorting s = *(const sorting *)args;
    uint64_t key_mask = ((uint64_t)1 << s.key_bits) - 1;
    uint64_t entry_mask = ((uint64_t)1 << s.entry_bits) - 1;
    int32_t *restrict cols = s.r->cols;
    int32_t *restrict order = s.r->order;
    for (int64_t bucket = begin; bucket < end; bucket++) {
        int64_t *restrict cursors = s.r->starts + 1 + (bucket << s.key_bits);
        int64_t keys = wh_min64((int64_t)key_mask + 1, s.r->count - (bucket << s.key_bits));
        int64_t first = s.bounds[bucket];
        int64_t stop = s.bounds[bucket + 1];
        memset(cursors, 0, (size_t)keys * sizeof *cursors);
        for (int64_t k = first; k < stop; k++) {
            cursors[s.words[k] & key_mask]++;
            if (k % 16 == 0) {
                __builtin_prefetch(cols + k, 1);
                __builtin_prefetch(order + k, 1);
            }
        }
        for (int64_t key = 0, start = first; key < keys; key++) {
            int64_t size = cursors[key];
            cursors[key] = start;
            start += size;
        }
        for (int64_t k = first; k < stop; k++) {
            int64_t slot = cursors[s.words[k] & key_mask]++;
            uint64_t rest = s.words[k] >> s.key_bits;
            order[slot] = (int32_t)(rest & entry_mask);
            cols[slot] = (int32_t)(rest >> s.entry_bits);
        }
    }
}

static wh_status sort_in_buckets(sorting *s)
{
    int64_t bounds[(1 << WH_BUCKET_BITS) + 1];
    int64_t buckets = ((s->r->count - 1) >> s->key_bits) + 1;
    s->bounds = bounds;
    s->words = wh_deal(s->p->entries, buckets, describe, s, bounds);
    if (!s->words)
        return WH_ERR_MEMORY;
    wh_parallel_for(buckets, 1, place_buckets, s);
    wh_free(s->words);
    return WH_OK;
}

/* Writing straight to each key's place is quickest while those places stay in cache. */
static wh_status sort(wh_pattern *p, bool transposed, wh_rows *r, int64_t width)
{
    enum { CACHED_KEYS = 1 << 12, CACHED_ENTRIES = 1 << 17, BUCKET_SIZE_BITS = 13 };
    WH_TRY(wh_rows_reserve(r, p->entries, width));
    r->order_map = wh_tensor_new(r->wide ? WH_INT64 : WH_INT32, 1, &p->entries);
    if (!r->order_map)
        return WH_ERR_MEMORY;
    r->order = wh_data(r->order_map);
    sorting s = {p, transposed, r, .entry_bits = wh_bits_below(p->entries)};
    s.key_bits = (int)wh_max64(0, wh_bits_below(r->count) -
                                      wh_min64(s.entry_bits - BUCKET_SIZE_BITS, WH_BUCKET_BITS));
    const wh_rows *known = p->caches[WH_CACHE_ROWS];
    bool direct = r->count <= CACHED_KEYS || p->entries <= CACHED_ENTRIES ||
                  (known && !known->scattered) || r->wide ||
                  s.key_bits + s.entry_bits + wh_bits_below(width) > 64;
    return direct ? sort_directly(&s) : sort_in_buckets(&s);
}

static bool is_in_order(const wh_rows *r, int64_t entries)
{
    int64_t k = 0;
    while (k < entries && wh_index_at(r->order, r->wide, k) == k)
        k++;
    return k == entries;
}

static void *build(wh_pattern *p, bool transposed)
{
    int64_t count = wh_line_count(p->rank, p->shape, transposed);
    int64_t width = wh_line_count(p->rank, p->shape, !transposed);
    if (count < 0 || width < 0)
        return wh_fail_null(WH_ERR_VALUE, "shape %s has too many rows", WH_SHAPE(p));
    wh_rows *r = NULL;
    if (!transposed && p->rank == 2 && wh_max64(wh_max64(count, width), p->entries) <= INT32_MAX &&
        wh_rows_from_coo(p->shape, p->axes[0], p->axes[1], true, p->entries, &r))
        return NULL;
    if (!r && (!(r = wh_rows_new(count)) || sort(p, transposed, r, width))) {
        wh_object_release(r);
        return NULL;
    }
    if (r->order && is_in_order(r, p->entries)) {
        wh_release(r->order_map);
        r->order = r->order_map = NULL;
    }
    wh_rows_seal(r);
    return r;
}

static void *build_rows(wh_pattern *p)
{
    return build(p, false);
}

static void *build_columns(wh_pattern *p)
{
    return build(p, true);
}

const wh_rows *wh_pattern_rows(wh_pattern *p, bool transposed)
{
    return transposed ? wh_pattern_cache(p, WH_CACHE_COLUMNS, build_columns)
                      : wh_pattern_cache(p, WH_CACHE_ROWS, build_rows);
}
