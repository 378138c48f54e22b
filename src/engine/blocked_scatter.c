#include "engine/blocked_scatter.h"

enum { CPU_BLOCK_ELEMENTS = 1 << 16, DEVICE_BLOCK_ELEMENTS = 1 << 27 };

wh_status wh_begin_blocks(wh_blocked_scatter *s, const wh_device *place, wh_tensor *out,
                          const wh_tensor *index, int64_t width, bool sums)
{
    const bool remote = wh_is_accelerator(place);
    const int64_t length = wh_ceil_div(remote ? DEVICE_BLOCK_ELEMENTS : CPU_BLOCK_ELEMENTS, width);
    const bool is_long = sums && wh_sums_in_single(out->dtype) && index->shape[0] > length;
    *s = (wh_blocked_scatter){length, is_long && remote, out, .hubs = {.count = 0}};
    if (!is_long || remote)
        return WH_OK;
    WH_TRY(wh_fetch(index));
    wh_hub_index edges = {.data = wh_data(index),
                          .wide = index->dtype == WH_INT64,
                          .blocks = 1,
                          .count = index->shape[0],
                          .lanes = 1,
                          .size = out->shape[0]};
    return wh_hubs_plan(&s->hubs, &edges, 1,
                        wh_extent(out, 1, out->rank) * (out->dtype == WH_COMPLEX64 ? 2 : 1));
}

static float *row_of(const wh_blocked_scatter *s, const wh_spill *spill)
{
    return (float *)wh_data(s->out) + spill->place * s->hubs.width;
}

wh_status wh_end_block(wh_blocked_scatter *s, int64_t end)
{
    WH_TRY(s->hubs.count ? wh_fetch(s->out) : WH_OK);
    for (; s->spilled < s->hubs.count && s->hubs.spills[s->spilled].after <= end; s->spilled++) {
        const wh_spill *spill = &s->hubs.spills[s->spilled];
        wh_hub_spill(&s->hubs, 0, spill->hub, row_of(s, spill));
    }
    return WH_OK;
}

wh_status wh_end_blocks(wh_blocked_scatter *s, wh_status status)
{
    for (int64_t i = 0; status == WH_OK && i < s->hubs.count; i++)
        if (s->hubs.spills[i].is_first)
            wh_hub_restore(&s->hubs, 0, s->hubs.spills[i].hub, row_of(s, &s->hubs.spills[i]));
    wh_hubs_free(&s->hubs);
    return status;
}
