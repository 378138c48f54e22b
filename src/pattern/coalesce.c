/* Coalescing. An entry's key is its coordinates, bit-packed into one word. The key's top bits
 * choose a bucket, and the rest share a word with the entry's number, so sorting the words is
 * stable. */
#include "base/alloc.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "pattern/pattern.h"

typedef struct {
    const wh_pattern *p;
    wh_duplicates *result;
    wh_csr *csr; /* of the result, or NULL if it gets coordinates */
    int bits[WH_MAX_RANK];
    int low_bits, entry_bits;
    uint64_t *words, *scratch;
    int64_t *starts, *kept; /* each bucket's first word, and its first position */
} coalescing;

static wh_status new_maps(wh_duplicates *r, int64_t nnz, int64_t positions)
{
    r->first = wh_map_new(positions, nnz);
    r->later = wh_map_new(nnz - positions, nnz);
    r->positions = wh_map_new(nnz - positions, nnz);
    return r->first && r->later && r->positions ? WH_OK : WH_ERR_MEMORY;
}

static void classify(const void *args, int64_t begin, int64_t end, uint64_t *restrict buckets,
                     uint64_t *restrict words)
{
    const coalescing c = *(const coalescing *)args;
    int64_t buffer[WH_PARTITION_BLOCK];
    uint64_t keys[WH_PARTITION_BLOCK];
    int below = 0;
    for (int d = 0; d < c.p->rank; d++)
        below += c.bits[d];
    memset(keys, 0, (size_t)(end - begin) * sizeof *keys);
    for (int d = 0; d < c.p->rank && (words || below > c.low_bits); d++) {
        const int64_t *axis = wh_pattern_axis(c.p, d, begin, end, buffer);
        below -= c.bits[d];
        for (int64_t k = 0; k < end - begin; k++)
            keys[k] |= (uint64_t)axis[k] << below;
    }
    for (int64_t k = 0; k < end - begin; k++)
        buckets[k] = keys[k] >> c.low_bits;
    uint64_t mask = ((uint64_t)1 << c.low_bits) - 1;
    for (int64_t k = 0; words && k < end - begin; k++)
        words[k] = (keys[k] & mask) << c.entry_bits | (uint64_t)(begin + k);
}

static void sort_buckets(void *args, int64_t begin, int64_t end)
{
    const coalescing c = *(const coalescing *)args;
    for (int64_t bucket = begin; bucket < end; bucket++) {
        uint64_t *words = c.words + c.starts[bucket];
        int64_t count = c.starts[bucket + 1] - c.starts[bucket];
        wh_sort_words(words, c.scratch + c.starts[begin], count, c.entry_bits, c.low_bits);
        int64_t distinct = count > 0;
        for (int64_t k = 1; k < count; k++)
            distinct += (words[k - 1] ^ words[k]) >> c.entry_bits != 0;
        c.kept[bucket + 1] = distinct;
    }
}

/* Fills a bucket's part of the maps, and leaves its distinct keys in place of its words. */
WH_INLINE void list_entries(const coalescing *c, int64_t bucket, const bool wide)
{
    uint64_t *words = c->words + c->starts[bucket];
    void *first = wh_data(c->result->first);
    void *later = wh_data(c->result->later);
    void *positions = wh_data(c->result->positions);
    int64_t base = c->kept[bucket];
    int64_t duplicate = c->starts[bucket] - base;
    int shift = c->entry_bits;
    uint64_t mask = ((uint64_t)1 << shift) - 1;
    uint64_t top = (uint64_t)bucket << c->low_bits;
    uint64_t previous = UINT64_MAX;
    for (int64_t i = 0, k = 0, count = c->starts[bucket + 1] - c->starts[bucket]; i < count; i++) {
        uint64_t key = top | words[i] >> shift;
        int64_t entry = (int64_t)(words[i] & mask);
        if (key == previous) {
            wh_index_put_at(later, wide, duplicate, entry);
            wh_index_put_at(positions, wide, duplicate++, base + k - 1);
        } else {
            wh_index_put_at(first, wide, base + k, entry);
            words[k++] = previous = key;
        }
    }
}

/* No row spans two buckets. */
static void write_csr(const coalescing *c, int64_t bucket, const uint64_t *keys, int64_t count)
{
    int shift = c->bits[1];
    int64_t base = c->kept[bucket];
    int64_t low = wh_min64(bucket << (c->low_bits - shift), c->csr->count);
    int64_t high = wh_min64((bucket + 1) << (c->low_bits - shift), c->csr->count);
    int64_t *restrict ends = c->csr->starts + 1;
    int32_t *restrict cols = (int32_t *)c->csr->cols + base;
    memset(ends + low, 0, (size_t)(high - low) * sizeof *ends);
    for (int64_t k = 0; k < count; k++) {
        cols[k] = (int32_t)(keys[k] & (((uint64_t)1 << shift) - 1));
        ends[keys[k] >> shift] = base + k + 1;
    }
    for (int64_t row = low, end = base; row < high; row++)
        ends[row] = end = wh_max64(end, ends[row]);
}

