/* Elementwise arithmetic, reductions and the dense product. All are differentiable.
 *
 * Operands broadcast as in NumPy. Floating dtypes promote among themselves and with
 * complex ones; other mixtures fail with WH_ERR_TYPE unless one side is 0-D. A function
 * whose result is fractional takes integers to float32. */
#ifndef WHERRY_ARITHMETIC_H
#define WHERRY_ARITHMETIC_H

#include "tensor.h"

/* These map zero to zero, so they take a sparse tensor too, and keep its pattern. */
WH_API wh_tensor *wh_neg(wh_tensor *x);
WH_API wh_tensor *wh_abs(wh_tensor *x);
WH_API wh_tensor *wh_sign(wh_tensor *x);
WH_API wh_tensor *wh_square(wh_tensor *x);
WH_API wh_tensor *wh_sqrt(wh_tensor *x);
WH_API wh_tensor *wh_expm1(wh_tensor *x);
WH_API wh_tensor *wh_log1p(wh_tensor *x);
WH_API wh_tensor *wh_sin(wh_tensor *x);
WH_API wh_tensor *wh_tan(wh_tensor *x);
WH_API wh_tensor *wh_asin(wh_tensor *x);
WH_API wh_tensor *wh_atan(wh_tensor *x);
WH_API wh_tensor *wh_sinh(wh_tensor *x);
WH_API wh_tensor *wh_tanh(wh_tensor *x);
WH_API wh_tensor *wh_asinh(wh_tensor *x);
WH_API wh_tensor *wh_atanh(wh_tensor *x);
WH_API wh_tensor *wh_erf(wh_tensor *x);
WH_API wh_tensor *wh_erfinv(wh_tensor *x);
WH_API wh_tensor *wh_floor(wh_tensor *x);
WH_API wh_tensor *wh_ceil(wh_tensor *x);
WH_API wh_tensor *wh_trunc(wh_tensor *x);
WH_API wh_tensor *wh_frac(wh_tensor *x);                      /* x - trunc(x) */
WH_API wh_tensor *wh_round(wh_tensor *x, int64_t decimals);   /* a tie goes to the even digit */
WH_API wh_tensor *wh_stanh(wh_tensor *x, double a, double b); /* b tanh(a x) */
WH_API wh_tensor *wh_deg2rad(wh_tensor *x);
WH_API wh_tensor *wh_rad2deg(wh_tensor *x);
WH_API wh_tensor *wh_conj(wh_tensor *x);
WH_API wh_tensor *wh_real(wh_tensor *x);
WH_API wh_tensor *wh_imag(wh_tensor *x);
WH_API wh_tensor *wh_isnan(wh_tensor *x);
WH_API wh_tensor *wh_isinf(wh_tensor *x);

/* Replaces NaN and the infinities. A NaN for either infinity means the last finite number. */
WH_API wh_tensor *wh_nan_to_num(wh_tensor *x, double nan, double posinf, double neginf);

/* These do not, and take dense tensors only. */
WH_API wh_tensor *wh_exp(wh_tensor *x);
WH_API wh_tensor *wh_log(wh_tensor *x);
WH_API wh_tensor *wh_log2(wh_tensor *x);
WH_API wh_tensor *wh_log10(wh_tensor *x);
WH_API wh_tensor *wh_acos(wh_tensor *x);
WH_API wh_tensor *wh_acosh(wh_tensor *x);
WH_API wh_tensor *wh_sinc(wh_tensor *x); /* sin(pi x) / (pi x) */
WH_API wh_tensor *wh_angle(wh_tensor *x);
WH_API wh_tensor *wh_signbit(wh_tensor *x);
WH_API wh_tensor *wh_lgamma(wh_tensor *x);
WH_API wh_tensor *wh_digamma(wh_tensor *x);
WH_API wh_tensor *wh_cos(wh_tensor *x);
WH_API wh_tensor *wh_cosh(wh_tensor *x);
WH_API wh_tensor *wh_rsqrt(wh_tensor *x);
WH_API wh_tensor *wh_reciprocal(wh_tensor *x);
WH_API wh_tensor *wh_sigmoid(wh_tensor *x);
WH_API wh_tensor *wh_isfinite(wh_tensor *x);
WH_API wh_tensor *wh_logical_not(wh_tensor *x);
WH_API wh_tensor *wh_bitwise_not(wh_tensor *x);

/* log(x / (1 - x)). If `eps` is positive, `x` is first limited to [eps, 1 - eps]. */
WH_API wh_tensor *wh_logit(wh_tensor *x, double eps);

