/* A task owns a range of the output: it sets that range from the base, then reads all the
 * indices and applies, in order, the updates that fall in it. So there are no atomics, the last
 * write wins, and the thread count changes nothing. */
#include "core/alloc.h"
#include "cpu/kernels/indexing.h"
#include "cpu/walk.h"

typedef struct plan {
    indexing ix;
    wh_combiner how;
    bool (*scatter)(const struct plan *p, int64_t o, uint64_t low, uint64_t high);
    wh_walk base;
    const char *source;
    int64_t source_step; /* 0 for a uniform source */
    char *out;
    int64_t parts; /* of each block */
    atomic_bool skipped;
} plan;

#define TEMPLATE "cpu/kernels/scatter.inc"
#include "cpu/kernels/each_dtype.inc"

/* Replacing does no arithmetic, so it needs the two narrow sizes too. */
#define FN(name) WH_PASTE(name##_, T)
#define U unsigned
#define T uint8_t
#include "cpu/kernels/scatter.inc"
#undef T
#define T uint16_t
#include "cpu/kernels/scatter.inc"

static void scatter_range(void *args, int64_t begin, int64_t end)
{
    plan *p = args;
    int64_t slices = wh_ceil_div(p->ix.size, p->parts);
    for (int64_t item = begin; item < end; item++) {
        int64_t o = p->parts == 1 ? item : item / p->parts;
        int64_t low = wh_min64((item - o * p->parts) * slices, p->ix.size);
        int64_t high = wh_min64(low + slices, p->ix.size);
        int64_t first = (o * p->ix.size + low) * p->ix.inner;
        if (p->base.data != p->out)
            wh_walk_read(&p->base, first, (high - low) * p->ix.inner,
                         p->out + first * p->base.size);
        if (p->scatter(p, o, (uint64_t)low, (uint64_t)high))
            p->skipped = true;
    }
}

wh_status K(scatter)(const wh_call *call)
{
    typedef bool scatterer(const plan *, int64_t, uint64_t, uint64_t);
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
              .out = wh_data(out),
              .parts = 1};
    wh_walk_start(&p.base, call->in[0], out);
    if (wh_elements(out) == 0 || p.base.data == p.out)
        WH_TRY(check_indices(call, &p.ix));
    if (wh_elements(out) == 0)
        return WH_OK;
    p.scatter = p.how == WH_REPLACE ? by_size[p.base.size] : by_dtype[out->dtype];
    p.source_step = source->rank > 0 && wh_is_packed(source);

    /* Every part reads all the indices, which pays only if there is more to do than that. */
    int64_t cost = ((p.base.data == p.out ? 0 : p.ix.size) + p.ix.count) * p.ix.inner;
    if (cost > 4 * (int64_t)WH_GRAIN && cost > 8 * p.ix.count * (p.ix.along ? p.ix.inner : 1))
        p.parts = wh_ceil_div(wh_get_num_threads(), p.ix.outer);
    wh_parallel_for(p.ix.outer * p.parts, wh_grain(cost / p.parts), scatter_range, &p);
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