static void write_axes(const coalescing *c, int64_t bucket, const uint64_t *keys, int64_t count)
{
    for (int d = c->p->rank - 1, shift = 0; d >= 0; shift += c->bits[d--]) {
        int64_t *restrict axis = c->result->coalesced->axes[d] + c->kept[bucket];
        uint64_t mask = ((uint64_t)1 << c->bits[d]) - 1;
        for (int64_t k = 0; k < count; k++)
            axis[k] = (int64_t)(keys[k] >> shift & mask);
    }
}

static void write_buckets(void *args, int64_t begin, int64_t end)
{
    const coalescing *c = args;
    for (int64_t bucket = begin; bucket < end; bucket++) {
        if (c->result->first->dtype == WH_INT64)
            list_entries(c, bucket, true);
        else
            list_entries(c, bucket, false);
        (c->csr ? write_csr : write_axes)(c, bucket, c->words + c->starts[bucket],
                                          c->kept[bucket + 1] - c->kept[bucket]);
    }
}

static wh_status write_result(coalescing *c, int64_t buckets, int64_t grain)
{
    const wh_pattern *p = c->p;
    int64_t count = c->kept[buckets];
    WH_TRY(new_maps(c->result, p->nnz, count));
    if (wh_suits_csr(p->rank, p->shape, count) && c->low_bits >= c->bits[1]) {
        if (!(c->csr = wh_csr_new(p->shape[0])) || wh_csr_reserve(c->csr, count, p->shape[1])) {
            wh_object_release(c->csr);
            return WH_ERR_MEMORY;
        }
    } else if (!(c->result->coalesced = wh_pattern_new(p->rank, p->shape, count))) {
        return WH_ERR_MEMORY;
    }
    wh_parallel_for(buckets, grain, write_buckets, c);
    if (c->csr)
        c->result->coalesced = wh_pattern_from_csr(p->rank, p->shape, c->csr, true);
    return c->result->coalesced ? WH_OK : WH_ERR_MEMORY;
}

static wh_status coalesce_packed(coalescing *c, int64_t buckets)
{
    int64_t grain = wh_grain(c->p->nnz * 8 / buckets);
    c->starts = wh_alloc(buckets + 1, 2 * sizeof(int64_t));
    c->scratch = c->starts ? wh_alloc(c->p->nnz, sizeof *c->scratch) : NULL;
    c->words = c->scratch ? wh_partition(c->p->nnz, buckets, classify, c, c->starts) : NULL;
    if (c->words) {
        c->kept = c->starts + buckets + 1;
        wh_parallel_for(buckets, grain, sort_buckets, c);
        c->kept[0] = 0;
        for (int64_t bucket = 0; bucket < buckets; bucket++)
            c->kept[bucket + 1] += c->kept[bucket];
    }
    wh_free(c->scratch);
    wh_status status = c->words ? write_result(c, buckets, grain) : WH_ERR_MEMORY;
    wh_free(c->words);
    wh_free(c->starts);
    return status;
}

/* For shapes whose keys are too long to pack. */
static wh_status coalesce_in_order(wh_pattern *p, wh_duplicates *r, int64_t *order)
{
    WH_TRY(wh_pattern_need_axes(p));
    WH_TRY(wh_sort_points(p->rank, (const int64_t *const *)p->axes, p->shape, p->nnz, order));
    wh_pattern *q = r->coalesced = wh_pattern_new(p->rank, p->shape, p->nnz);
    if (!q)
        return WH_ERR_MEMORY;
    for (int d = 0; d < p->rank; d++)
        for (int64_t k = 0; k < p->nnz; k++)
            q->axes[d][k] = p->axes[d][order[k]];
    int64_t count = 1;
    for (int64_t k = 1; k < p->nnz; k++)
        count += wh_compare_entries(q, k - 1, q, k, p->rank) != 0;
    WH_TRY(new_maps(r, p->nnz, count));
    bool wide = r->first->dtype == WH_INT64;
    q->nnz = 0;
    for (int64_t k = 0; k < p->nnz; k++)
        if (k > 0 && wh_compare_entries(q, q->nnz - 1, q, k, p->rank) == 0) {
            wh_index_put_at(wh_data(r->later), wide, k - q->nnz, order[k]);
            wh_index_put_at(wh_data(r->positions), wide, k - q->nnz, q->nnz - 1);
        } else {
            for (int d = 0; d < p->rank; d++)
                q->axes[d][q->nnz] = q->axes[d][k];
            wh_index_put_at(wh_data(r->first), wide, q->nnz++, order[k]);
        }
    return WH_OK;
}

