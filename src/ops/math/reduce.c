/* Reductions. A primitive reduces one run of adjacent axes; other sets take several. */
#include "engine/lazy.h"
#include "ops/math/formula.h"
#include "ops/sparse/sparse.h"
#include "tensor/folds.h"

enum { FIRST, END, KEEPDIM, ATTRS };

static wh_status infer_reduce(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    wh_tensor *out = call->out[0];
    int64_t first = call->attr[FIRST];
    int64_t end = call->attr[END];
    if (first < 0 || first > end || end > x->rank)
        return wh_fail(WH_ERR_INDEX,
                       "axes [%" PRId64 ", %" PRId64 ") are not among those of shape %s", first,
                       end, WH_SHAPE(x));
    bool compares = call->variant != WH_SUM && call->variant < WH_SQUARES;
    if (call->variant >= WH_SQUARES && x->dtype != WH_FLOAT32 && x->dtype != WH_FLOAT64)
        return wh_fail(WH_ERR_TYPE, "x must be float32 or float64, not %s",
                       wh_dtype_name(x->dtype));
    if (compares)
        WH_TRY(wh_need_order(x));
    if (compares && wh_extent(x, first, end) == 0)
        return wh_fail(WH_ERR_VALUE, "x of shape %s is empty along the reduced axes", WH_SHAPE(x));
    bool counts = compares ? call->variant >= WH_ARGMAX : x->dtype <= WH_INT64;
    out->dtype = counts ? WH_INT64 : x->dtype;
    for (int d = 0; d < x->rank; d++)
        if (d < first || d >= end)
            out->shape[out->rank++] = x->shape[d];
        else if (call->attr[KEEPDIM])
            out->shape[out->rank++] = 1;
    return WH_OK;
}

/* Gives a tensor in the result's shape its reduced axes back. */
static wh_tensor *unreduced(const wh_call *call, wh_tensor *y)
{
    if (call->attr[KEEPDIM] || call->attr[FIRST] == 0)
        return y;
    return wh_insert_axes(y, ((int64_t)1 << call->attr[END]) - ((int64_t)1 << call->attr[FIRST]));
}

static wh_tensor *sum_grad(const wh_call *call, wh_tensor *g, int arg)
{
    return wh_broadcast_like(unreduced(call, g), call->in[arg]);
}

extern const wh_prim wh_prim_sum;

/* Tied elements share the gradient. */
static wh_tensor *extreme_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *chosen = WH_MAP(equal, call->in[arg], unreduced(call, call->out[0]));
    wh_tensor *ties = WH_APPLY(sum, WH_IN(chosen), call->attr, ATTRS);
    g = WH_MAP(divide, wh_widen_half(g), WH_MAP(maximum, ties, wh_scalar_int(1)));
    return WH_MAP(where, chosen, unreduced(call, g), wh_scalar_int(0));
}

static bool is_of_bool(const wh_call *call)
{
    return call->in[0]->dtype == WH_BOOL;
}

#define REDUCTION(id, how, ...)                                                                    \
    WH_PRIMITIVE(id, .inputs = 1, .attrs = ATTRS, .widened = WH_0, .infer = infer_reduce,          \
                 .kernel = WH_KERNEL_reduce, .variant = (how), __VA_ARGS__)
/* Saved: `sum` `max` `min` `argmax` `argmin` | x | first, end, keepdim | reduced over the axes
 * [first, end) */
REDUCTION(sum, WH_SUM, .takes_narrow = is_of_bool, .grads = WH_0, .grad = sum_grad);
REDUCTION(max, WH_MAX, .grads = WH_0, .saves = {WH_0 | WH_OUT}, .grad = extreme_grad);
REDUCTION(min, WH_MIN, .grads = WH_0, .saves = {WH_0 | WH_OUT}, .grad = extreme_grad);
REDUCTION(argmax, WH_ARGMAX, .grads = 0);
REDUCTION(argmin, WH_ARGMIN, .grads = 0);

