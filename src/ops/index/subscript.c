/* x[...] with tensors among the subscripts, by NumPy's rules, except that, as in Paddle, integers
 * have no say in where the indexed axes go.
 *
 * The slices are applied first. The axes that tensors index are then brought together and merged
 * into one, which a single list of offsets addresses. */
#include "engine/inplace.h"
#include "engine/program.h"
#include "ops/index/few.h"
#include "ops/math/number_range.h"
#include "ops/sparse/index.h"

static wh_status infer_mask_check(wh_call *call)
{
    const wh_tensor *mask = call->in[0];
    const wh_tensor *x = call->in[1];
    if (call->attr[0] < 0 || call->attr[0] > x->rank - mask->rank ||
        !wh_shapes_may_equal(mask->rank, mask->shape, x->shape + call->attr[0]))
        return wh_fail(WH_ERR_INDEX, "a mask of shape %s does not fit shape %s at axis %" PRId64,
                       WH_SHAPE(mask), WH_SHAPE(x), call->attr[0]);
    return wh_infer_same(call);
}

/* Saved: `mask_check` | mask, like | axis | the mask, checked to have the sizes from that axis
 * on */
WH_PRIMITIVE(mask_check, .inputs = 2, .attrs = 1, .strided = WH_0, .meta = WH_1,
             .infer = infer_mask_check, .run = wh_share_operand);

typedef struct {
    wh_subscript basic[WH_MAX_SUBSCRIPTS + WH_MAX_RANK];
    int basic_count;
    wh_tensor *indices[WH_MAX_RANK]; /* one for each indexed axis of the sliced tensor */
    int64_t perm[WH_MAX_RANK];       /* brings those axes together */
    int index_count, first;
    wh_tensor *common; /* in the shape that the indices broadcast to */
    wh_tensor *moved, *flat, *offsets;
} plan;

static bool has_tensor(int count, const wh_subscript *items)
{
    for (int i = 0; items && i < count; i++)
        if (items[i].kind == WH_BY_TENSOR)
            return true;
    return false;
}

static bool is_mask(const wh_subscript *item)
{
    return item->kind == WH_BY_TENSOR && item->index->dtype == WH_BOOL;
}

/* Lists the basic subscripts, with a whole-axis slice for each tensor and integer. A 0-D mask gets
 * a new axis to index. */
static wh_status list_basic(plan *p, int count, const wh_subscript *items)
{
    for (int i = 0; i < count; i++) {
        if (items[i].kind == WH_BY_TENSOR && !items[i].index)
            return wh_failure();
        int axes = is_mask(&items[i]) ? items[i].index->rank : 1;
        if (p->basic_count + axes >= WH_MAX_SUBSCRIPTS)
            return wh_fail(WH_ERR_INDEX, "%d subscripts are too many", count);
        if (axes == 0)
            p->basic[p->basic_count++] = (wh_subscript){.kind = WH_NEW_AXIS};
        while (axes-- > 0)
            p->basic[p->basic_count++] =
                items[i].kind == WH_BY_TENSOR || items[i].kind == WH_AT ? WH_WHOLE_AXIS : items[i];
    }
    return WH_OK;
}

static wh_status add_indices(plan *p, const wh_subscript *item, wh_tensor *sliced, int *axis,
                             int64_t *indexed)
{
    wh_tensor *index =
        item->kind == WH_AT ? wh_from_data(&item->start, WH_INT64, 0, NULL) : item->index;
    int axes = 1;
    if (is_mask(item)) {
        index = wh_with_rank(index, 1);
        axes = wh_rank(index);
        wh_tensor *checked = WH_APPLY(
            mask_check, WH_IN(wh_shape_view(index), wh_shape_view(sliced)), WH_ATTR(*axis));
        index = checked ? wh_true_indices(wh_is_sparse(index) ? index : checked) : NULL;
    } else if (index && wh_kind_of(index->dtype) != WH_KIND_INT) {
        return wh_fail(WH_ERR_INDEX,
                       "a tensor in a subscript must hold integers or be bool, not %s",
                       wh_dtype_name(index->dtype));
    }
    WH_TRY(wh_need_dense(index, "an index"));
    for (int d = 0; d < axes; d++) {
        p->indices[p->index_count++] =
            is_mask(item) ? wh_slice(index, 1, &(wh_subscript){.kind = WH_AT, .start = d})
                          : wh_as_dtype(index, WH_INT64);
        *indexed |= (int64_t)1 << (*axis)++;
    }
    return WH_OK;
}

