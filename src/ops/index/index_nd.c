/* Indexing by points, along an axis, and by masks. */
#include "engine/inplace.h"
#include "engine/program.h"
#include "ops/index/few.h"
#include "ops/math/number_range.h"
#include "ops/sparse/index.h"

static wh_status infer_ravel(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *index = call->in[1];
    WH_TRY(wh_need_index(index, WH_ANY, "index"));
    int64_t k = index->rank ? index->shape[index->rank - 1] : -1;
    if (k < 0 || call->attr[0] < 0 || k > x->rank - call->attr[0])
        return wh_fail(WH_ERR_VALUE,
                       "the last size of index, of shape %s, must be known and at most the rank of "
                       "x, of shape %s",
                       WH_SHAPE(index), WH_SHAPE(x));
    wh_tensor_set_shape(call->out[0], WH_INT64, index->rank - 1, index->shape);
    return WH_OK;
}

/* Saved: `ravel` | like, points | first axis | each point's offset within its axes */
WH_PRIMITIVE(ravel, .inputs = 2, .attrs = 1, .meta = WH_0, .infer = infer_ravel,
             .kernel = WH_KERNEL_ravel);

wh_tensor *wh_ravel(wh_tensor *x, wh_tensor *index, int first)
{
    return WH_APPLY(ravel, WH_IN(wh_shape_view(x), index), WH_ATTR(first));
}

wh_status wh_address_points(wh_tensor *x, wh_tensor *index, int first, wh_tensor **flat,
                            wh_tensor **offsets)
{
    *offsets = wh_ravel(x, index, first);
    if (!*offsets)
        return wh_failure();
    int64_t k = index->shape[index->rank - 1];
    *flat = k ? wh_flatten(x, first, first + k - 1) : wh_insert_axes(x, WH_AXIS(first));
    return *flat ? WH_OK : wh_failure();
}

static wh_tensor *gather_nd(wh_tensor *x, wh_tensor *index)
{
    if (!x || !index)
        return NULL;
    /* Flattening a sparse tensor would cost all its entries. */
    if (wh_is_sparse(x) && index->rank > 0 && index->shape[index->rank - 1] == x->rank)
        return wh_read_offsets(x, wh_ravel(x, index, 0));
    wh_tensor *offsets = NULL;
    return wh_address_points(x, index, 0, &x, &offsets) ? NULL : wh_take(x, offsets, WH_ROWS);
}

wh_tensor *wh_gather_nd(wh_tensor *x, wh_tensor *index)
{
    WH_OPERATION("gather_nd", gather_nd(x, index));
}

static wh_tensor *scatter_nd_add(wh_tensor *x, wh_tensor *index, wh_tensor *updates)
{
    wh_tensor *flat = NULL;
    wh_tensor *offsets = NULL;
    if (wh_address_points(x, index, 0, &flat, &offsets))
        return NULL;
    return wh_shaped_as(wh_put(flat, offsets, updates, WH_ROWS, WH_SUM), x);
}

wh_tensor *wh_scatter_nd_add(wh_tensor *x, wh_tensor *index, wh_tensor *updates)
{
    WH_OPERATION("scatter_nd_add", scatter_nd_add(x, index, updates));
}

static wh_status scatter_nd_add_in_place(wh_tensor *x, wh_tensor *index, wh_tensor *updates)
{
    if (!x || !updates || !x->storage || !wh_is_contiguous(x) || wh_is_sparse(updates) ||
        wh_current_program())
        return wh_replace(x, scatter_nd_add(x, index, updates));
    wh_tensor *flat = NULL;
    wh_tensor *offsets = NULL;
    WH_TRY(wh_address_points(x, index, 0, &flat, &offsets));
    return wh_update(x, flat, offsets, updates, WH_ROWS, WH_SUM);
}

wh_status wh_scatter_nd_add_(wh_tensor *x, wh_tensor *index, wh_tensor *updates)
{
    WH_PROCEDURE("scatter_nd_add_", scatter_nd_add_in_place(x, index, updates));
}

static wh_tensor *one_slice_like(wh_tensor *x, int64_t axis)
{
    return wh_addressed_like(wh_shape_view(x), wh_zeros(WH_INT64, 1, (int64_t[]){1}),
                             (wh_addressing){.axis = axis});
}

/* With `broadcast`, expands `*index` to the size of `x` on the other axes. Without, sets `part` to
 * the slice of `x` that the index covers. */
