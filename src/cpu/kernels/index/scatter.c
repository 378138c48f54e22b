/* A task owns a range of the output: it sets that range from the base, then applies, in order, the
 * updates that fall in it. So there are no atomics, the last write wins, and the thread count
 * changes nothing. Where the updates of a small range can be found without reading all the indices,
 * a large result is made a tile at a time, in cache, and written once. A sum in single precision
 * pauses to spill its hubs; see cpu/hubs.h. */
#include "base/alloc.h"
#include "cpu/hubs.h"
#include "cpu/kernels/index/indexing.h"
#include "cpu/kernels/streaming.h"

enum {
    TILE_BYTES = 32 << 10,
    BATCH = 512,
    WAYS = 4,
    AHEAD = 6,
    LINE = 64,
    FETCHED_BYTES = 512,
    CACHED_BYTES = 1 << 20
};

/* Slices [low, high) of block `o`, whose memory starts at `out`, and the indices to read for them.
 */
typedef struct {
    int64_t o, low, high, first, end;
    char *out;
} range;

typedef struct plan {
    indexing ix;
    indexing picks; /* of the source's rows, if it has an index */
    wh_combiner how;
    bool (*scatter)(const struct plan *p, const range *r);
    wh_walk base;
    const char *source;
    int64_t source_step; /* 0 for a uniform source */
    char *out;
    int64_t parts, slices; /* parts per block, slices per part */
    wh_hubs hubs;
    bool sorted, large, out_of_cache;
    atomic_bool skipped;
} plan;

static bool has_rows(const plan *p)
{
    return p->picks.index || (p->ix.inner > 1 && !p->ix.along);
}

/* With `wide`, every index is known to be int64. */
WH_INLINE int list_with(const plan *p, const range *r, int64_t *next, int64_t (*rows)[2],
                        bool *skipped, const bool picked, const bool wide)
{
    indexing ix = p->ix;
    indexing picks = p->picks;
    ix.wide |= wide;
    picks.wide |= wide;
    picks.wrap = 0;
    const uint64_t low = (uint64_t)r->low;
    const uint64_t length = (uint64_t)r->high - low;
    int count = 0;
    bool bad = false;
    for (int64_t j = *next, end = *next = wh_min64(j + BATCH, r->end); j < end; j++) {
        uint64_t at = position(&ix, j);
        uint64_t from = picked ? position(&picks, j) : (uint64_t)j;
        bool found = !picked || from < (uint64_t)picks.size;
        rows[count][0] = (int64_t)(at - low);
        rows[count][1] = (int64_t)from;
        count += found & (at - low < length);
        bad |= !found | (at >= (uint64_t)ix.size);
    }
    *skipped |= bad;
    return count;
}

/* Lists the updates from `*next` on that fall in the range, as rows of the result and the source.
 */
static int list_updates(const plan *p, const range *r, int64_t *next, int64_t (*rows)[2],
                        bool *skipped)
{
    if (!p->picks.index)
        return p->ix.wide ? list_with(p, r, next, rows, skipped, false, true)
                          : list_with(p, r, next, rows, skipped, false, false);
    return p->ix.wide && p->picks.wide ? list_with(p, r, next, rows, skipped, true, true)
                                       : list_with(p, r, next, rows, skipped, true, false);
}

#define TEMPLATE "cpu/kernels/index/scatter.inc"
#include "cpu/kernels/each_dtype.inc"

/* Replacing does no arithmetic, so it needs the two narrow sizes too. */
#define FN(name) WH_PASTE(name##_, T)
#define U unsigned
#define T uint8_t
#include "cpu/kernels/index/scatter.inc"
#undef T
#define T uint16_t
#include "cpu/kernels/index/scatter.inc"

