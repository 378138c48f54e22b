/* The upper and the lower triangle of matrices. */
#include "ops/pattern/steps.h"
#include "tensor/fused.h"

enum { DIAGONAL, UPPER, ATTRS };

extern const wh_prim wh_prim_triangle;

static wh_status need_matrices(const wh_tensor *x)
{
    return x->rank >= 2 ? WH_OK
                        : wh_fail(WH_ERR_VALUE, "x must have at least 2 axes, but has shape %s",
                                  WH_SHAPE(x));
}

static wh_tensor *is_kept(wh_tensor *rows, wh_tensor *columns, const int64_t *attr)
{
    return wh_apply(&(wh_op){attr[UPPER] ? &wh_prim_greater_equal : &wh_prim_less_equal,
                             WH_IN(WH_MAP(subtract, columns, rows), wh_scalar_int(attr[DIAGONAL])),
                             WH_NO_ATTR});
}

static wh_status infer_triangle(wh_call *call)
{
    WH_TRY(need_matrices(call->in[0]));
    return wh_infer_same(call);
}

static wh_tensor *compose_triangle(const wh_call *call)
{
    wh_tensor *x = call->in[0];
    wh_tensor *rows = wh_unsqueeze(wh_iota(wh_axes_size(x, WH_AXIS(x->rank - 2)), x), 1);
    wh_tensor *columns = wh_iota(wh_axes_size(x, WH_AXIS(x->rank - 1)), x);
    return WH_MAP(where, is_kept(rows, columns, call->attr), x, wh_scalar_bool(false));
}

static wh_tensor *triangle_grad(const wh_call *call, wh_tensor *g, int arg)
{
    (void)arg;
    return WH_APPLY(triangle, WH_IN(g), call->attr, ATTRS);
}

/* Saved: `triangle` | x | diagonal, upper | as `triu`, or without `upper` as `tril` */
WH_PRIMITIVE(triangle, .inputs = 1, .attrs = ATTRS, .infer = infer_triangle,
             .kernel = WH_KERNEL_triangle, .compose = compose_triangle, .grads = WH_0,
             .grad = triangle_grad);

static wh_tensor *triangle(wh_tensor *x, int64_t diagonal, bool upper)
{
    const int64_t attr[] = {diagonal, upper};
    if (!x || !wh_is_sparse(x))
        return WH_APPLY(triangle, WH_IN(x), attr, ATTRS);
    if (need_matrices(x) || !(x = wh_all_sparse(x)))
        return NULL;
    wh_tensor *rows = wh_coordinates(x, x->rank - 2);
    return wh_filtered(x, is_kept(rows, wh_coordinates(x, x->rank - 1), attr));
}

wh_tensor *wh_triu(wh_tensor *x, int64_t diagonal)
{
    WH_OPERATION("triu", triangle(x, diagonal, true));
}

wh_tensor *wh_tril(wh_tensor *x, int64_t diagonal)
{
    WH_OPERATION("tril", triangle(x, diagonal, false));
}
