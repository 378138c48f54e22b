#include "ops/graph/graph.h"

wh_status wh_need_adjacency(const wh_tensor *adjacency)
{
    WH_TRY(wh_need_sparse(adjacency, "adjacency"));
    if (adjacency->rank != 2 || adjacency->structure->rank != 2)
        return wh_fail(WH_ERR_VALUE,
                       "adjacency must be a matrix with two sparse axes, but has shape %s with %d",
                       WH_SHAPE(adjacency), adjacency->structure->rank);
    return WH_OK;
}

wh_status wh_check_operand(const wh_tensor *x, const char *name, const wh_tensor *like,
                           const char *axes, int rank, const int64_t *shape)
{
    if (!wh_is_given(x))
        return WH_OK;
    if (x->rank != rank || !wh_shapes_may_equal(rank, x->shape, shape))
        return wh_fail(WH_ERR_VALUE, "%s must have shape [%s], which is %s, not %s", name, axes,
                       wh_sizes_text(rank, shape).text, WH_SHAPE(x));
    if (x->dtype != like->dtype || (x->dtype != WH_FLOAT32 && x->dtype != WH_FLOAT64))
        return wh_fail(WH_ERR_TYPE, "%s is %s, but the features compute in %s", name,
                       wh_dtype_name(x->dtype), wh_dtype_name(like->dtype));
    return WH_OK;
}

wh_tensor *wh_optional_operand(wh_tensor *x, const char *name)
{
    if (!x)
        return wh_scalar_int(0);
    if (wh_need_dense(x, name) || wh_need_real(x, name))
        return NULL;
    return x->rank ? wh_widen(x) : wh_fail_null(WH_ERR_VALUE, "%s must not have shape []", name);
}

bool wh_has_narrow_indices(const wh_tensor *structure)
{
    const int64_t rows = wh_line_count(structure->rank, structure->shape, false);
    const int64_t columns = wh_line_count(structure->rank, structure->shape, true);
    return (uint64_t)(rows | columns | structure->nnz) < INT32_MAX / 2;
}