static wh_status align_along(wh_tensor *x, wh_tensor **index, int64_t *axis, bool broadcast,
                             wh_subscript *part)
{
    if (!x)
        return wh_failure();
    WH_TRY(wh_need_index(*index, x->rank, "indices"));
    WH_TRY(wh_wrap_axis(axis, x->rank, "axis"));
    bool expands = false;
    for (int d = 0; d < x->rank; d++) {
        int64_t size = (*index)->shape[d];
        part[d] = WH_WHOLE_AXIS;
        if (d == *axis || size == x->shape[d])
            continue;
        if (size < 0 || (broadcast && (size == 1 || x->shape[d] < 0)))
            expands |= broadcast;
        else if (!broadcast && (x->shape[d] < 0 || size < x->shape[d]))
            part[d].stop = size;
        else
            return wh_fail(WH_ERR_VALUE,
                           "indices of shape %s does not fit arr of shape %s on axis %d",
                           WH_SHAPE(*index), WH_SHAPE(x), d);
    }
    if (expands)
        *index = wh_broadcast_like(*index, wh_broadcast_with(*index, one_slice_like(x, *axis)));
    return *index ? WH_OK : wh_failure();
}

static bool is_cut(const wh_tensor *x, const wh_subscript *part)
{
    for (int d = 0; d < x->rank; d++)
        if (part[d].stop != INT64_MAX)
            return true;
    return false;
}

/* `x` broadcast with `index` on the other axes. */
static wh_tensor *broadcast_with_index(wh_tensor *x, wh_tensor *index, int64_t axis)
{
    if (!x || wh_need_index(index, x->rank, "indices") || wh_wrap_axis(&axis, x->rank, "axis"))
        return NULL;
    bool grows = false;
    for (int d = 0; d < x->rank; d++)
        grows |= d != axis && x->shape[d] == 1 && index->shape[d] != 1;
    if (!grows)
        return x;
    wh_tensor *like = wh_broadcast_with(wh_shape_view(x), one_slice_like(index, axis));
    return wh_is_sparse(x) ? wh_sparse_expand(wh_all_sparse(x), like) : wh_broadcast_like(x, like);
}

static wh_tensor *take_along_axis(wh_tensor *x, wh_tensor *index, int64_t axis, bool broadcast)
{
    wh_subscript part[WH_MAX_RANK];
    x = broadcast ? broadcast_with_index(x, index, axis) : x;
    if (align_along(x, &index, &axis, broadcast, part))
        return NULL;
    return wh_take(is_cut(x, part) ? wh_slice(x, x->rank, part) : x, index,
                   (wh_addressing){axis, true, true});
}

wh_tensor *wh_take_along_axis(wh_tensor *x, wh_tensor *indices, int64_t axis, bool broadcast)
{
    WH_OPERATION("take_along_axis", take_along_axis(x, indices, axis, broadcast));
}

wh_tensor *wh_divide_by_counts(wh_tensor *sums, wh_tensor *counts)
{
    if (!sums || wh_kind_of(sums->dtype) >= WH_KIND_FLOAT)
        return WH_MAP(divide, sums,
                      wh_as_dtype(counts, wh_real_dtype(wh_compute_dtype(wh_dtype_of(sums)))));
    /* Integers divide towards zero, as in Paddle. */
    return wh_as_dtype(
        WH_MAP(multiply, WH_MAP(sign, sums), WH_MAP(floor_divide, WH_MAP(abs, sums), counts)),
        sums->dtype);
}

static wh_status infer_shared_slope(wh_call *call)
{
    if (!wh_may_be_same_shape(call->in[0], call->in[1]))
        return wh_fail(WH_ERR_VALUE, "counts of shape %s do not fit shape %s",
                       WH_SHAPE(call->in[1]), WH_SHAPE(call->in[0]));
    return wh_infer_same(call);
}

static wh_tensor *shared_slope_grad(const wh_call *call, wh_tensor *g, int arg)
{
    return wh_divide_by_counts(g, call->in[1 - arg]);
}

/* Saved: `shared_slope` | x, counts | | x, with its gradient divided by the counts */
WH_PRIMITIVE(shared_slope, .inputs = 2, .strided = WH_ALL, .infer = infer_shared_slope,
             .run = wh_share_operand, .grads = WH_0, .saves = {WH_1}, .grad = shared_slope_grad);

