/* Reductions of dense tensors that are built on sums, maxima and sorting. */
#include "engine/lazy.h"
#include "engine/place.h"
#include "ops/math/formula.h"
#include "tensor/folds.h"

wh_tensor *wh_merge_axes_first(wh_tensor *x, int64_t mask)
{
    int merged = 0;
    for (int d = 0; x && d < x->rank; d++)
        if (mask & WH_AXIS(d))
            x = wh_move_axis(x, d, merged++);
    return merged ? wh_flatten(x, 0, merged - 1) : wh_unsqueeze(x, 0);
}

static wh_status check_axes(wh_tensor *x, int count, const int64_t *axes, int64_t *mask)
{
    WH_TRY(wh_need_dense(x, "x"));
    return wh_axis_mask(count, axes, x->rank, mask);
}

static wh_tensor *drop_unless(wh_tensor *y, int64_t mask, bool keepdim)
{
    return keepdim || !mask ? y : wh_drop_axes(y, mask);
}

/* `value`, with the gradient of the mean of those elements of `x` that are equal to it. */
static wh_tensor *shared_by_ties(wh_tensor *value, wh_tensor *x, int count, const int64_t *axes)
{
    if (!x || !(wh_requires_grad(x) || wh_is_symbolic(x)))
        return value;
    wh_tensor *tied = WH_MAP(logical_or, WH_MAP(equal, x, value),
                             WH_MAP(logical_and, WH_MAP(isnan, x), WH_MAP(isnan, value)));
    wh_tensor *total = wh_sum(WHERE(tied, wh_widen(x), ZERO), count, axes, true);
    wh_tensor *mean = DIV(total, wh_sum(tied, count, axes, true));
    return WH_MAP(straight_through, wh_detach(value), wh_as_dtype(mean, wh_dtype_of(value)));
}

static wh_tensor *shifted_exp(wh_tensor *x, wh_tensor *shift)
{
    WH_RETURN_FUSED(x, WH_MAP(exp, SUB(x, shift)));
}

static wh_tensor *logsumexp(wh_tensor *x, int count, const int64_t *axes, bool keepdim)
{
    int64_t mask = 0;
    if (check_axes(x, count, axes, &mask) || wh_need_real(x, "x"))
        return NULL;
    wh_tensor *wide = wh_widen(x);
    wh_tensor *largest = wh_elements(x) ? wh_max(wh_detach(wide), count, axes, true) : ZERO;
    wh_tensor *shift = WHERE(WH_MAP(isfinite, largest), largest, ZERO);
    wh_tensor *y = ADD(WH_MAP(log, wh_sum(shifted_exp(wide, shift), count, axes, true)), shift);
    return drop_unless(wh_as_dtype(y, wh_fractional_dtype(x->dtype)), mask, keepdim);
}

wh_tensor *wh_logsumexp(wh_tensor *x, int count, const int64_t *axes, bool keepdim)
{
    WH_OPERATION("logsumexp", logsumexp(x, count, axes, keepdim));
}

static wh_tensor *nansum(wh_tensor *x, int count, const int64_t *axes, bool keepdim)
{
    int64_t mask = 0;
    if (check_axes(x, count, axes, &mask))
        return NULL;
    return wh_kind_of(x->dtype) == WH_KIND_FLOAT
               ? wh_as_dtype(wh_sum_terms(WH_NUMBERS, x, mask, keepdim), x->dtype)
               : wh_sum(WHERE(WH_MAP(isnan, x), ZERO, x), count, axes, keepdim);
}

wh_tensor *wh_nansum(wh_tensor *x, int count, const int64_t *axes, bool keepdim)
{
    WH_OPERATION("nansum", nansum(x, count, axes, keepdim));
}

static wh_tensor *nanmean(wh_tensor *x, int count, const int64_t *axes, bool keepdim)
{
    if (wh_need_dense(x, "x"))
        return NULL;
    wh_tensor *terms = wh_sum(WH_MAP(equal, x, x), count, axes, keepdim);
    return wh_as_dtype(DIV(nansum(wh_widen(x), count, axes, keepdim), terms),
                       wh_fractional_dtype(x->dtype));
}

wh_tensor *wh_nanmean(wh_tensor *x, int count, const int64_t *axes, bool keepdim)
{
    WH_OPERATION("nanmean", nanmean(x, count, axes, keepdim));
}

