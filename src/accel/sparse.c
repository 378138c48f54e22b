#include "accel/job.h"
#include "accel/pattern_plan.h"

enum { SDDMM_LANES = 8 };

static wh_status check_width(int64_t width)
{
    return width < 1 << 28
               ? WH_OK
               : wh_fail(WH_ERR_UNSUPPORTED,
                         "a device takes dense rows of under 2^28 elements, not %" PRId64, width);
}

wh_status wh_accel_spmm(const wh_call *call)
{
    const wh_tensor *values = call->in[1];
    const wh_tensor *dense = call->in[2];
    const wh_tensor *out = call->out[0];
    if (wh_elements(out) == 0)
        return WH_OK;
    const wh_row_plan *plan = wh_row_plan_of(call->in[0]->pattern, call->attr[0]);
    int64_t heads = wh_extent(values, 1, values->rank);
    int64_t width = wh_size(dense, -1);
    WH_TRY(plan ? check_width(heads * width) : wh_failure());
    wh_tensor *partial =
        plan->partials ? wh_scratch_on(call->place, out->dtype, plan->partials * heads * width)
                       : NULL;
    if (plan->partials && !partial)
        return wh_failure();
    int vector = wh_vector_length(out->dtype, width, WH_BUFFERS(0, out, dense));
    int64_t columns = heads * width / vector;
    for (int pass = 0; pass < plan->passes; pass++) {
        wh_spmm_arguments s = {.team = wh_team_for(columns, WH_TEAM, plan->terms[pass]),
                               .width = wh_divisor_of(width / vector),
                               .first = plan->first[pass],
                               .items = plan->first[pass + 1] - plan->first[pass],
                               .heads = heads,
                               .has_order = pass == 0 && plan->order,
                               .plain = pass > 0};
        s.groups = wh_ceil_div(s.items << (s.team.lanes + s.team.ways), WH_GROUP);
        int64_t tiles = wh_ceil_div(columns, (int64_t)1 << s.team.lanes);
        WH_TRY(WH_RUN(call->place, WH_VARIANT(spmm, out->dtype, vector),
                      tiles * s.groups * WH_GROUP,
                      WH_BUFFERS(2, out, partial, plan->pieces, plan->cols, plan->order, values,
                                 pass ? partial : dense),
                      s));
    }
    return WH_OK;
}

wh_status wh_accel_sddmm(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    if (wh_elements(out) == 0)
        return WH_OK;
    const wh_entry_plan *plan = wh_entry_plan_of(call->in[0]->pattern);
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
    const wh_entry_plan *own = wh_entry_plan_of(patterns[target]->pattern);
    const wh_row_plan *walked =
        own ? wh_row_plan_of(patterns[target == 0]->pattern, target == 1) : NULL;
    const wh_row_plan *sought =
        walked ? wh_row_plan_of(patterns[target == 2 ? 1 : 2]->pattern, false) : NULL;
    if (!sought)
        return wh_failure();
    wh_spgemm_arguments s = {wh_elements(out), target, walked->order != NULL};
    return WH_RUN(call->place, WH_VARIANT(spgemm, out->dtype, 1), s.count,
                  WH_BUFFERS(1, out, own->rows, own->cols, walked->starts, walked->cols,
                             walked->order, call->in[0], sought->starts, sought->cols, call->in[1]),
                  s);
}
