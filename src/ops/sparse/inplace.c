/* Writing to a sparse tensor in place.
 *
 * A write that keeps the stored positions goes into the memory of the values, so every alias, view
 * and program sees it. One that changes them gives each handle (tensor/sparse_aliases.h) the new
 * pattern and values, and is refused where something else depends on the old ones. */
#include "engine/inplace.h"
#include "base/lock.h"
#include "engine/launch.h"
#include "engine/program.h"
#include "ops/pattern/steps.h"
#include "tensor/sparse_aliases.h"

wh_tensor *wh_copy_on_write(wh_tensor *y, wh_tensor *x)
{
    if (!y || !wh_is_sparse(x) || wh_is_symbolic(x))
        return y;
    /* A program cannot copy later. */
    if (wh_is_symbolic(y))
        return y->values->view_base && y->values->view_base == x->values->view_base ? wh_clone(y)
                                                                                    : y;
    return y->values->storage == x->values->storage ? wh_as_lazy_copy(y, x) : y;
}

wh_tensor *wh_as_read_only_view(wh_tensor *y, wh_tensor *x)
{
    y = y && y == x && wh_is_sparse(y) ? wh_with_pattern(x, x->structure) : y;
    return y && wh_is_sparse(y) ? wh_as_part(wh_with_new_values(y, y->values), x) : y;
}

/* Another thread may be giving its own lazy copy `x` a copy of the values. */
static bool has_storage(const wh_tensor *x, const wh_storage *storage)
{
    wh_lock(x->values);
    bool same = x->values->storage == storage;
    wh_unlock(x->values);
    return same;
}

/* Gives the handles on `x`, which are among `ring`, a copy of their values. Histories stay. */
static wh_status move_values(const wh_tensor *x, int count, wh_tensor *const *ring, bool reading)
{
    const wh_storage *old = x->values->storage;
    wh_tensor *copy = wh_adopt(wh_converted(x->values, x->dtype));
    for (int i = 0; copy && i < count; i++) {
        wh_tensor *values = ring[i]->values;
        if (!wh_are_handles(ring[i], x) || values->storage != old)
            continue;
        wh_tensor *former = wh_adopt(wh_tensor_alias(values));
        if (!former)
            return WH_ERR_MEMORY;
        wh_lock(values);
        wh_tensor_share(values, copy); /* which frees nothing, thanks to `former` */
        wh_unlock(values);
        former->view_base = atomic_exchange(&values->view_base, NULL);
        if (reading && !wh_alias_of(ring[i])->former)
            wh_alias_of(ring[i])->former = wh_retain(former);
        values->writes_seen = 0;
        values->flags &= ~(unsigned)WH_VIEWS_LEAF;
    }
    return copy ? WH_OK : wh_failure();
}

/* When two tensors share memory, the one being written keeps it if it may have views. */
wh_status wh_make_values_writable(wh_tensor *x)
{
    if (!wh_is_sparse(x) || wh_is_symbolic(x))
        return WH_OK;
    int count = 0;
    wh_tensor **ring = wh_aliases(x, &count);
    if (!ring)
        return wh_failure();
    const wh_storage *storage = x->values->storage;
    bool lazy = true;
    for (int i = 0; i < count; i++)
        if (wh_are_handles(ring[i], x)) {
            wh_alias *sharer = wh_alias_of(ring[i]);
            lazy &= sharer && atomic_exchange(&sharer->lazy, false);
        }
    if ((lazy && !wh_storage_is_private(storage)) || storage->read_only ||
        (wh_is_grad_enabled() && x->values->flags & WH_VIEWS_LEAF))
        return move_values(x, count, ring, false);
    for (int i = 1; i < count; i++)
        if (!wh_are_handles(ring[i], x) && has_storage(ring[i], storage))
            WH_TRY(move_values(ring[i], count, ring, false));
    return WH_OK;
}

wh_status wh_unshare_values(wh_tensor *x)
{
    if (!wh_alias_of(x) || wh_is_symbolic(x) || wh_current_program())
        return WH_OK;
    int count = 0;
    wh_tensor **ring = wh_aliases(x, &count);
    if (!ring)
        return wh_failure();
    bool lazy = true;
    for (int i = 0; i < count; i++)
        if (wh_are_handles(ring[i], x))
            lazy &= atomic_exchange(&wh_alias_of(ring[i])->lazy, false);
    for (int i = 1; i < count; i++)
        if (!wh_are_handles(ring[i], x) && has_storage(ring[i], x->values->storage))
            WH_TRY(move_values(lazy ? x : ring[i], count, ring, true));
    return WH_OK;
}

/* Writing to a dense view changes its base. A sparse "view" is a copy, so the write would be lost,
 * and is refused. */
static wh_status refuse_part(wh_tensor *x)
{
    uint64_t whole = wh_alias_of(x) ? wh_alias_of(x)->part_of : 0;
    if (!whole)
        return WH_OK;
    int count = 0;
    wh_tensor **ring = wh_aliases(x, &count);
    for (int i = 1; ring && i < count; i++)
        if (wh_alias_of(ring[i])->group == whole)
            return wh_fail(WH_ERR_VALUE,
                           "x, of shape %s, was sliced, transposed or reshaped from a sparse "
                           "tensor, which a write to it cannot "
                           "reach; write to that in one step, as in a[i, j] = v, or to a clone()",
                           WH_SHAPE(x));
    return ring ? WH_OK : wh_failure();
}

wh_status wh_write_values(wh_tensor *x, wh_tensor *values)
{
    WH_TRY(values ? wh_make_values_writable(x) : wh_failure());
    return wh_write_back(x->values, values);
}

