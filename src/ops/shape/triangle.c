/* The upper and the lower triangle of matrices. */
#include "ops/pattern/steps.h"

static wh_tensor *triangle(wh_tensor *x, int64_t diagonal, const wh_prim *keeps)
{
    if (x && x->rank < 2)
        return wh_fail_null(WH_ERR_VALUE, "x must have at least 2 axes, but has shape %s",
                            WH_SHAPE(x));
    x = x && wh_is_sparse(x) ? wh_all_sparse(x) : x;
    if (!x)
        return NULL;
    wh_tensor *lines[2];
    for (int i = 0, axis = x->rank - 2; i < 2; i++, axis++)
        lines[i] = wh_is_sparse(x) ? wh_coordinates(x, axis)
                                   : wh_unsqueeze(wh_iota(wh_axes_size(x, WH_AXIS(axis)), x), !i);
    wh_tensor *keep = wh_apply(&(wh_op){
        keeps, WH_IN(WH_MAP(subtract, lines[1], lines[0]), wh_scalar_int(diagonal)), WH_NO_ATTR});
    return wh_is_sparse(x) ? wh_filtered(x, keep) : WH_MAP(where, keep, x, wh_scalar_bool(false));
}

wh_tensor *wh_triu(wh_tensor *x, int64_t diagonal)
{
    WH_OPERATION("triu", triangle(x, diagonal, &wh_prim_greater_equal));
}

wh_tensor *wh_tril(wh_tensor *x, int64_t diagonal)
{
    WH_OPERATION("tril", triangle(x, diagonal, &wh_prim_less_equal));
}