/* Of several dense tensors, whose dtypes may differ. */
WH_API wh_tensor *wh_atan2(wh_tensor *x, wh_tensor *y); /* integers give float64 */
WH_API wh_tensor *wh_hypot(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_copysign(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_logaddexp(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_heaviside(wh_tensor *x, wh_tensor *y); /* x > 0, or y where x is 0 */
WH_API wh_tensor *wh_complex(wh_tensor *real, wh_tensor *imag);
WH_API wh_tensor *wh_lerp(wh_tensor *x, wh_tensor *y, wh_tensor *weight);

/* A NaN loses, and at a tie `x` gets the gradient. */
WH_API wh_tensor *wh_fmax(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_fmin(wh_tensor *x, wh_tensor *y);

/* A negative count shifts every bit out. An arithmetic shift copies the sign bit. */
WH_API wh_tensor *wh_bitwise_left_shift(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_bitwise_right_shift(wh_tensor *x, wh_tensor *y, bool arithmetic);

/* Sparse operands. A product with one, or a quotient of one, is sparse. Any other result is dense
 * if a dense operand has the full shape, sparse if it is 0 wherever nothing is stored, and else an
 * error. A sum, maximum, minimum or clip needs a smaller dense operand to be a number. */
WH_API wh_tensor *wh_add(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_subtract(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_maximum(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_minimum(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_multiply(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_divide(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_pow(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_floor_divide(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_remainder(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_equal(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_not_equal(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_less_than(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_less_equal(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_greater_than(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_greater_equal(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_logical_and(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_logical_or(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_logical_xor(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_bitwise_and(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_bitwise_or(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_bitwise_xor(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_clip(wh_tensor *x, wh_tensor *low, wh_tensor *high);
WH_API wh_tensor *wh_where(wh_tensor *condition, wh_tensor *x, wh_tensor *y);

/* Whether |x - y| <= atol + rtol * |y| everywhere, as a 0-D tensor. Any dtypes and layouts mix. */
WH_API wh_tensor *wh_allclose(wh_tensor *x, wh_tensor *y, double rtol, double atol, bool equal_nan);

/* The same for each element of dense operands. */
WH_API wh_tensor *wh_isclose(wh_tensor *x, wh_tensor *y, double rtol, double atol, bool equal_nan);

/* The quotient of dense operands, rounded towards zero. Integers stay integers. */
WH_API wh_tensor *wh_trunc_divide(wh_tensor *x, wh_tensor *y);

/* Reductions over `count` axes, or over all if `count` is 0. wh_sum of bool or of
 * integers gives int64. A NaN is both the maximum and the minimum, and tied elements
 * share the gradient.
 *
 * A sparse tensor gives a sparse result, in O(entries), or over all its axes a dense one. */
WH_API wh_tensor *wh_sum(wh_tensor *x, int count, const int64_t *axes, bool keepdim);
WH_API wh_tensor *wh_mean(wh_tensor *x, int count, const int64_t *axes, bool keepdim);
WH_API wh_tensor *wh_max(wh_tensor *x, int count, const int64_t *axes, bool keepdim);
WH_API wh_tensor *wh_min(wh_tensor *x, int count, const int64_t *axes, bool keepdim);
WH_API wh_tensor *wh_any(wh_tensor *x, int count, const int64_t *axes, bool keepdim);
WH_API wh_tensor *wh_all(wh_tensor *x, int count, const int64_t *axes, bool keepdim);

/* Reductions of dense tensors. A product of integers keeps their dtype. */
WH_API wh_tensor *wh_prod(wh_tensor *x, int count, const int64_t *axes, bool keepdim);
WH_API wh_tensor *wh_logsumexp(wh_tensor *x, int count, const int64_t *axes, bool keepdim);
WH_API wh_tensor *wh_nansum(wh_tensor *x, int count, const int64_t *axes, bool keepdim);
WH_API wh_tensor *wh_nanmean(wh_tensor *x, int count, const int64_t *axes, bool keepdim);

/* The sum of n squared distances from their mean, over n - correction; and its square root. */
WH_API wh_tensor *wh_var(wh_tensor *x, int count, const int64_t *axes, bool keepdim,
                         double correction);
WH_API wh_tensor *wh_std(wh_tensor *x, int count, const int64_t *axes, bool keepdim,
                         double correction);

/* What a quantile is when it falls between two elements. */
typedef enum wh_interpolation {
    WH_INTERPOLATE_LINEAR = 0,
    WH_INTERPOLATE_LOWER = 1,
    WH_INTERPOLATE_HIGHER = 2,
    WH_INTERPOLATE_MIDPOINT = 3,
    WH_INTERPOLATE_NEAREST = 4
} wh_interpolation;

/* The `q_count` quantiles `q` of dense `x`, along a new first axis. A NaN gives NaN, unless
 * `skip_nan`. Cost: one sort.
 * Fails with WH_ERR_VALUE if a `q` is outside [0, 1], or the reduced axes are empty. */
WH_API wh_tensor *wh_quantile(wh_tensor *x, int count, const int64_t *axes, bool keepdim,
                              int q_count, const double *q, wh_interpolation interpolation,
                              bool skip_nan);

/* Likewise the mean of the two middle elements, or the `lower` one. Ties share the gradient.
 * wh_argmedian is the position of the lower one. */
WH_API wh_tensor *wh_median(wh_tensor *x, int count, const int64_t *axes, bool keepdim, bool lower,
                            bool skip_nan);
WH_API wh_tensor *wh_argmedian(wh_tensor *x, int64_t axis, bool keepdim, bool skip_nan);

/* The int64 position of the first extreme element along `axis`; always dense. */
WH_API wh_tensor *wh_argmax(wh_tensor *x, int64_t axis, bool keepdim);
WH_API wh_tensor *wh_argmin(wh_tensor *x, int64_t axis, bool keepdim);

/* The matrix product, with NumPy's rules for vectors and batches. Both operands have
 * one dtype. Either may be sparse, and the result is sparse if both are. With one sparse the cost
 * is O(entries * width of the other). */
WH_API wh_tensor *wh_matmul(wh_tensor *x, wh_tensor *y);

/* beta * input + alpha * x y; sparse if all three are. */
WH_API wh_tensor *wh_addmm(wh_tensor *input, wh_tensor *x, wh_tensor *y, double beta, double alpha);

/* The vector p-norm over the axes, as a reduction of any layout. `p` may be 0 or infinite. */
WH_API wh_tensor *wh_norm(wh_tensor *x, double p, int count, const int64_t *axes, bool keepdim);

/* The cross products along `axis`, of size 3, of dense tensors of one shape. */
WH_API wh_tensor *wh_cross(wh_tensor *x, wh_tensor *y, int64_t axis);

/* The p-norm of each row of dense `x` less each row of dense `y`; batches broadcast. For p = 2,
 * `by_product` uses the matrix product: it stores no differences, but rounds small distances. */
WH_API wh_tensor *wh_cdist(wh_tensor *x, wh_tensor *y, double p, bool by_product);

/* The covariances, and the correlations, between the rows of a dense matrix. Its columns are the
 * observations; `counts` and `weights`, which may be NULL, repeat and weigh them. */
WH_API wh_tensor *wh_cov(wh_tensor *x, wh_tensor *counts, wh_tensor *weights, bool unbiased);
WH_API wh_tensor *wh_corrcoef(wh_tensor *x);

/* Running sums; those of bool and of integers are int64. */
WH_API wh_tensor *wh_cumsum(wh_tensor *x, int64_t axis);

/* Running products, in the dtype of `x`, and the logarithms of running sums of exp(x).
 * Cost: O(elements) for real floats on the CPU; otherwise log2(size of the axis) passes. */
WH_API wh_tensor *wh_cumprod(wh_tensor *x, int64_t axis);
WH_API wh_tensor *wh_logcumsumexp(wh_tensor *x, int64_t axis);

/* At that cost, the position of the last largest, or smallest, element so far. NaN is both. */
WH_API wh_tensor *wh_cumulative_argmax(wh_tensor *x, int64_t axis);
WH_API wh_tensor *wh_cumulative_argmin(wh_tensor *x, int64_t axis);

/* The indices that sort `x` stably along `axis`, with NaN largest; and the first `k` of them. */
WH_API wh_tensor *wh_argsort(wh_tensor *x, int64_t axis, bool descending);
WH_API wh_tensor *wh_argtopk(wh_tensor *x, int64_t k, int64_t axis, bool largest);

/* The results are the sorted distinct slices along `axis`, the index of each one's first
 * occurrence, the inverse indices, and the counts. */
WH_API wh_status wh_unique(wh_tensor *x, int64_t axis, wh_tensor *results[4]);

/* The same for each run of equal slices, in their own order. */
WH_API wh_status wh_unique_consecutive(wh_tensor *x, int64_t axis, wh_tensor *results[4]);

/* How many elements of the last axis of `sorted` are below each of `values`, or with `right` not
 * above it; for NaN, all. `sorted` is a vector, or has the other axes of `values`. Both are dense.
 * Cost: O(values * log(length)). */
WH_API wh_tensor *wh_searchsorted(wh_tensor *sorted, wh_tensor *values, bool right);

/* Whether each element of dense `x` equals one of dense `set`, which is sorted once. */
WH_API wh_tensor *wh_isin(wh_tensor *x, wh_tensor *set);

/* The last position of the smallest of the commonest elements along `axis`, which keeps size 1. */
WH_API wh_tensor *wh_argmode(wh_tensor *x, int64_t axis);

/* The int64 counts in equal bins from `low` to `high` inclusive or, if both are 0, over the range
 * of `x`. With `weights`, which may be NULL, or as a `density` of integral 1, they are float32. */
WH_API wh_tensor *wh_histogram(wh_tensor *x, wh_tensor *weights, int64_t bins, double low,
                               double high, bool density);

/* How often each number from 0 occurs in 1-D `x`, or, given `weights`, the sum of its weights. */
WH_API wh_tensor *wh_bincount(wh_tensor *x, wh_tensor *weights, int64_t minlength);

#endif
