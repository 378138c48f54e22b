/* Arithmetic and reductions with sparse operands. */
#include "ops/pattern_steps.h"

wh_tensor *wh_broadcast_at(wh_tensor *x, wh_tensor *structure, int rank)
{
    if (!x || !structure || x->rank == 0)
        return structure ? x : NULL;
    if (wh_is_sparse(x))
        return wh_values_at(x, structure);
    if (x->rank > rank)
        return wh_fail_null(WH_ERR_VALUE, "shape %s has more axes than the sparse operand's %d",
                            WH_SHAPE(x), rank);
    x = wh_with_rank(x, rank);
    return wh_take(wh_flatten(x, 0, structure->rank - 1),
                   WH_APPLY(pattern_offsets, WH_IN(structure, x), WH_NO_ATTR), WH_ROWS);
}

static wh_tensor *of_values(const wh_prim *prim, wh_tensor *a, wh_tensor *b)
{
    return wh_apply(&(wh_op){prim, WH_IN(a, b), WH_NO_ATTR});
}

static wh_tensor *of_two_sparse(const wh_prim *prim, wh_tensor *x, wh_tensor *y)
{
    if (x->rank != y->rank || !wh_shapes_may_equal(x->rank, x->shape, y->shape))
        return wh_fail_null(WH_ERR_VALUE, "sparse x and y must have one shape, not %s and %s",
                            WH_SHAPE(x), WH_SHAPE(y));
    int sparse_rank = (int)wh_max64(x->structure->rank, y->structure->rank);
    x = wh_coalesced(wh_with_sparse_rank(x, sparse_rank));
    y = wh_coalesced(wh_with_sparse_rank(y, sparse_rank));
    if (!x || !y)
        return NULL;
    const wh_prim *merge =
        prim == &wh_prim_multiply ? &wh_prim_pattern_intersection : &wh_prim_pattern_union;
    wh_tensor *structure = of_values(merge, x->structure, y->structure);
    if ((prim == &wh_prim_add || prim == &wh_prim_subtract) && sparse_rank == x->rank &&
        x->dtype == y->dtype && wh_kind_of(x->dtype) == WH_KIND_FLOAT)
        return wh_assemble(
            structure,
            WH_APPLY(project_sum,
                     WH_IN(x->values, y->values, x->structure, y->structure, structure),
                     WH_ATTR(prim == &wh_prim_subtract)),
            x);
    return wh_assemble(structure,
                       of_values(prim, wh_values_at(x, structure), wh_values_at(y, structure)), x);
}

static wh_tensor *with_dense(const wh_prim *prim, wh_tensor *x, wh_tensor *dense, bool sparse_first)
{
    bool linear = dense->rank == 0 && prim != &wh_prim_pow && wh_kind_of(x->dtype) >= WH_KIND_FLOAT;
    x = linear ? x : wh_sparse_expand(x, dense);
    if (!x)
        return NULL;
    /* A quotient's gradients are fractions, which must be summed before they become integers. */
    if (prim == &wh_prim_divide && dense->rank > 0 && wh_kind_of(x->dtype) < WH_KIND_FLOAT &&
        dense->dtype == x->dtype)
        dense = wh_widen(dense);
    wh_tensor *other = wh_broadcast_at(dense, x->structure, x->rank);
    return wh_restored(x, sparse_first ? of_values(prim, x->values, other)
                                       : of_values(prim, other, x->values));
}

wh_tensor *wh_sparse_binary(const wh_prim *prim, wh_tensor *x, wh_tensor *y)
{
    if (wh_is_sparse(x) && wh_is_sparse(y))
        return of_two_sparse(prim, x, y);
    bool first = wh_is_sparse(x);
    wh_tensor *sparse = first ? x : y;
    wh_tensor *dense = first ? y : x;
    bool sums = prim == &wh_prim_add || prim == &wh_prim_subtract;
    bool scales =
        prim == &wh_prim_multiply || (first && (prim == &wh_prim_divide || prim == &wh_prim_pow));
    /* As in Paddle, a vector that is added is a bias on the stored values. */
    if (scales || (sums && dense->rank == 1) ||
        (wh_is_zero(dense) && prim != &wh_prim_divide && prim != &wh_prim_pow))
        return with_dense(prim, sparse, dense, first);
    if (dense->rank == sparse->rank &&
        wh_shapes_may_equal(dense->rank, dense->shape, sparse->shape))
        return of_values(prim, wh_to_dense(x), wh_to_dense(y));
    return wh_fail_null(WH_ERR_VALUE,
                        "with a dense operand of shape %s, the result for a sparse one of shape %s "
                        "would be dense; use to_dense(), or "
                        "with_values() to change only the stored values",
                        WH_SHAPE(dense), WH_SHAPE(sparse));
}

/* A sparse tensor needs one sparse axis, and CSR two. As in Paddle, the last of the reduced axes
 * stay, at size 1, where the result would have too few. */
static int kept_axes(const wh_tensor *x, int64_t mask, bool keepdim, int64_t *axes)
{
    int rank = x->structure->rank;
    int spare = rank - (x->layout == WH_CSR ? 2 : 1);
    int count = 0;
    for (int d = 0; d < rank; d++)
        if (!(mask >> d & 1))
            axes[count++] = d;
        else if (keepdim || spare-- <= 0)
            axes[count++] = -1;
    return count;
}

static wh_tensor *reduce_stored(wh_tensor *x, int64_t mask, bool keepdim, wh_combiner how,
                                bool mean)
{
    int sparse_rank = x->structure->rank;
    int64_t axes[WH_MAX_RANK];
    int count = 0;
    for (int d = sparse_rank; d < x->rank; d++)
        if (mask >> d & 1)
            axes[count++] = d - sparse_rank + 1;
    bool exact = wh_kind_of(x->dtype) < WH_KIND_FLOAT;
    wh_dtype result = exact && how == WH_SUM ? WH_INT64 : x->dtype;
    wh_tensor *values =
        wh_as_dtype(x->values, how == WH_SUM ? wh_compute_dtype(x->dtype) : x->dtype);
    wh_tensor *terms = mean ? wh_count_of(values, mask >> sparse_rank << 1) : NULL;
    if (count)
        values = (how == WH_SUM ? wh_sum : (how == WH_MAX ? wh_max : wh_min))(values, count, axes,
                                                                              keepdim);

    wh_grouping groups = {x->structure, NULL, NULL};
    if (mask & ((1 << sparse_rank) - 1)) {
        if (!values || wh_regroup(x->structure, kept_axes(x, mask, keepdim, axes), axes, &groups))
            return NULL;
        if (mean) {
            wh_tensor *sizes = wh_combine_groups(
                wh_broadcast_like(wh_as_dtype(terms, WH_INT64), groups.group), &groups, WH_SUM);
            terms = wh_insert_axes(sizes, (1 << values->rank) - 2);
        }
        values = wh_combine_groups(values, &groups, how);
    }
    values = mean ? WH_MAP(divide, values, terms) : values;
    return wh_assemble(groups.structure, wh_as_dtype(values, mean && exact ? WH_FLOAT32 : result),
                       x);
}

wh_tensor *wh_sparse_reduce(wh_tensor *x, int64_t mask, bool keepdim, wh_combiner how, bool mean)
{
    if (how != WH_SUM && wh_need_order(x))
        return NULL;
    x = wh_coalesced(x);
    return x ? reduce_stored(x, mask, keepdim, how, mean) : NULL;
}
