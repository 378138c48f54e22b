/* Sorting, and what is built on it or on running sums. */
#include "base/parallel.h"
#include "engine/place.h"
#include "engine/program.h"
#include "ops/math/number_range.h"
#include "ops/math/scan.h"
#include "ops/sparse/sparse.h"

/* The sorting order along the last axis; with attr[1], the lexicographic order of a matrix's rows.
 * attr[0] means descending. The sort is stable, and NaN is the largest. */
static wh_status infer_argsort(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    WH_TRY(wh_need_order(x));
    if (x->rank < 1 || (call->attr[1] && x->rank != 2))
        return wh_fail(WH_ERR_VALUE, "shape %s has no axis to sort", WH_SHAPE(x));
    wh_tensor_set_shape(call->out[0], WH_INT64, call->attr[1] ? 1 : x->rank, x->shape);
    return WH_OK;
}

/* Saved: `argsort`; `cumsum` | x | descending, by rows; axis | */
WH_PRIMITIVE(argsort, .inputs = 1, .attrs = 2, .widened = WH_0, .infer = infer_argsort,
             .kernel = WH_KERNEL_argsort);

static wh_tensor *argsort(wh_tensor *x, int64_t axis, bool descending)
{
    if (wh_need_dense(x, "x") || wh_wrap_axis(&axis, x->rank ? x->rank : 1, "axis"))
        return NULL;
    if (x->rank == 0)
        return wh_full_like(x, wh_scalar_int(0), WH_INT64);
    return wh_move_axis(WH_APPLY(argsort, WH_IN(wh_move_axis(x, (int)axis, x->rank - 1)),
                                 WH_ATTR(descending, false)),
                        x->rank - 1, (int)axis);
}

wh_tensor *wh_argsort(wh_tensor *x, int64_t axis, bool descending)
{
    WH_OPERATION("argsort", argsort(x, axis, descending));
}

static wh_status check_k(const wh_tensor *x, int64_t k, int64_t axis)
{
    if (k < 0 || (x->shape[axis] >= 0 && k > x->shape[axis]))
        return wh_fail(WH_ERR_VALUE,
                       "k must be from 0 to the size of axis %" PRId64 " of shape %s, not %" PRId64,
                       axis, WH_SHAPE(x), k);
    return WH_OK;
}

static wh_status infer_argtopk(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    WH_TRY(wh_need_order(x));
    WH_TRY(wh_need_axis(x, 0));
    WH_TRY(check_k(x, call->attr[1], x->rank - 1));
    wh_tensor_set_shape(call->out[0], WH_INT64, x->rank, x->shape);
    call->out[0]->shape[x->rank - 1] = call->attr[1];
    return WH_OK;
}

static wh_tensor *compose_argtopk(const wh_call *call)
{
    wh_tensor *x = call->in[0];
    return wh_take(argsort(x, -1, call->attr[0]), wh_iota(wh_scalar_int(call->attr[1]), x),
                   (wh_addressing){.axis = x->rank - 1});
}

/* Saved: `argtopk` | x | descending, k | the first k of `argsort` */
WH_PRIMITIVE(argtopk, .inputs = 1, .attrs = 2, .widened = WH_0, .infer = infer_argtopk,
             .kernel = WH_KERNEL_argtopk, .compose = compose_argtopk);

static wh_tensor *argtopk(wh_tensor *x, int64_t k, int64_t axis, bool largest)
{
    if (wh_need_dense(x, "x"))
        return NULL;
    if (x->rank == 0 && k == 1)
        return argsort(x, axis, largest);
    if (wh_wrap_axis(&axis, x->rank, "axis") || check_k(x, k, axis))
        return NULL;
    wh_tensor *lines = wh_move_axis(x, (int)axis, x->rank - 1);
    wh_tensor *first = WH_APPLY(argtopk, WH_IN(lines), WH_ATTR(largest, k));
    return axis == x->rank - 1 ? first : wh_clone(wh_move_axis(first, x->rank - 1, (int)axis));
}

wh_tensor *wh_argtopk(wh_tensor *x, int64_t k, int64_t axis, bool largest)
{
    WH_OPERATION("topk", argtopk(x, k, axis, largest));
}

static wh_tensor *randperm(int64_t n, wh_dtype dtype)
{
    wh_tensor *last = wh_scalar_int(wh_max64(n, 1) - 1);
    if (!last || wh_need_fit(last, dtype))
        return NULL;
    return wh_as_dtype(argsort(wh_randint(INT64_MIN, INT64_MAX, WH_INT64, 1, &n), 0, false), dtype);
}