/* For each position, the count in `old` plus those in `new` scattered there; at least 1. */
static wh_tensor *tally(wh_tensor *old, wh_tensor *index, wh_tensor *new, wh_addressing at)
{
    return WH_MAP(maximum,
                  wh_put(wh_as_dtype(old, WH_INT64), index, wh_as_dtype(new, WH_INT64), at, WH_SUM),
                  wh_scalar_int(1));
}

static wh_tensor *combine_dense(wh_tensor *x, wh_tensor *index, wh_tensor *values, wh_addressing at,
                                wh_scatter_mode mode, bool include_self)
{
    static const wh_combiner combiners[] = {WH_REPLACE, WH_SUM, WH_PRODUCT, WH_SUM, WH_MAX, WH_MIN};
    wh_combiner how = combiners[mode];
    wh_dtype dtype = wh_dtype_of(x);
    if (mode == WH_SCATTER_MEAN) { /* a 16-bit sum could overflow before it is divided */
        x = wh_widen_half(x);
        values = wh_widen_half(values);
    }
    if (!include_self && how != WH_REPLACE)
        x = wh_put(x, index,
                   how == WH_SUM || how == WH_PRODUCT
                       ? wh_as_dtype(wh_scalar_int(how == WH_PRODUCT), wh_dtype_of(x))
                       : wh_detach(values),
                   at, WH_REPLACE);
    wh_tensor *out = wh_put(x, index, values, at, how);
    if (!out || mode < WH_SCATTER_MEAN)
        return out;
    if (mode == WH_SCATTER_MEAN) {
        wh_dtype counted = wh_kind_of(out->dtype) == WH_KIND_FLOAT ? out->dtype : WH_INT64;
        wh_tensor *counts =
            wh_put(wh_broadcast_like(wh_as_dtype(wh_scalar_int(include_self), counted), out), index,
                   wh_as_dtype(wh_scalar_int(1), counted), at, WH_SUM);
        counts = include_self ? counts : WH_MAP(maximum, counts, wh_scalar_int(1));
        return wh_as_dtype(wh_kind_of(out->dtype) < WH_KIND_FLOAT
                               ? WH_MAP(floor_divide, out, counts)
                               : wh_divide_by_counts(out, counts),
                           dtype);
    }
    if (!wh_requires_grad(out))
        return out;
    /* As in Paddle, equal extremes share the gradient. */
    wh_tensor *ties = tally(include_self ? WH_MAP(equal, x, out) : wh_zeros_view(out, WH_INT64),
                            index, WH_MAP(equal, values, wh_take(out, index, at)), at);
    return wh_clone(WH_MAP(shared_slope, out, ties));
}

static wh_tensor *combine_along(wh_tensor *x, wh_tensor *index, wh_tensor *values, wh_addressing at,
                                wh_scatter_mode mode, bool include_self)
{
    if (!x || !wh_is_sparse(x))
        return combine_dense(x, index, values, at, mode, include_self);
    x = wh_insert_positions(x, wh_addressed_offsets(wh_shape_view(x), index, at), &index);
    return x ? wh_with_new_values(
                   x, combine_dense(x->values, index, values, WH_ROWS, mode, include_self))
             : NULL;
}

/* Without broadcasting, `values` must reach at least as far as `index`, and is cut to it. */
static wh_tensor *cut_to_index(wh_tensor *values, const wh_tensor *index)
{
    for (int d = 0; values && values->rank > 0 && d < index->rank; d++) {
        if (values->rank != index->rank ||
            (values->shape[d] >= 0 && values->shape[d] < index->shape[d]))
            return wh_fail_null(WH_ERR_VALUE,
                                "values of shape %s does not cover indices of shape %s",
                                WH_SHAPE(values), WH_SHAPE(index));
        if (index->shape[d] >= 0 && values->shape[d] != index->shape[d])
            values = wh_narrow(values, d, 0, index->shape[d]);
    }
    return values;
}

