/* Rearranging sparse tensors, and taking parts of them. */
#include "ops/pattern/steps.h"

wh_tensor *wh_all_sparse(wh_tensor *x)
{
    return x ? wh_coalesced(wh_with_sparse_rank(x, x->rank)) : NULL;
}

wh_tensor *wh_sparse_transpose(wh_tensor *x, int rank, const int64_t *perm)
{
    int64_t named = 0;
    if (rank != x->rank)
        return wh_fail_null(WH_ERR_VALUE, "perm %s must name each axis of shape %s",
                            wh_numbers_text(rank, perm).text, WH_SHAPE(x));
    if (wh_axis_mask(rank, perm, rank, &named))
        return NULL;
    int64_t axes[WH_MAX_RANK] = {0};
    bool mixes = false;
    for (int d = 0; d < rank; d++) {
        axes[d] = (perm[d] + rank) % rank;
        mixes |= (d < x->structure->rank) != (axes[d] < x->structure->rank);
    }
    x = mixes ? wh_all_sparse(x) : wh_coalesced(x);
    wh_tensor *moved[2];
    if (!x || wh_apply_all(WH_OP(pattern_transpose, WH_IN(x->structure), axes, x->structure->rank),
                           moved))
        return NULL;
    int64_t value_axes[WH_MAX_RANK] = {0};
    for (int d = 1, lead = x->structure->rank - 1; d < x->values->rank; d++)
        value_axes[d] = axes[lead + d] - lead;
    return wh_assemble(
        moved[0], wh_take(wh_transpose(x->values, x->values->rank, value_axes), moved[1], WH_ROWS),
        x);
}

/* The dense axes stay dense if the new shape is known to end in them. */
wh_tensor *wh_sparse_reshape(wh_tensor *x, wh_tensor *like)
{
    if (!x || !like)
        return NULL;
    if (like->rank == 0)
        return wh_reshape_like(wh_to_dense(x), like, 0);
    int dense_rank = x->values->rank - 1;
    bool keeps = like->rank > dense_rank &&
                 memcmp(like->shape + like->rank - dense_rank, x->values->shape + 1,
                        (size_t)dense_rank * sizeof(int64_t)) == 0;
    x = keeps && wh_extent(x->values, 1, x->values->rank) != 0 ? wh_coalesced(x) : wh_all_sparse(x);
    if (!x)
        return NULL;
    return wh_with_pattern(x, WH_APPLY(pattern_reshape, WH_IN(x->structure, like),
                                       WH_ATTR(like->rank - (x->values->rank - 1))));
}

wh_tensor *wh_sparse_select(wh_tensor *x, wh_tensor *index, int64_t axis)
{
    x = x && axis >= x->structure->rank ? wh_coalesced(x) : x;
    if (!x)
        return NULL;
    if (axis >= x->structure->rank)
        return wh_with_new_values(
            x, wh_take(x->values, index,
                       (wh_addressing){.axis = axis - x->structure->rank + 1, .wrap = true}));
    wh_tensor *structure = wh_coalesced_pattern(x->structure, NULL);
    return wh_pick_slices(x, WH_OP(pattern_select, WH_IN(structure, index), WH_ATTR(axis)));
}

static wh_tensor *slice_axis(wh_tensor *x, int axis, const wh_subscript *item)
{
    if (!x || wh_is_whole_axis(item))
        return x;
    if (item->kind == WH_AT)
        return wh_sparse_select(x, wh_from_data(&item->start, WH_INT64, 1, (int64_t[]){1}), axis);
    if (axis < x->structure->rank)
        return wh_pick_slices(x,
                              WH_OP(pattern_slice, WH_IN(wh_coalesced_pattern(x->structure, NULL)),
                                    WH_ATTR(axis, item->start, item->stop, item->step)));
    x = wh_coalesce(x);
    return x ? wh_with_new_values(x, wh_slice_axis(x->values, axis - x->structure->rank + 1, *item))
             : NULL;
}

