/* What gather and scatter share: an operand seen as [outer, size, inner], and `count` indices
 * into its middle, for each element of outer and inner if `along`. */
#ifndef WH_CPU_INDEXING_H
#define WH_CPU_INDEXING_H

#include "cpu/kernels/kernels.h"

typedef struct {
    const void *index;
    bool wide, along;
    int64_t outer, size, inner, count;
    int64_t wrap; /* added to a negative index */
} indexing;

static inline indexing indexing_of(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *index = call->in[1];
    int64_t axis = call->attr[WH_ATTR_AXIS];
    indexing ix = {.index = wh_data(index),
                   .wide = index->dtype == WH_INT64,
                   .along = call->attr[WH_ATTR_ALONG]};
    ix.outer = wh_extent(x, 0, axis);
    ix.size = x->shape[axis];
    ix.inner = wh_extent(x, axis + 1, x->rank);
    ix.count = ix.along ? index->shape[axis] : wh_elements(index);
    ix.wrap = call->attr[WH_ATTR_WRAP] ? ix.size : 0;
    return ix;
}

/* Index number `i`, wrapped. As unsigned, it is in range if it is below `size`. */
WH_INLINE uint64_t position(const indexing *ix, int64_t i)
{
    int64_t value = wh_index_at(ix->index, ix->wide, i);
    return (uint64_t)(value + (value < 0 ? ix->wrap : 0));
}

bool K(never_falls)(const void *index, bool wide, int64_t count);

/* Reports the first index that is out of range, if one is. */
static inline wh_status check_indices(const wh_call *call, const indexing *ix)
{
    for (int64_t i = 0, count = wh_elements(call->in[1]); i < count; i++)
        if (position(ix, i) >= (uint64_t)ix->size)
            return wh_fail_index(wh_index_at(ix->index, ix->wide, i), call->attr[WH_ATTR_AXIS],
                                 ix->size);
    return WH_OK;
}

/* The status after a kernel has skipped an index. */
static inline wh_status report_skipped(const wh_call *call, const indexing *ix)
{
    WH_TRY(check_indices(call, ix));
    return wh_fail(WH_ERR_INDEX, "index was out of range, and changed while it was read");
}

#endif
