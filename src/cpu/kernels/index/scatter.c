/* A task owns a range of the output: it sets that range from the base, then applies, in order, the
 * updates that fall in it. So there are no atomics, the last write wins, and the thread count
 * changes nothing. Where the updates of a small range can be found without reading all the indices,
 * a large result is made a tile at a time, in cache, and written once; for wide rows it pays to
 * sort the updates by tile. A sum in single precision pauses to spill its hubs; see cpu/hubs.h. */
#include "base/alloc.h"
#include "base/sort.h"
#include "cpu/hubs.h"
#include "cpu/kernels/index/indexing.h"
#include "cpu/kernels/plane.h"

enum {
    TILE_BYTES = 32 << 10,
    BATCH = 512,
    WAYS = 4,
    AHEAD = 32,
    FETCHED_BYTES = 512,
    CACHED_BYTES = 1 << 20,
    WIDE_ROW = 128,
    SLICE_BITS = 8 /* number a tile's wide rows */
};

_Static_assert(TILE_BYTES / WIDE_ROW <= 1 << SLICE_BITS, "a tile has too many rows");

/* Slices [low, high) of block `o`, whose memory starts at `out`, and the indices to read for them.
 */
typedef struct {
    int64_t o, part, low, high, first, end;
    char *out;
} range;

typedef struct plan {
    indexing ix;
    indexing picks; /* of the source's rows, if it has an index */
    wh_combiner how;
    bool (*scatter)(const struct plan *p, const range *r);
    const char *base, *source;
    int64_t size;                   /* of an element */
    int64_t base_step, source_step; /* 0 for a uniform one */
    char *out;
    int64_t parts, slices; /* parts per block, slices per part */
    int64_t group;         /* the blocks that are taken together, if each is one part */
    /* If not NULL, part i has the updates by_part[starts[i] : starts[i + 1]]. Each is a step along
     * the index, and in the low bits a slice of the part. */
    int64_t *starts, *by_part;
    wh_hubs hubs;
    bool in_place, sorted, large, out_of_cache;
    bool listed; /* single elements are far apart, so they are listed and prefetched as rows are */
    atomic_bool skipped;
} plan;

static bool has_rows(const plan *p)
{
    return p->picks.index || (p->ix.inner > 1 && !p->ix.along);
}

typedef struct {
    int64_t (*rows)[2];
    uint64_t low, length;
    int count;
    bool bad;
} listing;

WH_INLINE void list_strip(int64_t k, const int n, listing *l, int64_t first, const indexing *ix,
                          const indexing *picks)
{
    uint64_t at[WH_STRIP];
    uint64_t from[WH_STRIP];
#pragma GCC unroll 4
    for (int i = 0; i < n; i++) {
        at[i] = position(ix, first + k + i);
        from[i] = picks ? position(picks, first + k + i) : (uint64_t)(first + k + i);
    }
#pragma GCC unroll 4
    for (int i = 0; i < n; i++) {
        bool found = !picks || from[i] < (uint64_t)picks->size;
        l->rows[l->count][0] = (int64_t)(at[i] - l->low);
        l->rows[l->count][1] = (int64_t)from[i];
        l->count += found & (at[i] - l->low < l->length);
        l->bad |= !found | (at[i] >= (uint64_t)ix->size);
    }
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
    listing l = {rows, (uint64_t)r->low, (uint64_t)(r->high - r->low), .count = 0};
    const int64_t first = *next;
    *next = wh_min64(first + BATCH, r->end);
    const int64_t steps = *next - first;
    WH_IN_STRIPS(steps, list_strip, &l, first, &ix, picked ? &picks : NULL);
    *skipped |= l.bad;
    return l.count;
}

static int list_sorted(const plan *p, const range *r, int64_t *next, int64_t (*rows)[2])
{
    const int64_t *at = p->by_part + p->starts[r->part];
    const int64_t *const end = p->by_part + p->starts[r->part + 1];
    for (const int64_t *high = *next ? end : at; at < high;) {
        const int64_t *middle = at + (high - at) / 2;
        if (*middle >> SLICE_BITS < *next)
            at = middle + 1;
        else
            high = middle;
    }
    int count = 0;
    for (; count < BATCH && at < end && *at >> SLICE_BITS < r->end; at++) {
        rows[count][0] = *at & ((1 << SLICE_BITS) - 1);
        rows[count++][1] = *at >> SLICE_BITS;
    }
    *next = count == BATCH ? rows[count - 1][1] + 1 : r->end;
    return count;
}

