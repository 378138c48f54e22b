/* What the real-valued formulas of losses and layers share. The rules of ops.h hold here. */
#ifndef WH_OPS_NN_FORMULA_H
#define WH_OPS_NN_FORMULA_H

#include "ops/ops.h"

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

wh_tensor *wh_reduce_loss(wh_tensor *loss, wh_reduction reduction, wh_dtype dtype);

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

static inline wh_tensor *wh_sum_along(wh_tensor *x, int64_t axis)
{
    return wh_sum(x, 1, &axis, false);
}

#endif