static wh_status find_indices(plan *p, int count, const wh_subscript *items, wh_tensor *sliced,
                              int skipped)
{
    int64_t indexed = 0;
    int runs = 0;
    bool in_run = false;
    int first = 0; /* of the axes that stay, those before the first index */
    for (int i = 0, axis = 0; i < count; i++) {
        bool integer = items[i].kind == WH_AT || (items[i].kind == WH_BY_TENSOR &&
                                                  items[i].index->rank == 0 && !is_mask(&items[i]));
        if (!integer) {
            runs += items[i].kind == WH_BY_TENSOR && !in_run;
            in_run = items[i].kind == WH_BY_TENSOR;
        }
        int staying = items[i].kind == WH_ELLIPSIS ? skipped : 1;
        if (integer || in_run) {
            WH_TRY(add_indices(p, &items[i], sliced, &axis, &indexed));
        } else {
            axis += staying;
            first += runs ? 0 : staying;
        }
    }
    /* Indexed axes that are not adjacent go to the front. */
    p->first = runs == 1 ? first : runs ? 0 : __builtin_ctzll((uint64_t)indexed);
    bool moves = false;
    for (int d = 0, next = p->first, other = 0; d < sliced->rank; d++) {
        other += other == p->first ? p->index_count : 0;
        int to = indexed >> d & 1 ? next++ : other++;
        p->perm[to] = d;
        moves |= to != d;
    }
    p->moved = moves ? wh_transpose(sliced, sliced->rank, p->perm) : sliced;
    return p->moved ? WH_OK : wh_failure();
}

static wh_status begin_plan(plan *p, wh_tensor *x, int count, const wh_subscript *items)
{
    int skipped = 0;
    if (!x)
        return wh_failure();
    WH_TRY(list_basic(p, count, items));
    WH_TRY(wh_count_skipped(x, p->basic_count, p->basic, &skipped));
    wh_tensor *sliced = wh_basic_slice(x, p->basic_count, p->basic);
    WH_TRY(sliced ? find_indices(p, count, items, sliced, skipped) : wh_failure());
    p->common = p->indices[0];
    for (int i = 1; i < p->index_count; i++)
        p->common = wh_broadcast_with(p->common, p->indices[i]);
    return p->common ? WH_OK : wh_failure();
}

static wh_tensor *points_of(plan *p)
{
    for (int i = 0; i < p->index_count; i++)
        p->indices[i] = wh_broadcast_like(p->indices[i], p->common);
    return wh_stack(p->index_count, p->indices, -1);
}

static wh_status address(plan *p, wh_tensor *moved)
{
    return wh_address_points(moved, points_of(p), p->first, &p->flat, &p->offsets);
}

/* Whether `moved` is a reshaped `x`, on its memory. */
static bool is_all_of(const plan *p, const wh_tensor *x)
{
    return wh_is_contiguous(p->moved) && wh_is_contiguous(x) &&
           wh_elements(p->moved) == wh_elements(x);
}

/* The same as `address`, but a few elements of a strided part of `x` are addressed in `x` itself,
 * flattened. With `as_whole`, so are those of any other part. `*whole` tells if `flat` is all of
 * `x`. If `x` is strided itself, and off the tape, its storage stands in for it. */
