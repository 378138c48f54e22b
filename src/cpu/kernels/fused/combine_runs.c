/* The sum, the largest or the smallest of each run of 1-D real values; or the sums of one integer
 * that is repeated. The operands are those of the primitive `run_sums`. The runs' bounds are
 * clamped, since a saved program may give any. */
#include "cpu/kernels/kernels.h"

#include <math.h>

typedef struct {
    const void *in;
    void *out;
    const int64_t *first;
    int64_t count, runs;
    wh_combiner how;
} plan;

static inline int64_t start_of(const plan *p, int64_t run)
{
    return run < p->runs ? wh_min64(wh_max64(p->first[run], 0), p->count) : p->count;
}

#define TEMPLATE "cpu/kernels/fused/combine_runs.inc"
#include "cpu/kernels/each_dtype.inc"

wh_status K(combine_runs)(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    plan p = {wh_data(x),  wh_data(call->out[0]), wh_data(call->in[2]),
              x->shape[0], call->in[2]->shape[0], (wh_combiner)call->variant};
    if (x->dtype == WH_INT64) {
        uint64_t term = p.count ? *(const uint64_t *)p.in : 0;
        for (int64_t run = 0; run < p.runs; run++)
            ((uint64_t *)p.out)[run] = term * (uint64_t)(start_of(&p, run + 1) - start_of(&p, run));
        return WH_OK;
    }
    wh_parallel_for(p.runs, wh_grain(p.count / (4 * p.runs + 1) + 8),
                    x->dtype == WH_FLOAT32 ? runs_f32 : runs_f64, &p);
    return WH_OK;
}
