/* Binary search, and the counting that is built on it or on running sums. */
#include "engine/lazy.h"
#include "ops/math/scan.h"
#include "ops/sparse/sparse.h"

#include <math.h>

static wh_status infer_searchsorted(wh_call *call)
{
    const wh_tensor *sorted = call->in[0];
    const wh_tensor *values = call->in[1];
    WH_TRY(wh_need_order(sorted));
    WH_TRY(wh_need_order(values));
    bool fits = sorted->rank == 1 || (sorted->rank > 1 && sorted->rank == values->rank);
    for (int d = 0; fits && d < sorted->rank - 1; d++)
        fits = wh_may_equal(sorted->shape[d], values->shape[d]);
    if (!fits)
        return wh_fail(WH_ERR_VALUE,
                       "sorted_sequence, of shape %s, must be a vector, or match the shape %s of "
                       "values on all axes but the last",
                       WH_SHAPE(sorted), WH_SHAPE(values));
    wh_tensor_set_shape(call->out[0], WH_INT64, values->rank, values->shape);
    return WH_OK;
}

/* Advances each position by `step` if its value belongs after the next `step` elements. */
static wh_tensor *advanced(const wh_call *call, wh_tensor *positions, int64_t step)
{
    wh_scope scope = wh_scope_begin();
    wh_tensor *sorted = call->in[0];
    wh_tensor *values = call->in[1];
    wh_tensor *probe = wh_take(sorted, WH_MAP(add, positions, wh_scalar_int(step - 1)),
                               (wh_addressing){sorted->rank - 1, sorted->rank > 1, false});
    wh_tensor *after =
        call->attr[0] ? WH_MAP(less_equal, probe, values) : WH_MAP(less_than, probe, values);
    if (wh_kind_of(values->dtype) == WH_KIND_FLOAT)
        after = WH_MAP(logical_or, after, WH_MAP(isnan, values));
    return wh_scope_end(
        scope, WH_MAP(where, after, WH_MAP(add, positions, wh_scalar_int(step)), positions));
}

static wh_tensor *compose_searchsorted(const wh_call *call)
{
    wh_tensor *positions = wh_full_like(call->in[1], wh_scalar_int(0), WH_INT64);
    int64_t left = wh_size(call->in[0], -1);
    for (; left > 1; left -= left / 2)
        positions = advanced(call, positions, left / 2);
    return left ? advanced(call, positions, 1) : positions;
}

static bool is_of_one_dtype(const wh_call *call)
{
    return call->in[0]->dtype == call->in[1]->dtype;
}

/* Saved: `searchsorted` | sorted, values | right | how many elements of the last axis are below
 * each value, or with `right` not above it */
WH_PRIMITIVE(searchsorted, .inputs = 2, .attrs = 1, .widened = WH_ALL, .infer = infer_searchsorted,
             .kernel = WH_KERNEL_searchsorted, .accepts = is_of_one_dtype,
             .compose = compose_searchsorted);

static wh_tensor *searchsorted(wh_tensor *sorted, wh_tensor *values, bool right)
{
    if (wh_need_dense(sorted, "sorted_sequence") || wh_need_dense(values, "values"))
        return NULL;
    wh_dtype dtype = wh_promote(sorted->dtype, values->dtype);
    return WH_APPLY(searchsorted, WH_IN(wh_as_dtype(sorted, dtype), wh_as_dtype(values, dtype)),
                    WH_ATTR(right));
}

wh_tensor *wh_searchsorted(wh_tensor *sorted, wh_tensor *values, bool right)
{
    WH_OPERATION("searchsorted", searchsorted(sorted, values, right));
}

static wh_tensor *isin(wh_tensor *x, wh_tensor *set)
{
    if (wh_need_dense(x, "x") || wh_need_dense(set, "test_x"))
        return NULL;
    set = wh_flatten(wh_detach(set), 0, -1);
    set = wh_take(set, wh_argsort(set, 0, false), WH_ROWS);
    return WH_MAP(less_than, searchsorted(set, x, false), searchsorted(set, x, true));
}

wh_tensor *wh_isin(wh_tensor *x, wh_tensor *set)
{
    WH_OPERATION("isin", isin(x, set));
}