static wh_status coalesce(wh_pattern *p, wh_duplicates *r)
{
    enum { BUCKET_SIZE_BITS = 12 };
    coalescing c = {p, r, .entry_bits = wh_bits_below(p->nnz)};
    int key_bits = 0;
    for (int d = 0; d < p->rank; d++)
        key_bits += c.bits[d] = wh_bits_below(p->shape[d]);
    int64_t top_bits =
        wh_min64(wh_min64(c.entry_bits - BUCKET_SIZE_BITS, key_bits), WH_BUCKET_BITS);
    top_bits = wh_max64(top_bits, key_bits + c.entry_bits - 64);
    top_bits = top_bits < 0 ? 0 : top_bits;
    if (key_bits < 64 && top_bits <= WH_BUCKET_BITS) {
        c.low_bits = key_bits - (int)top_bits;
        return coalesce_packed(&c, (int64_t)1 << top_bits);
    }
    int64_t *order = wh_alloc(p->nnz, sizeof *order);
    wh_status status = order ? coalesce_in_order(p, r, order) : WH_ERR_MEMORY;
    wh_free(order);
    return status;
}

static void finish_duplicates(void *self)
{
    wh_duplicates *r = self;
    wh_object_release(r->coalesced);
    wh_release(r->first);
    wh_release(r->later);
    wh_release(r->positions);
}

static void *build_duplicates(wh_pattern *p)
{
    wh_duplicates *r = wh_object_new(sizeof *r, finish_duplicates);
    if (!r || (p->coalesced ? new_maps(r, p->nnz, p->nnz) : coalesce(p, r))) {
        wh_object_release(r);
        return NULL;
    }
    if (r->coalesced)
        r->coalesced->coalesced = true;
    void *first = wh_data(r->first);
    for (int64_t k = 0; p->coalesced && k < p->nnz; k++)
        wh_index_put_at(first, r->first->dtype == WH_INT64, k, k);
    return r;
}

const wh_duplicates *wh_pattern_duplicates(wh_pattern *p)
{
    static const wh_pattern_key key = {build_duplicates};
    return wh_pattern_cache(p, &key);
}

static void finish_groups(void *self)
{
    wh_groups *g = self;
    wh_object_release(g->coalesced);
    wh_release(g->group);
    wh_release(g->first);
}

typedef struct {
    const wh_duplicates *duplicates; /* NULL if the pattern is coalesced */
    wh_groups *groups;
} grouping;

/* The range counts the distinct positions first, and then the duplicates. */
static void fill_groups(void *args, int64_t begin, int64_t end)
{
    const wh_duplicates *r = ((const grouping *)args)->duplicates;
    const wh_groups *g = ((const grouping *)args)->groups;
    int64_t *group = wh_data(g->group);
    int64_t *first = wh_data(g->first);
    int64_t count = g->first->shape[0];
    bool wide = r && r->first->dtype == WH_INT64;
    const void *entries = r ? wh_data(r->first) : NULL;
    for (int64_t k = begin; k < wh_min64(end, count); k++) {
        first[k] = r ? wh_index_at(entries, wide, k) : k;
        group[first[k]] = k;
    }
    if (!r)
        return;
    const void *positions = wh_data(r->positions);
    entries = wh_data(r->later);
    for (int64_t i = wh_max64(begin - count, 0); i < end - count; i++)
        group[wh_index_at(entries, wide, i)] = wh_index_at(positions, wide, i);
}

static void *build_groups(wh_pattern *p)
{
    const wh_duplicates *r = p->coalesced ? NULL : wh_pattern_duplicates(p);
    wh_groups *g = p->coalesced || r ? wh_object_new(sizeof *g, finish_groups) : NULL;
    if (g)
        g->group = wh_tensor_new(WH_INT64, 1, &p->nnz);
    if (g && g->group)
        g->first = r ? wh_tensor_new(WH_INT64, 1, r->first->shape) : wh_retain(g->group);
    if (!g || !g->first) {
        wh_object_release(g);
        return NULL;
    }
    g->coalesced = r ? wh_object_retain(r->coalesced) : NULL;
    wh_parallel_for(p->nnz, WH_GRAIN, fill_groups, &(grouping){r, g});
    return g;
}

const wh_groups *wh_pattern_groups(wh_pattern *p)
{
    static const wh_pattern_key key = {build_groups};
    return wh_pattern_cache(p, &key);
}
