/* Complex numbers from their parts, which have one shape. */
#include "cpu/kernels/kernels.h"

WH_INLINE void interleave(const wh_call *call, int64_t begin, int64_t end, const int64_t size)
{
    const char *real = wh_data(call->in[0]);
    const char *imag = wh_data(call->in[1]);
    char *restrict out = wh_data(call->out[0]);
    for (int64_t i = begin; i < end; i++) {
        memcpy(out + 2 * i * size, real + i * size, (size_t)size);
        memcpy(out + (2 * i + 1) * size, imag + i * size, (size_t)size);
    }
}

static void interleave_range(void *args, int64_t begin, int64_t end)
{
    const wh_call *call = args;
    if (call->in[0]->dtype == WH_FLOAT32)
        interleave(call, begin, end, sizeof(float));
    else
        interleave(call, begin, end, sizeof(double));
}

wh_status K(interleave)(const wh_call *call)
{
    wh_parallel_for(wh_elements(call->out[0]), WH_GRAIN, interleave_range, (void *)call);
    return WH_OK;
}
