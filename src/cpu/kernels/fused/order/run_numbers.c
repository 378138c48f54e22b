/* For each position, how many of the rising `ends` are not above it. A block marks the ends that
 * fall in it, and carries each mark forward. */
#include "cpu/kernels/kernels.h"

enum { BLOCK = 2048 };

static void number_blocks(void *args, int64_t begin, int64_t end)
{
    const wh_call *call = args;
    const int64_t *ends = wh_data(call->in[0]);
    const int64_t runs = call->in[0]->shape[0];
    for (int64_t first = begin; first < end; first += BLOCK) {
        int64_t *out = (int64_t *)wh_data(call->out[0]) + first;
        int64_t count = wh_min64(BLOCK, end - first);
        int64_t ended = 0;
        for (int64_t above = runs; ended < above;) {
            int64_t middle = (ended + above) / 2;
            if (ends[middle] < first)
                ended = middle + 1;
            else
                above = middle;
        }
        memset(out, 0, (size_t)count * sizeof *out);
        for (int64_t run = ended; run < runs && ends[run] >= first && ends[run] - first < count;
             run++)
            out[ends[run] - first] = run + 1;
        for (int64_t i = 0; i < count; i++)
            out[i] = ended = wh_max64(ended, out[i]);
    }
}

wh_status K(run_numbers)(const wh_call *call)
{
    wh_parallel_for(call->out[0]->shape[0], WH_GRAIN, number_blocks, (void *)call);
    return WH_OK;
}