static wh_tensor *argmode(wh_tensor *x, int64_t axis)
{
    if (wh_need_dense(x, "x") || wh_wrap_axis(&axis, x->rank, "axis"))
        return NULL;
    int last = x->rank - 1;
    wh_addressing along = {.axis = last, .along = true};
    x = wh_move_axis(wh_detach(x), (int)axis, last);
    wh_tensor *order = wh_argsort(x, last, false);
    wh_tensor *sorted = wh_take(x, order, along);
    wh_tensor *ends = searchsorted(sorted, sorted, true);
    wh_tensor *left = WH_MAP(subtract, ends, wh_iota(wh_axes_size(x, WH_AXIS(last)), x));
    if (wh_kind_of(wh_dtype_of(x)) == WH_KIND_FLOAT)
        left = WH_MAP(where, WH_MAP(isnan, sorted), wh_scalar_int(0), left);
    wh_tensor *end = wh_take(ends, wh_argmax(left, last, true), along);
    return wh_move_axis(wh_take(order, WH_MAP(subtract, end, wh_scalar_int(1)), along), last,
                        (int)axis);
}

wh_tensor *wh_argmode(wh_tensor *x, int64_t axis)
{
    WH_OPERATION("mode", argmode(x, axis));
}

/* The range of vector `x`, widened by 1 each way if it is a point. */
static void data_range(wh_tensor *x, wh_tensor **low, wh_tensor **high)
{
    wh_tensor *least = wh_min(x, 0, NULL, false);
    wh_tensor *most = wh_max(x, 0, NULL, false);
    wh_tensor *margin = WH_MAP(equal, least, most);
    *low = WH_MAP(subtract, least, margin);
    *high = wh_checked(WH_MAP(add, most, margin), WH_MAP(isfinite, WH_MAP(subtract, most, least)),
                       "the elements must be finite, unless min and max are given");
}

/* One more bin takes what lies outside. */
static wh_tensor *bin_numbers(wh_tensor *x, wh_tensor *low, wh_tensor *high, wh_tensor *width,
                              int64_t bins)
{
    wh_tensor *count = wh_scalar_int(bins);
    wh_tensor *place = WH_MAP(divide, WH_MAP(multiply, WH_MAP(subtract, x, low), count), width);
    wh_tensor *bin = WH_MAP(minimum, place, wh_scalar_int(bins - 1));
    bin = WH_MAP(where, WH_MAP(less_equal, x, high), bin, count);
    return wh_as_dtype(WH_MAP(where, WH_MAP(greater_equal, x, low), bin, count), WH_INT64);
}

static wh_tensor *bins_of(wh_tensor *x, wh_tensor *low, wh_tensor *high, wh_tensor *width,
                          int64_t bins)
{
    WH_RETURN_FUSED(x, bin_numbers(x, low, high, width, bins));
}

static wh_tensor *histogram(wh_tensor *x, wh_tensor *weights, int64_t bins, double from, double to,
                            bool density)
{
    if (wh_need_dense(x, "input") || wh_need_real(x, "input") ||
        (weights && (wh_need_dense(weights, "weight") || wh_need_real(weights, "weight"))))
        return NULL;
    if (bins < 1 || bins == INT64_MAX || !(from <= to && isfinite(to - from)))
        return wh_fail_null(WH_ERR_VALUE,
                            "bins (%" PRId64 ") must be positive, and min (%g) and max (%g) "
                            "finite and in order",
                            bins, from, to);
    if (weights && !wh_may_be_same_shape(x, weights))
        return wh_fail_null(WH_ERR_VALUE, "weight has shape %s, but input has %s",
                            WH_SHAPE(weights), WH_SHAPE(x));
    wh_dtype wide = wh_widest_real(x);
    wh_dtype own = wh_kind_of(x->dtype) == WH_KIND_FLOAT ? x->dtype : wide;
    wh_tensor *low = wh_as_dtype(wh_as_dtype(wh_scalar(from - (from == to)), own), wide);
    wh_tensor *high = wh_as_dtype(wh_as_dtype(wh_scalar(to + (from == to)), own), wide);
    bool from_data = from == 0 && to == 0 && wh_elements(x) != 0;
    x = wh_as_dtype(wh_flatten(wh_detach(x), 0, -1), wide);
    if (from_data)
        data_range(x, &low, &high);
    wh_tensor *count = wh_scalar_int(bins);
    wh_tensor *width = WH_MAP(subtract, high, low);
    wh_tensor *terms = weights ? wh_as_dtype(wh_flatten(weights, 0, -1), wide)
                               : wh_as_dtype(wh_scalar_int(1), WH_INT64);
    wh_tensor *zeros = wh_zeros_view(wh_zero_rows(x, wh_scalar_int(bins + 1)), wh_dtype_of(terms));
    wh_tensor *sums = wh_narrow(
        wh_put(zeros, bins_of(x, low, high, width, bins), terms, WH_ROWS, WH_SUM), 0, 0, bins);
    if (density)
        sums = WH_MAP(divide, wh_as_dtype(sums, wide),
                      WH_MAP(multiply, wh_sum(sums, 0, NULL, false), WH_MAP(divide, width, count)));
    return weights || density ? wh_as_dtype(sums, WH_FLOAT32) : wh_clone(sums);
}

