/* Reducing rows by sorted ids. */
#include "engine/program.h"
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

static bool is_extreme(const wh_call *call)
{
    return call->attr[0] >= WH_SCATTER_MAX;
}

static bool is_floating(const wh_call *call)
{
    return wh_kind_of(call->in[0]->dtype) == WH_KIND_FLOAT;
}

/* `sums`, which has a row for each segment, over the segments' lengths. */
static wh_tensor *over_lengths(wh_tensor *sums, wh_tensor *ids)
{
    if (!sums)
        return NULL;
    wh_tensor *one = wh_as_dtype(wh_scalar_int(1), WH_INT64);
    wh_tensor *zeros = wh_zero_rows(wh_with_rank(one, sums->rank), wh_axes_size(sums, WH_AXIS(0)));
    return wh_divide_by_counts(sums,
                               WH_MAP(maximum, wh_put(zeros, ids, one, WH_ROWS, WH_SUM), one));
}

static wh_status infer_reduce_segments(wh_call *call)
{
    wh_infer_same(call);
    call->out[0]->shape[0] = call->attr[1];
    return WH_OK;
}

/* An extreme starts from any one of its segment's rows. */
static wh_tensor *compose_reduce_segments(const wh_call *call)
{
    static const wh_combiner combiners[] = {[WH_SCATTER_MAX] = WH_MAX, [WH_SCATTER_MIN] = WH_MIN};
    wh_tensor *data = wh_as_dtype(call->in[0], wh_compute_dtype(call->in[0]->dtype));
    wh_tensor *ids = call->in[1];
    wh_tensor *out = wh_zero_rows(data, wh_scalar_int(call->attr[1]));
    out = is_extreme(call) ? wh_put(out, ids, data, WH_ROWS, WH_REPLACE) : out;
    out = wh_put(out, ids, data, WH_ROWS, is_extreme(call) ? combiners[call->attr[0]] : WH_SUM);
    return wh_as_dtype(call->attr[0] == WH_SCATTER_MEAN ? over_lengths(out, ids) : out,
                       call->in[0]->dtype);
}

/* The attributes are the mode and the number of segments. */
WH_PRIVATE_PRIMITIVE(reduce_segments, .inputs = 2, .attrs = 2, .widened = WH_0,
                     .infer = infer_reduce_segments, .kernel = WH_KERNEL_segments,
                     .accepts = is_floating, .compose = compose_reduce_segments);

/* Every row that holds its segment's extreme gets the whole gradient. */
static wh_tensor *spread(wh_tensor *const *in, wh_tensor *out, wh_tensor *g, int64_t mode)
{
    wh_tensor *ids = in[1];
    if (mode == WH_SCATTER_MEAN)
        return wh_take(wh_as_dtype(over_lengths(wh_widen_half(g), ids), g->dtype), ids, WH_ROWS);
    return WH_MAP(where, WH_MAP(equal, in[0], wh_take(out, ids, WH_ROWS)), wh_take(g, ids, WH_ROWS),
                  wh_scalar_int(0));
}

static wh_tensor *compose_spread(const wh_call *call)
{
    return spread(call->in, call->in[2], call->in[3], call->attr[0]);
}

static bool is_single_or_double(const wh_call *call)
{
    const wh_dtype dtype = call->in[0]->dtype;
    return (dtype == WH_FLOAT32 || dtype == WH_FLOAT64) && call->in[3]->dtype == dtype;
}

/* The operands are data, ids, the result and its gradient. */
#define SPREAD(id, shapes)                                                                         \
    WH_PRIVATE_PRIMITIVE(id, .inputs = 4, .attrs = 1, .meta = (shapes), .infer = wh_infer_same,    \
                         .kernel = WH_KERNEL_segments, .accepts = is_single_or_double,             \
                         .compose = compose_spread)
SPREAD(segment_mean_grad, WH_0 | WH_2);
SPREAD(segment_extreme_grad, 0);

