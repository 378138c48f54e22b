/* Views that keep the elements in order and regroup the axes. */
#include "engine/launch.h"
#include "ops/sparse/sparse.h"

void wh_share_storage(const wh_call *call, int64_t offset)
{
    const wh_tensor *x = call->in[0];
    wh_tensor *out = call->out[0];
    out->storage = wh_object_retain(x->storage);
    out->offset = wh_elements(out) == 0 ? 0 : x->offset + offset;
}

/* Finds strides for `out` on the memory of `x`, which exist if each of its axes lies within a
 * run of axes that are evenly spaced. */
static bool find_strides(const wh_tensor *x, wh_tensor *out)
{
    int own = x->rank - 1;
    int64_t run = 1;
    int64_t stride = 1;
    for (int d = out->rank - 1; d >= 0; d--) {
        for (; run % out->shape[d] != 0; run *= x->shape[own--]) {
            if (run == 1)
                stride = x->strides[own];
            else if (x->shape[own] != 1 && x->strides[own] != stride * run)
                return false;
        }
        out->strides[d] = stride;
        stride *= out->shape[d];
        run /= out->shape[d];
    }
    return true;
}

static wh_status run_regroup(const wh_call *call)
{
    wh_tensor *x = call->in[0];
    wh_tensor *out = call->out[0];
    WH_TRY(wh_check_view_size(out->rank, out->shape));
    if (wh_elements(x) > 0 && find_strides(x, out)) {
        wh_share_storage(call, 0);
        return WH_OK;
    }
    wh_tensor *copy = wh_converted(x, x->dtype);
    if (!copy)
        return wh_failure();
    out->storage = wh_object_retain(copy->storage);
    wh_set_contiguous_strides(out);
    wh_release(copy);
    return WH_OK;
}

static wh_tensor *regroup_grad(const wh_call *call, wh_tensor *g, int arg)
{
    return wh_reshape_like(g, call->in[arg], 0);
}

#define REGROUPING(id, ...)                                                                        \
    WH_PRIMITIVE(id, .strided = WH_0, .view = true, .infer = infer_##id, .run = run_regroup,       \
                 .grads = WH_0, .grad = regroup_grad, __VA_ARGS__)

static wh_status check_count(const wh_tensor *x, const wh_tensor *out, const char *asked)
{
    if (!wh_shape_is_known(x) || !wh_shape_is_known(out) ||
        (wh_elements(x) == wh_elements(out) && wh_elements(x) >= 0))
        return WH_OK;
    return wh_fail(WH_ERR_VALUE, "x of shape %s cannot take shape %s", WH_SHAPE(x), asked);
}

/* The symbol of the one unknown size of `x`, if its other sizes multiply to `rest`. */
static int64_t size_left(const wh_tensor *x, int64_t rest)
{
    int64_t sizes[WH_MAX_RANK];
    int64_t symbols[WH_MAX_RANK];
    for (int d = 0; d < x->rank; d++) {
        sizes[d] = x->shape[d] < 0 ? 1 : x->shape[d];
        symbols[d] = x->shape[d] < 0 ? x->shape[d] : 1;
    }
    int64_t known = wh_product(x->rank, sizes);
    return known == 0 ? 0 : known == rest ? wh_product(x->rank, symbols) : WH_UNKNOWN;
}

static wh_status infer_reshape(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    wh_tensor *out = call->out[0];
    WH_TRY(wh_check_rank(call->attr_count));
    wh_tensor_set_shape(out, x->dtype, call->attr_count, call->attr);
    int open = -1;
    for (int d = 0; d < out->rank; d++) {
        int64_t size = call->attr[d];
        if (size < -1 || (size == -1 && open >= 0))
            return wh_fail(WH_ERR_VALUE, "shape %s may have one -1, and no other negative size",
                           wh_numbers_text(out->rank, call->attr).text);
        if (size == 0 && d < x->rank && wh_elements(x) != 0)
            out->shape[d] = x->shape[d];
        open = size == -1 ? d : open;
    }
    if (open >= 0) {
        out->shape[open] = 1;
        int64_t rest = wh_elements(out);
        if (rest == 0)
            return wh_fail(WH_ERR_VALUE, "the -1 in shape %s could be any size",
                           wh_numbers_text(out->rank, call->attr).text);
        if (!wh_shape_is_known(x) || !wh_shape_is_known(out))
            out->shape[open] = rest > 0 ? size_left(x, rest) : WH_UNKNOWN;
        else if (rest > 0)
            out->shape[open] = wh_max64(wh_elements(x), 0) / rest;
    }
    bool fits = wh_elements(x) == wh_elements(out) && wh_elements(x) >= 0;
    return fits ? WH_OK : check_count(x, out, wh_numbers_text(out->rank, call->attr).text);
}