/* What the terms are the squares of, or for WH_NUMBERS the terms. */
static wh_tensor *bases_of(const wh_call *call)
{
    wh_tensor *x = call->in[0];
    if (call->variant != WH_DEVIATIONS)
        return call->variant == WH_SQUARES ? x : WHERE(WH_MAP(isnan, x), ZERO, x);
    wh_tensor *sum = WH_APPLY(sum, WH_IN(x), WH_ATTR(call->attr[FIRST], call->attr[END], true));
    return SUB(x, DIV(sum, wh_axes_size(x, WH_AXIS(call->attr[END]) - WH_AXIS(call->attr[FIRST]))));
}

static wh_tensor *terms_of(const wh_call *call)
{
    WH_RETURN_FUSED(call->in[0],
                    call->variant == WH_NUMBERS ? bases_of(call) : WH_MAP(square, bases_of(call)));
}

static wh_tensor *compose_terms(const wh_call *call)
{
    return WH_APPLY(sum, WH_IN(terms_of(call)), call->attr, ATTRS);
}

static wh_tensor *terms_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *x = call->in[arg];
    g = unreduced(call, call->variant == WH_NUMBERS ? g : ADD(g, g));
    WH_RETURN_FUSED(x, call->variant == WH_NUMBERS ? WHERE(WH_MAP(isnan, x), ZERO, g)
                                                   : MUL(bases_of(call), g));
}

#define SUM_OF_TERMS(id, how)                                                                      \
    WH_PRIMITIVE(id, .inputs = 1, .attrs = ATTRS, .infer = infer_reduce,                           \
                 .kernel = WH_KERNEL_reduce_terms, .variant = (how), .compose = compose_terms,     \
                 .grads = WH_0, .saves = {WH_0}, .grad = terms_grad)
/* Saved: `sum_squares`; `sum_deviations`; `sum_numbers` | x | as `sum` | the sum of the squares; of
 * the squared distances from the mean; of all but NaN */
SUM_OF_TERMS(sum_squares, WH_SQUARES);
SUM_OF_TERMS(sum_deviations, WH_DEVIATIONS);
SUM_OF_TERMS(sum_numbers, WH_NUMBERS);

/* The axes of `mask` become one run, so that ties across all of them share equally. */
static wh_tensor *reduce_at_once(const wh_prim *prim, wh_tensor *x, int64_t mask, bool keepdim)
{
    int64_t perm[WH_MAX_RANK];
    int kept = x->rank - __builtin_popcountll((uint64_t)mask);
    for (int d = 0, ahead = 0, behind = kept; d < x->rank; d++)
        perm[mask >> d & 1 ? behind++ : ahead++] = d;
    wh_tensor *y = wh_apply(
        &(wh_op){prim, WH_IN(wh_transpose(x, x->rank, perm)), WH_ATTR(kept, x->rank, false)});
    return keepdim ? wh_insert_axes(y, mask) : y;
}

static wh_tensor *reduce_mask(const wh_prim *prim, wh_tensor *x, int64_t mask, bool keepdim)
{
    wh_dtype dtype = x->dtype;
    bool several_runs = mask & (mask + (mask & -mask));
    if (several_runs && prim->variant != WH_SUM &&
        (prim->variant == WH_DEVIATIONS ||
         (prim->variant < WH_SQUARES && (wh_requires_grad(x) || x->identity))))
        return reduce_at_once(prim, x, mask, keepdim);
    bool widened = several_runs && wh_kind_of(dtype) == WH_KIND_FLOAT;
    x = widened ? wh_widen(x) : x;
    do {
        int end = wh_bits_below(mask + 1);
        int first = end;
        while (first > 0 && mask >> (first - 1) & 1)
            first--;
        x = wh_apply(&(wh_op){prim, WH_IN(x), WH_ATTR(first, end, keepdim)});
        mask &= ((int64_t)1 << first) - 1;
        prim = prim->variant >= WH_SQUARES ? &wh_prim_sum : prim;
    } while (mask);
    return widened ? wh_as_dtype(x, dtype) : x;
}

