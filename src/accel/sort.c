#include "accel/job.h"

/* Merges each run of `line` keys, stably. `*order` gets each key's original position in its line
 * or, if given, is permuted with the keys. Both are replaced, and may be overwritten. */
static wh_status sort_lines(const wh_device *device, int64_t line, wh_tensor **keys,
                            wh_tensor **order)
{
    int64_t total = wh_elements(*keys);
    wh_tensor *spare[] = {NULL, NULL};
    wh_merge_arguments m = {.line = wh_divisor_of(line), .total = total};
    do {
        for (int i = 0; i < 2; i++)
            if (!spare[i] && !(spare[i] = wh_scratch_on(device, WH_INT64, total)))
                return wh_failure();
        m.fan = m.run == 0 ? 4 : 2;
        m.has_order = *order != NULL;
        WH_TRY(WH_RUN(device, WH_VARIANT(merge, WH_AUTO, 1), total,
                      WH_BUFFERS(2, spare[0], spare[1], *keys, *order), m));
        wh_tensor *read[] = {*keys, *order};
        *keys = spare[0];
        *order = spare[1];
        memcpy(spare, read, sizeof spare);
        m.run += m.fan;
    } while (m.run < wh_bits_below(line));
    return WH_OK;
}

wh_status wh_sort_index(const wh_device *device, int64_t limit, wh_tensor **keys, wh_tensor **order)
{
    enum { DIGIT_BITS = 8, LEAST_TILES = 8, MOST_GROUPS = 512 };
    const wh_dtype dtype = (*keys)->dtype;
    wh_radix_arguments r = {.total = wh_elements(*keys), .wide = dtype == WH_INT64};
    r.share =
        WH_GROUP * wh_max64(LEAST_TILES, wh_ceil_div(r.total, (int64_t)WH_GROUP * MOST_GROUPS));
    r.groups = wh_ceil_div(r.total, r.share);
    wh_tensor *counts = wh_scratch_on(device, WH_INT32, r.groups * WH_GROUP);
    wh_tensor *made[2][2] = {{NULL}};
    *order = NULL;
    do {
        wh_tensor **to = made[r.shift / DIGIT_BITS % 2];
        for (int i = 0; i < 2; i++)
            if (!counts || (!to[i] && !(to[i] = wh_scratch_on(device, dtype, r.total))))
                return wh_failure();
        r.has_order = *order != NULL;
        for (r.places = r.groups == 1; r.places < 2; r.places++) {
            r.counts = !r.places || r.groups == 1;
            WH_TRY(WH_RUN(device, WH_VARIANT(radix, WH_AUTO, 1), r.groups * WH_GROUP,
                          WH_BUFFERS(3, to[0], to[1], counts, *keys, *order), r));
        }
        *keys = to[0];
        *order = to[1];
        r.shift += DIGIT_BITS;
    } while (r.shift < wh_bits_below(limit));
    return WH_OK;
}

/* Rows are sorted by each column in turn, from the last. */
wh_status wh_accel_argsort(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *out = call->out[0];
    wh_key_arguments k = {.total = wh_elements(out),
                          .step = call->attr[1] ? x->shape[1] : 1,
                          .descending = call->attr[0] != 0};
    wh_tensor *keys = wh_scratch_on(call->place, WH_INT64, k.total);
    wh_tensor *order = NULL;
    if (!keys || k.total == 0)
        return keys ? WH_OK : wh_failure();
    if (k.step == 0) {
        wh_generate_arguments g = {
            .count = k.total, .b = {1, 0}, .what = WH_ARANGE, .dtype = WH_INT64};
        return WH_RUN(call->place, WH_VARIANT(generate, WH_INT64, 1), k.total, WH_BUFFERS(1, out),
                      g);
    }
    for (k.first = k.step - 1; k.first >= 0; k.first--) {
        wh_scope scope = wh_scope_begin();
        k.has_order = order != NULL;
        wh_status status = WH_RUN(call->place, WH_VARIANT(keys, x->dtype, 1), k.total,
                                  WH_BUFFERS(1, keys, x, order), k);
        status = status ? status
                        : sort_lines(call->place, wh_size(out, -1), &(wh_tensor *){keys}, &order);
        if (status == WH_OK) {
            wh_tensor_set_shape(order, WH_INT64, out->rank, out->shape);
            wh_set_contiguous_strides(order);
            status = order == out ? WH_OK : wh_copy_on(call->place, out, order);
        }
        WH_TRY(wh_leave(scope, status));
        order = call->out[0];
    }
    return WH_OK;
}
