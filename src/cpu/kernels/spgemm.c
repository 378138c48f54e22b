/* The values of a sparse product, or of a factor's gradient. A task walks rows of A and C
 * together, and holds the row of C in a dense line. Rows of B are shared between rows, so the sum
 * into B runs on one thread. */
#include "core/alloc.h"
#include "core/pattern.h"
#include "cpu/kernels/kernels.h"

enum { CHUNKS_PER_PART = 32, AHEAD = 4 };

typedef struct {
    wh_rows a, b, c;
    void *values[3];
    void *lines; /* one for each part */
    int64_t parts, height, width;
    int target;
    _Atomic int64_t next_chunk;
} plan;

#define TEMPLATE "cpu/kernels/spgemm.inc"
#include "cpu/kernels/each_dtype.inc"

wh_status K(spgemm)(const wh_call *call)
{
    static wh_task *const multiply[WH_DTYPE_COUNT] = BY_DTYPE(multiply);
    const wh_tensor *out = call->out[0];
    const wh_tensor *c = call->in[4];
    plan p = {.height = c->shape[c->rank - 2],
              .width = c->shape[c->rank - 1],
              .target = (int)call->attr[0]};
    wh_rows *copies[] = {&p.a, &p.b, &p.c};
    for (int i = 0; i < 3; i++) {
        const wh_rows *rows = wh_pattern_rows(call->in[2 + i]->pattern, false);
        if (!rows)
            return wh_failure();
        *copies[i] = (wh_rows){
            .count = rows->count, .starts = rows->starts, .cols = rows->cols, .wide = rows->wide};
        p.values[i] = wh_data(i == p.target ? out : call->in[i - (i > p.target)]);
    }
    size_t size = wh_dtype_size(out->dtype);
    p.parts = p.target == 1 ? 1 : wh_workspace_parts(call->in[2]->entries, p.width);
    p.lines = wh_alloc(p.width, (size_t)p.parts * size);
    if (!p.lines)
        return WH_ERR_MEMORY;
    if (p.target == 1)
        memset(wh_data(out), 0, (size_t)wh_elements(out) * size);
    wh_parallel_for(p.parts, 1, multiply[out->dtype], &p);
    wh_free(p.lines);
    return WH_OK;
}