static wh_tensor *variance(wh_tensor *x, int count, const int64_t *axes, bool keepdim,
                           double correction, bool root)
{
    int64_t mask = 0;
    if (check_axes(x, count, axes, &mask))
        return NULL;
    wh_tensor *squares = wh_kind_of(x->dtype) == WH_KIND_COMPLEX
                             ? ADD(wh_sum_terms(WH_DEVIATIONS, wh_real(x), mask, keepdim),
                                   wh_sum_terms(WH_DEVIATIONS, wh_imag(x), mask, keepdim))
                             : wh_sum_terms(WH_DEVIATIONS, x, mask, keepdim);
    wh_tensor *freedom = WH_MAP(maximum, SUB(wh_axes_size(x, mask), wh_scalar(correction)), ZERO);
    wh_tensor *y = DIV(squares, freedom);
    return wh_as_dtype(root ? WH_MAP(sqrt, y) : y, wh_real_dtype(wh_fractional_dtype(x->dtype)));
}

wh_tensor *wh_var(wh_tensor *x, int count, const int64_t *axes, bool keepdim, double correction)
{
    WH_OPERATION("var", variance(x, count, axes, keepdim, correction, false));
}

wh_tensor *wh_std(wh_tensor *x, int count, const int64_t *axes, bool keepdim, double correction)
{
    WH_OPERATION("std", variance(x, count, axes, keepdim, correction, true));
}

/* A tensor with its reduced axes merged into the last, and its order along that. */
typedef struct {
    int64_t mask;
    int last;
    wh_tensor *lines, *order;
    wh_tensor *numbers; /* how many in each line are not NaN; NaN sorts after them */
    wh_tensor *spoiled; /* the lines whose result is their first NaN */
} ranking;

static const int64_t last_axis[] = {-1};

static wh_status rank_lines(ranking *r, wh_tensor *x, int count, const int64_t *axes, bool skip_nan)
{
    WH_TRY(check_axes(x, count, axes, &r->mask));
    wh_tensor *merged = wh_merge_axes_first(x, r->mask);
    if (!merged)
        return wh_failure();
    if (merged->shape[0] == 0)
        return wh_fail(WH_ERR_VALUE, "x of shape %s is empty along the reduced axes", WH_SHAPE(x));
    r->last = merged->rank - 1;
    r->lines = wh_move_axis(merged, 0, r->last);
    if (r->lines && !wh_is_symbolic(x) && !wh_is_contiguous(r->lines))
        r->lines = wh_clone(r->lines);
    r->order = wh_argsort(r->lines, r->last, false);
    r->numbers = wh_sum(WH_MAP(equal, r->lines, r->lines), 1, last_axis, true);
    r->spoiled = WH_MAP(less_than, r->numbers, skip_nan ? ONE : wh_axes_size(merged, WH_AXIS(0)));
    return r->order && r->spoiled ? WH_OK : wh_failure();
}

/* The fractional place of quantile `q` in each sorted line. */
static wh_tensor *place_of(const ranking *r, double q)
{
    wh_tensor *last = wh_as_dtype(SUB(r->numbers, ONE), wh_widest_real(r->lines));
    return WHERE(r->spoiled, r->numbers, MUL(last, wh_scalar(q)));
}

static wh_tensor *position_at(const ranking *r, wh_tensor *place)
{
    return wh_take_along_axis(r->order, wh_as_dtype(place, WH_INT64), r->last, true);
}

static wh_tensor *element_at(const ranking *r, wh_tensor *place)
{
    return wh_take_along_axis(r->lines, position_at(r, place), r->last, true);
}

static wh_tensor *unmerged(const ranking *r, wh_tensor *y, bool keepdim)
{
    return wh_keep_axes(wh_drop_axes(y, WH_AXIS(r->last)), r->mask, keepdim);
}

/* As a weighted sum, which neither overflows nor subtracts infinities. */
static wh_tensor *between(wh_tensor *low, wh_tensor *high, wh_tensor *weight)
{
    wh_tensor *rest = WH_MAP(where_positive, weight, wh_widen(high), ZERO);
    wh_tensor *mix = ADD(MUL(wh_widen(low), SUB(ONE, weight)), MUL(rest, weight));
    return WH_MAP(straight_through, WHERE(WH_MAP(equal, low, high), low, mix), mix);
}

static wh_tensor *one_quantile(const ranking *r, double q, wh_interpolation how)
{
    wh_tensor *place = place_of(r, q);
    wh_tensor *below = WH_MAP(floor, place);
    wh_tensor *above = WH_MAP(ceil, place);
    if (how == WH_INTERPOLATE_LINEAR || how == WH_INTERPOLATE_MIDPOINT)
        return between(element_at(r, below), element_at(r, above),
                       how == WH_INTERPOLATE_LINEAR ? SUB(place, below) : wh_scalar(0.5));
    return element_at(r, how == WH_INTERPOLATE_LOWER    ? below
                         : how == WH_INTERPOLATE_HIGHER ? above
                                                        : WH_MAP(round, place));
}