/* The values of `source` on the entries of `x`. Of duplicates, the first takes the whole value. */
static wh_tensor *on_entries_of(wh_tensor *x, wh_tensor *source)
{
    if (wh_is_coalesced(x))
        return wh_values_at(source, x->structure);
    wh_tensor *first = NULL;
    wh_tensor *distinct = wh_coalesced_pattern(x->structure, &first);
    return wh_put(wh_zeros_view(x->values, x->dtype), first, wh_values_at(source, distinct),
                  WH_ROWS, WH_REPLACE);
}

/* Why the pattern of `x` must not change, for a message; NULL if it may. */
static const char *why_pattern_is_fixed(const wh_tensor *x, const wh_tensor *result, int count,
                                        wh_tensor *const *ring)
{
    if (wh_alias_of(x) && wh_alias_of(x)->gradient_of)
        return "is the gradient of a sparse tensor";
    for (int i = 0; i < count; i++) {
        const wh_tensor *handle = ring[i];
        if (!wh_are_handles(handle, x))
            continue;
        if (wh_requires_grad(handle) && wh_is_leaf(handle))
            return "is a sparse leaf that needs a gradient, or was detached from one";
        if (wh_requires_grad(handle) && handle != x)
            return "was detached from a tensor that has a history";
        if (!wh_is_symbolic(handle) && wh_is_symbolic(result))
            return "was made outside the program";
        if (!wh_is_symbolic(handle) && handle->values->refs > 1)
            return "is held by a program";
    }
    return NULL;
}

/* Gives the handles on `x` the pattern and the values of `result`, and `x` its history too. */
static wh_status rebind(wh_tensor *x, wh_tensor *result, int count, wh_tensor *const *ring)
{
    wh_tensor **old = wh_scratch(count, 3 * sizeof(wh_tensor *));
    if (!old)
        return WH_ERR_MEMORY;
    wh_tensor **values = old + 2 * (int64_t)count;
    for (int i = 0; i < count; i++) {
        bool reached = wh_are_handles(ring[i], x);
        values[i] = !reached ? NULL : i ? wh_detach(result->values) : wh_values(result);
        if (reached && !values[i])
            return wh_failure();
    }
    int dropped = 0;
    for (int i = 0; i < count; i++) {
        if (!values[i])
            continue;
        old[dropped++] = ring[i]->structure;
        old[dropped++] = ring[i]->values;
        ring[i]->structure = wh_retain(result->structure);
        ring[i]->values = wh_retain(values[i]);
    }
    return wh_adopt_all(dropped, old, WH_OK);
}

/* Sets `*within` if each position of `result` is known to be stored in `x`, and `*same` if `result`
 * has the same pattern object as coalesced `x`. */
static wh_status compare_positions(wh_tensor *x, wh_tensor *result, bool *within, bool *same)
{
    *within = *same = false;
    if (!x->structure->pattern || !result->structure->pattern || wh_is_symbolic(result))
        return WH_OK;
    wh_tensor *own = wh_coalesced_pattern(x->structure, NULL);
    wh_tensor *given = wh_coalesced_pattern(result->structure, NULL);
    if (!own || !given)
        return wh_failure();
    if (!own->pattern || !given->pattern || given->nnz > own->nnz)
        return WH_OK;
    *within = *same = result->structure->pattern == own->pattern;
    if (*same)
        return WH_OK;
    wh_tensor *either = WH_MAP(pattern_union, own, given);
    *within = either && either->nnz == own->nnz;
    return either ? WH_OK : wh_failure();
}

static wh_status replace_sparse(wh_tensor *x, wh_tensor *result)
{
    WH_TRY(refuse_part(x));
    const wh_pattern *own = x->structure->pattern;
    const wh_pattern *given = result->structure->pattern;
    if (!wh_is_symbolic(x) && own && given && wh_same_pattern(own, given))
        return wh_write_values(x, result->values);
    bool within = false;
    bool same = false;
    int count = 0;
    WH_TRY(compare_positions(x, result, &within, &same));
    wh_tensor **ring = wh_aliases(x, &count);
    if (!ring)
        return wh_failure();
    const char *reason = why_pattern_is_fixed(x, result, count, ring);
    if (same || (within && reason))
        return wh_write_values(x, on_entries_of(x, result));
    if (reason)
        return wh_fail(WH_ERR_VALUE,
                       "x, of shape %s, %s, and its entries cannot change; write to a clone(), or "
                       "to x.values()",
                       WH_SHAPE(x), reason);
    return rebind(x, result, count, ring);
}

static wh_status replace(wh_tensor *x, wh_tensor *result)
{
    if (!x || !result)
        return wh_failure();
    if (!wh_is_sparse(x))
        return wh_write_back(x, wh_is_sparse(result) ? wh_to_dense(result) : result);
    if (!wh_is_sparse(result))
        return wh_fail(WH_ERR_TYPE,
                       "x, of shape %s, is sparse, but the result is dense; write to "
                       "x.to_dense(), or make the operand sparse with sparse_mask()",
                       WH_SHAPE(x));
    WH_TRY(wh_need_same_dtype(result, "the result", x, "x"));
    if (!wh_may_be_same_shape(result, x))
        return wh_fail(WH_ERR_VALUE, "the result has shape %s, but x has %s%s", WH_SHAPE(result),
                       WH_SHAPE(x),
                       wh_broadcasts_to(result, x->rank, x->shape) ? "; expand() it first" : "");
    result = wh_with_sparse_rank(result, x->structure->rank);
    /* CSR keeps its entries in the order of their rows. */
    result = x->layout == WH_CSR && wh_layout_of(result) != WH_CSR ? wh_coalesced(result) : result;
    return result ? replace_sparse(x, result) : wh_failure();
}

wh_status wh_replace(wh_tensor *x, wh_tensor *result)
{
    WH_PROCEDURE("in-place operation", replace(x, result));
}
