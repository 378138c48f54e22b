/* A convolution in which each filter reads one channel, so that there is no matrix to multiply. The
 * operands are x, the weight and y, and the variant is the number of the one to compute. Each tap
 * passes over a few images while they are in cache. */
#include "base/alloc.h"
#include "cpu/kernels/taps.h"

enum { X, WEIGHT, Y };

typedef struct {
    wh_windows w;
    block *blocks; /* for each tap */
    void *data[3];
    int64_t batch, channels, filters;
    int result;
} plan;

#define TEMPLATE "cpu/kernels/fused/depthwise.inc"
#include "cpu/kernels/each_dtype.inc"

wh_status K(depthwise)(const wh_call *call)
{
    wh_tensor *const *in = call->in;
    plan p = {.w = wh_windows_of(call, in[X], in[Y]),
              .batch = in[X]->shape[0],
              .channels = in[X]->shape[1],
              .filters = in[Y]->shape[1],
              .result = call->variant};
    for (int i = 0; i < 3; i++)
        p.data[i] = wh_data(i == p.result ? call->out[0] : in[i]);
    if (!(p.blocks = wh_alloc(p.w.taps, sizeof(block))))
        return WH_ERR_MEMORY;
    for (int64_t tap = 0; tap < p.w.taps; tap++)
        p.blocks[tap] = block_of(&p.w, tap);
    wh_parallel_for(p.channels, wh_grain(p.batch * p.w.windows / 4 * p.w.taps),
                    in[X]->dtype == WH_FLOAT32 ? channels_f32 : channels_f64, &p);
    wh_free(p.blocks);
    return WH_OK;
}
