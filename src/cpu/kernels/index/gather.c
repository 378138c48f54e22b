#include "cpu/kernels/index/indexing.h"
#include "cpu/kernels/plane.h"

enum { RUN = 32, FEW = 8, FETCHED_BYTES = 1024, CACHED_BYTES = 1 << 20 };

typedef struct {
    indexing ix;
    const char *in;
    char *out;
    int64_t unit; /* the bytes that one index moves */
    int64_t lanes;
    int64_t pitch;         /* between rows; not `unit` if they are parts of longer ones */
    int64_t share;         /* the bytes of the next block to prefetch for each RUN of elements */
    int64_t ahead;         /* how many rows ahead to prefetch; 0 for none */
    bool streamed, staged; /* rows bypass the cache; or anything does, through a tile */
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

/* The next block may be prefetched between runs of reads. */
WH_INLINE bool gather_sized(const plan *p, const char *in, char *out, int64_t first, int64_t end,
                            const int64_t unit)
{
    const indexing ix = p->ix;
    if (p->lanes > 1)
        return gather_elements(ix, in, out, first, end, unit, p->lanes, ix.wide);
    const int64_t block = ix.size * unit;
    const char *next = in + wh_max64(block, FAR_AHEAD);
    bool skipped = false;
    for (int64_t fetched = 0, run = p->share ? RUN : end - first; first < end;
         first += run, out += run * unit, fetched += p->share) {
        fetch_far(next + fetched, wh_min64(p->share, block - fetched));
        int64_t stop = wh_min64(first + run, end);
        skipped |= ix.wide ? gather_elements(ix, in, out, first, stop, unit, 1, true)
                           : gather_elements(ix, in, out, first, stop, unit, 1, false);
    }
    return skipped;
}

WH_INLINE bool gather_rows(const plan *p, const char *in, char *out, int64_t first, int64_t end)
{
    const indexing ix = p->ix;
    const int64_t unit = p->unit;
    const int64_t pitch = p->pitch;
    const int64_t ahead = p->ahead;
    const bool streamed = p->streamed;
    const int64_t fetched =
        ahead ? wh_min64(unit + (unit % LINE ? LINE / 2 : 0), FETCHED_BYTES) : 0;
    bool skipped = false;
    for (int64_t i = first; i < end; i++, out += unit) {
        uint64_t at = position(&ix, i);
        if (at >= (uint64_t)ix.size) {
            skipped = true;
            continue;
        }
        uint64_t coming = i + ahead < ix.count ? position(&ix, i + ahead) : at;
        const char *next = in + (int64_t)(coming < (uint64_t)ix.size ? coming : at) * pitch;
        if (streamed) {
            stream_bytes(out, in + (int64_t)at * pitch, unit, next);
        } else {
            fetch_far(next, fetched);
            copy_bytes(out, in + (int64_t)at * pitch, unit);
        }
    }
    return skipped;
}

/* Blocks with so few indices that a loop for each would cost more than its reads. */
WH_INLINE bool gather_across(const plan *p, char *out, int64_t begin, int64_t end,
                             const int64_t unit)
{
    const indexing ix = p->ix;
    const char *in = p->in + begin / ix.count * ix.size * unit;
    bool skipped = false;
    for (int64_t i = begin, j = begin % ix.count; i < end; i++, out += unit) {
        uint64_t at = position(&ix, ix.along ? i : j);
        if (__builtin_expect(at < (uint64_t)ix.size, 1))
            memcpy(out, in + (int64_t)at * unit, (size_t)unit);
        else
            skipped = true;
        if (++j == ix.count) {
            j = 0;
            in += ix.size * unit;
        }
    }
    return skipped;
}

/* One index for each block. A short loop keeps more of its scattered reads under way. */
WH_INLINE bool gather_one_each(const plan *p, char *out, int64_t begin, int64_t end,
                               const int64_t unit)
{
    const indexing ix = p->ix;
    const int64_t *index = ix.index;
    const char *in = p->in + begin * ix.size * unit;
    for (int64_t i = begin; i < end; i++, in += ix.size * unit, out += unit) {
        uint64_t at = (uint64_t)index[i];
        if (__builtin_expect(at >= (uint64_t)ix.size, 0) &&
            (at += (uint64_t)ix.wrap) >= (uint64_t)ix.wrap)
            return true;
        memcpy(out, in + (int64_t)at * unit, (size_t)unit);
    }
    return false;
}

/* Items [begin, end) of [outer, count]. `unit` is a constant, or 0 for rows of any other size. */
WH_INLINE bool gather_blocks(const plan *p, char *out, int64_t begin, int64_t end,
                             const int64_t unit)
{
    const int64_t count = p->ix.count;
    const int64_t item = p->lanes * p->unit;
    if (unit && p->lanes == 1 && count == 1 && p->ix.along && p->ix.wide)
        return gather_one_each(p, out, begin, end, unit);
    if (unit && p->lanes == 1 && count < FEW)
        return gather_across(p, out, begin, end, unit);
    bool skipped = false;
    for (int64_t o = begin / count, stop = 0; begin < end; o++, begin = stop) {
        const int64_t shift = p->ix.along ? 0 : o * count;
        const char *in = p->in + o * p->ix.size * item;
        stop = wh_min64(end, (o + 1) * count);
        skipped |= unit ? gather_sized(p, in, out, (begin - shift) * p->lanes,
                                       (stop - shift) * p->lanes, unit)
                        : gather_rows(p, in, out, begin - shift, stop - shift);
        out += (stop - begin) * item;
    }
    return skipped;
}

static bool gather_items(const plan *p, char *out, int64_t begin, int64_t end)
{
    switch (p->pitch == p->unit ? p->unit : 0) {
    case 1:
        return gather_blocks(p, out, begin, end, 1);
    case 2:
        return gather_blocks(p, out, begin, end, 2);
    case 4:
        return gather_blocks(p, out, begin, end, 4);
    case 8:
        return gather_blocks(p, out, begin, end, 8);
    case 16:
        return gather_blocks(p, out, begin, end, 16);
    default:
        return gather_blocks(p, out, begin, end, 0);
    }
}

static void gather_range(void *args, int64_t begin, int64_t end)
{
    plan *p = args;
    _Alignas(LINE) char tile[SMALL_TILE];
    const int64_t item = p->lanes * p->unit;
    int64_t length = p->staged ? SMALL_TILE / item : end - begin;
    if (p->staged && p->share && length > p->ix.count)
        length -= length % p->ix.count;
    for (; begin < end; begin += length) {
        length = wh_min64(length, end - begin);
        char *out = p->out + begin * item;
        if (gather_items(p, p->staged ? tile : out, begin, begin + length))
            p->skipped = true;
        if (p->staged)
            stream_bytes(out, tile, length * item, tile);
    }
    if (p->staged || p->streamed)
        end_streaming();
}

wh_status K(gather)(const wh_call *call)
{
    plan p = {.ix = indexing_of(call), .in = wh_data(call->in[0]), .out = wh_data(call->out[0])};
    const indexing *ix = &p.ix;
    if (wh_elements(call->out[0]) == 0)
        return check_indices(call, ix);
    p.lanes = ix->along ? ix->inner : 1;
    p.unit = (ix->along ? 1 : ix->inner) * (int64_t)wh_dtype_size(call->in[0]->dtype);
    p.pitch =
        wh_is_contiguous(call->in[0]) ? p.unit : call->in[0]->strides[0] * (p.unit / ix->inner);
    const int64_t item = p.lanes * p.unit;
    const int64_t block = ix->size * item;
    if (ix->outer * block > CACHED_BYTES) {
        p.ahead = wh_min64(wh_ceil_div(FAR_AHEAD, p.unit), RUN);
        /* Prefetching a whole block pays if the reads cover most of it. */
        if (block < CACHED_BYTES / 8 && ix->count * LINE >= block)
            p.share = wh_ceil_div(block * RUN, ix->count * LINE) * LINE;
    }
    if (ix->outer * ix->count * item > STREAMED_BYTES) {
        p.streamed = can_stream(p.out, p.unit, p.unit);
        p.staged =
            !p.streamed && item <= SMALL_TILE && (!p.share || ix->count * item <= SMALL_TILE);
    }
    wh_parallel_for(ix->outer * ix->count, wh_grain(ix->inner + 3), gather_range, &p);
    return p.skipped ? report_skipped(call, ix) : WH_OK;
}