/* Combines in a copy of the addressed elements alone, and writes those back. `part` is a view. */
static wh_status combine_few(wh_tensor *x, wh_tensor *part, wh_tensor *index, wh_tensor *values,
                             wh_addressing at, wh_scatter_mode mode, bool include_self)
{
    wh_tensor *last = wh_last_repeats(part, index, at, false);
    wh_tensor *old = last ? wh_take(part, index, at) : NULL;
    values =
        wh_take(old ? combine_dense(old, last, values, at, mode, include_self) : NULL, last, at);
    if (part == x || !values)
        return wh_put_in_place(part, index, values, at, WH_REPLACE);
    wh_tensor *places = wh_places_in(part, wh_addressed_offsets(part, index, at), x->offset);
    return wh_update(x, wh_flatten(x, 0, -1), places, values, WH_ROWS, WH_REPLACE);
}

/* Returns a changed copy or, if `in_place`, changes `x`. */
static wh_tensor *put_along_axis(wh_tensor *x, wh_tensor *index, wh_tensor *values, int64_t axis,
                                 wh_scatter_mode mode, bool include_self, bool broadcast,
                                 bool in_place)
{
    wh_subscript cuts[WH_MAX_RANK];
    if (wh_need_dense(values, "values") || align_along(x, &index, &axis, broadcast, cuts))
        return NULL;
    if ((unsigned)mode > WH_SCATTER_MIN)
        return wh_fail_null(WH_ERR_VALUE, "%d is not a way to combine", (int)mode);
    values = broadcast ? values : cut_to_index(values, index);
    values = wh_broadcast_like(wh_as_element(values, x->dtype), index);
    if (!values)
        return NULL;
    const wh_addressing at = {axis, true, true};
    bool cut = is_cut(x, cuts);
    bool few = in_place && wh_addresses_few(x, index, at) && (!cut || wh_is_contiguous(x));
    /* The gradient of a product or an extreme reads the old values. */
    wh_tensor *old = in_place && !few && wh_write_is_recorded(x, values) && mode > WH_SCATTER_ADD
                         ? wh_clone(x)
                         : x;
    wh_tensor *part = cut ? wh_slice(old, x->rank, cuts) : old;
    if (few)
        return !part || combine_few(x, part, index, values, at, mode, include_self) ? NULL : x;
    wh_tensor *out = combine_along(part, index, values, at, mode, include_self);
    out = cut ? wh_slice_scatter(old, x->rank, cuts, out) : out;
    return in_place && wh_replace(x, out) ? NULL : out;
}

wh_tensor *wh_put_along_axis(wh_tensor *x, wh_tensor *indices, wh_tensor *values, int64_t axis,
                             wh_scatter_mode mode, bool include_self, bool broadcast)
{
    WH_OPERATION("put_along_axis",
                 put_along_axis(x, indices, values, axis, mode, include_self, broadcast, false));
}

wh_status wh_put_along_axis_(wh_tensor *x, wh_tensor *indices, wh_tensor *values, int64_t axis,
                             wh_scatter_mode mode, bool include_self, bool broadcast)
{
    WH_PROCEDURE("put_along_axis_",
                 put_along_axis(x, indices, values, axis, mode, include_self, broadcast, true)
                     ? WH_OK
                     : wh_failure());
}

static wh_tensor *masked_fill(wh_tensor *x, wh_tensor *mask, wh_tensor *value)
{
    if (!x || wh_need_dense(value, "value"))
        return NULL;
    return wh_where(mask,
                    wh_is_zero(value) && wh_is_sparse(x) ? wh_scalar_bool(false)
                                                         : wh_as_element(value, x->dtype),
                    x);
}

wh_tensor *wh_masked_fill(wh_tensor *x, wh_tensor *mask, wh_tensor *value)
{
    WH_OPERATION("masked_fill", masked_fill(x, mask, value));
}

static wh_tensor *masked_select(wh_tensor *x, wh_tensor *mask)
{
    if (!x || !mask)
        return NULL;
    if (mask->dtype != WH_BOOL)
        return wh_fail_null(WH_ERR_TYPE, "mask must be bool, not %s", wh_dtype_name(mask->dtype));
    int rank = (int)wh_max64(1, wh_max64(x->rank, mask->rank));
    x = wh_is_sparse(x) ? wh_sparse_expand(x, wh_shape_view(mask)) : wh_with_rank(x, rank);
    mask = wh_sparse_expand(wh_true_entries(wh_with_rank(mask, rank)), wh_shape_view(x));
    return mask ? wh_broadcast_at(x, mask->structure, rank) : NULL;
}

wh_tensor *wh_masked_select(wh_tensor *x, wh_tensor *mask)
{
    WH_OPERATION("masked_select", masked_select(x, mask));
}
