/* The number of segments, after checking that the ids are sorted. */
#include "ops/ops.h"
#include "tensor/fused.h"

static wh_status infer_segment_count(wh_call *call)
{
    call->out[0]->dtype = WH_INT64;
    return wh_need_index(call->in[0], 1, "segment_ids");
}

/* One more than the last id; 0 if there are none, or they are negative or unsorted. */
static wh_tensor *compose_count_if_sorted(const wh_call *call)
{
    wh_tensor *ids = call->in[0];
    wh_tensor *invalid = wh_logical_or(
        wh_any(wh_less_than(wh_narrow(ids, 0, 1, INT64_MAX), wh_narrow(ids, 0, 0, -1)), 0, NULL,
               false),
        wh_any(wh_less_than(wh_narrow(ids, 0, 0, 1), wh_scalar_int(0)), 0, NULL, false));
    wh_tensor *count =
        wh_sum(wh_add(wh_as_dtype(wh_narrow(ids, 0, -1, INT64_MAX), WH_INT64), wh_scalar_int(1)), 0,
               NULL, false);
    return WH_MAP(where, invalid, wh_scalar_int(0), count);
}

WH_PRIVATE_PRIMITIVE(count_if_sorted, .inputs = 1, .infer = infer_segment_count,
                     .kernel = WH_KERNEL_count_segments, .compose = compose_count_if_sorted);

/* The ids are copied to the host only to report the one that is wrong. */
static wh_tensor *compose_segment_count(const wh_call *call)
{
    wh_tensor *ids = call->in[0];
    wh_tensor *count = WH_MAP(count_if_sorted, ids);
    if (!count || wh_fetch(count))
        return NULL;
    if (wh_first_int(count) > 0)
        return count;
    if (wh_fetch(ids))
        return NULL;
    const void *data = wh_data(ids);
    int64_t last = 0;
    for (int64_t i = 0; i < ids->shape[0]; i++) {
        int64_t id = wh_index_at(data, ids->dtype == WH_INT64, i);
        if (id < last || id == INT64_MAX)
            return wh_fail_null(
                WH_ERR_VALUE,
                "segment_ids must rise from 0 or more, but element %" PRId64 " is %" PRId64, i, id);
        last = id;
    }
    return wh_as_dtype(wh_scalar_int(0), WH_INT64);
}

/* Saved: `segment_count` | ids | | the last id plus one, after checking their order */
WH_PRIMITIVE(segment_count, .inputs = 1, .infer = infer_segment_count,
             .compose = compose_segment_count);