/* For an index along the axis. `*next` counts its elements, and so do both numbers of an update. */
static int list_elements(const plan *p, const range *r, int64_t *next, int64_t (*places)[2],
                         bool *skipped)
{
    const indexing ix = p->ix;
    const int64_t shift = r->o * ix.count * ix.inner;
    const uint64_t low = (uint64_t)r->low;
    const uint64_t length = (uint64_t)r->high - low;
    int count = 0;
    bool bad = false;
    int64_t j = *next;
    for (int64_t lane = j % ix.inner, end = *next = wh_min64(j + BATCH, r->end * ix.inner); j < end;
         j++) {
        uint64_t at = position(&ix, shift + j);
        places[count][0] = (int64_t)((at - low) * (uint64_t)ix.inner + (uint64_t)lane);
        places[count][1] = j;
        count += at - low < length;
        bad |= at >= (uint64_t)ix.size;
        lane = lane + 1 < ix.inner ? lane + 1 : 0;
    }
    *skipped |= bad;
    return count;
}

/* Lists the updates from `*next` on that fall in the range, as rows of the result and the source.
 */
static int list_updates(const plan *p, const range *r, int64_t *next, int64_t (*rows)[2],
                        bool *skipped)
{
    if (p->by_part)
        return list_sorted(p, r, next, rows);
    if (p->ix.along)
        return list_elements(p, r, next, rows, skipped);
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

static bool owns_hub(const plan *p, const range *r, const wh_spill *spill)
{
    int64_t lanes = p->ix.along ? p->ix.inner : 1;
    return spill->place >= r->low * lanes && spill->place < r->high * lanes;
}

/* The running sum of a spill's hub, which the range owns. */
static float *sum_of_hub(const plan *p, const range *r, const wh_spill *spill)
{
    int64_t lanes = p->ix.along ? p->ix.inner : 1;
    return (float *)r->out + (spill->place - r->low * lanes) * p->hubs.width;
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
        if (!owns_hub(p, r, spill))
            continue;
        stretch.end = spill->after;
        skipped |= stretch.first < stretch.end && p->scatter(p, &stretch);
        stretch.first = stretch.end;
        wh_hub_spill(&p->hubs, copy, spill->hub, sum_of_hub(p, r, spill));
    }
    stretch.end = r->end;
    skipped |= p->scatter(p, &stretch);
    for (const wh_spill *spill = first; spill < end; spill++)
        if (spill->is_first && owns_hub(p, r, spill))
            wh_hub_restore(&p->hubs, copy, spill->hub, sum_of_hub(p, r, spill));
    return skipped;
}

/* Sets `to` to `count` elements of the base, from number `first` on. */
static void read_base(const plan *p, char *to, int64_t first, int64_t count)
{
    const int64_t step = p->base_step * p->size;
    K(copy_plane)
    (&(wh_plane){
        to, p->base + first * step, p->size, {1, 0, 0}, .columns = {count, p->size, step}});
}

static void stream_base(const plan *p, char *to, int64_t first, int64_t count, char *tile)
{
    const int64_t bytes = count * p->size;
    if (p->base_step) {
        K(stream_out)(to, p->base + first * p->size, bytes);
        return;
    }
    read_base(p, tile, 0, wh_min64(count, FAR_AHEAD / p->size));
    for (int64_t at = 0; at < bytes; at += FAR_AHEAD)
        K(stream_out)(to + at, tile, wh_min64(FAR_AHEAD, bytes - at));
}

static bool is_untouched(const plan *p, const range *r)
{
    return r->first == r->end || (p->by_part && p->starts[r->part] == p->starts[r->part + 1]);
}

