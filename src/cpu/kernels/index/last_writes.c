/* Each block of the index is read backwards, marking the places that have been seen. Blocks are
 * shared among threads if their marks fit on the stack. */
#include "base/alloc.h"
#include "cpu/kernels/index/indexing.h"

enum { STACK_BYTES = 32 << 10 };

typedef struct {
    indexing ix;
    int64_t lanes;
    uint8_t *last;
    uint8_t *seen; /* NULL for the stack */
    atomic_bool skipped;
} plan;

static void mark_blocks(void *args, int64_t begin, int64_t end)
{
    plan *p = args;
    uint8_t own[STACK_BYTES];
    uint8_t *seen = p->seen ? p->seen : own;
    uint8_t *last = p->last;
    const indexing ix = p->ix;
    const int64_t lanes = p->lanes;
    const int64_t block = ix.count * lanes;
    for (int64_t o = begin; o < end; o++) {
        if (o > 0 || !p->seen)
            memset(seen, 0, (size_t)(ix.size * lanes));
        for (int64_t i = (o + 1) * block - 1, lane = 0; i >= o * block; i--) {
            uint64_t at = position(&ix, i);
            if (at >= (uint64_t)ix.size) {
                p->skipped = true;
                return;
            }
            lane = lane ? lane - 1 : lanes - 1;
            uint8_t *mark = seen + (int64_t)at * lanes + lane;
            last[i] = !*mark;
            *mark = 1;
        }
    }
}

wh_status K(last_writes)(const wh_call *call)
{
    plan p = {.ix = indexing_of(call), .last = wh_data(call->out[0])};
    if (wh_elements(call->out[0]) == 0)
        return WH_OK;
    p.lanes = p.ix.along ? p.ix.inner : 1;
    const int64_t blocks = p.ix.along ? p.ix.outer : 1;
    if (p.ix.size * p.lanes > STACK_BYTES && !(p.seen = wh_alloc_zero(p.ix.size * p.lanes, 1)))
        return WH_ERR_MEMORY;
    wh_parallel_for(blocks, p.seen ? blocks : wh_grain(2 * p.ix.count * p.lanes), mark_blocks, &p);
    wh_free(p.seen);
    return p.skipped ? report_skipped(call, &p.ix) : WH_OK;
}