static wh_status address_cheaply(plan *p, wh_tensor *x, bool as_whole, bool *whole)
{
    *whole = x->storage && is_all_of(p, x);
    const bool strided = x->storage && !wh_is_contiguous(x);
    if (*whole || !x->storage || (wh_is_contiguous(p->moved) && !as_whole) ||
        (strided && (as_whole || p->index_count == 1 || wh_write_is_recorded(x, x))))
        return address(p, p->moved);
    WH_TRY(address(p, wh_zeros_view(p->moved, x->dtype)));
    const wh_addressing at = {.axis = p->first};
    const wh_tensor *addressed = wh_addressed_like(p->flat, p->offsets, at);
    if (!addressed)
        return wh_failure();
    *whole = wh_is_few_of(x, wh_elements(addressed)) &&
             (as_whole || wh_addresses_few(p->flat, p->offsets, at));
    if (*whole) {
        p->offsets = wh_places_in(p->moved, wh_addressed_offsets(p->flat, p->offsets, at),
                                  strided ? 0 : x->offset);
        p->first = 0;
        p->flat = strided ? wh_whole_storage(x) : wh_flatten(x, 0, -1);
    } else {
        p->flat = wh_flatten(p->moved, p->first, p->first + p->index_count - 1);
    }
    return p->flat && p->offsets ? WH_OK : wh_failure();
}

/* Whether the indices span a block, as in x[i[:, None], j]: each runs along at most one axis of
 * their common shape, and no two along the same. `perm` then puts the indexed axes in that order.
 */
static bool spans_block(const plan *p, int64_t *perm)
{
    int along[WH_MAX_RANK];
    int64_t taken = 0;
    for (int i = 0; i < p->index_count; i++) {
        const wh_tensor *index = p->indices[i];
        along[i] = -1;
        for (int d = 0, axis = p->common->rank - index->rank; d < index->rank; d++, axis++) {
            if (index->shape[d] == 1)
                continue;
            if (along[i] >= 0 || taken >> axis & 1)
                return false;
            along[i] = axis;
            taken |= (int64_t)1 << axis;
        }
    }
    for (int d = 0; d < p->moved->rank; d++)
        perm[d] = d;
    for (int axis = -1, next = p->first; axis < p->common->rank; axis++)
        for (int i = 0; i < p->index_count; i++)
            if (along[i] == axis)
                perm[next++] = p->first + i;
    return p->common->rank > 1 && p->index_count > 1;
}

/* Zeros in the shape of the result, given the block that has an axis for each index. */
static wh_tensor *block_like(const plan *p, wh_tensor *block)
{
    return wh_addressed_like(
        wh_flatten(wh_shape_view(block), p->first, p->first + p->index_count - 1), p->common,
        (wh_addressing){.axis = p->first});
}

/* Selects on one axis after another, so the cost is in entries and not in the block's elements. */
static wh_tensor *sparse_block(const plan *p, const int64_t *perm)
{
    wh_tensor *block = p->moved;
    bool reordered = false;
    for (int i = 0, axis = p->first; i < p->index_count; i++, axis++) {
        block = wh_sparse_select(block, wh_flatten(p->indices[i], 0, -1), axis);
        reordered |= perm[axis] != axis;
    }
    block = reordered ? wh_transpose(block, p->moved->rank, perm) : block;
    return wh_sparse_reshape(block, block_like(p, block));
}

/* Whether a dense block is large and has a good part of the columns. Its rows, and then their
 * columns, are gathered faster than its points. */
static bool is_wide_block(const plan *p, const int64_t *perm)
{
    enum { MANY = 4096, SPARSEST = 8 };
    return p->moved->storage && !wh_current_program() && p->index_count == 2 &&
           perm[p->first] == p->first && wh_elements(p->common) >= MANY &&
           SPARSEST * wh_elements(p->indices[1]) >= p->moved->shape[p->first + 1];
}

static wh_tensor *dense_block(const plan *p)
{
    wh_tensor *block = p->moved;
    for (int i = 0; i < 2; i++)
        block = wh_take(block, wh_flatten(p->indices[i], 0, -1),
                        (wh_addressing){.axis = p->first + i, .wrap = true});
    return wh_reshape_like(block, block_like(p, block), 0);
}

