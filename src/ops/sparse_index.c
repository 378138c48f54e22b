/* Indexing a sparse tensor by element. The addressed positions become a pattern: reading projects
 * onto it, and writing joins it to the tensor's own and scatters among the stored values. That
 * gives the whole index family sparse operands, at a cost in addressed and stored entries only. */
#include "engine/inplace.h"
#include "ops/pattern_steps.h"

static wh_tensor *points(wh_tensor *x, wh_tensor *offsets)
{
    return x ? WH_APPLY(pattern_points, WH_IN(wh_shape_view(x), offsets), WH_ATTR(x->rank)) : NULL;
}

wh_tensor *wh_sparse_read(wh_tensor *x, wh_tensor *offsets)
{
    return wh_reshape_like(wh_values_at(x, points(x, offsets)), offsets, 0);
}

wh_tensor *wh_union_of(wh_tensor *a, wh_tensor *b)
{
    return WH_APPLY(pattern_union,
                    WH_IN(wh_coalesced_pattern(a, NULL), wh_coalesced_pattern(b, NULL)),
                    WH_NO_ATTR);
}

wh_tensor *wh_sparse_write(wh_tensor *x, wh_tensor *offsets, wh_tensor *source, wh_combiner how)
{
    x = wh_all_sparse(x);
    wh_tensor *written = points(x, offsets);
    if (!written || !source)
        return NULL;
    wh_tensor *structure = wh_union_of(x->structure, written);
    wh_tensor *values = wh_values_at(x, structure);
    wh_tensor *numbers =
        wh_arange(wh_scalar_int(0), wh_count_of(values, 1), wh_scalar_int(1), WH_INT64);
    wh_tensor *slots = wh_reshape_like(wh_project(numbers, structure, written), offsets, 0);
    return wh_assemble(structure, wh_put(values, slots, source, WH_ROWS, how), x);
}

wh_tensor *wh_sparse_take(wh_tensor *x, wh_tensor *index, wh_addressing at)
{
    wh_tensor *whole = wh_shape_view(x);
    if (!index || at.along || x->rank == 1)
        return wh_sparse_read(x, wh_addressed_offsets(whole, index, at));
    wh_tensor *selected = wh_sparse_select(x, wh_flatten(index, 0, -1), at.axis);
    return index->rank == 1 ? selected
                            : wh_sparse_reshape(selected, wh_addressed_like(whole, index, at));
}

static wh_tensor *where(wh_tensor *condition, wh_tensor *x, wh_tensor *y, wh_tensor *structure,
                        const wh_tensor *like)
{
    wh_tensor *chosen = WH_MAP(where, wh_broadcast_at(condition, structure, like->rank),
                               wh_broadcast_at(x, structure, like->rank),
                               wh_broadcast_at(y, structure, like->rank));
    return wh_assemble(structure, chosen, like);
}

/* The result stores what the sparse operands store. A dense operand adds the places that choose it.
 */
wh_tensor *wh_sparse_where(wh_tensor *condition, wh_tensor *x, wh_tensor *y)
{
    if (!wh_is_sparse(x) && !wh_is_sparse(y))
        return WH_MAP(where, wh_to_dense(condition), x, y);
    if (!wh_is_sparse(y) && wh_is_sparse(condition) && !wh_is_zero(y))
        return WH_MAP(where, wh_to_dense(condition), wh_to_dense(x), y);
    wh_tensor *like = wh_all_sparse(wh_is_sparse(x) ? x : y);
    wh_tensor *other = wh_is_sparse(x) ? y : x;
    if (!like)
        return NULL;
    if (wh_is_sparse(other)) {
        other = wh_all_sparse(other);
    } else if (wh_is_zero(other)) {
        other = like;
    } else {
        wh_tensor *chooses = other == x ? condition : wh_logical_not(condition);
        other =
            wh_true_entries(wh_is_sparse(condition) ? chooses : wh_with_rank(chooses, like->rank));
        other = wh_is_sparse(condition) ? other : wh_sparse_expand(other, wh_shape_view(like));
    }
    return other ? where(condition, x, y, wh_union_of(like->structure, other->structure), like)
                 : NULL;
}

static wh_status replace(wh_tensor *x, wh_tensor *result)
{
    if (!x || !result)
        return wh_failure();
    if (!wh_is_sparse(x))
        return wh_write_back(x, result);
    WH_TRY(wh_need_sparse(result, "the result"));
    WH_TRY(wh_need_same_dtype(result, "the result", x, "x"));
    if (result->rank != x->rank || !wh_shapes_may_equal(x->rank, x->shape, result->shape))
        return wh_fail(WH_ERR_VALUE, "the result has shape %s, but x has %s", WH_SHAPE(result),
                       WH_SHAPE(x));
    result = wh_with_sparse_rank(result, x->structure->rank);
    wh_tensor *values = wh_values(result);
    if (!values)
        return wh_failure();
    if (wh_requires_grad(x) && wh_is_leaf(x))
        return wh_fail(WH_ERR_VALUE,
                       "x, of shape %s, is a sparse leaf that needs a gradient, and its entries "
                       "cannot change; use a clone()",
                       WH_SHAPE(x));
    if (wh_is_symbolic(result) && !wh_is_symbolic(x))
        return wh_fail(WH_ERR_STATE,
                       "x, of shape %s, was made outside the program, which cannot change its "
                       "entries; use a clone()",
                       WH_SHAPE(x));
    wh_tensor *old[] = {x->structure, x->values};
    x->structure = wh_retain(result->structure);
    x->values = wh_retain(values);
    return wh_adopt_all(2, old, WH_OK);
}

wh_status wh_replace(wh_tensor *x, wh_tensor *result)
{
    WH_PROCEDURE("in-place operation", replace(x, result));
}