/* The first position in a sorted index whose value is at least `slice`. */
static int64_t first_at(const indexing *ix, int64_t slice)
{
    int64_t low = 0;
    for (int64_t high = ix->count; low < high;) {
        int64_t middle = (low + high) / 2;
        if (wh_index_at(ix->index, ix->wide, middle) < slice)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The running sum of a spill's hub, or NULL if the range does not own that. */
static float *sum_of_hub(const plan *p, const range *r, const wh_spill *spill)
{
    int64_t lanes = p->ix.along ? p->ix.inner : 1;
    return spill->place >= r->low * lanes && spill->place < r->high * lanes
               ? (float *)r->out + (spill->place - r->low * lanes) * p->hubs.width
               : NULL;
}

static bool scatter_spilling(const plan *p, const range *r)
{
    const int64_t block = p->ix.along ? r->o : 0;
    const int64_t copy = r->o - block;
    const wh_spill *first = wh_first_spill(&p->hubs, block, r->first);
    const wh_spill *end = wh_first_spill(&p->hubs, block, r->end);
    range stretch = *r;
    bool skipped = false;
    for (const wh_spill *spill = first; spill < end; spill++) {
        float *sum = sum_of_hub(p, r, spill);
        if (!sum)
            continue;
        stretch.end = spill->after;
        skipped |= stretch.first < stretch.end && p->scatter(p, &stretch);
        stretch.first = stretch.end;
        wh_hub_spill(&p->hubs, copy, spill->hub, sum);
    }
    stretch.end = r->end;
    skipped |= p->scatter(p, &stretch);
    for (const wh_spill *spill = first; spill < end; spill++) {
        float *sum = spill->is_first ? sum_of_hub(p, r, spill) : NULL;
        if (sum)
            wh_hub_restore(&p->hubs, copy, spill->hub, sum);
    }
    return skipped;
}

static void scatter_range(void *args, int64_t begin, int64_t end)
{
    plan *p = args;
    _Alignas(LINE) char tile[TILE_BYTES];
    for (int64_t item = begin; item < end; item++) {
        range r = {.o = p->parts == 1 ? item : item / p->parts};
        r.low = wh_min64((item - r.o * p->parts) * p->slices, p->ix.size);
        r.high = wh_min64(r.low + p->slices, p->ix.size);
        r.first = p->sorted ? first_at(&p->ix, r.low) : 0;
        r.end = p->sorted ? first_at(&p->ix, r.high) : p->ix.count;
        int64_t first = (r.o * p->ix.size + r.low) * p->ix.inner;
        int64_t count = (r.high - r.low) * p->ix.inner;
        char *out = p->out + first * p->base.size;
        bool staged = p->large && count * p->base.size <= TILE_BYTES &&
                      count * p->base.size >= TILE_BYTES / 32;
        r.out = staged ? tile : out;
        if (p->large && count * p->base.size > CACHED_BYTES) {
            K(stream_walk)(&p->base, first, count, out);
            end_streaming();
        } else if (p->base.data != p->out) {
            wh_walk_read(&p->base, first, count, r.out);
        }
        if (p->hubs.count ? scatter_spilling(p, &r) : p->scatter(p, &r))
            p->skipped = true;
        if (staged)
            K(stream_out)(out, tile, count * p->base.size);
    }
    if (p->large)
        end_streaming();
}

WH_INLINE bool decreases(const void *index, int64_t begin, int64_t end, const bool wide)
{
    int found = 0;
    for (int64_t i = begin; i < end; i++)
        found |= wide ? ((const int64_t *)index)[i] > ((const int64_t *)index)[i + 1]
                      : ((const int32_t *)index)[i] > ((const int32_t *)index)[i + 1];
    return found;
}

/* Sets `skipped` if the indices decrease anywhere. */
static void find_decrease(void *args, int64_t begin, int64_t end)
{
    plan *p = args;
    for (; begin < end && !p->skipped; begin += BATCH)
        if (p->ix.wide ? decreases(p->ix.index, begin, wh_min64(begin + BATCH, end), true)
                       : decreases(p->ix.index, begin, wh_min64(begin + BATCH, end), false))
            p->skipped = true;
}

static bool is_sorted(plan *p)
{
    const indexing *ix = &p->ix;
    if (ix->along || ix->count == 0 || wh_index_at(ix->index, ix->wide, 0) < 0 ||
        wh_index_at(ix->index, ix->wide, ix->count - 1) >= ix->size)
        return false;
    wh_parallel_for(ix->count - 1, 4 * (int64_t)WH_GRAIN, find_decrease, p);
    return !atomic_exchange(&p->skipped, false);
}

/* Splits the output into parts, and returns the cost of one. With unsorted indices every part reads
 * them all, which pays only if the other work is larger. */
static int64_t cut(plan *p)
{
    const indexing *ix = &p->ix;
    int64_t cost = ((p->base.data == p->out ? 0 : ix->size) + ix->count) * ix->inner;
    p->slices = ix->size;
    p->parts = 1;
    if (cost <= 4 * (int64_t)WH_GRAIN)
        return cost;
    int64_t shares = wh_ceil_div(wh_running_threads(), ix->outer);
    p->sorted = !p->picks.index && is_sorted(p);
    if (p->sorted && p->base.data != p->out)
        p->slices = wh_max64(1, TILE_BYTES / (ix->inner * p->base.size));
    else if (p->sorted || cost > 8 * ix->count * (ix->along ? ix->inner : 1))
        p->slices = wh_ceil_div(ix->size, p->sorted ? 8 * shares : shares);
    p->parts = wh_ceil_div(ix->size, p->slices);
    return cost / p->parts;
}

static wh_status plan_hubs(plan *p)
{
    const indexing *ix = &p->ix;
    /* Whether `cut` checks a short index's order depends on the base, and rounding must not. */
    bool sorted = p->sorted && ix->count * ix->inner > 4 * (int64_t)WH_GRAIN;
    int64_t blocks = ix->along ? ix->outer : 1;
    int64_t lanes = ix->along ? ix->inner : 1;
    wh_hub_index index = {ix->index, ix->wide, sorted,   blocks,
                          ix->count, lanes,    ix->size, ix->wrap};
    return wh_hubs_plan(&p->hubs, &index, ix->outer / blocks,
                        ix->inner / lanes * p->base.size / (int64_t)sizeof(float));
}

static wh_status check_both(const wh_call *call, const plan *p)
{
    for (int64_t i = 0; p->picks.index && i < p->ix.count; i++)
        if (position(&p->picks, i) >= (uint64_t)p->picks.size)
            return wh_fail_index(wh_index_at(p->picks.index, p->picks.wide, i), 0, p->picks.size);
    return check_indices(call, &p->ix);
}

wh_status K(scatter)(const wh_call *call)
{
    typedef bool scatterer(const plan *, const range *);
    static scatterer *const by_dtype[WH_DTYPE_COUNT] = BY_DTYPE(scatter);
    static scatterer *const by_size[] = {[1] = scatter_uint8_t,
                                         [2] = scatter_uint16_t,
                                         [4] = scatter_f32,
                                         [8] = scatter_i64,
                                         [16] = scatter_c128};
    const wh_tensor *out = call->out[0];
    const wh_tensor *source = call->in[2];
    plan p = {.ix = indexing_of(call),
              .how = (wh_combiner)call->variant,
              .source = wh_data(source),
              .out = wh_data(out)};
    if (call->in_count > 3)
        p.picks = (indexing){.index = wh_data(call->in[3]),
                             .wide = call->in[3]->dtype == WH_INT64,
                             .size = source->shape[0]};
    wh_walk_start(&p.base, call->in[0], out);
    int64_t bytes = wh_elements(out) * p.base.size;
    if (bytes == 0 || p.base.data == p.out)
        WH_TRY(check_both(call, &p));
    if (bytes == 0)
        return WH_OK;
    p.scatter = p.how == WH_REPLACE ? by_size[p.base.size] : by_dtype[out->dtype];
    p.source_step = source->rank > 0 && wh_is_contiguous(source);
    p.large = bytes > STREAMED_BYTES && p.base.data != p.out;
    p.out_of_cache = bytes > CACHED_BYTES || p.picks.size * p.ix.inner * p.base.size > CACHED_BYTES;
    int64_t grain = wh_grain(cut(&p));
    bool is_long = p.how == WH_SUM && p.ix.count > WH_SHORT_SUM && wh_sums_in_single(out->dtype);
    wh_status status = is_long ? plan_hubs(&p) : WH_OK;
    if (status == WH_OK)
        wh_parallel_for(p.ix.outer * p.parts, grain, scatter_range, &p);
    if (is_long)
        wh_hubs_free(&p.hubs);
    WH_TRY(status);
    WH_TRY(p.skipped ? check_both(call, &p) : WH_OK);
    return p.skipped ? report_skipped(call, &p.ix) : WH_OK;
}

wh_status K(last_writes)(const wh_call *call)
{
    indexing ix = indexing_of(call);
    int64_t lanes = ix.along ? ix.inner : 1;
    int64_t block = ix.count * lanes;
    uint8_t *last = wh_data(call->out[0]);
    uint8_t *seen = wh_alloc_zero(ix.size * lanes, 1);
    if (!seen)
        return WH_ERR_MEMORY;
    bool skipped = false;
    for (int64_t o = 0; block > 0 && o < (ix.along ? ix.outer : 1); o++) {
        if (o > 0)
            memset(seen, 0, (size_t)(ix.size * lanes));
        for (int64_t i = block - 1; i >= 0 && !skipped; i--) {
            uint64_t at = position(&ix, o * block + i);
            skipped = at >= (uint64_t)ix.size;
            if (!skipped) {
                uint8_t *mark = seen + (int64_t)at * lanes + (lanes > 1 ? i % lanes : 0);
                last[o * block + i] = !*mark;
                *mark = 1;
            }
        }
    }
    wh_free(seen);
    return skipped ? report_skipped(call, &ix) : WH_OK;
}