/* Writes a tile to byte `at` of the result, and meanwhile prefetches for the next one. */
static void write_tile(const plan *p, const range *r, const char *tile, int64_t at, int64_t bytes)
{
    const char *coming = p->base_step ? p->base + at + wh_max64(bytes, FAR_AHEAD) : tile;
    const int64_t row = p->ix.inner * p->size;
    const int64_t piece = wh_ceil_div(row, LINE) * LINE;
    int64_t done = 0;
    if (p->by_part && p->source_step && r->part + 1 < p->parts) {
        const char *source = p->source + r->o * p->ix.count * row;
        const int64_t *update = p->by_part + p->starts[r->part + 1];
        const int64_t *end = p->by_part + p->starts[r->part + 2];
        for (int64_t stop = (int64_t)(-(uintptr_t)(p->out + at) % LINE) + piece;
             update < end && stop <= bytes; update++, done = stop, stop += piece) {
            fetch_far(source + (*update >> SLICE_BITS) * row, wh_min64(row, SMALL_TILE));
            stream_bytes(p->out + at + done, tile + done, stop - done, coming + done);
        }
    }
    stream_bytes(p->out + at + done, tile + done, bytes - done, coming + done);
}

static void scatter_range(void *args, int64_t begin, int64_t end)
{
    plan *p = args;
    _Alignas(LINE) char tile[TILE_BYTES];
    for (int64_t item = begin; item < end; item++) {
        range r = {.o = p->parts == 1 ? item * p->group : item / p->parts,
                   .part = p->parts == 1 ? 0 : item % p->parts};
        r.low = wh_min64(r.part * p->slices, p->ix.size);
        r.high = wh_min64(r.low + p->slices, p->ix.size);
        r.first = p->sorted ? first_at(&p->ix, r.low) : 0;
        r.end = p->sorted ? first_at(&p->ix, r.high) : p->ix.count;
        const int64_t blocks = wh_min64(p->group, p->ix.outer - r.o);
        const int64_t first = (r.o * p->ix.size + r.low) * p->ix.inner;
        const int64_t count = blocks * (r.high - r.low) * p->ix.inner;
        const int64_t bytes = count * p->size;
        char *out = p->out + first * p->size;
        if (p->large && is_untouched(p, &r)) {
            stream_base(p, out, first, count, tile);
            continue;
        }
        const bool staged = p->large && bytes <= TILE_BYTES;
        r.out = staged ? tile : out;
        if (p->large && bytes > CACHED_BYTES && p->ix.count < p->ix.size / 16) {
            stream_base(p, out, first, count, tile);
            end_streaming();
        } else if (!p->in_place) {
            read_base(p, r.out, first, count);
        }
        const int64_t block = (r.high - r.low) * p->ix.inner * p->size;
        for (range each = r; each.o < r.o + blocks; each.o++, each.out += block)
            if (p->hubs.count ? scatter_spilling(p, &each) : p->scatter(p, &each))
                p->skipped = true;
        if (staged)
            write_tile(p, &r, tile, first * p->size, bytes);
    }
    if (p->large)
        end_streaming();
}

static bool is_sorted(const indexing *ix)
{
    return !ix->along && ix->count > 0 && wh_index_at(ix->index, ix->wide, 0) >= 0 &&
           wh_index_at(ix->index, ix->wide, ix->count - 1) < ix->size &&
           K(never_falls)(ix->index, ix->wide, ix->count);
}

/* Splits the output into parts. With unsorted indices every part reads them all, which pays only if
 * the other work is larger, or waits for memory. */
static void cut(plan *p, int64_t cost)
{
    const indexing *ix = &p->ix;
    const int64_t block = ix->size * ix->inner * p->size;
    p->slices = ix->size;
    p->parts = 1;
    p->group = wh_max64(1, SMALL_TILE / 2 / block);
    if (cost <= 4 * (int64_t)WH_GRAIN)
        return;
    const int64_t shares = wh_ceil_div(wh_running_threads(), ix->outer);
    const bool far = block > 4 * (int64_t)CACHED_BYTES;
    p->sorted = !p->picks.index && is_sorted(ix);
    p->listed = far && !p->sorted && !has_rows(p);
    if (p->sorted && !p->in_place)
        p->slices = wh_max64(1, TILE_BYTES / (ix->inner * p->size));
    else if (p->sorted || far || cost > 8 * ix->count * (ix->along ? ix->inner : 1))
        p->slices = wh_ceil_div(ix->size, p->sorted ? 8 * shares : shares);
    p->parts = wh_ceil_div(ix->size, p->slices);
    p->group = p->parts == 1 ? p->group : 1;
}

