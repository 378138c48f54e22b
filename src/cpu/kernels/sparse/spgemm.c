/* The values of a sparse product, or of a factor's gradient. A task walks rows of A and C together,
 * and holds the row of C in a dense workspace, its line. Rows of B are shared between rows, so the
 * sum into B runs on one thread. A single-precision sum that may be long is held in double. */
#include "base/alloc.h"
#include "cpu/kernels/kernels.h"
#include "cpu/long_rows.h"

enum { CHUNKS_PER_PART = 32, AHEAD = 4 };

typedef struct {
    wh_csr a, b, c;
    void *values[3];
    void *lines;  /* one for each part */
    void *totals; /* of long sums: a line for each part if the target is C, or all of B */
    int64_t parts, height, width;
    int target;
    bool plain, has_long_sums;
    _Atomic int64_t next_chunk;
} plan;

#define TEMPLATE "cpu/kernels/sparse/spgemm.inc"
#include "cpu/kernels/each_dtype.inc"

static wh_status find_long_column(plan *p)
{
    if (p->a.count <= WH_SHORT_SUM)
        return WH_OK;
    uint16_t *counts = wh_alloc_zero(p->b.count, sizeof *counts);
    if (!counts)
        return WH_ERR_MEMORY;
    int64_t k = 0;
    int64_t nnz = p->a.starts[p->a.count];
    while (k < nnz && ++counts[wh_index_at(p->a.cols, p->a.wide, k)] <= WH_SHORT_SUM)
        k++;
    p->has_long_sums = k < nnz;
    wh_free(counts);
    return WH_OK;
}

/* An entry of C has at most the terms of a row of A; one of A, of a row of B; and one of B, of a
 * column of A. */
static wh_status prepare_long_sums(plan *p, const wh_tensor *out)
{
    const wh_csr *rows = p->target == 2 ? &p->a : &p->b;
    if (p->target == 1)
        WH_TRY(find_long_column(p));
    else
        p->has_long_sums = wh_next_long_row(rows, 0, rows->count) < rows->count;
    if (!p->has_long_sums || p->target == 0)
        return WH_OK;
    size_t size = 2 * wh_dtype_size(out->dtype);
    p->totals = p->target == 1 ? wh_alloc_zero(wh_elements(out), size)
                               : wh_alloc(p->width, (size_t)p->parts * size);
    return p->totals ? WH_OK : WH_ERR_MEMORY;
}

wh_status K(spgemm)(const wh_call *call)
{
    static wh_task *const multiply[WH_DTYPE_COUNT] = BY_DTYPE(multiply);
    const wh_tensor *out = call->out[0];
    const wh_tensor *c = call->in[4];
    plan p = {.height = c->shape[c->rank - 2],
              .width = c->shape[c->rank - 1],
              .target = (int)call->attr[0]};
    wh_csr *copies[] = {&p.a, &p.b, &p.c};
    for (int i = 0; i < 3; i++) {
        const wh_csr *rows = wh_pattern_csr(call->in[2 + i]->pattern, false);
        if (!rows)
            return wh_failure();
        *copies[i] = (wh_csr){
            .count = rows->count, .starts = rows->starts, .cols = rows->cols, .wide = rows->wide};
        p.values[i] = wh_data(i == p.target ? out : call->in[i - (i > p.target)]);
    }
    size_t size = wh_dtype_size(out->dtype);
    p.plain = p.height == p.a.count && !p.a.wide && !p.b.wide && !p.c.wide;
    p.parts = p.target == 1 ? 1 : wh_workspace_parts(call->in[2]->nnz, p.width);
    WH_TRY(wh_sums_in_single(out->dtype) ? prepare_long_sums(&p, out) : WH_OK);
    p.lines = wh_alloc(p.width, (size_t)p.parts * size);
    if (!p.lines) {
        wh_free(p.totals);
        return WH_ERR_MEMORY;
    }
    if (p.target == 1)
        memset(wh_data(out), 0, (size_t)wh_elements(out) * size);
    wh_parallel_for(p.parts, 1, multiply[out->dtype], &p);
    wh_free(p.lines);
    wh_free(p.totals);
    return WH_OK;
}
