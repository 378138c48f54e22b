/* Indexing a sparse tensor by element. The addressed positions become a pattern: reading projects
 * onto it, and writing joins it to the tensor's own and scatters among the stored values. That
 * gives the whole index family sparse operands, at a cost in addressed and stored entries only. */
#include "ops/sparse/index.h"
#include "engine/program.h"
#include "ops/pattern/steps.h"

static wh_tensor *points(wh_tensor *x, wh_tensor *offsets)
{
    return x ? WH_APPLY(pattern_points, WH_IN(wh_shape_view(x), offsets), WH_ATTR(x->rank)) : NULL;
}

static wh_tensor *union_of(wh_tensor *a, wh_tensor *b)
{
    return WH_APPLY(pattern_union,
                    WH_IN(wh_coalesced_pattern(a, NULL), wh_coalesced_pattern(b, NULL)),
                    WH_NO_ATTR);
}

wh_tensor *wh_read_offsets(wh_tensor *x, wh_tensor *offsets)
{
    return wh_elements_at(x, points(x, offsets), offsets);
}

/* The entries of `structure` at those of the `written` positions that it stores. */
static wh_tensor *located(wh_tensor *structure, wh_tensor *written)
{
    wh_tensor *maps[2];
    wh_apply_all(WH_OP(pattern_locate, WH_IN(structure, written), WH_NO_ATTR), maps);
    return maps[0];
}

wh_tensor *wh_insert_positions(wh_tensor *x, wh_tensor *offsets, wh_tensor **slots)
{
    x = wh_all_sparse(x);
    wh_tensor *written = points(x, offsets);
    if (!written)
        return NULL;
    wh_tensor *entries = wh_current_program() ? NULL : located(x->structure, written);
    if (wh_current_program() || (entries && entries->shape[0] < written->nnz)) {
        wh_tensor *structure = union_of(x->structure, written);
        x = wh_assemble(structure, wh_values_at(x, structure), x);
        entries = located(structure, written);
    }
    *slots = wh_reshape_like(entries, offsets, 0);
    return *slots ? x : NULL;
}

static wh_tensor *write_at(wh_tensor *x, wh_tensor *offsets, wh_tensor *source, wh_combiner how)
{
    wh_tensor *slots = NULL;
    x = wh_insert_positions(x, offsets, &slots);
    return x ? wh_with_new_values(x, wh_put(x->values, slots, source, WH_ROWS, how)) : NULL;
}

wh_tensor *wh_overwritten(wh_tensor *x, wh_tensor *cleared, wh_tensor *added)
{
    x = wh_all_sparse(x);
    if (!x || !cleared || !added)
        return NULL;
    wh_tensor *structure = union_of(x->structure, added->structure);
    wh_tensor *gone = wh_project(wh_full_like(cleared->values, wh_scalar_int(1), WH_BOOL),
                                 cleared->structure, structure);
    wh_tensor *kept = WH_MAP(where, gone, wh_scalar_bool(false), wh_values_at(x, structure));
    return wh_assemble(structure, WH_MAP(add, kept, wh_values_at(added, structure)), x);
}

wh_tensor *wh_sparse_fit(wh_tensor *value, wh_tensor *like)
{
    if (value && like && value->rank > like->rank)
        value = wh_without_leading_ones(value);
    if (!value || !wh_broadcast_like(wh_shape_view(value), like))
        return NULL;
    return wh_sparse_expand(
        wh_is_sparse(value) ? wh_all_sparse(value) : wh_to_coo(wh_with_rank(value, 1), 1), like);
}

/* Undoes pattern_select: slice j of operand 0 becomes slice index[j] in the shape of operand 2. */
static wh_status infer_spread(wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    const wh_tensor *whole = call->in[2];
    wh_tensor addressed = {0};
    WH_TRY(wh_need_index(call->in[1], 1, "index"));
    WH_TRY(wh_infer(
        WH_OP(gather, WH_IN(call->in[2], call->in[1]), WH_ATTR(call->attr[0], false, false)),
        &addressed));
    if (!wh_may_be_same_shape(structure, &addressed))
        return wh_fail(WH_ERR_VALUE, "the update has shape %s, but the index addresses shape %s",
                       WH_SHAPE(structure), WH_SHAPE(&addressed));
    wh_infer_pattern(call, whole->rank, whole->shape, structure->nnz, false);
    return WH_OK;
}

static wh_status run_spread(const wh_call *call)
{
    const wh_pattern *p = call->in[0]->pattern;
    const wh_tensor *index = call->in[1];
    int64_t axis = call->attr[0];
    int64_t size = call->in[2]->shape[axis];
    wh_pattern *q = wh_pattern_new(p->rank, call->in[2]->shape, p->nnz);
    if (!q)
        return wh_failure();
    for (int d = 0; d < p->rank && p->nnz > 0; d++)
        memcpy(q->axes[d], p->axes[d], (size_t)p->nnz * sizeof(int64_t));
    for (int64_t k = 0; k < p->nnz; k++) {
        int64_t position = wh_index_at(wh_data(index), index->dtype == WH_INT64, p->axes[axis][k]);
        if (position < 0 || position >= size) {
            wh_object_release(q);
            return wh_fail_index(position, axis, size);
        }
        q->axes[axis][k] = position;
    }
    return wh_pattern_bind(call->out[0], wh_pattern_seal(q));
}

/* Saved: `pattern_spread` | P, index, like | axis | the entries of P, with slice j moved to
 * slice `index[j]` of `like` */
WH_PRIMITIVE(pattern_spread, .inputs = 3, .attrs = 1, .patterns = WH_0, .meta = WH_2,
             .infer = infer_spread, .host = run_spread);

