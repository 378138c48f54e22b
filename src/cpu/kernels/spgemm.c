/* The values of a sparse product, or of a factor's gradient. A task walks rows of A and C
 * together, and finds C's entries through a table by column. Rows of B are shared between rows,
 * so the sum into B runs on one thread. */
#include "core/alloc.h"
#include "core/pattern.h"
#include "cpu/kernels/kernels.h"

typedef struct {
    const wh_rows *rows[3];
    void *values[3];
    const int64_t *b_cols, *c_cols;
    int64_t *slots;
    int64_t parts, width;
    int target;
} plan;

#define TEMPLATE "cpu/kernels/spgemm.inc"
#include "cpu/kernels/each_dtype.inc"

wh_status K(spgemm)(const wh_call *call)
{
    static wh_task *const multiply[WH_DTYPE_COUNT] = BY_DTYPE(multiply);
    const wh_tensor *out = call->out[0];
    int last = call->in[4]->rank - 1;
    plan p = {.b_cols = call->in[3]->pattern->axes[last],
              .c_cols = call->in[4]->pattern->axes[last],
              .width = call->in[4]->shape[last],
              .target = (int)call->attr[0]};
    for (int i = 0; i < 3; i++) {
        p.rows[i] = wh_pattern_rows(call->in[2 + i]->pattern, false);
        p.values[i] = wh_data(i == p.target ? out : call->in[i - (i > p.target)]);
        if (!p.rows[i])
            return wh_failure();
    }
    p.parts = p.target == 1 ? 1 : wh_workspace_parts(call->in[2]->entries, p.width);
    p.slots = wh_alloc(p.width, (size_t)p.parts * sizeof(int64_t));
    if (!p.slots)
        return WH_ERR_MEMORY;
    memset(wh_data(out), 0, (size_t)wh_elements(out) * wh_dtype_size(out->dtype));
    wh_parallel_for(p.parts, 1, multiply[out->dtype], &p);
    wh_free(p.slots);
    return WH_OK;
}
