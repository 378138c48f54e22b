/* One more than the last of a list of ids that rise from 0 or more; 0 for any other list. */
#include "cpu/kernels/index/indexing.h"

wh_status K(count_segments)(const wh_call *call)
{
    const void *ids = wh_data(call->in[0]);
    const bool wide = call->in[0]->dtype == WH_INT64;
    const int64_t count = call->in[0]->shape[0];
    bool valid = count > 0 && wh_index_at(ids, wide, 0) >= 0 && K(never_falls)(ids, wide, count);
    int64_t last = valid ? wh_index_at(ids, wide, count - 1) : -1;
    *(int64_t *)wh_data(call->out[0]) = last == INT64_MAX ? 0 : last + 1;
    return WH_OK;
}
