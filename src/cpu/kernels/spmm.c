/* Sparse times dense. A row belongs to one task and is summed in a fixed order, so the thread
 * count cannot change the result. Tasks are balanced by entries. The transposed product uses the
 * pattern's compressed columns, and so needs no atomics either. */
#include "core/alloc.h"
#include "core/pattern.h"
#include "cpu/kernels/kernels.h"

enum { MAX_VECTORS = 8, GROUP_ROWS = 16, CACHED_BYTES = 1 << 19 };

typedef struct plan {
    const wh_rows *rows;
    void (*multiply)(const struct plan *p, int64_t begin, int64_t end);
    const void *values, *dense;
    void *out;
    int64_t heads, width, work;
    bool prefetch;
} plan;

#define TEMPLATE "cpu/kernels/spmm.inc"
#include "cpu/kernels/each_dtype.inc"

static void multiply_range(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    p->multiply(p, wh_rows_split(p->rows, begin, p->work), wh_rows_split(p->rows, end, p->work));
}

wh_status K(spmm)(const wh_call *call)
{
    static void (*const multiply[WH_DTYPE_COUNT])(const plan *, int64_t, int64_t) = BY_DTYPE(rows);
    static wh_task *const reorder[WH_DTYPE_COUNT] = BY_DTYPE(reorder);
    const wh_tensor *values = call->in[1];
    const wh_tensor *dense = call->in[2];
    if (wh_elements(call->out[0]) == 0)
        return WH_OK;
    plan p = {
        .multiply = multiply[dense->dtype], .values = wh_data(values), .dense = wh_data(dense)};
    p.rows = wh_pattern_rows(call->in[0]->pattern, call->attr[0]);
    if (!p.rows)
        return wh_failure();
    int64_t entries = values->shape[0];
    int64_t size = (int64_t)wh_dtype_size(dense->dtype);
    p.heads = wh_extent(values, 1, values->rank);
    p.width = dense->shape[dense->rank - 1];
    p.prefetch = p.rows->scattered && wh_elements(dense) * size > CACHED_BYTES;

    void *ordered = NULL;
    if (p.rows->order) {
        p.out = ordered = wh_alloc(entries * p.heads, (size_t)size);
        if (!ordered)
            return WH_ERR_MEMORY;
        wh_parallel_for(entries, wh_grain(2 * p.heads), reorder[dense->dtype], &p);
        p.values = ordered;
    }
    p.out = wh_data(call->out[0]);
    p.work = entries + 2 * p.rows->count;
    wh_parallel_for(p.work, wh_grain(p.heads * (p.width / 4 + 4)), multiply_range, &p);
    wh_free(ordered);
    return WH_OK;
}