/* Saved: `reshape` | x | the shape | as `reshape` */
REGROUPING(reshape, .inputs = 1, .attrs = WH_ANY);

static wh_status infer_reshape_like(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *like = call->in[1];
    wh_tensor *out = call->out[0];
    int64_t keep = call->attr[0];
    if (keep < 0 || keep > x->rank || keep > like->rank)
        return wh_fail(WH_ERR_INDEX, "cannot keep %" PRId64 " axes of shape %s", keep, WH_SHAPE(x));
    wh_tensor_set_shape(out, x->dtype, like->rank, like->shape);
    memcpy(out->shape, x->shape, (size_t)keep * sizeof(int64_t));
    return wh_elements(x) == wh_elements(out) ? WH_OK : check_count(x, out, WH_SHAPE(out));
}

/* Saved: `reshape_like` | x, like | kept | that shape, but with the first `kept` sizes of x */
REGROUPING(reshape_like, .inputs = 2, .attrs = 1, .meta = WH_1);

static wh_status infer_flatten(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    wh_tensor *out = call->out[0];
    int64_t first = call->attr[0];
    int64_t last = call->attr[1];
    WH_TRY(wh_wrap_axis(&first, x->rank ? x->rank : 1, "start_axis"));
    WH_TRY(wh_wrap_axis(&last, x->rank ? x->rank : 1, "stop_axis"));
    if (first > last)
        return wh_fail(WH_ERR_VALUE, "start_axis %" PRId64 " is after stop_axis %" PRId64, first,
                       last);
    wh_tensor_set_shape(out, x->dtype, (int)first, x->shape);
    out->shape[out->rank++] = x->rank ? wh_extent(x, first, last + 1) : 1;
    for (int64_t d = wh_max64(last, 0) + 1; d < x->rank; d++)
        out->shape[out->rank++] = x->shape[d];
    return WH_OK;
}

/* Saved: `flatten` | x | first, last | */
REGROUPING(flatten, .inputs = 1, .attrs = 2);

static wh_status infer_drop_axes(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    wh_tensor *out = call->out[0];
    out->dtype = x->dtype;
    for (int d = 0; d < x->rank; d++)
        if (!(call->attr[0] >> d & 1))
            out->shape[out->rank++] = x->shape[d];
        else if (!wh_may_equal(x->shape[d], 1))
            return wh_fail(WH_ERR_VALUE, "axis %d of shape %s must have size 1", d, WH_SHAPE(x));
    return WH_OK;
}

/* Saved: `drop_axes`; `insert_axes` | x | mask, of x; of the result | without, or with, axes of
 * size 1 */
REGROUPING(drop_axes, .inputs = 1, .attrs = 1);

static wh_status infer_insert_axes(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    wh_tensor *out = call->out[0];
    uint64_t mask = (uint64_t)call->attr[0];
    int rank = x->rank + __builtin_popcountll(mask);
    WH_TRY(wh_check_rank(rank));
    if (mask >> rank)
        return wh_fail(WH_ERR_INDEX, "a new axis lies past the end of shape %s", WH_SHAPE(x));
    out->dtype = x->dtype;
    for (int own = 0; out->rank < rank; out->rank++)
        out->shape[out->rank] = mask >> out->rank & 1 ? 1 : x->shape[own++];
    return WH_OK;
}

REGROUPING(insert_axes, .inputs = 1, .attrs = 1);

wh_tensor *wh_reshape_like(wh_tensor *x, wh_tensor *like, int keep)
{
    return WH_APPLY(reshape_like, WH_IN(x, like), WH_ATTR(keep));
}

extern const wh_prim wh_prim_kept_axes;

