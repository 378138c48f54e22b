#include "cpu/kernels/index/indexing.h"

enum { AHEAD = 8, LINE = 64, FETCHED_BYTES = 512, CACHED_BYTES = 1 << 20 };

typedef struct {
    indexing ix;
    const char *in;
    char *out;
    int64_t unit; /* the bytes that one index moves */
    int64_t lanes;
    bool out_of_cache;
    atomic_bool skipped;
} plan;

/* Gathers indices [first, end) of one block, with `lanes` indices to each position. */
WH_INLINE bool gather_elements(indexing ix, const char *in, char *out, int64_t first, int64_t end,
                               const int64_t unit, const int64_t lanes, const bool wide)
{
    ix.wide = wide;
    bool skipped = false;
    for (int64_t i = first, lane = 0; i < end; i++, out += unit) {
        uint64_t at = (uint64_t)wh_index_at(ix.index, wide, i);
        if (__builtin_expect(at < (uint64_t)ix.size || (at = position(&ix, i)) < (uint64_t)ix.size,
                             1))
            memcpy(out, in + ((int64_t)at * lanes + lane) * unit, (size_t)unit);
        else
            skipped = true;
        lane = lane + 1 < lanes ? lane + 1 : 0;
    }
    return skipped;
}

/* If the reads cover most of their block, the next block is prefetched between runs of them. */
WH_INLINE bool gather_sized(const plan *p, const char *in, char *out, int64_t first, int64_t end,
                            const int64_t unit)
{
    enum { RUN = 32 };
    const indexing ix = p->ix;
    if (p->lanes > 1)
        return gather_elements(ix, in, out, first, end, unit, p->lanes, ix.wide);
    int64_t block = ix.size * unit;
    bool fetch = p->out_of_cache && block < CACHED_BYTES / 8 && ix.count * LINE >= block;
    int64_t share = fetch ? wh_ceil_div(block * RUN, ix.count * LINE) * LINE : 0;
    bool skipped = false;
    for (int64_t fetched = 0, run = fetch ? RUN : end - first; first < end;
         first += run, out += run * unit) {
        for (int64_t stop = wh_min64(fetched + share, block); fetched < stop; fetched += LINE)
            __builtin_prefetch(in + block + fetched);
        int64_t stop = wh_min64(first + run, end);
        skipped |= ix.wide ? gather_elements(ix, in, out, first, stop, unit, 1, true)
                           : gather_elements(ix, in, out, first, stop, unit, 1, false);
    }
    return skipped;
}

static bool gather_rows(const plan *p, const char *in, char *out, int64_t first, int64_t end)
{
    const indexing ix = p->ix;
    const int64_t unit = p->unit;
    const int64_t fetched = p->out_of_cache ? wh_min64(unit, FETCHED_BYTES) : 0;
    bool skipped = false;
    for (int64_t i = first; i < end; i++, out += unit) {
        uint64_t next = fetched ? position(&ix, wh_min64(i + AHEAD, end - 1)) : 0;
        for (int64_t line = 0; line < fetched && next < (uint64_t)ix.size; line += LINE)
            __builtin_prefetch(in + (int64_t)next * unit + line);
        uint64_t at = position(&ix, i);
        if (at < (uint64_t)ix.size)
            memcpy(out, in + (int64_t)at * unit, (size_t)unit);
        else
            skipped = true;
    }
    return skipped;
}

static bool gather_block(const plan *p, const char *in, char *out, int64_t first, int64_t end)
{
    switch (p->unit) {
    case 1:
        return gather_sized(p, in, out, first, end, 1);
    case 2:
        return gather_sized(p, in, out, first, end, 2);
    case 4:
        return gather_sized(p, in, out, first, end, 4);
    case 8:
        return gather_sized(p, in, out, first, end, 8);
    case 16:
        return gather_sized(p, in, out, first, end, 16);
    default:
        return gather_rows(p, in, out, first, end);
    }
}

/* Work items range over [outer, count]. */
static void gather_range(void *args, int64_t begin, int64_t end)
{
    plan *p = args;
    const indexing *ix = &p->ix;
    for (int64_t o = begin / ix->count, stop = 0; begin < end; o++, begin = stop) {
        int64_t shift = ix->along ? 0 : o * ix->count;
        stop = wh_min64(end, (o + 1) * ix->count);
        if (gather_block(p, p->in + o * ix->size * p->lanes * p->unit,
                         p->out + begin * p->lanes * p->unit, (begin - shift) * p->lanes,
                         (stop - shift) * p->lanes))
            p->skipped = true;
    }
}

wh_status K(gather)(const wh_call *call)
{
    plan p = {.ix = indexing_of(call), .in = wh_data(call->in[0]), .out = wh_data(call->out[0])};
    if (wh_elements(call->out[0]) == 0)
        return check_indices(call, &p.ix);
    p.lanes = p.ix.along ? p.ix.inner : 1;
    p.unit = (p.ix.along ? 1 : p.ix.inner) * (int64_t)wh_dtype_size(call->in[0]->dtype);
    p.out_of_cache = p.ix.outer * p.ix.size * p.lanes * p.unit > CACHED_BYTES;
    wh_parallel_for(p.ix.outer * p.ix.count, wh_grain(p.ix.inner + 3), gather_range, &p);
    return p.skipped ? report_skipped(call, &p.ix) : WH_OK;
}