wh_tensor *wh_histogram(wh_tensor *x, wh_tensor *weights, int64_t bins, double low, double high,
                        bool density)
{
    WH_OPERATION("histogram", histogram(x, weights, bins, low, high, density));
}

static wh_status infer_run_numbers(wh_call *call)
{
    if (call->in[0]->dtype != WH_INT64 || call->in[0]->rank != 1 || call->in[1]->rank != 1)
        return wh_fail(WH_ERR_VALUE, "the ends of runs must be an int64 vector, for a vector");
    wh_tensor_set_shape(call->out[0], WH_INT64, 1, call->in[1]->shape);
    return WH_OK;
}

static wh_tensor *compose_run_numbers(const wh_call *call)
{
    wh_tensor *ends = call->in[0];
    wh_tensor *room = wh_zero_rows(ends, wh_scalar_int(call->out[0]->shape[0] + 1));
    wh_tensor *marks = wh_put(room, ends, wh_as_dtype(wh_scalar_int(1), WH_INT64), WH_ROWS, WH_SUM);
    return wh_cumsum(wh_narrow(marks, 0, 0, -1), 0);
}

/* Saved: `run_numbers` | ends, like | | for each position of `like`, how many of the rising ends
 * are not above it */
WH_PRIMITIVE(run_numbers, .inputs = 2, .meta = WH_1, .infer = infer_run_numbers,
             .kernel = WH_KERNEL_run_numbers, .compose = compose_run_numbers);

wh_tensor *wh_run_numbers(wh_tensor *ends, wh_tensor *like)
{
    return WH_APPLY(run_numbers, WH_IN(ends, like), WH_NO_ATTR);
}

static wh_tensor *repeat_interleave(wh_tensor *x, wh_tensor *repeats, int64_t axis)
{
    if (!x || wh_need_index(repeats, 1, "repeats") || wh_wrap_axis(&axis, x->rank, "axis"))
        return NULL;
    if (!wh_may_equal(repeats->shape[0], x->shape[axis]))
        return wh_fail_null(WH_ERR_VALUE,
                            "repeats, of shape %s, must be as long as axis %" PRId64 " of shape %s",
                            WH_SHAPE(repeats), axis, WH_SHAPE(x));
    repeats = wh_checked(repeats, WH_MAP(greater_equal, repeats, wh_scalar_int(0)),
                         "repeats must not be negative");
    repeats = wh_shaped_as(repeats, wh_zero_rows(repeats, wh_axes_size(x, WH_AXIS(axis))));
    wh_tensor *ends = wh_cumsum(repeats, 0);
    wh_tensor *room = wh_zero_rows(ends, wh_sum(repeats, 0, NULL, false));
    return wh_index_select(x, wh_run_numbers(ends, room), axis);
}

wh_tensor *wh_repeat_interleave(wh_tensor *x, wh_tensor *repeats, int64_t axis)
{
    WH_OPERATION("repeat_interleave", repeat_interleave(x, repeats, axis));
}

/* Whether each element is from 0 and below `end`. */
static wh_tensor *is_below(wh_tensor *x, int64_t end)
{
    WH_RETURN_FUSED(x, WH_MAP(logical_and, WH_MAP(greater_equal, x, wh_scalar_int(0)),
                              WH_MAP(less_than, x, wh_scalar_int(end))));
}

static wh_tensor *shard_index(wh_tensor *x, int64_t count, int64_t shards, int64_t shard,
                              int64_t ignored)
{
    if (wh_need_index(x, WH_ANY, "input"))
        return NULL;
    if (count < 1 || shard < 0 || shard >= shards)
        return wh_fail_null(WH_ERR_VALUE,
                            "index_num (%" PRId64 ") must be positive, and shard_id (%" PRId64
                            ") from 0 and below nshards (%" PRId64 ")",
                            count, shard, shards);
    wh_dtype dtype = x->dtype;
    int64_t size = (count - 1) / shards + 1;
    int64_t first = shard > (count - 1) / size ? count : shard * size;
    x = wh_as_dtype(x, WH_INT64);
    x = wh_checked(x, is_below(x, count),
                   "the elements of input must be from 0 and below index_num");
    wh_tensor *offsets = WH_MAP(subtract, x, wh_scalar_int(first));
    return wh_where(is_below(offsets, size), wh_as_dtype(offsets, dtype), wh_scalar_int(ignored));
}

wh_tensor *wh_shard_index(wh_tensor *x, int64_t count, int64_t shards, int64_t shard,
                          int64_t ignored)
{
    WH_OPERATION("shard_index", shard_index(x, count, shards, shard, ignored));
}
