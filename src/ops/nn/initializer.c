/* Random first values of parameters. */
#include "engine/place.h"
#include "ops/ops.h"

#include <float.h>
#include <math.h>

static double normal_cdf(double z)
{
    return 0.5 * erfc(-z * M_SQRT1_2);
}

/* a x + b */
static wh_tensor *affine(wh_tensor *x, double a, double b)
{
    return wh_add(wh_multiply(x, wh_scalar(a)), wh_scalar(b));
}

static wh_tensor *bounded(wh_tensor *x, double low, double high)
{
    return wh_minimum(wh_maximum(x, wh_scalar(low)), wh_scalar(high));
}

/* The z with a share `p` of the standard normal above it, for p up to 1/2, within 5e-4: formula
 * 26.2.23 of Abramowitz and Stegun. */
static wh_tensor *rough_quantile(wh_tensor *p)
{
    wh_scope scope = wh_scope_begin();
    wh_tensor *t = wh_sqrt(wh_multiply(wh_log(wh_maximum(p, wh_scalar(FLT_MIN))), wh_scalar(-2)));
    wh_tensor *above = wh_add(wh_multiply(affine(t, 0.010328, 0.802853), t), wh_scalar(2.515517));
    wh_tensor *below = wh_add(wh_multiply(affine(t, 0.001308, 0.189269), t), wh_scalar(1.432788));
    below = wh_add(wh_multiply(below, t), wh_scalar(1));
    return wh_scope_end(scope, wh_subtract(t, wh_divide(above, below)));
}

/* One step of Newton's method from there, except in the tail, where 1 - erf has too few digits. */
static wh_tensor *quantile(wh_tensor *p)
{
    wh_scope scope = wh_scope_begin();
    wh_tensor *z = rough_quantile(p);
    wh_tensor *excess =
        wh_subtract(affine(wh_erf(wh_multiply(z, wh_scalar(M_SQRT1_2))), -0.5, 0.5), p);
    wh_tensor *step = wh_multiply(excess, wh_exp(affine(wh_square(z), 0.5, 0.5 * log(2 * M_PI))));
    return wh_scope_end(scope, wh_where(wh_greater_than(p, wh_scalar(1e-3)), wh_add(z, step), z));
}

static wh_tensor *truncated_normal(double mean, double std, double a, double b, wh_dtype dtype,
                                   int rank, const int64_t *shape)
{
    if (!(a < b) || !(std >= 0) || !isfinite(mean + std))
        return wh_fail_null(WH_ERR_VALUE,
                            "a (%g) must be below b (%g), mean (%g) finite, and std (%g) finite "
                            "and not negative",
                            a, b, mean, std);
    if (std == 0 || (mean - a > 8 * std && b - mean > 8 * std)) /* no draw gets so far */
        return bounded(wh_normal(mean, std, dtype, rank, shape), a, b);
    if (a - mean > mean - b) /* small probabilities are exact in the lower tail alone */
        return wh_neg(truncated_normal(-mean, std, -b, -a, dtype, rank, shape));
    dtype = dtype == WH_AUTO ? WH_FLOAT32 : dtype;
    if (wh_check_dtype(dtype))
        return NULL;
    wh_tensor *u = wh_uniform(normal_cdf((a - mean) / std), normal_cdf((b - mean) / std),
                              wh_compute_dtype(dtype), rank, shape);
    wh_tensor *z = quantile(wh_minimum(u, affine(u, -1, 1)));
    z = wh_where(wh_greater_than(u, wh_scalar(0.5)), z, wh_neg(z));
    return wh_as_dtype(bounded(affine(z, std, mean), a, b), dtype);
}

wh_tensor *wh_truncated_normal(double mean, double std, double a, double b, wh_dtype dtype,
                               int rank, const int64_t *shape)
{
    WH_CREATION("truncated_normal", truncated_normal(mean, std, a, b, dtype, rank, shape));
}

/* Gram-Schmidt on the rows, by halves. Projecting twice removes the rounding of the first time. */
static wh_tensor *orthonormal_rows(wh_tensor *x)
{
    int64_t rows = x ? x->shape[0] : 0;
    if (rows == 0)
        return x;
    if (rows == 1)
        return wh_normalize(x, 2, 1, FLT_MIN);
    wh_scope scope = wh_scope_begin();
    wh_tensor *first = orthonormal_rows(wh_narrow(x, 0, 0, rows / 2));
    wh_tensor *rest = wh_narrow(x, 0, rows / 2, rows);
    for (int i = 0; i < 2; i++)
        rest = wh_subtract(rest, wh_matmul(wh_matmul(rest, wh_matrix_transpose(first)), first));
    return wh_scope_end(scope, wh_concat(2, (wh_tensor *[]){first, orthonormal_rows(rest)}, 0));
}

static wh_tensor *orthogonal(int64_t rows, int64_t columns, double gain, wh_dtype dtype)
{
    int64_t shape[] = {wh_min64(rows, columns), wh_max64(rows, columns)};
    wh_tensor *x = wh_normal(0, 1, dtype, 2, shape);
    if (!x)
        return NULL;
    wh_tensor *q = orthonormal_rows(wh_as_dtype(x, wh_widest_real(x)));
    q = wh_multiply(rows > columns ? wh_clone(wh_matrix_transpose(q)) : q, wh_scalar(gain));
    return wh_as_dtype(q, x->dtype);
}

wh_tensor *wh_random_orthogonal(int64_t rows, int64_t columns, double gain, wh_dtype dtype)
{
    WH_CREATION("random_orthogonal", orthogonal(rows, columns, gain, dtype));
}