/* Whether a request may change the dense axes of sparse `x`. It ignores sizes, so a program with
 * unknown sizes gets the same sparse axes as eager mode. */
static bool moves_dense_axes(const wh_prim *prim, const wh_tensor *x, const int64_t *attr,
                             int count, int rank)
{
    int sparse_rank = x->structure->rank;
    int first_dense = (int)wh_max64(rank - (x->rank - sparse_rank), 0);
    if (prim == &wh_prim_kept_axes)
        return false;
    if (prim == &wh_prim_drop_axes || prim == &wh_prim_insert_axes)
        return attr[0] >> (prim == &wh_prim_drop_axes ? sparse_rank : first_dense);
    if (prim == &wh_prim_flatten)
        return (attr[1] + x->rank) % x->rank >= sparse_rank && rank < x->rank;
    for (int d = first_dense; d < count; d++)
        if (attr[d] == -1 || (attr[d] == 0 && rank != x->rank))
            return true;
    return false;
}

/* A sparse tensor takes the shape that a dense one would get. */
static wh_tensor *regroup(const wh_prim *prim, wh_tensor *x, const int64_t *attr, int count)
{
    wh_tensor *y = wh_apply(&(wh_op){prim, WH_IN(wh_shape_view(x)), attr, count});
    if (!y || !wh_is_sparse(x))
        return y;
    return wh_sparse_reshape(moves_dense_axes(prim, x, attr, count, y->rank) ? wh_all_sparse(x) : x,
                             y);
}

wh_tensor *wh_drop_axes(wh_tensor *x, int64_t mask)
{
    return regroup(&wh_prim_drop_axes, x, WH_ATTR(mask));
}

wh_tensor *wh_insert_axes(wh_tensor *x, int64_t mask)
{
    return regroup(&wh_prim_insert_axes, x, WH_ATTR(mask));
}

wh_tensor *wh_reshape(wh_tensor *x, int rank, const int64_t *shape)
{
    WH_OPERATION("reshape",
                 wh_need_list(rank, shape, "shape")
                     ? NULL
                     : wh_as_read_only_view(regroup(&wh_prim_reshape, x, shape, rank), x));
}

wh_tensor *wh_flatten(wh_tensor *x, int64_t first, int64_t last)
{
    WH_OPERATION("flatten",
                 wh_as_read_only_view(regroup(&wh_prim_flatten, x, WH_ATTR(first, last)), x));
}

static wh_status infer_kept_axes(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    for (int d = 0; d < x->rank; d++)
        if (call->attr[0] >> d & 1 && x->shape[d] == 1)
            return wh_fail(WH_ERR_VALUE,
                           "squeeze() would now drop axis %d of shape %s, which the program "
                           "keeps; name the axes to squeeze",
                           d, WH_SHAPE(x));
    return wh_infer_same(call);
}

/* Saved: `kept_axes` | x | mask | x, checked to have no size 1 among those axes */
REGROUPING(kept_axes, .inputs = 1, .attrs = 1);

/* An unknown size is assumed to be 1 only if its axis is named, and is checked at run time. */
static wh_tensor *squeeze(wh_tensor *x, int count, const int64_t *axes)
{
    int64_t mask = 0;
    if (!x || wh_axis_mask(count, axes, x->rank, &mask))
        return NULL;
    int64_t unknown = 0;
    for (int d = 0; d < x->rank; d++) {
        unknown |= (int64_t)(!count && x->shape[d] < 0) << d;
        if (count ? !wh_may_equal(x->shape[d], 1) : x->shape[d] != 1)
            mask &= ~((int64_t)1 << d);
    }
    return wh_drop_axes(unknown ? regroup(&wh_prim_kept_axes, x, WH_ATTR(unknown)) : x, mask);
}

wh_tensor *wh_squeeze(wh_tensor *x, int count, const int64_t *axes)
{
    WH_OPERATION("squeeze", wh_as_read_only_view(squeeze(x, count, axes), x));
}

wh_tensor *wh_unsqueeze(wh_tensor *x, int64_t axis)
{
    WH_OPERATION("unsqueeze", !x || wh_wrap_axis(&axis, x->rank + 1, "axis")
                                  ? NULL
                                  : wh_as_read_only_view(wh_insert_axes(x, WH_AXIS(axis)), x));
}
