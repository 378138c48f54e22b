/* The softmax of dense lines and of a pattern's rows, and the cross entropy. */
#include "tensor/softmax.h"
#include "accel/fused/teams.h"
#include "accel/index_plan.h"
#include "accel/pattern_plan.h"
#include "tensor/operands.h"
#include "wherry/nn.h"

typedef struct {
    wh_teams teams;
    wh_divisor inner;
    int64_t n;
} lines;

static lines lines_of(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const int axis = (int)(call->attr[0] + x->rank) % x->rank;
    const int64_t n = x->shape[axis];
    const int64_t inner = wh_extent(x, axis + 1, x->rank);
    return (lines){wh_teams_for(wh_elements(x) / n, n, inner), wh_divisor_of(inner), n};
}

static wh_status class_loss(const wh_call *call)
{
    const wh_tensor *x = call->in[WH_CE_X];
    const wh_tensor *label = call->in[WH_CE_LABEL];
    const bool whole = call->variant >= WH_CROSS_ENTROPY;
    const bool backward =
        call->variant == WH_CLASS_LOSS_GRAD || call->variant == WH_CROSS_ENTROPY_GRAD;
    const int64_t reduction = whole ? call->attr[WH_CE_REDUCTION] : WH_REDUCE_NONE;
    const wh_tensor *g = backward ? call->in[whole ? WH_CE_G : 2] : NULL;
    const double smoothing = wh_real_attr(call->attr, WH_CE_SMOOTHING);
    const lines l = lines_of(call);
    wh_class_loss_arguments c = {.teams = l.teams,
                                 .inner = l.inner,
                                 .n = l.n,
                                 .ignored = whole ? call->attr[WH_CE_IGNORED] : 0,
                                 .each = wh_bits_of_real(smoothing / (double)l.n, x->dtype),
                                 .rest = wh_bits_of_real(1 - smoothing, x->dtype),
                                 .g_step = g && wh_is_immediate(g) ? -1 : g && !wh_is_uniform(g),
                                 .soft = label->dtype == x->dtype,
                                 .wide = label->dtype == WH_INT64,
                                 .ignores = whole && call->attr[WH_CE_IGNORES],
                                 .has_weight = whole && wh_is_given(call->in[WH_CE_WEIGHT]),
                                 .has_unit = whole && !backward && reduction == WH_REDUCE_NONE,
                                 .has_divisor = backward && reduction == WH_REDUCE_MEAN,
                                 .reduces = !backward && reduction != WH_REDUCE_NONE,
                                 .backward = backward};
    if (whole && !backward) {
        wh_index_range range;
        WH_TRY(wh_range_of(call->place, label, c.ignores ? &c.ignored : NULL, &range));
        if (range.least < 0 || range.most >= l.n)
            return wh_fail_index(range.most >= l.n ? range.most : range.least, 0, l.n);
    }
    WH_TRY(c.g_step < 0 ? wh_bits_of(g, g->dtype, &c.g) : WH_OK);
    const int64_t groups = wh_ceil_div(wh_threads_of(c.teams), WH_GROUP);
    const wh_tensor *out =
        c.reduces ? wh_scratch_on(call->place, x->dtype, 2 * groups) : call->out[0];
    WH_TRY(out ? WH_RUN(call->place, WH_VARIANT(class_loss, x->dtype, 1), groups * WH_GROUP,
                        WH_BUFFERS(2, out, c.has_unit ? call->out[1] : NULL, x, label,
                                   c.has_weight ? call->in[WH_CE_WEIGHT] : NULL,
                                   c.g_step < 0 ? NULL : g,
                                   c.has_divisor ? call->in[WH_CE_DIVISOR] : NULL),
                        c)
               : wh_failure());
    return c.reduces ? wh_total_parts(call->place,
                                      reduction == WH_REDUCE_MEAN ? WH_LOSS_MEAN : WH_LOSS_SUM,
                                      call->out[0], call->out[1], out)
                     : WH_OK;
}

wh_status wh_accel_dense_softmax(const wh_call *call)
{
    const int what = call->variant;
    if (what >= WH_CLASS_LOSS)
        return class_loss(call);
    const lines l = lines_of(call);
    wh_softmax_arguments s = {l.teams, l.inner, l.n,
                              what == WH_DENSE_LOG_SOFTMAX || what == WH_LOG_SOFTMAX_GRAD,
                              what >= WH_SOFTMAX_GRAD};
    return WH_RUN(call->place, WH_VARIANT(softmax, call->in[0]->dtype, 1), wh_threads_of(s.teams),
                  WH_BUFFERS(1, call->out[0], call->in[0], s.backward ? call->in[1] : NULL), s);
}

wh_status wh_run_row_softmax(const wh_device *device, wh_pattern *p, const wh_row_softmax *s)
{
    if (wh_elements(s->x) == 0)
        return WH_OK;
    const wh_pattern_plan *plan = wh_rows_on(device, p, false);
    if (!plan)
        return wh_failure();
    const int64_t rows = plan->rows->shape[0] - 1;
    const int64_t inner = wh_elements(s->x) / p->nnz;
    /* Rows vary, so a team is sized for one of twice the mean length. */
    wh_row_softmax_arguments r = {wh_teams_for(rows * inner, 2 * p->nnz / rows, inner),
                                  wh_divisor_of(inner),
                                  wh_bits_of_real(s->kept_scale, s->x->dtype),
                                  wh_bits_of_real(s->factor, s->x->dtype),
                                  plan->order != NULL,
                                  s->keep != NULL,
                                  s->normalizes,
                                  s->g != NULL};
    return WH_RUN(device, WH_VARIANT(row_softmax, s->x->dtype, 1), wh_threads_of(r.teams),
                  WH_BUFFERS(2, s->out, s->slopes, plan->rows, plan->order, s->x, s->g, s->keep),
                  r);
}

wh_status wh_accel_softmax(const wh_call *call)
{
    const bool backward = call->variant == WH_ROW_SOFTMAX_GRAD;
    return wh_run_row_softmax(call->place, call->in[1]->pattern,
                              &(wh_row_softmax){.out = backward ? NULL : call->out[0],
                                                .slopes = backward ? call->out[0] : NULL,
                                                .x = call->in[0],
                                                .g = backward ? call->in[2] : NULL,
                                                .normalizes = call->variant == WH_SOFTMAX,
                                                .factor = 1});
}