static wh_tensor *quantile(wh_tensor *x, int count, const int64_t *axes, bool keepdim, int q_count,
                           const double *q, wh_interpolation how, bool skip_nan)
{
    if (q_count < 1 || !q)
        return wh_fail_null(WH_ERR_VALUE, "q is empty");
    if ((unsigned)how > WH_INTERPOLATE_NEAREST)
        return wh_fail_null(WH_ERR_VALUE, "%d is no interpolation", (int)how);
    for (int i = 0; i < q_count; i++)
        if (!(q[i] >= 0 && q[i] <= 1))
            return wh_fail_null(WH_ERR_VALUE, "q must be from 0 to 1, not %g", q[i]);
    ranking r = {0};
    if (rank_lines(&r, x, count, axes, skip_nan))
        return NULL;
    wh_tensor *all = NULL;
    for (int i = 0; i < q_count; i++) {
        wh_tensor *y = wh_unsqueeze(unmerged(&r, one_quantile(&r, q[i], how), keepdim), 0);
        all = i ? wh_concat(2, (wh_tensor *[]){all, y}, 0) : y;
    }
    return wh_as_dtype(all, wh_fractional_dtype(x->dtype));
}

wh_tensor *wh_quantile(wh_tensor *x, int count, const int64_t *axes, bool keepdim, int q_count,
                       const double *q, wh_interpolation interpolation, bool skip_nan)
{
    WH_OPERATION("quantile",
                 quantile(x, count, axes, keepdim, q_count, q, interpolation, skip_nan));
}

static wh_tensor *median(wh_tensor *x, int count, const int64_t *axes, bool keepdim, bool lower,
                         bool skip_nan)
{
    ranking r = {0};
    if (rank_lines(&r, x, count, axes, skip_nan))
        return NULL;
    wh_tensor *place = place_of(&r, 0.5);
    wh_tensor *y = shared_by_ties(element_at(&r, WH_MAP(floor, place)), r.lines, 1, last_axis);
    if (!lower) {
        wh_tensor *high =
            shared_by_ties(element_at(&r, WH_MAP(ceil, place)), r.lines, 1, last_axis);
        y = wh_as_dtype(between(y, high, wh_scalar(0.5)), wh_fractional_dtype(x->dtype));
    }
    return unmerged(&r, y, keepdim);
}

wh_tensor *wh_median(wh_tensor *x, int count, const int64_t *axes, bool keepdim, bool lower,
                     bool skip_nan)
{
    WH_OPERATION("median", median(x, count, axes, keepdim, lower, skip_nan));
}

static wh_tensor *argmedian(wh_tensor *x, int64_t axis, bool keepdim, bool skip_nan)
{
    ranking r = {0};
    if (rank_lines(&r, x, 1, &axis, skip_nan))
        return NULL;
    return unmerged(&r, position_at(&r, WH_MAP(floor, place_of(&r, 0.5))), keepdim);
}

wh_tensor *wh_argmedian(wh_tensor *x, int64_t axis, bool keepdim, bool skip_nan)
{
    WH_OPERATION("median", argmedian(x, axis, keepdim, skip_nan));
}

static wh_tensor *trapezoid_areas(wh_tensor *y, wh_tensor *widths, int64_t axis)
{
    if (wh_need_dense(y, "y") || wh_need_dense(widths, "x") || wh_wrap_axis(&axis, y->rank, "axis"))
        return NULL;
    wh_tensor *wide = wh_widen(y);
    wh_tensor *left = wh_slice_axis(wide, (int)axis, (wh_subscript){WH_SLICE, 0, -1, 1, NULL});
    wh_tensor *right =
        wh_slice_axis(wide, (int)axis, (wh_subscript){WH_SLICE, 1, INT64_MAX, 1, NULL});
    wh_dtype dtype = wh_fractional_dtype(wh_common_dtype(2, (wh_tensor *[]){y, widths}));
    WH_RETURN_FUSED(y, wh_as_dtype(MUL(MUL(ADD(left, right), wh_scalar(0.5)), widths), dtype));
}

wh_tensor *wh_trapezoid_areas(wh_tensor *y, wh_tensor *widths, int64_t axis)
{
    WH_OPERATION("trapezoid", trapezoid_areas(y, widths, axis));
}
