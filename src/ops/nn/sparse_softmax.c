/* Softmax over the stored entries. */
#include "ops/nn/formula.h"
#include "ops/pattern/steps.h"
#include "tensor/fused.h"

static wh_status infer_segment_softmax(wh_call *call)
{
    WH_TRY(wh_need_index(call->in[1], 1, "group"));
    if (wh_kind_of(call->in[0]->dtype) != WH_KIND_FLOAT)
        return wh_fail(WH_ERR_TYPE, "x must be real, not %s", wh_dtype_name(call->in[0]->dtype));
    return wh_infer_same(call);
}

static wh_tensor *spread(const wh_call *call, wh_tensor *values, wh_combiner how)
{
    return wh_take(wh_combine_groups(values, &(wh_grouping){NULL, call->in[1], call->in[2]}, how),
                   call->in[1], WH_ROWS);
}

static wh_tensor *compose_segment_softmax(const wh_call *call)
{
    wh_tensor *x = wh_widen(call->in[0]);
    wh_tensor *powers = WH_MAP(exp, WH_MAP(subtract, x, spread(call, x, WH_MAX)));
    return wh_as_dtype(WH_MAP(divide, powers, spread(call, powers, WH_SUM)), call->out[0]->dtype);
}

static wh_tensor *segment_softmax_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *y = wh_widen(call->out[arg]);
    g = wh_widen(g);
    return WH_MAP(multiply, y, WH_MAP(subtract, g, spread(call, WH_MAP(multiply, g, y), WH_SUM)));
}

/* Saved: `segment_softmax` | values, group, first | | the softmax within each group */
WH_PRIMITIVE(segment_softmax, .inputs = 3, .infer = infer_segment_softmax,
             .compose = compose_segment_softmax, .grads = WH_0, .saves = {WH_1 | WH_2 | WH_OUT},
             .grad = segment_softmax_grad);

static wh_status infer_by_row(wh_call *call)
{
    WH_TRY(wh_check_entries(call->in[0], call->in[1]));
    if (wh_kind_of(call->in[0]->dtype) != WH_KIND_FLOAT)
        return wh_fail(WH_ERR_TYPE, "x must be real, not %s", wh_dtype_name(call->in[0]->dtype));
    return wh_infer_same(call);
}

/* The kernel needs the CSR, which would take too much memory if most rows are empty. */
static bool has_few_rows(const wh_call *call)
{
    enum { ROWS_PER_ENTRY = 16 };
    const wh_tensor *structure = call->in[1];
    int rank = structure->rank;
    int64_t rows = wh_extent(structure, 0, rank - 1);
    return rank >= 2 && rows >= 0 && rows / ROWS_PER_ENTRY <= structure->nnz &&
           structure->shape[rank - 1] <= INT32_MAX &&
           wh_extent(structure, 0, rank - 2) <= INT32_MAX;
}

static wh_status regroup_without(wh_tensor *structure, int64_t axis, wh_grouping *lines)
{
    int64_t axes[WH_MAX_RANK];
    for (int d = 0; d < structure->rank; d++)
        axes[d] = d == axis ? -1 : d;
    return wh_regroup(structure, structure->rank, axes, lines);
}

static wh_tensor *compose_by_row(const wh_call *call)
{
    wh_tensor *values = wh_widen(call->in[0]);
    wh_tensor *structure = call->in[1];
    wh_grouping rows;
    if (!values || regroup_without(structure, structure->rank - 1, &rows))
        return NULL;
    if (call->variant == WH_SOFTMAX)
        values = WH_MAP(segment_softmax, values, rows.group, rows.first);
    else
        values = wh_take(wh_combine_groups(values, &rows, WH_SUM), rows.group, WH_ROWS);
    return wh_as_dtype(values, call->out[0]->dtype);
}

extern const wh_prim wh_prim_row_totals;

/* The gradient in the operand of the softmax `y`. */
static wh_tensor *slopes(wh_tensor *y, wh_tensor *structure, wh_tensor *g)
{
    wh_tensor *totals = WH_MAP(row_totals, WH_MAP(multiply, g, y), structure);
    WH_RETURN_FUSED(y, WH_MAP(multiply, y, WH_MAP(subtract, g, totals)));
}

static wh_status infer_slopes(wh_call *call)
{
    WH_TRY(infer_by_row(call));
    WH_TRY(wh_need_same_dtype(call->in[0], "the result", call->in[2], "its gradient"));
    return wh_need_one_shape(call->in[0], "the result", call->in[2], "its gradient");
}

static bool suits_slopes(const wh_call *call)
{
    return !wh_is_near(call->place) && has_few_rows(call);
}

static wh_tensor *compose_slopes(const wh_call *call)
{
    return slopes(call->in[0], call->in[1], call->in[2]);
}

/* Saved: `row_softmax_grad` | the result, P, g | | the gradient in the values */
WH_PRIMITIVE(row_softmax_grad, .inputs = 3, .patterns = WH_1, .variant = WH_ROW_SOFTMAX_GRAD,
             .widened = WH_0 | WH_2, .infer = infer_slopes, .kernel = WH_KERNEL_softmax,
             .accepts = suits_slopes, .compose = compose_slopes);

static wh_tensor *by_row_grad(const wh_call *call, wh_tensor *g, int arg)
{
    if (call->variant == WH_ROW_TOTALS)
        return WH_MAP(row_totals, g, call->in[1]);
    wh_tensor *y = wh_widen(call->out[arg]);
    g = y ? wh_as_dtype(g, y->dtype) : NULL;
    return wh_is_grad_enabled() ? slopes(y, call->in[1], g)
                                : WH_MAP(row_softmax_grad, y, call->in[1], g);
}

#define BY_ROW(id, which, saved)                                                                   \
    WH_PRIMITIVE(id, .inputs = 2, .patterns = WH_1, .variant = (which), .widened = WH_0,           \
                 .infer = infer_by_row, .kernel = WH_KERNEL_softmax, .accepts = has_few_rows,      \
                 .compose = compose_by_row, .grads = WH_0, .saves = {saved}, .grad = by_row_grad)
/* Saved: `row_softmax`; `row_totals` | values, P | | the softmax along the
 * pattern's last axis; each entry's sum along it */
BY_ROW(row_softmax, WH_SOFTMAX, WH_OUT);
BY_ROW(row_totals, WH_ROW_TOTALS, 0);

wh_tensor *wh_sparse_softmax(wh_tensor *x, int64_t axis)
{
    x = wh_wrap_axis(&axis, x->rank, "axis") ? NULL : wh_coalesced(x);
    if (!x)
        return NULL;
    int sparse_rank = x->structure->rank;
    if (axis >= sparse_rank)
        return wh_with_new_values(x, wh_softmax(x->values, axis - sparse_rank + 1));
    wh_tensor *values = wh_kind_of(x->dtype) < WH_KIND_FLOAT ? wh_widen(x->values) : x->values;
    if (axis == sparse_rank - 1)
        return wh_with_new_values(x, WH_MAP(row_softmax, values, x->structure));
    wh_grouping lines;
    return regroup_without(x->structure, axis, &lines)
               ? NULL
               : wh_with_new_values(x, WH_MAP(segment_softmax, values, lines.group, lines.first));
}