/* With nothing to cut it returns `x` itself: a view's gradient would cost all the entries. */
wh_tensor *wh_sparse_slice(wh_tensor *x, int count, const wh_subscript *items)
{
    int skipped = 0;
    if (wh_count_skipped(x, count, items, &skipped))
        return NULL;
    int64_t dropped = 0;
    int64_t added = 0;
    for (int i = 0, axis = 0, made = 0; i < count; i++) {
        wh_subscript_kind kind = items[i].kind;
        if (kind == WH_SLICE || kind == WH_AT)
            x = slice_axis(x, axis, &items[i]);
        dropped |= (int64_t)(kind == WH_AT) << axis;
        added |= (int64_t)(kind == WH_NEW_AXIS) << made;
        axis += kind == WH_ELLIPSIS ? skipped : kind != WH_NEW_AXIS;
        made += kind == WH_ELLIPSIS ? skipped : kind != WH_AT;
    }
    if (!x || !(dropped || added))
        return x;
    wh_tensor *like = wh_insert_axes(wh_drop_axes(wh_shape_view(x), dropped), added);
    bool moves_dense = like && (dropped >> x->structure->rank ||
                                added >> wh_max64(like->rank - (x->values->rank - 1), 0));
    return wh_sparse_reshape(moves_dense ? wh_all_sparse(x) : x, like);
}

wh_tensor *wh_sparse_concat(int count, wh_tensor *const *parts, int64_t axis)
{
    int sparse_rank = (int)axis + 1;
    for (int i = 0; i < count; i++) {
        if (!parts[i])
            return NULL;
        if (!wh_is_sparse(parts[i]))
            return wh_fail_null(WH_ERR_TYPE,
                                "every tensor, like the first, must be sparse, but tensor %d is "
                                "dense; use to_dense() or to_sparse_coo()",
                                i);
        if (parts[i]->rank != parts[0]->rank)
            return wh_fail_null(WH_ERR_VALUE, "tensor %d has shape %s, which does not join %s", i,
                                WH_SHAPE(parts[i]), WH_SHAPE(parts[0]));
        sparse_rank = (int)wh_max64(sparse_rank, parts[i]->structure->rank);
    }
    wh_tensor **structures = wh_scratch(count, 2 * sizeof(wh_tensor *));
    for (int i = 0; structures && i < count; i++) {
        wh_tensor *part = wh_coalesced(wh_with_sparse_rank(parts[i], sparse_rank));
        if (!part)
            return NULL;
        structures[i] = part->structure;
        structures[count + i] = part->values;
    }
    if (structures && axis == 0)
        return wh_assemble(WH_APPLY(pattern_append, structures, count, WH_NO_ATTR),
                           wh_concat(count, structures + count, 0), parts[0]);
    wh_tensor *out[2];
    if (!structures || wh_apply_all(WH_OP(pattern_concat, structures, count, WH_ATTR(axis)), out))
        return NULL;
    return wh_assemble(out[0], wh_take(wh_concat(count, structures + count, 0), out[1], WH_ROWS),
                       parts[0]);
}

wh_tensor *wh_sparse_expand(wh_tensor *x, wh_tensor *other)
{
    if (!x || !other)
        return NULL;
    x = wh_with_rank(x, other->rank);
    other = x ? wh_with_rank(other, x->rank) : NULL;
    bool may_grow = false;
    for (int d = 0; other && d < x->structure->rank; d++)
        may_grow |=
            wh_may_equal(x->shape[d], 1) && other->shape[d] != 1 && other->shape[d] != x->shape[d];
    x = other ? wh_coalesced(x) : NULL;
    return x && may_grow
               ? wh_move_entries(x, WH_OP(pattern_expand, WH_IN(x->structure, other), WH_NO_ATTR))
               : x;
}

wh_tensor *wh_filtered(wh_tensor *x, wh_tensor *keep)
{
    return x ? wh_move_entries(x, WH_OP(pattern_filter, WH_IN(x->structure, keep), WH_NO_ATTR))
             : NULL;
}

static wh_tensor *drop_zeros(wh_tensor *x)
{
    if (!x)
        return NULL;
    wh_tensor *keep = wh_cast(x->values, WH_BOOL);
    return wh_filtered(
        x, x->values->rank > 1 ? wh_any(wh_flatten(keep, 1, -1), 1, (int64_t[]){1}, false) : keep);
}

wh_tensor *wh_drop_zeros(wh_tensor *x)
{
    WH_OPERATION("drop_zeros", wh_need_sparse(x, "x") ? NULL : drop_zeros(wh_coalesced(x)));
}

wh_tensor *wh_true_entries(wh_tensor *mask)
{
    mask = wh_cast(mask, WH_BOOL);
    if (!mask || wh_is_sparse(mask))
        return drop_zeros(wh_all_sparse(mask));
    return wh_to_coo(mask, mask->rank);
}