static wh_tensor *segment_grad(const wh_call *call, wh_tensor *g, int arg)
{
    if (call->attr[0] == WH_SCATTER_ADD)
        return wh_take(g, call->in[1], WH_ROWS);
    if (!is_extreme(call) && wh_kind_of(g->dtype) < WH_KIND_FLOAT) /* a step function */
        return wh_zeros_view(call->in[arg], g->dtype);
    if (wh_is_grad_enabled() || wh_current_program())
        return spread(call->in, call->out[0], g, call->attr[0]);
    return wh_apply(&(wh_op){
        is_extreme(call) ? &wh_prim_segment_extreme_grad : &wh_prim_segment_mean_grad,
        WH_IN(call->in[arg], call->in[1], is_extreme(call) ? call->out[0] : g, g), call->attr, 1});
}

static wh_status infer_segment(wh_call *call)
{
    const wh_tensor *data = call->in[0];
    const wh_tensor *ids = call->in[1];
    const int64_t mode = call->attr[0];
    if (call->variant ? mode != WH_SCATTER_MAX && mode != WH_SCATTER_MIN
                      : mode != WH_SCATTER_ADD && mode != WH_SCATTER_MEAN)
        return wh_fail(WH_ERR_VALUE,
                       "reduce_op must be a sum, mean, maximum or minimum, not mode %" PRId64,
                       mode);
    WH_TRY(wh_need_index(ids, 1, "segment_ids"));
    if (data->rank == 0 || !wh_may_equal(data->shape[0], ids->shape[0]))
        return wh_fail(WH_ERR_VALUE,
                       "data of shape %s must have a row for each of the segment_ids %s",
                       WH_SHAPE(data), WH_SHAPE(ids));
    WH_TRY(is_extreme(call) ? wh_need_order(data) : WH_OK);
    wh_infer_same(call);
    call->out[0]->shape[0] = WH_UNKNOWN;
    return WH_OK;
}

static wh_tensor *compose_segment(const wh_call *call)
{
    wh_tensor *count = WH_MAP(segment_count, call->in[1]);
    return !count || wh_fetch(count) ? NULL
                                     : WH_APPLY(reduce_segments, call->in, 2,
                                                WH_ATTR(call->attr[0], wh_first_int(count)));
}

/* Only an extreme keeps its operand and its result, so those of a sum may be changed in place. */
#define SEGMENT(id, extreme, saved)                                                                \
    WH_PRIMITIVE(id, .inputs = 2, .attrs = 1, .variant = (extreme), .infer = infer_segment,        \
                 .compose = compose_segment, .grads = WH_0, .saves = {(saved)},                    \
                 .grad = segment_grad)
/* Saved: `segment`; `segment_extreme` | data, sorted ids | 1 for a sum or 3 for a mean; 4 for a
 * maximum or 5 for a minimum | the rows reduced by id, with zeros for an id that is missing */
SEGMENT(segment, false, WH_1);
SEGMENT(segment_extreme, true, WH_ALL | WH_OUT);

static wh_tensor *segment(wh_tensor *data, wh_tensor *ids, wh_scatter_mode mode)
{
    ids = wh_index_vector(ids, "segment_ids");
    if (!ids || wh_need_dense(data, "data"))
        return NULL;
    return wh_apply(&(wh_op){mode >= WH_SCATTER_MAX ? &wh_prim_segment_extreme : &wh_prim_segment,
                             WH_IN(data, ids), WH_ATTR(mode)});
}

wh_tensor *wh_segment_reduce(wh_tensor *data, wh_tensor *segment_ids, wh_scatter_mode mode)
{
    static const char *const names[] = {"segment",      "segment_sum", "segment",
                                        "segment_mean", "segment_max", "segment_min"};
    WH_OPERATION(names[(unsigned)mode <= WH_SCATTER_MIN ? mode : 0],
                 segment(data, segment_ids, mode));
}
