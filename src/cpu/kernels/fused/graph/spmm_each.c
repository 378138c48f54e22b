/* One sparse matrix times each of a batch of dense ones, which need no copy side by side. */
#include "cpu/cpu.h"
#include "cpu/kernels/kernels.h"

static wh_tensor matrix_at(const wh_tensor *batch, int64_t i)
{
    const int64_t rows = wh_size(batch, -2);
    const int64_t width = wh_size(batch, -1);
    return (wh_tensor){.dtype = batch->dtype,
                       .rank = 2,
                       .storage = batch->storage,
                       .offset = batch->offset + i * rows * width,
                       .shape = {rows, width},
                       .strides = {width, 1}};
}

wh_status K(spmm_each)(const wh_call *call)
{
    for (int64_t i = 0; i < wh_extent(call->out[0], 0, call->out[0]->rank - 2); i++) {
        wh_tensor x = matrix_at(call->in[2], i);
        wh_tensor y = matrix_at(call->out[0], i);
        wh_call one = *call;
        one.in = (wh_tensor *[]){call->in[0], call->in[1], &x};
        one.out = (wh_tensor *[]){&y};
        WH_TRY(wh_cpu_device()->kernels[WH_KERNEL_spmm](&one));
    }
    return WH_OK;
}
