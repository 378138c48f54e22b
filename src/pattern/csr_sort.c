/* A pattern's CSR or CSC form, by a stable counting sort of its entries. For CSR an entry's "key"
 * is its row and its "partner" is its column; for CSC they are the other way round.
 *
 * Each thread sorts a part of the entries into memory of its own, so that no two write to one cache
 * line, and an entry is one store. The parts are then joined key by key. */
#include "base/alloc.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "pattern/csr_sort_large.h"

enum { AHEAD = WH_CSR_PADDING / 2 - WH_STRIP, SHORT_RUN = 8 };

typedef struct {
    const wh_pattern *p;
    bool transposed;
    bool prefetch;       /* consecutive entries go to places that are not in cache */
    const int32_t *keys; /* if the pattern holds them in this form */
    wh_csr *r;
    int64_t parts;
    uint32_t *bounds; /* for each part, where each key's run starts in `slots`, and the last ends */
    uint64_t *slots;  /* an entry's number in the high half, and its partner in the low */
} sorting;

/* The keys of `count` entries, followed by WH_CSR_PADDING other valid keys. */
static const int32_t *keys_of(const sorting *s, int64_t first, int64_t count, int64_t *buffer,
                              int32_t *restrict keys)
{
    if (s->keys)
        return s->keys + first;
    const int64_t *lines = wh_pattern_lines(s->p, s->transposed, first, first + count, buffer);
    for (int64_t k = 0; k < count; k++)
        keys[k] = (int32_t)lines[k];
    memset(keys + count, 0, WH_CSR_PADDING * sizeof *keys);
    return keys;
}

WH_INLINE void place_strip(int64_t k, const int n, uint32_t *cursors, const int32_t *keys,
                           const int64_t *partners, int64_t first, uint64_t *slots,
                           const bool prefetch)
{
    uint64_t held[WH_STRIP];
    uint32_t places[WH_STRIP];
    for (int i = 0; i < n; i++)
        held[i] = (uint64_t)(first + k + i) << 32 | (uint64_t)partners[k + i];
    for (int i = 0; prefetch && i < n; i++) {
        __builtin_prefetch(cursors + keys[k + i + AHEAD + AHEAD], 1);
        __builtin_prefetch(slots + cursors[keys[k + i + AHEAD]], 1);
    }
    wh_take_places(k, n, cursors, keys, places, false);
    for (int i = 0; i < n; i++)
        slots[places[i]] = held[i];
}

static void sort_part(const sorting *s, int64_t part)
{
    int64_t buffer[WH_PATTERN_BLOCK];
    int32_t narrowed[WH_PATTERN_BLOCK + WH_CSR_PADDING];
    uint32_t places[WH_STRIP];
    int64_t begin = s->p->nnz * part / s->parts;
    int64_t end = s->p->nnz * (part + 1) / s->parts;
    int64_t lines = s->r->count;
    uint64_t *slots = s->slots;
    uint32_t *cursors = s->bounds + part * (lines + 1) + 1;
    memset(cursors, 0, (size_t)lines * sizeof *cursors);
    for (int64_t at = begin; at < end; at += WH_PATTERN_BLOCK) {
        int64_t count = wh_min64(WH_PATTERN_BLOCK, end - at);
        const int32_t *keys = keys_of(s, at, count, buffer, narrowed);
        WH_IN_STRIPS(count, wh_take_places, cursors, keys, places, false);
    }
    uint32_t start = cursors[-1] = (uint32_t)begin;
    for (int64_t key = 0; key < lines; key++) {
        uint32_t size = cursors[key];
        cursors[key] = start;
        start += size;
    }
    for (int64_t at = begin; at < end; at += WH_PATTERN_BLOCK) {
        int64_t count = wh_min64(WH_PATTERN_BLOCK, end - at);
        const int32_t *keys = keys_of(s, at, count, buffer, narrowed);
        const int64_t *partners = wh_pattern_lines(s->p, !s->transposed, at, at + count, buffer);
        if (s->prefetch)
            WH_IN_STRIPS(count, place_strip, cursors, keys, partners, at, slots, true);
        else
            WH_IN_STRIPS(count, place_strip, cursors, keys, partners, at, slots, false);
    }
}

static void sort_parts(void *args, int64_t begin, int64_t end)
{
    for (int64_t part = begin; part < end; part++)
        sort_part(args, part);
}

static int64_t entries_before(const sorting *s, int64_t key)
{
    int64_t count = 0;
    for (int64_t part = 0; part < s->parts; part++)
        count += s->bounds[part * (s->r->count + 1) + key] - s->bounds[part * (s->r->count + 1)];
    return count;
}

WH_INLINE void unpack(const uint64_t *restrict slots, int64_t count, int32_t *restrict cols,
                      int32_t *restrict order)
{
    for (int64_t k = 0; k < count; k++) {
        cols[k] = (int32_t)slots[k];
        order[k] = (int32_t)(slots[k] >> 32);
    }
}