wh_tensor *wh_randperm(int64_t n, wh_dtype dtype)
{
    WH_CREATION("randperm", randperm(n, dtype == WH_AUTO ? WH_INT64 : dtype));
}

static wh_status infer_cumsum(wh_call *call)
{
    WH_TRY(wh_need_axis(call->in[0], call->attr[0]));
    wh_infer_same(call);
    call->out[0]->dtype = call->in[0]->dtype <= WH_INT64 ? WH_INT64 : call->in[0]->dtype;
    return WH_OK;
}

static wh_tensor *cumsum_grad(const wh_call *call, wh_tensor *g, int arg)
{
    const int axis = (int)call->attr[arg];
    if (wh_can_scan_gradient(g))
        return wh_scan(WH_SUM_BACK, axis, WH_IN(g));
    return wh_flip_axis(wh_cumsum(wh_flip_axis(g, axis), axis), axis);
}

WH_PRIMITIVE(cumsum, .inputs = 1, .attrs = 1, .widened = WH_0, .infer = infer_cumsum,
             .kernel = WH_KERNEL_cumsum, .grads = WH_0, .grad = cumsum_grad);

static wh_tensor *cumsum(wh_tensor *x, int64_t axis)
{
    if (wh_need_dense(x, "x") || wh_wrap_axis(&axis, x->rank ? x->rank : 1, "axis"))
        return NULL;
    wh_tensor *sums = WH_APPLY(cumsum, WH_IN(wh_with_rank(x, 1)), WH_ATTR(axis));
    return x->rank ? sums : wh_drop_axes(sums, WH_AXIS(0));
}

wh_tensor *wh_cumsum(wh_tensor *x, int64_t axis)
{
    WH_OPERATION("cumsum", cumsum(x, axis));
}

/* Sets the range of a vector of integers, if a table for it is no longer than twice the vector. */
static wh_status find_narrow_range(wh_tensor *x, wh_tensor **least, int64_t *size)
{
    if (x->rank != 1 || !wh_is_index_dtype(x->dtype) || x->shape[0] < WH_GRAIN / 16 ||
        wh_current_program() || !wh_is_near(x->place))
        return WH_OK;
    wh_tensor *low = wh_as_dtype(wh_min(x, 0, NULL, false), WH_INT64);
    wh_tensor *high = wh_as_dtype(wh_max(x, 0, NULL, false), WH_INT64);
    if (!low || !high)
        return wh_failure();
    WH_TRY(wh_fetch(low));
    WH_TRY(wh_fetch(high));
    uint64_t range = (uint64_t)wh_first_int(high) - (uint64_t)wh_first_int(low);
    *least = low;
    *size = range < 2 * (uint64_t)x->shape[0] ? (int64_t)range + 1 : 0;
    return WH_OK;
}

/* A table of `size` counts takes the place of a sort. */
static wh_status unique_by_table(wh_tensor *x, wh_tensor *least, int64_t size, wh_tensor **results)
{
    wh_tensor *one = wh_as_dtype(wh_scalar_int(1), WH_INT64);
    wh_tensor *length = wh_scalar_int(x->shape[0]);
    wh_tensor *slots = wh_subtract(wh_as_dtype(x, WH_INT64), least);
    wh_tensor *zeros = wh_zero_rows(slots, wh_scalar_int(size));
    wh_tensor *counts = wh_put(zeros, slots, one, WH_ROWS, WH_SUM);
    wh_tensor *firsts =
        wh_put(wh_full_like(zeros, length, WH_AUTO), slots, wh_iota(length, x), WH_ROWS, WH_MIN);
    wh_tensor *used = wh_item_at(wh_true_indices(counts), 0);
    wh_tensor *ranks =
        wh_put(zeros, used, wh_iota(wh_axes_size(used, WH_AXIS(0)), x), WH_ROWS, WH_REPLACE);
    results[1] = wh_take(firsts, used, WH_ROWS);
    results[0] = wh_take(x, results[1], WH_ROWS);
    results[2] = wh_take(ranks, slots, WH_ROWS);
    results[3] = wh_take(counts, used, WH_ROWS);
    return results[0] && results[1] && results[2] && results[3] ? WH_OK : wh_failure();
}

