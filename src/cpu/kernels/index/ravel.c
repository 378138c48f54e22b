/* Points as row-major offsets, checked. */
#include "cpu/kernels/kernels.h"

typedef struct {
    const void *points;
    const int64_t *sizes;
    int64_t *offsets;
    int64_t axes;
    bool wide;
    atomic_bool outside;
} plan;

WH_INLINE bool ravel_points(const plan *p, int64_t begin, int64_t end, const int64_t axes,
                            const bool wide)
{
    const void *points = p->points;
    const int64_t *sizes = p->sizes;
    int64_t *restrict offsets = p->offsets;
    int outside = 0;
    for (int64_t i = begin; i < end; i++) {
        uint64_t offset = 0;
        for (int64_t d = 0; d < axes; d++) {
            int64_t at = wh_index_at(points, wide, i * axes + d);
            at += at < 0 ? sizes[d] : 0;
            outside |= (uint64_t)at >= (uint64_t)sizes[d];
            offset = offset * (uint64_t)sizes[d] + (uint64_t)at;
        }
        offsets[i] = (int64_t)offset;
    }
    return outside;
}

static void ravel_range(void *args, int64_t begin, int64_t end)
{
    plan *p = args;
    if (p->wide && p->axes == 1   ? ravel_points(p, begin, end, 1, true)
        : p->wide && p->axes == 2 ? ravel_points(p, begin, end, 2, true)
                                  : ravel_points(p, begin, end, p->axes, p->wide))
        p->outside = true;
}

wh_status K(ravel)(const wh_call *call)
{
    const wh_tensor *index = call->in[1];
    const int64_t count = wh_elements(call->out[0]);
    plan p = {wh_data(index), call->in[0]->shape + call->attr[0], wh_data(call->out[0]),
              index->shape[index->rank - 1], .wide = index->dtype == WH_INT64};
    wh_parallel_for(count, wh_grain(p.axes), ravel_range, &p);
    for (int64_t i = 0; p.outside && i < count * p.axes; i++) {
        int64_t at = wh_index_at(p.points, p.wide, i);
        int64_t d = i % p.axes;
        if (at < -p.sizes[d] || at >= p.sizes[d])
            return wh_fail_index(at, call->attr[0] + d, p.sizes[d]);
    }
    return p.outside
               ? wh_fail(WH_ERR_INDEX, "index was out of range, and changed while it was read")
               : WH_OK;
}
