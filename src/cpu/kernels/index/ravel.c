/* Points as row-major offsets, checked. */
#include "cpu/kernels/kernels.h"

wh_status K(ravel)(const wh_call *call)
{
    const wh_tensor *index = call->in[1];
    const int64_t *sizes = call->in[0]->shape + call->attr[0];
    int64_t k = index->shape[index->rank - 1];
    const void *points = wh_data(index);
    int64_t *offsets = wh_data(call->out[0]);
    for (int64_t i = 0, count = wh_elements(call->out[0]); i < count; i++) {
        offsets[i] = 0;
        for (int64_t d = 0; d < k; d++) {
            int64_t at = wh_index_at(points, index->dtype == WH_INT64, i * k + d);
            if (at < -sizes[d] || at >= sizes[d])
                return wh_fail_index(at, call->attr[0] + d, sizes[d]);
            offsets[i] = offsets[i] * sizes[d] + (at < 0 ? at + sizes[d] : at);
        }
    }
    return WH_OK;
}