static wh_status unique(wh_tensor *x, int64_t axis, bool sort, wh_tensor **results)
{
    WH_TRY(wh_need_dense(x, "x"));
    WH_TRY(wh_wrap_axis(&axis, x->rank, "axis"));
    wh_tensor *least = NULL;
    int64_t size = 0;
    WH_TRY(sort ? find_narrow_range(x, &least, &size) : WH_OK);
    if (size)
        return unique_by_table(x, least, size, results);
    wh_tensor *rows = wh_flatten(wh_unsqueeze(wh_move_axis(wh_detach(x), (int)axis, 0), 1), 1, -1);
    wh_tensor *order = sort ? WH_APPLY(argsort, WH_IN(rows), WH_ATTR(false, true)) : NULL;
    if (!(rows = sort ? wh_take(rows, order, WH_ROWS) : rows))
        return wh_failure();
    wh_tensor *differ = wh_not_equal(wh_narrow(rows, 0, 1, INT64_MAX), wh_narrow(rows, 0, 0, -1));
    wh_tensor *changes = rows->shape[1] == 1 ? wh_drop_axes(differ, WH_AXIS(1))
                                             : wh_any(differ, 1, (int64_t[]){1}, false);
    wh_tensor *line = wh_zero_rows(changes, wh_axes_size(rows, WH_AXIS(0)));
    wh_tensor *edge = wh_full_like(wh_narrow(line, 0, 0, 1), wh_scalar_int(1), WH_BOOL);
    wh_tensor *bounds =
        wh_item_at(wh_true_indices(wh_concat(3, (wh_tensor *[]){edge, changes, edge}, 0)), 0);
    wh_tensor *starts = wh_narrow(bounds, 0, 0, -1);
    wh_tensor *ends = wh_narrow(bounds, 0, 1, INT64_MAX);
    wh_tensor *groups = wh_run_numbers(ends, line);
    results[1] = sort ? wh_take(order, starts, WH_ROWS) : wh_clone(starts);
    /* The sorted copy is read in order, but passes no gradient. */
    results[0] = x->rank == 1 && !wh_requires_grad(x) && !wh_current_program()
                     ? wh_take(wh_drop_axes(rows, WH_AXIS(1)), starts, WH_ROWS)
                     : wh_take(x, results[1], (wh_addressing){.axis = axis});
    results[2] =
        sort ? wh_put(wh_zeros_view(order, WH_INT64), order, groups, WH_ROWS, WH_REPLACE) : groups;
    results[3] = wh_subtract(ends, starts);
    return results[0] && results[1] && results[2] && results[3] ? WH_OK : wh_failure();
}

wh_status wh_unique(wh_tensor *x, int64_t axis, wh_tensor *results[4])
{
    WH_OPERATION_INTO("unique", 4, results, unique(x, axis, true, results));
}

wh_status wh_unique_consecutive(wh_tensor *x, int64_t axis, wh_tensor *results[4])
{
    WH_OPERATION_INTO("unique_consecutive", 4, results, unique(x, axis, false, results));
}

static wh_tensor *bincount(wh_tensor *x, wh_tensor *weights, int64_t minlength)
{
    if (wh_need_index(x, 1, "x"))
        return NULL;
    if (minlength < 0)
        return wh_fail_null(WH_ERR_VALUE, "minlength must not be negative, but is %" PRId64,
                            minlength);
    wh_tensor *ids = wh_as_dtype(x, WH_INT64);
    wh_tensor *least = wh_unsqueeze(wh_as_dtype(wh_scalar_int(minlength - 1), WH_INT64), 0);
    wh_tensor *lasts[] = {x->shape[0] > 0 ? wh_max(ids, 0, NULL, true) : ids, least};
    wh_tensor *length = wh_add(wh_max(wh_concat(2, lasts, 0), 0, NULL, false), wh_scalar_int(1));
    if (!weights)
        weights = wh_broadcast_like(wh_as_dtype(wh_scalar_int(1), WH_INT64), x);
    else if (wh_kind_of(weights->dtype) < WH_KIND_FLOAT)
        weights = wh_cast(weights, WH_FLOAT64);
    return wh_put(wh_zero_rows(weights, length), x, weights, WH_ROWS, WH_SUM);
}

wh_tensor *wh_bincount(wh_tensor *x, wh_tensor *weights, int64_t minlength)
{
    WH_OPERATION("bincount", bincount(x, weights, minlength));
}
