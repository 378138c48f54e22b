/* What the real-valued formulas of losses and layers share. The rules of ops.h hold here. */
#ifndef WH_OPS_NN_FORMULA_H
#define WH_OPS_NN_FORMULA_H

#include "engine/lazy.h"
#include "ops/ops.h"
#include "tensor/operands.h"

/* WH_OPERATION, with the elementwise steps of `expression` fused as in WH_RETURN_FUSED. */
#define WH_FUSED_OPERATION(name, like, expression)                                                 \
    wh_scope operation_scope = wh_enter(name);                                                     \
    wh_chain chain = wh_begin_chain(like);                                                         \
    return wh_scope_end(operation_scope, wh_end_chain(chain, chain.failed ? NULL : (expression)))

typedef struct {
    const char *name;
    wh_tensor **tensor;
    bool optional;
} wh_named_operand;

#define WH_NEEDED(x) ((wh_named_operand){#x, &(x), false})
#define WH_OPTIONAL(x) ((wh_named_operand){#x, &(x), true})

/* Refuses sparse and complex operands, sets `dtype` to the result's, and replaces each operand by
 * its value in the dtype to compute in. The list ends with a NULL name. */
wh_status wh_widen_operands(wh_dtype *dtype, const wh_named_operand *operands);
#define WH_WIDEN(dtype, ...) wh_widen_operands(dtype, (wh_named_operand[]){__VA_ARGS__, {0}})

wh_status wh_need_one_shape(const wh_tensor *x, const char *x_name, const wh_tensor *y,
                            const char *y_name);
#define WH_NEED_ONE_SHAPE(x, y) wh_need_one_shape(x, #x, y, #y)

/* Refuses all but a vector with an element for each position along `axis` of `x`. */
wh_status wh_need_one_each(const wh_tensor *vector, const char *name, const wh_tensor *x, int axis);

/* Zero times infinity is NaN, in a loss or in its gradient. So where a term has the factor 0, an
 * element of `x` that would make it infinite or NaN is replaced, and takes no gradient. A finite
 * one stays, since the factor may need a gradient. */
wh_tensor *wh_masked(wh_tensor *x, wh_tensor *factor, bool probabilities);

/* The cross entropy of the softmax of float32 or float64 `x`, with size 1 on `axis`. `label` is
 * like `x`, or holds class numbers like the result, which alone are smoothed. A line with a label
 * of zeros, or a negative number, gives 0 and takes no gradient whatever `x` holds. */
wh_tensor *wh_class_loss(wh_tensor *x, wh_tensor *label, int64_t axis, double smoothing);

/* The same for class numbers, which are checked, with the reduction and the ignored class of `o`.
 * `weight` has one for each class, and takes no gradient; without weights it is a number. */
wh_tensor *wh_numbered_class_loss(wh_tensor *x, wh_tensor *label, wh_tensor *weight,
                                  const wh_cross_entropy_options *o);

/* Whether rms_norm has a kernel for float32 or float64 `rows`; and its results, the second flat.
 * `weight` may be NULL. */
bool wh_has_rms_kernel(const wh_tensor *rows);
wh_status wh_run_rms_kernel(wh_tensor *rows, wh_tensor *weight, double epsilon,
                            wh_tensor **results);

wh_tensor *wh_reduce_loss(wh_tensor *loss, wh_reduction reduction, wh_dtype dtype);

/* The operation `name`: the squares or the magnitudes of `input - label`, of any one layout. */
wh_tensor *wh_error_loss(const char *name, wh_tensor *input, wh_tensor *label, bool squared,
                         wh_reduction reduction);

static inline wh_tensor *wh_plus(wh_tensor *x, double term)
{
    return WH_MAP(add, x, wh_scalar(term));
}

static inline wh_tensor *wh_times(wh_tensor *x, double factor)
{
    return WH_MAP(multiply, x, wh_scalar(factor));
}

static inline wh_tensor *wh_one_minus(wh_tensor *x)
{
    return WH_MAP(subtract, wh_scalar(1), x);
}

/* share a + (1 - share) b. */
static inline wh_tensor *wh_mix(wh_tensor *share, wh_tensor *a, wh_tensor *b)
{
    return WH_MAP(add, WH_MAP(multiply, share, a), WH_MAP(multiply, wh_one_minus(share), b));
}

static inline wh_tensor *wh_blend(wh_tensor *a, wh_tensor *b, double share_of_b)
{
    return WH_MAP(add, wh_times(a, 1 - share_of_b), wh_times(b, share_of_b));
}

static inline wh_tensor *wh_sum_along(wh_tensor *x, int64_t axis)
{
    return wh_sum(x, 1, &axis, false);
}

#endif