wh_tensor *wh_sum_terms(int how, wh_tensor *x, int64_t mask, bool keepdim)
{
    static const wh_prim *const prims[] = {&wh_prim_sum_squares, &wh_prim_sum_deviations,
                                           &wh_prim_sum_numbers};
    x = wh_widen(x);
    return x ? reduce_mask(prims[how - WH_SQUARES], x, mask, keepdim) : NULL;
}

/* Only a sum is 0 over an empty axis, so the other reductions need the dense form. */
static wh_tensor *dense_if_empty(wh_tensor *x, int64_t mask)
{
    return wh_is_sparse(x) && wh_is_empty_along(x, mask) ? wh_to_dense(x) : x;
}

static wh_tensor *reduce(const wh_prim *prim, wh_tensor *x, int count, const int64_t *axes,
                         bool keepdim)
{
    int64_t mask = 0;
    if (!x || wh_axis_mask(count, axes, x->rank, &mask))
        return NULL;
    x = prim->variant == WH_SUM ? x : dense_if_empty(x, mask);
    if (!x || !wh_is_sparse(x))
        return x ? reduce_mask(prim, x, mask, keepdim) : NULL;
    if (prim->variant < WH_ARGMAX)
        return wh_sparse_reduce(x, mask, keepdim, (wh_combiner)prim->variant, false);
    return wh_sparse_position(x, __builtin_ctzll((uint64_t)mask), keepdim,
                              prim->variant == WH_ARGMAX ? WH_MAX : WH_MIN);
}

wh_tensor *wh_sum(wh_tensor *x, int count, const int64_t *axes, bool keepdim)
{
    WH_OPERATION("sum", reduce(&wh_prim_sum, x, count, axes, keepdim));
}

wh_tensor *wh_max(wh_tensor *x, int count, const int64_t *axes, bool keepdim)
{
    WH_OPERATION("max", reduce(&wh_prim_max, x, count, axes, keepdim));
}

wh_tensor *wh_min(wh_tensor *x, int count, const int64_t *axes, bool keepdim)
{
    WH_OPERATION("min", reduce(&wh_prim_min, x, count, axes, keepdim));
}

static wh_tensor *truth_of(wh_tensor *x)
{
    return x && !wh_is_sparse(x) ? wh_as_dtype(x, WH_BOOL) : wh_cast(x, WH_BOOL);
}

wh_tensor *wh_any(wh_tensor *x, int count, const int64_t *axes, bool keepdim)
{
    WH_OPERATION("any", wh_cast(wh_sum(truth_of(x), count, axes, keepdim), WH_BOOL));
}

static wh_tensor *all(wh_tensor *x, int count, const int64_t *axes, bool keepdim)
{
    int64_t mask = 0;
    if (!x || wh_axis_mask(count, axes, x->rank, &mask) || !(x = dense_if_empty(x, mask)))
        return NULL;
    return wh_is_sparse(x)
               ? wh_sparse_all(x, mask, keepdim)
               : WH_MAP(equal, wh_sum(truth_of(x), count, axes, keepdim), wh_axes_size(x, mask));
}

wh_tensor *wh_all(wh_tensor *x, int count, const int64_t *axes, bool keepdim)
{
    WH_OPERATION("all", all(x, count, axes, keepdim));
}

static wh_tensor *mean(wh_tensor *x, int count, const int64_t *axes, bool keepdim)
{
    int64_t mask = 0;
    if (!x || wh_axis_mask(count, axes, x->rank, &mask) || !(x = dense_if_empty(x, mask)))
        return NULL;
    /* A sum of int64 may overflow. */
    if (x->dtype == WH_INT64 && wh_widest_real(wh_values_of(x)) == WH_FLOAT64)
        return wh_cast(mean(wh_cast(x, WH_FLOAT64), count, axes, keepdim), WH_FLOAT32);
    if (wh_is_sparse(x))
        return wh_sparse_reduce(x, mask, keepdim, WH_SUM, true);
    bool floating = wh_kind_of(x->dtype) >= WH_KIND_FLOAT;
    wh_tensor *sum = wh_sum(floating ? wh_widen(x) : x, count, axes, keepdim);
    return wh_as_dtype(WH_MAP(divide, sum, wh_axes_size(x, mask)),
                       floating ? x->dtype : WH_FLOAT32);
}

