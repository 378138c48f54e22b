/* Shorthand for composites that are formulas of dense tensors. */
#ifndef WH_OPS_MATH_FORMULA_H
#define WH_OPS_MATH_FORMULA_H

#include "ops/ops.h"

#include <math.h>

#define ADD(a, b) WH_MAP(add, a, b)
#define SUB(a, b) WH_MAP(subtract, a, b)
#define MUL(a, b) WH_MAP(multiply, a, b)
#define DIV(a, b) WH_MAP(divide, a, b)
#define WHERE(condition, a, b) WH_MAP(where, condition, a, b)
#define ZERO wh_scalar_int(0)
#define ONE wh_scalar_int(1)

/* The dtype of a fractional result. */
static inline wh_dtype wh_fractional_dtype(wh_dtype dtype)
{
    return wh_kind_of(dtype) < WH_KIND_FLOAT ? WH_FLOAT32 : dtype;
}

/* A function of float32 or float64 `x`, and of up to three numbers. */
typedef wh_tensor *wh_real_function(wh_tensor *x, const double *settings);

/* `function` of the elements of real `x`, fused and rounded once. Integers give float32. If the
 * function `keeps_zero`, `x` may be sparse. */
wh_tensor *wh_map_reals(wh_real_function *function, wh_tensor *x, bool keeps_zero,
                        const double settings[3]);
#define WH_MAP_REALS(function, x, keeps_zero, ...)                                                 \
    wh_map_reals(function, x, keeps_zero, (double[3]){__VA_ARGS__})

/* The sum over the axes in `mask` of the terms that `how` names (tensor/folds.h), for dense real
 * `x`, in a floating compute dtype. */
wh_tensor *wh_sum_terms(int how, wh_tensor *x, int64_t mask, bool keepdim);

/* The operation: a copy of complex `x`, with its two parts along a new last axis. */
wh_tensor *wh_as_real(wh_tensor *x);

/* The operation: the areas of the trapezoids between neighbours along `axis`, with which `widths`
 * broadcasts. */
wh_tensor *wh_trapezoid_areas(wh_tensor *y, wh_tensor *widths, int64_t axis);

/* The sum of terms[i] x^i. */
static inline wh_tensor *wh_polynomial(wh_tensor *x, int count, const double *terms)
{
    wh_tensor *sum = wh_scalar(terms[count - 1]);
    for (int i = count - 2; i >= 0; i--)
        sum = ADD(MUL(sum, x), wh_scalar(terms[i]));
    return sum;
}

/* `x` with its axes in `mask` merged into a new first one; and a tensor in the shape of the other
 * axes with, if `keepdim`, those put back with size 1. */
wh_tensor *wh_merge_axes_first(wh_tensor *x, int64_t mask);

static inline wh_tensor *wh_keep_axes(wh_tensor *y, int64_t mask, bool keepdim)
{
    return keepdim && mask ? wh_insert_axes(y, mask) : y;
}

#endif