static wh_tensor *spread(wh_tensor *x, wh_tensor *index, int64_t axis, wh_tensor *slices)
{
    wh_tensor *whole = wh_shape_view(x);
    index = wh_ravel(whole, wh_unsqueeze(index, 1), (int)axis);
    slices = wh_all_sparse(slices);
    return slices ? wh_assemble(WH_APPLY(pattern_spread, WH_IN(slices->structure, index, whole),
                                         WH_ATTR(axis)),
                                slices->values, x)
                  : NULL;
}

wh_tensor *wh_sparse_clear(wh_tensor *x, wh_tensor *index, int64_t axis)
{
    index = wh_flatten(index, 0, -1);
    wh_tensor *old = spread(x, index, axis, wh_sparse_select(x, index, axis));
    return wh_overwritten(x, old, wh_full_like(old, wh_scalar_int(0), WH_AUTO));
}

/* Whether each index is the last to name its slice. It sorts them, so the axis's size costs
 * nothing. */
static wh_tensor *last_of_each(wh_tensor *x, wh_tensor *index, int64_t axis)
{
    wh_grouping slices;
    index = wh_ravel(x, wh_unsqueeze(index, 1), (int)axis);
    if (wh_regroup(WH_APPLY(pattern_coo, WH_IN(wh_unsqueeze(index, 0)), WH_ATTR(WH_UNKNOWN)), 1,
                   (int64_t[]){0}, &slices))
        return NULL;
    wh_tensor *numbers = wh_iota(wh_axes_size(index, WH_AXIS(0)), index);
    return WH_MAP(equal, numbers,
                  wh_take(wh_combine_groups(numbers, &slices, WH_MAX), slices.group, WH_ROWS));
}

static wh_tensor *put_slices(wh_tensor *x, wh_tensor *index, wh_tensor *source, int64_t axis,
                             wh_combiner how)
{
    source = wh_need_same_dtype(x, "x", source, "the update") ? NULL : wh_all_sparse(source);
    wh_tensor *added = spread(x, index, axis, source);
    if (!source || !added)
        return NULL;
    if (how == WH_SUM)
        return wh_add(wh_all_sparse(x), added);
    wh_tensor *last =
        wh_insert_axes(last_of_each(x, index, axis), (1 << x->rank) - 1 - (1 << axis));
    source = wh_filtered(source, wh_broadcast_at(last, source->structure, x->rank));
    return wh_overwritten(x, spread(x, index, axis, wh_sparse_select(x, index, axis)),
                          spread(x, index, axis, source));
}

wh_tensor *wh_sparse_put(wh_tensor *x, wh_tensor *index, wh_tensor *source, wh_addressing at,
                         wh_combiner how)
{
    if (!index || !source)
        return NULL;
    if (wh_is_sparse(source) && !at.along && index->rank == 1 &&
        (how == WH_REPLACE || how == WH_SUM))
        return put_slices(x, index, source, at.axis, how);
    return write_at(x, wh_addressed_offsets(wh_shape_view(x), index, at),
                    wh_is_sparse(source) ? wh_to_dense(source) : source, how);
}

wh_tensor *wh_sparse_take(wh_tensor *x, wh_tensor *index, wh_addressing at)
{
    if (index && x->rank == 1 && !at.wrap)
        return wh_read_offsets(x, index);
    if (!index || at.along || x->rank == 1)
        return wh_read_offsets(x, wh_addressed_offsets(wh_shape_view(x), index, at));
    wh_tensor *selected = wh_sparse_select(x, wh_flatten(index, 0, -1), at.axis);
    return index->rank == 1
               ? selected
               : wh_sparse_reshape(selected, wh_addressed_like(wh_shape_view(x), index, at));
}

static wh_tensor *where(wh_tensor *condition, wh_tensor *x, wh_tensor *y, wh_tensor *structure,
                        const wh_tensor *like)
{
    wh_tensor *chosen = WH_MAP(where, wh_broadcast_at(condition, structure, like->rank),
                               wh_broadcast_at(x, structure, like->rank),
                               wh_broadcast_at(y, structure, like->rank));
    return wh_assemble(structure, chosen, like);
}

static wh_tensor *expanded(wh_tensor *x, wh_tensor *whole)
{
    return wh_is_sparse(x) ? wh_sparse_expand(wh_all_sparse(x), whole) : x;
}

/* The result stores the sparse operands' entries, and the positions that choose a dense one. */
wh_tensor *wh_sparse_where(wh_tensor *condition, wh_tensor *x, wh_tensor *y)
{
    if (!wh_is_sparse(x) && !wh_is_sparse(y))
        return WH_MAP(where, wh_to_dense(condition), x, y);
    if (!wh_is_sparse(y) && wh_is_sparse(condition) && !wh_is_zero(y))
        return WH_MAP(where, wh_to_dense(condition), wh_to_dense(x), y);
    wh_tensor *whole = wh_broadcast_with(wh_broadcast_with(wh_shape_view(x), wh_shape_view(y)),
                                         wh_shape_view(condition));
    condition = expanded(condition, whole);
    x = expanded(x, whole);
    y = expanded(y, whole);
    if (!condition || !x || !y)
        return NULL;
    wh_tensor *like = wh_is_sparse(x) ? x : y;
    wh_tensor *other = wh_is_sparse(x) ? y : x;
    if (wh_is_zero(other)) {
        other = like;
    } else if (!wh_is_sparse(other)) {
        wh_tensor *chooses = other == x ? condition : wh_logical_not(condition);
        other = wh_sparse_expand(wh_true_entries(wh_with_rank(chooses, like->rank)), whole);
    }
    return other ? where(condition, x, y, union_of(like->structure, other->structure), like) : NULL;
}