wh_tensor *wh_mean(wh_tensor *x, int count, const int64_t *axes, bool keepdim)
{
    WH_OPERATION("mean", mean(x, count, axes, keepdim));
}

wh_tensor *wh_argmax(wh_tensor *x, int64_t axis, bool keepdim)
{
    WH_OPERATION("argmax", reduce(&wh_prim_argmax, x, 1, &axis, keepdim));
}

wh_tensor *wh_argmin(wh_tensor *x, int64_t axis, bool keepdim)
{
    WH_OPERATION("argmin", reduce(&wh_prim_argmin, x, 1, &axis, keepdim));
}

static wh_status infer_count(wh_call *call)
{
    call->out[0]->dtype = WH_INT64;
    call->out[0]->flags |= WH_IS_NUMBER;
    for (int d = 0; d < call->in[0]->rank; d++)
        if (call->attr[0] == 1 << d && call->in[0]->shape[d] < WH_UNKNOWN)
            call->out[0]->nnz = call->in[0]->shape[d];
    return WH_OK;
}

static wh_tensor *compose_count(const wh_call *call)
{
    int64_t count = 1;
    for (int d = 0; d < call->in[0]->rank; d++)
        count *= call->attr[0] >> d & 1 ? call->in[0]->shape[d] : 1;
    return wh_scalar_int(count);
}

/* Saved: `count` | like | mask | the product of those sizes */
WH_PRIMITIVE(count, .inputs = 1, .attrs = 1, .meta = WH_0, .infer = infer_count,
             .compose = compose_count);

wh_tensor *wh_axes_size(wh_tensor *x, int64_t mask)
{
    if (x && wh_elements(x) > 0)
        return compose_count(&(wh_call){.in = &x, .attr = &mask});
    return WH_APPLY(count, WH_IN(x), WH_ATTR(mask));
}

static wh_status infer_sum_like(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const wh_tensor *like = call->in[1];
    if (!wh_broadcasts_to(like, x->rank, x->shape))
        return wh_fail(WH_ERR_VALUE, "shape %s does not sum to %s", WH_SHAPE(x), WH_SHAPE(like));
    wh_tensor_set_shape(call->out[0], x->dtype, like->rank, like->shape);
    return WH_OK;
}

static wh_tensor *compose_sum_like(const wh_call *call)
{
    wh_tensor *x = call->in[0];
    wh_tensor *like = call->in[1];
    int64_t mask = 0;
    for (int d = 0, own = like->rank - x->rank; d < x->rank; d++, own++)
        mask |= (int64_t)(own < 0 || like->shape[own] != x->shape[d]) << d;
    return mask ? wh_reshape_like(wh_as_dtype(reduce_mask(&wh_prim_sum, x, mask, true), x->dtype),
                                  like, 0)
                : x;
}

static wh_tensor *sum_like_grad(const wh_call *call, wh_tensor *g, int arg)
{
    return wh_broadcast_like(g, call->in[arg]);
}

/* Saved: `sum_like` | x, like | | summed down to that shape */
WH_PRIMITIVE(sum_like, .inputs = 2, .strided = WH_0, .meta = WH_1, .infer = infer_sum_like,
             .compose = compose_sum_like, .grads = WH_0, .grad = sum_like_grad);

wh_tensor *wh_sum_like(wh_tensor *x, wh_tensor *like)
{
    return x && like && wh_same_shape(x, like) ? x : WH_APPLY(sum_like, WH_IN(x, like), WH_NO_ATTR);
}
