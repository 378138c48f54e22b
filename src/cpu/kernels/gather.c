#include "cpu/kernels/indexing.h"

typedef struct {
    indexing ix;
    const char *in;
    char *out;
    int64_t unit; /* the bytes that one index moves */
    atomic_bool skipped;
} plan;

/* Items number [outer, count]. */
WH_INLINE void gather_units(plan *p, int64_t begin, int64_t end, const int64_t unit)
{
    const indexing ix = p->ix;
    int64_t lanes = ix.along ? ix.inner : 1;
    char *out = p->out + begin * lanes * unit;
    bool skipped = false;
    for (int64_t o = begin / ix.count; begin < end; o++) {
        const char *in = p->in + o * ix.size * lanes * unit;
        int64_t stop = wh_min64(end, (o + 1) * ix.count);
        int64_t shift = ix.along ? 0 : o * ix.count;
        for (int64_t i = (begin - shift) * lanes, lane = 0; i < (stop - shift) * lanes;
             i++, out += unit) {
            uint64_t at = position(&ix, i);
            if (__builtin_expect(at < (uint64_t)ix.size, 1))
                memcpy(out, in + ((int64_t)at * lanes + lane) * unit, (size_t)unit);
            else
                skipped = true;
            lane = lane + 1 < lanes ? lane + 1 : 0;
        }
        begin = stop;
    }
    if (skipped)
        p->skipped = true;
}

static void gather_range(void *args, int64_t begin, int64_t end)
{
    plan *p = args;
    if (p->unit == 4)
        gather_units(p, begin, end, 4);
    else if (p->unit == 8)
        gather_units(p, begin, end, 8);
    else if (p->unit == 2)
        gather_units(p, begin, end, 2);
    else if (p->unit == 1)
        gather_units(p, begin, end, 1);
    else
        gather_units(p, begin, end, p->unit);
}

wh_status K(gather)(const wh_call *call)
{
    plan p = {.ix = indexing_of(call), .in = wh_data(call->in[0]), .out = wh_data(call->out[0])};
    if (wh_elements(call->out[0]) == 0)
        return check_indices(call, &p.ix);
    p.unit = (p.ix.along ? 1 : p.ix.inner) * (int64_t)wh_dtype_size(call->in[0]->dtype);
    wh_parallel_for(p.ix.outer * p.ix.count, wh_grain(p.ix.inner + 3), gather_range, &p);
    return p.skipped ? report_skipped(call, &p.ix) : WH_OK;
}
