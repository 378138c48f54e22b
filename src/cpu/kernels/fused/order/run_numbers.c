/* For each position, how many of the rising `ends` are not above it. */
#include "cpu/kernels/kernels.h"

enum { BLOCK = 2048, FEW_RUNS = BLOCK / 16 };

typedef struct {
    const int64_t *ends;
    int64_t runs;
    int64_t *out;
} plan;

static void fill_runs(const plan p, int64_t run, int64_t first, int64_t stop)
{
    for (; first < stop; run++)
        for (int64_t end = run < p.runs ? wh_min64(p.ends[run], stop) : stop; first < end; first++)
            p.out[first] = run;
}

/* Marks the ends and carries each mark forward, which spares short runs a branch each. */
static void mark_runs(const plan p, int64_t run, int64_t first, int64_t stop)
{
    memset(p.out + first, 0, (size_t)(stop - first) * sizeof *p.out);
    for (int64_t i = run; i < p.runs && p.ends[i] >= first && p.ends[i] < stop; i++)
        p.out[p.ends[i]] = i + 1;
    for (; first < stop; first++)
        p.out[first] = run = wh_max64(run, p.out[first]);
}

static void number_blocks(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    for (int64_t first = begin; first < end; first += BLOCK) {
        int64_t stop = wh_min64(first + BLOCK, end);
        int64_t run = 0;
        for (int64_t above = p->runs; run < above;) {
            int64_t middle = (run + above) / 2;
            if (p->ends[middle] < first)
                run = middle + 1;
            else
                above = middle;
        }
        if (run + FEW_RUNS >= p->runs || p->ends[run + FEW_RUNS] >= stop)
            fill_runs(*p, run, first, stop);
        else
            mark_runs(*p, run, first, stop);
    }
}

wh_status K(run_numbers)(const wh_call *call)
{
    plan p = {wh_data(call->in[0]), call->in[0]->shape[0], wh_data(call->out[0])};
    wh_parallel_for(call->out[0]->shape[0], WH_GRAIN, number_blocks, &p);
    return WH_OK;
}