static void join_keys(void *args, int64_t begin, int64_t end)
{
    const sorting s = *(const sorting *)args;
    int64_t *ends = s.r->starts + 1;
    int32_t *cols = s.r->cols;
    int32_t *order = s.r->order;
    int64_t step = s.r->count + 1;
    int64_t at = entries_before(&s, begin);
    int64_t stop = entries_before(&s, end);
    if (s.parts == 1) {
        for (int64_t key = begin; key < end; key++)
            ends[key] = s.bounds[key + 1];
        unpack(s.slots + at, stop - at, cols + at, order + at);
        return;
    }
    for (int64_t key = begin; key < end; ends[key++] = at)
        for (int64_t part = 0; part < s.parts; part++) {
            const uint32_t *run = s.bounds + part * step + key;
            const uint64_t *from = s.slots + run[0];
            int64_t count = run[1] - run[0];
            /* Copies of a fixed length may overshoot, so that most runs cost no branch. */
            int64_t k = 0;
            if (at + count + SHORT_RUN > stop)
                unpack(from, count, cols + at, order + at);
            else
                do
                    unpack(from + k, SHORT_RUN, cols + at + k, order + at + k);
                while ((k += SHORT_RUN) < count);
            at += count;
        }
}

static wh_status sort_int32(wh_pattern *p, bool transposed, wh_csr *r)
{
    enum { CACHED_ENTRIES = 1 << 16, CACHED_KEYS = 1 << 18 };
    const wh_csr *known = p->csr;
    sorting s = {p, transposed, .r = r};
    s.parts = wh_sorting_parts(p->nnz, r->count);
    s.prefetch = p->nnz / s.parts > CACHED_ENTRIES && (!known || known->scattered);
    bool sorted = false;
    if (s.prefetch && r->count > CACHED_KEYS)
        WH_TRY(wh_csr_sort_large(p, transposed, r, &sorted));
    if (sorted)
        return WH_OK;
    s.keys = transposed && known && !known->order && !known->wide ? known->cols : NULL;
    s.bounds = wh_alloc(r->count + 1, (size_t)s.parts * sizeof *s.bounds);
    s.slots = wh_alloc(p->nnz + SHORT_RUN, sizeof *s.slots);
    wh_status status = s.bounds && s.slots ? WH_OK : WH_ERR_MEMORY;
    if (status == WH_OK) {
        wh_parallel_for(s.parts, 1, sort_parts, &s);
        wh_parallel_for(r->count, wh_grain(p->nnz / (r->count + 1) + 2), join_keys, &s);
    }
    wh_free(s.bounds);
    wh_free(s.slots);
    return status;
}

/* For sizes of 2^31 and more. */
static void sort_int64(const wh_pattern *p, bool transposed, wh_csr *r)
{
    int64_t *cursors = memset(r->starts + 1, 0, (size_t)r->count * sizeof *cursors);
    int64_t line = 0;
    for (int64_t k = 0; k < p->nnz; k++)
        cursors[*wh_pattern_lines(p, transposed, k, k + 1, &line)]++;
    for (int64_t key = 0, start = 0; key < r->count; key++) {
        int64_t size = cursors[key];
        cursors[key] = start;
        start += size;
    }
    for (int64_t k = 0; k < p->nnz; k++) {
        int64_t slot = cursors[*wh_pattern_lines(p, transposed, k, k + 1, &line)]++;
        wh_index_put_at(r->cols, r->wide, slot, *wh_pattern_lines(p, !transposed, k, k + 1, &line));
        wh_index_put_at(r->order, r->wide, slot, k);
    }
}

static wh_status sort(wh_pattern *p, bool transposed, wh_csr *r, int64_t width)
{
    WH_TRY(wh_csr_reserve(r, p->nnz, width));
    r->order_map = wh_tensor_new(r->wide ? WH_INT64 : WH_INT32, 1, &p->nnz);
    if (!r->order_map)
        return WH_ERR_MEMORY;
    r->order = wh_data(r->order_map);
    if (!r->wide && r->count <= INT32_MAX)
        return sort_int32(p, transposed, r);
    WH_TRY(wh_pattern_need_axes(p));
    sort_int64(p, transposed, r);
    return WH_OK;
}

static bool is_in_order(const wh_csr *r, int64_t nnz)
{
    int64_t k = 0;
    while (k < nnz && wh_index_at(r->order, r->wide, k) == k)
        k++;
    return k == nnz;
}

static void *build(wh_pattern *p, bool transposed)
{
    int64_t count = wh_line_count(p->rank, p->shape, transposed);
    int64_t width = wh_line_count(p->rank, p->shape, !transposed);
    if (count < 0 || width < 0)
        return wh_fail_null(WH_ERR_VALUE, "shape %s has too many rows", WH_SHAPE(p));
    wh_csr *r = NULL;
    if (!transposed && p->rank == 2 && wh_max64(wh_max64(count, width), p->nnz) <= INT32_MAX &&
        wh_csr_from_coo(p->shape, p->axes[0], p->axes[1], true, p->nnz, &r))
        return NULL;
    if (transposed && wh_csc_if_symmetric(p, &r))
        return NULL;
    if (!r && (!(r = wh_csr_new(count)) || sort(p, transposed, r, width))) {
        wh_object_release(r);
        return NULL;
    }
    if (r->order && is_in_order(r, p->nnz)) {
        wh_release(r->order_map);
        r->order = r->order_map = NULL;
    }
    wh_csr_seal(r);
    return r;
}

static void *build_csr(wh_pattern *p)
{
    return build(p, false);
}

static void *build_csc(wh_pattern *p)
{
    return build(p, true);
}

const wh_csr *wh_pattern_csr(wh_pattern *p, bool transposed)
{
    return transposed ? wh_pattern_form(p, &p->csc, build_csc)
                      : wh_pattern_form(p, &p->csr, build_csr);
}
