#include "accel/sparse.h"

#include "accel/pattern_plan.h"

enum { SDDMM_LANES = 8 };

static wh_status check_width(int64_t width)
{
    return width < 1 << 28
               ? WH_OK
               : wh_fail(WH_ERR_UNSUPPORTED,
                         "a device takes dense rows of under 2^28 elements, not %" PRId64, width);
}

/* A chunk is long enough to be worth a team, and short enough that the teams fill the device. */
static int chunk_bits(int64_t nnz, int64_t columns)
{
    const int64_t work = (nnz >> 14) * wh_ceil_div(columns, WH_TEAM);
    return wh_bits_below(wh_min64(256, wh_max64(32, work)));
}

wh_status wh_sum_rows(const wh_device *device, const wh_tensor *out, const wh_row_sums *sums)
{
    enum { MOST_CHUNKS = 1 << 15 };
    const wh_pattern_plan *plan = wh_rows_on(device, sums->pattern, sums->transposed);
    const int64_t nnz = sums->pattern->nnz;
    const int64_t heads = wh_extent(sums->values, 1, sums->values->rank);
    const int64_t width = wh_size(sums->dense, -1);
    WH_TRY(plan ? check_width(heads * width) : wh_failure());
    const int vector = wh_vector_length(
        out->dtype, width, WH_BUFFERS(0, out, sums->dense, sums->own, sums->weight, sums->addend));
    const int64_t columns = heads * width / vector;
    wh_spmm_arguments s = {.width = wh_divisor_of(width / vector),
                           .rows = plan->rows->shape[0] - 1,
                           .heads = heads,
                           .addend_rows =
                               sums->addend ? wh_elements(sums->addend) / (heads * width) : 0,
                           .slope = wh_bits_of_real(sums->slope, out->dtype),
                           .chunk = chunk_bits(nnz, columns),
                           .message = sums->message,
                           .transposed = sums->transposed,
                           .has_order = plan->order != NULL,
                           .has_shift = sums->shift != NULL,
                           .has_weight = sums->weight != NULL};
    s.chunks = nnz >> s.chunk;
    const int levels = (s.chunks > 1) + (s.chunks > MOST_CHUNKS);
    const int64_t partials = s.chunks + (levels > 1 ? s.chunks / WH_FAN : 0);
    wh_tensor *partial =
        levels ? wh_scratch_on(device, out->dtype, partials * heads * width) : NULL;
    if (levels && !partial)
        return wh_failure();
    for (; s.levels <= levels; s.levels++) {
        s.span = s.levels < levels ? s.chunk + s.levels * WH_FAN_BITS : 0;
        s.items = s.span ? nnz >> s.span : s.rows;
        s.team = wh_team_for(columns, WH_TEAM, wh_min64(nnz / s.items, (int64_t)1 << s.chunk));
        s.groups = wh_ceil_div(s.items << (s.team.lanes + s.team.ways), WH_GROUP);
        const int64_t tiles = wh_ceil_div(columns, (int64_t)1 << s.team.lanes);
        WH_TRY(WH_RUN(device, WH_VARIANT(spmm, out->dtype, vector), tiles * s.groups * WH_GROUP,
                      WH_BUFFERS(2, out, partial, plan->rows, plan->cols, plan->order, sums->values,
                                 sums->dense, sums->own, sums->shift, sums->weight, sums->addend),
                      s));
    }
    return WH_OK;
}

wh_status wh_accel_spmm(const wh_call *call)
{
    const wh_row_sums sums = {.pattern = call->in[0]->pattern,
                              .transposed = call->attr[0],
                              .values = call->in[1],
                              .dense = call->in[2]};
    return wh_elements(call->out[0]) ? wh_sum_rows(call->place, call->out[0], &sums) : WH_OK;
}

wh_status wh_accel_sddmm(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    if (wh_elements(out) == 0)
        return WH_OK;
    const wh_pattern_plan *plan = wh_entries_on(call->place, call->in[0]->pattern);
    int64_t heads = wh_extent(out, 1, out->rank);
    int64_t width = wh_size(call->in[2], -1);
    WH_TRY(plan ? check_width(heads * width) : wh_failure());
    int vector = wh_vector_length(out->dtype, width, WH_BUFFERS(0, call->in[1], call->in[2]));
    int64_t teams = wh_ceil_div(out->shape[0], WH_EACH) * heads;
    wh_sddmm_arguments s = {wh_team_for(width / vector, vector > 1 ? SDDMM_LANES : WH_TEAM, 0),
                            wh_divisor_of(heads), out->shape[0]};
    return WH_RUN(call->place, WH_VARIANT(sddmm, out->dtype, vector), teams << s.team.lanes,
                  WH_BUFFERS(1, out, plan->rows, plan->cols, call->in[1], call->in[2]), s);
}

/* The two value operands belong to the other two patterns: first the walked, then the searched. */
wh_status wh_accel_spgemm(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    wh_tensor *const *patterns = call->in + 2;
    int target = (int)call->attr[0];
    const wh_pattern_plan *own = wh_entries_on(call->place, patterns[target]->pattern);
    const wh_pattern_plan *walked =
        own ? wh_rows_on(call->place, patterns[target == 0]->pattern, target == 1) : NULL;
    const wh_pattern_plan *sought =
        walked ? wh_rows_on(call->place, patterns[target == 2 ? 1 : 2]->pattern, false) : NULL;
    if (!sought)
        return wh_failure();
    wh_spgemm_arguments s = {wh_elements(out), target, walked->order != NULL};
    return WH_RUN(call->place, WH_VARIANT(spgemm, out->dtype, 1), s.count,
                  WH_BUFFERS(1, out, own->rows, own->cols, walked->rows, walked->cols,
                             walked->order, call->in[0], sought->rows, sought->cols, call->in[1]),
                  s);
}