/* Makes the parts tiles, if that pays, and sorts the updates by part. Each part reads all the
 * spills, so those must be few. */
static wh_status sort_by_part(plan *p)
{
    const indexing *ix = &p->ix;
    const int64_t row = ix->inner * p->size;
    if (!p->large || p->sorted || p->picks.index || !has_rows(p) || row < WIDE_ROW ||
        ix->size * row <= TILE_BYTES || ix->count == 0)
        return WH_OK;
    const int shift = wh_bits_below(wh_max64(1, TILE_BYTES / row) + 1) - 1;
    const int64_t parts = ((ix->size - 1) >> shift) + 1;
    if (p->hubs.count > ix->count * (row / 32) / parts)
        return WH_OK;
    const int64_t count = ix->count;
    int64_t *starts = p->starts = wh_alloc(parts + 2 + 2 * count, sizeof *starts);
    if (!starts)
        return WH_ERR_MEMORY;
    int64_t *by_part = p->by_part = starts + parts + 2;
    int64_t *places = by_part + count; /* the index is read once, since it may be changed unseen */
    memset(starts, 0, (size_t)(parts + 2) * sizeof *starts);
    for (int64_t j = 0; j < count; j++) {
        const uint64_t at = position(ix, j);
        if (at >= (uint64_t)ix->size) {
            p->skipped = true;
            return WH_OK;
        }
        places[j] = (int64_t)at;
        starts[(at >> shift) + 2]++;
    }
    for (int64_t part = 0; part < parts; part++)
        starts[part + 2] += starts[part + 1];
    for (int64_t j = 0; j < count; j++)
        by_part[starts[(places[j] >> shift) + 1]++] =
            j << SLICE_BITS | (places[j] & ((1 << shift) - 1));
    p->slices = (int64_t)1 << shift;
    p->parts = parts;
    p->group = 1;
    return WH_OK;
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
                        ix->inner / lanes * p->size / (int64_t)sizeof(float));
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
              .base = wh_data(call->in[0]),
              .source = wh_data(source),
              .size = (int64_t)wh_dtype_size(out->dtype),
              .out = wh_data(out)};
    if (call->in_count > 3)
        p.picks = (indexing){.index = wh_data(call->in[3]),
                             .wide = call->in[3]->dtype == WH_INT64,
                             .size = source->shape[0]};
    const int64_t bytes = wh_elements(out) * p.size;
    p.in_place = p.base == p.out;
    if (bytes == 0 || p.in_place)
        WH_TRY(check_both(call, &p));
    if (bytes == 0)
        return WH_OK;
    p.scatter = p.how == WH_REPLACE ? by_size[p.size] : by_dtype[out->dtype];
    p.base_step = wh_is_contiguous(call->in[0]);
    p.source_step = source->rank > 0 && wh_is_contiguous(source);
    p.large = bytes > STREAMED_BYTES && !p.in_place;
    p.out_of_cache = bytes > CACHED_BYTES || p.picks.size * p.ix.inner * p.size > CACHED_BYTES;
    const int64_t cost = ((p.in_place ? 0 : p.ix.size) + p.ix.count) * p.ix.inner;
    cut(&p, cost);
    bool is_long = p.how == WH_SUM && p.ix.count > WH_SHORT_SUM && wh_sums_in_single(out->dtype);
    wh_status status = is_long ? plan_hubs(&p) : WH_OK;
    status = status ? status : sort_by_part(&p);
    if (status == WH_OK && !p.skipped)
        wh_parallel_for(wh_ceil_div(p.ix.outer, p.group) * p.parts,
                        wh_grain(cost * p.group / p.parts), scatter_range, &p);
    wh_free(p.starts);
    if (is_long)
        wh_hubs_free(&p.hubs);
    WH_TRY(status);
    WH_TRY(p.skipped ? check_both(call, &p) : WH_OK);
    return p.skipped ? report_skipped(call, &p.ix) : WH_OK;
}