/* The axis of the only 1-D index among slices of sparse `x`, or -1. That case keeps the tensor
 * sparse and in its layout, however large its shape. */
static int single_index_axis(const wh_tensor *x, int count, const wh_subscript *items)
{
    int found = -1;
    for (int i = 0; x && wh_is_sparse(x) && count <= x->rank && i < count; i++) {
        const wh_tensor *index = items[i].kind == WH_BY_TENSOR ? items[i].index : NULL;
        if (items[i].kind != WH_SLICE &&
            (found >= 0 || !index || index->rank != 1 || !wh_is_index_dtype(index->dtype)))
            return -1;
        found = index ? i : found;
    }
    return found;
}

/* Whether the only subscript is a mask with an item for each element, and both are dense. */
static bool masks_all(const wh_tensor *x, int count, const wh_subscript *items)
{
    return count == 1 && x && x->storage && x->rank > 0 && items->kind == WH_BY_TENSOR &&
           items->index && items->index->storage && is_mask(items) &&
           wh_same_shape(x, items->index);
}

static wh_tensor *read_items(wh_tensor *x, int count, const wh_subscript *items)
{
    if (!has_tensor(count, items))
        return wh_basic_slice(x, count, items);
    if (masks_all(x, count, items) && x->rank > 1 && !wh_current_program())
        return wh_masked_select(x, items->index);
    plan p = {.basic_count = 0};
    int axis = single_index_axis(x, count, items);
    if (axis >= 0)
        return list_basic(&p, count, items)
                   ? NULL
                   : wh_sparse_select(wh_basic_slice(x, count, p.basic), items[axis].index, axis);
    if (begin_plan(&p, x, count, items))
        return NULL;
    int64_t perm[WH_MAX_RANK];
    bool block = spans_block(&p, perm);
    if (block && wh_is_sparse(p.moved))
        return sparse_block(&p, perm);
    if (wh_is_sparse(p.moved) && p.index_count == p.moved->rank)
        return wh_gather_nd(p.moved, points_of(&p));
    if (block && is_wide_block(&p, perm))
        return dense_block(&p);
    return address_cheaply(&p, x, false, &(bool){false})
               ? NULL
               : wh_take(p.flat, p.offsets, (wh_addressing){.axis = p.first});
}

/* Marks a sparse result that would be a view if `x` were dense. */
static wh_tensor *as_part(wh_tensor *y, wh_tensor *x, int count, const wh_subscript *items)
{
    if (!y || !wh_is_sparse(y))
        return y;
    for (int i = 0; i < count; i++)
        if (items[i].kind == WH_BY_TENSOR && (items[i].index->rank > 0 || is_mask(&items[i])))
            return y;
    return wh_as_read_only_view(y, x);
}

wh_tensor *wh_slice(wh_tensor *x, int count, const wh_subscript *items)
{
    WH_OPERATION("slice", as_part(read_items(x, count, items), x, count, items));
}

static wh_tensor *source_for(const plan *p, wh_tensor *value)
{
    wh_tensor *like =
        wh_addressed_like(wh_shape_view(p->flat), p->offsets, (wh_addressing){.axis = p->first});
    if (value && wh_is_sparse(value) && wh_is_sparse(p->flat) && p->offsets->rank == 1)
        return wh_sparse_fit(wh_cast(value, p->flat->dtype), like);
    return wh_broadcast_like(
        wh_without_leading_ones(wh_as_element(wh_to_dense(value), p->flat->dtype)), like);
}

static wh_tensor *with_written(const plan *p, wh_tensor *x, wh_tensor *value, wh_combiner how)
{
    wh_tensor *flat = wh_is_sparse(x) && wh_is_zero(value) && how == WH_REPLACE
                          ? wh_sparse_clear(p->flat, p->offsets, p->first)
                          : wh_put(p->flat, p->offsets, source_for(p, value),
                                   (wh_addressing){.axis = p->first}, how);
    wh_tensor *sliced = wh_shaped_as(flat, p->moved);
    int64_t inverse[WH_MAX_RANK];
    bool moved = false;
    for (int d = 0; d < p->moved->rank; d++) {
        inverse[p->perm[d]] = d;
        moved |= p->perm[d] != d;
    }
    sliced = moved ? wh_transpose(sliced, p->moved->rank, inverse) : sliced;
    for (int i = 0; i < p->basic_count; i++)
        if (!wh_is_whole_axis(&p->basic[i]) && p->basic[i].kind != WH_ELLIPSIS)
            return wh_basic_scatter(x, p->basic_count, p->basic, sliced);
    return sliced;
}

static wh_tensor *replaced(wh_tensor *x, int count, const wh_subscript *items, wh_tensor *value,
                           wh_combiner how)
{
    plan p = {.basic_count = 0};
    if (!has_tensor(count, items))
        return wh_basic_scatter(x, count, items, value);
    return begin_plan(&p, x, count, items) || address(&p, p.moved)
               ? NULL
               : with_written(&p, x, value, how);
}

wh_tensor *wh_slice_scatter(wh_tensor *x, int count, const wh_subscript *items, wh_tensor *value)
{
    WH_OPERATION("slice_scatter", replaced(x, count, items, value, WH_REPLACE));
}

/* Outside a program, a dense tensor has only the addressed elements touched. */
static wh_status write_items(wh_tensor *x, int count, const wh_subscript *items, wh_tensor *value,
                             wh_combiner how)
{
    if (!x || !value)
        return wh_failure();
    if (!x->storage || wh_is_sparse(value) || x->flags & WH_IS_NUMBER || wh_current_program())
        return wh_replace(x, replaced(x, count, items, value, how));
    if (!has_tensor(count, items))
        return wh_basic_assign(x, count, items, value);
    if (masks_all(x, count, items) && value->rank == 0 && how == WH_REPLACE)
        return wh_write_back(x, WH_MAP(where, items->index, wh_as_element(value, x->dtype), x));
    bool recorded = wh_write_is_recorded(x, value);
    bool whole = false;
    plan p = {.basic_count = 0};
    WH_TRY(begin_plan(&p, x, count, items));
    WH_TRY(address_cheaply(&p, x, recorded, &whole));
    WH_TRY(whole ? wh_need_writable(x) : WH_OK);
    if (!whole && (recorded || p.flat->storage != x->storage))
        return wh_write_back(x, with_written(&p, x, value, how));
    return wh_update(whole ? x : p.flat, p.flat, p.offsets, source_for(&p, value),
                     (wh_addressing){.axis = p.first}, how);
}

wh_status wh_slice_assign(wh_tensor *x, int count, const wh_subscript *items, wh_tensor *value)
{
    WH_PROCEDURE("setitem", write_items(x, count, items, value, WH_REPLACE));
}

static wh_status as_subscripts(int count, wh_tensor *const *indices, wh_subscript *items)
{
    if (count < 1 || count > WH_MAX_RANK || !indices)
        return wh_fail(WH_ERR_VALUE, "indices must list from 1 to %d tensors, not %d", WH_MAX_RANK,
                       count);
    for (int i = 0; i < count; i++)
        items[i] = (wh_subscript){.kind = WH_BY_TENSOR, .index = indices[i]};
    return WH_OK;
}

wh_tensor *wh_index_put(wh_tensor *x, int count, wh_tensor *const *indices, wh_tensor *value,
                        bool accumulate)
{
    wh_subscript items[WH_MAX_RANK];
    WH_OPERATION("index_put",
                 as_subscripts(count, indices, items)
                     ? NULL
                     : replaced(x, count, items, value, accumulate ? WH_SUM : WH_REPLACE));
}

wh_status wh_index_put_(wh_tensor *x, int count, wh_tensor *const *indices, wh_tensor *value,
                        bool accumulate)
{
    wh_subscript items[WH_MAX_RANK];
    WH_PROCEDURE("index_put_",
                 as_subscripts(count, indices, items)
                     ? wh_failure()
                     : write_items(x, count, items, value, accumulate ? WH_SUM : WH_REPLACE));
}
