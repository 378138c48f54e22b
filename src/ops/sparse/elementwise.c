/* Elementwise operations with sparse operands. Each gives what it gives on the dense forms, as a
 * sparse tensor if the unstored positions stay zero, or else is refused. */
#include "engine/program.h"
#include "ops/pattern/steps.h"

#include <math.h>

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

static wh_status refuse_filling(const wh_tensor *x)
{
    return wh_fail(WH_ERR_VALUE,
                   "the result would not be 0 where a sparse operand of shape %s stores nothing; "
                   "use to_dense(), or with_values() to change only the stored values",
                   WH_SHAPE(x));
}

static wh_status infer_guard(wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    if (call->in[1]->dtype != WH_BOOL || call->in[1]->rank != 0)
        return wh_fail(WH_ERR_TYPE, "a pattern is guarded by a 0-D bool tensor");
    wh_infer_pattern(call, structure->rank, structure->shape, structure->nnz,
                     structure->flags & WH_IS_COALESCED);
    return WH_OK;
}

static wh_status run_guard(const wh_call *call)
{
    return *(const uint8_t *)wh_data(call->in[1])
               ? refuse_filling(call->in[0])
               : wh_pattern_bind(call->out[0], wh_object_retain(call->in[0]->pattern));
}

/* Saved: `pattern_guard` | P, 0-D bool | | P, or an error if the bool is true */
WH_PRIMITIVE(pattern_guard, .inputs = 2, .patterns = WH_0, .compressed = true, .infer = infer_guard,
             .host = run_guard);

/* Whether the result is nonzero anywhere, with zeros for the sparse operand at `at`. */
static wh_tensor *fills(const wh_op *op, int at)
{
    wh_tensor *in[3];
    memcpy(in, op->in, (size_t)op->in_count * sizeof(wh_tensor *));
    in[at] = wh_broadcast(wh_as_dtype(wh_scalar_int(0), op->in[at]->dtype), 1, (int64_t[]){1});
    bool recording = wh_set_grad_enabled(false);
    wh_tensor *found =
        wh_any(wh_apply(&(wh_op){op->prim, in, op->in_count, WH_NO_ATTR}), 0, NULL, false);
    wh_set_grad_enabled(recording);
    return found;
}

/* Whether a dense operand may have a gradient from the positions where the sparse one is 0. */
static bool has_gradient_at_zero(const wh_prim *prim)
{
    return prim == &wh_prim_add || prim == &wh_prim_subtract || prim == &wh_prim_maximum ||
           prim == &wh_prim_minimum || prim == &wh_prim_clip;
}

/* The sparse operand at `at`, or an error if its zeros would not stay zero. With scalar operands
 * that is checked at once; with tensors, a program checks when it runs. */
static wh_tensor *keeping_zeros(const wh_op *op, int at)
{
    wh_tensor *x = op->in[at];
    bool numbers = true;
    for (int i = 0; i < op->in_count; i++)
        numbers &= i == at || (op->in[i]->flags & WH_IS_NUMBER && op->in[i]->storage);
    if (!numbers && has_gradient_at_zero(op->prim) && refuse_filling(x))
        return NULL;
    if (wh_product(x->rank, x->shape) == 0)
        return x;
    if (!numbers && wh_current_program())
        return wh_with_pattern(x, WH_MAP(pattern_guard, x->structure, fills(op, at)));
    wh_program *program = wh_set_program(NULL);
    double filled = 0;
    wh_status status = wh_item(fills(op, at), &filled);
    wh_set_program(program);
    return status || (filled != 0 && refuse_filling(x)) ? NULL : x;
}

/* `op` at the entries of `x`, which stands for its operand at `at`. The others are dense. */
static wh_tensor *at_entries(const wh_op *op, int at, wh_tensor *x)
{
    wh_tensor *in[3];
    for (int i = 0; i < op->in_count; i++)
        x = i == at ? x : wh_sparse_expand(x, op->in[i]);
    for (int i = 0; x && i < op->in_count; i++)
        in[i] = i == at ? x->values : wh_broadcast_at(op->in[i], x->structure, x->rank);
    return x ? wh_with_new_values(x, wh_apply(&(wh_op){op->prim, in, op->in_count, WH_NO_ATTR}))
             : NULL;
}

wh_tensor *wh_sparse_clip(wh_tensor *x, wh_tensor *low, wh_tensor *high)
{
    if (wh_need_dense(low, "min") || wh_need_dense(high, "max"))
        return NULL;
    const wh_op *op = WH_OP(clip, WH_IN(x, low, high), WH_NO_ATTR);
    return at_entries(op, 0, keeping_zeros(op, 0));
}

/* Whether an unstored zero in the first operand, or else in the second, gives zero whatever the
 * other operand holds. */
static bool absorbs(const wh_prim *prim, bool first)
{
    return prim == &wh_prim_multiply || prim == &wh_prim_logical_and ||
           prim == &wh_prim_bitwise_and ||
           (first && (prim == &wh_prim_divide || prim == &wh_prim_floor_divide));
}

/* Scaling by a finite number, or adding 0, is linear, so duplicates can stay; but not in 16 bits,
 * where each would be rounded coarsely. */
static bool is_linear(const wh_prim *prim, const wh_tensor *x, const wh_tensor *other)
{
    if (x->dtype < WH_FLOAT32 || !(other->flags & WH_IS_NUMBER) || !other->storage ||
        other->dtype == WH_COMPLEX128 || wh_fetch(other))
        return false;
    double number = wh_first_double(other);
    return prim == &wh_prim_multiply ? isfinite(number)
           : prim == &wh_prim_divide
               ? isfinite(1 / number)
               : (prim == &wh_prim_add || prim == &wh_prim_subtract) && number == 0;
}

wh_tensor *wh_map_values(const wh_prim *prim, wh_tensor *x, wh_tensor *y)
{
    int at = !wh_is_sparse(x);
    wh_tensor *sparse = at ? y : x;
    if (is_linear(prim, sparse, at ? x : y))
        return wh_with_new_values(sparse, of_values(prim, wh_values_of(x), wh_values_of(y)));
    /* A quotient's gradients are fractions, which must be summed before they become integers. */
    if (prim == &wh_prim_divide && y->rank > 0 && wh_kind_of(x->dtype) < WH_KIND_FLOAT &&
        y->dtype == x->dtype && !(y = wh_widen(y)))
        return NULL;
    return at_entries(&(wh_op){prim, WH_IN(x, y), WH_NO_ATTR}, at, sparse);
}

/* Whether the result is no larger than the dense operand. An unknown size counts as above 1. */
static bool covers(const wh_tensor *dense, const wh_tensor *sparse)
{
    for (int d = 1; d <= sparse->rank; d++)
        if (d > dense->rank ||
            (dense->shape[dense->rank - d] == 1 && sparse->shape[sparse->rank - d] != 1))
            return false;
    return true;
}

static wh_tensor *with_dense(const wh_prim *prim, wh_tensor *x, wh_tensor *y)
{
    int at = !wh_is_sparse(x);
    wh_tensor *sparse = at ? y : x;
    wh_tensor *dense = at ? x : y;
    bool sums = prim == &wh_prim_add || prim == &wh_prim_subtract;
    if (absorbs(prim, !at) || (sums && wh_is_zero(dense)))
        return wh_map_values(prim, x, y);
    if (covers(dense, sparse))
        return of_values(prim, wh_to_dense(x), wh_to_dense(y));
    if (sums && dense->rank == 1)
        return wh_fail_null(WH_ERR_VALUE,
                            "with a vector of shape %s, the result for a sparse operand of shape "
                            "%s would be dense; use to_dense(), or sparse.add or sparse.subtract "
                            "for a bias on the stored values",
                            WH_SHAPE(dense), WH_SHAPE(sparse));
    if (at && (prim == &wh_prim_floor_divide || prim == &wh_prim_remainder) && refuse_filling(y))
        return NULL;
    const wh_op *op = &(wh_op){prim, WH_IN(x, y), WH_NO_ATTR};
    return at_entries(op, at, keeping_zeros(op, at));
}

/* Coalesces two sparse tensors, and gives them the same rank and the same sparse rank. */
static wh_status align(wh_tensor **x, wh_tensor **y)
{
    int rank = (*x)->rank;
    int64_t shape[WH_MAX_RANK];
    memcpy(shape, (*x)->shape, (size_t)rank * sizeof *shape);
    if (!wh_broadcast_shape(&rank, shape, (*y)->rank, (*y)->shape))
        return wh_fail(WH_ERR_VALUE, "shapes %s and %s do not broadcast", WH_SHAPE(*x),
                       WH_SHAPE(*y));
    *x = wh_with_rank(*x, rank);
    *y = wh_with_rank(*y, rank);
    int sparse_rank = (int)wh_max64(wh_sparse_rank(*x), wh_sparse_rank(*y));
    *x = wh_coalesced(wh_with_sparse_rank(*x, sparse_rank));
    *y = wh_coalesced(wh_with_sparse_rank(*y, sparse_rank));
    return *x && *y ? WH_OK : wh_failure();
}

static bool may_grow(const wh_tensor *structure, const wh_tensor *other)
{
    for (int d = 0; d < structure->rank; d++)
        if (wh_may_equal(structure->shape[d], 1) && other->shape[d] != 1 &&
            other->shape[d] != structure->shape[d])
            return true;
    return false;
}

/* Aligned `x`, broadcast with the sparse axes of `other`. */
static wh_tensor *grown(wh_tensor *x, wh_tensor *other)
{
    if (!x || !other)
        return NULL;
    return may_grow(x->structure, other->structure)
               ? wh_move_entries(
                     x, WH_OP(pattern_broadcast, WH_IN(x->structure, other->structure), WH_NO_ATTR))
               : x;
}

/* The values of `x` at the entries of a pattern that it broadcasts to. A small `x`, such as each
 * row's sum, is read from its dense form, which needs no sort. */
static wh_tensor *read_at(wh_tensor *x, wh_tensor *structure)
{
    enum { TIMES_THE_ENTRIES = 4 };
    if (!structure || !may_grow(x->structure, structure))
        return wh_values_at(x, structure);
    int64_t positions = wh_elements(x->structure);
    if (!wh_current_program() && positions >= 0 && positions / TIMES_THE_ENTRIES < structure->nnz)
        return wh_broadcast_at(wh_to_dense(x), structure, x->rank);
    return wh_values_at(x, WH_MAP(pattern_fold, structure, x->structure));
}

wh_tensor *wh_union_with(wh_tensor **x, wh_tensor **y)
{
    if (align(x, y))
        return NULL;
    wh_tensor *first = grown(*x, *y);
    *y = grown(*y, *x);
    *x = first;
    return *x && *y ? WH_MAP(pattern_union, (*x)->structure, (*y)->structure) : NULL;
}

wh_tensor *wh_map_union(const wh_prim *prim, wh_tensor *x, wh_tensor *y)
{
    wh_tensor *structure = wh_union_with(&x, &y);
    if (!structure)
        return NULL;
    if ((prim == &wh_prim_add || prim == &wh_prim_subtract) && structure->rank == x->rank &&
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

/* The result stores what both operands do, or for a quotient what the first does. */
static wh_tensor *of_common_entries(const wh_prim *prim, wh_tensor *x, wh_tensor *y)
{
    if (align(&x, &y))
        return NULL;
    bool quotient = !absorbs(prim, false);
    x = quotient ? grown(x, y) : x;
    if (!x)
        return NULL;
    wh_tensor *structure = NULL;
    if (quotient)
        structure = x->structure;
    else if (may_grow(x->structure, y->structure) || may_grow(y->structure, x->structure))
        structure = WH_MAP(pattern_join, x->structure, y->structure);
    else
        structure = WH_MAP(pattern_intersection, x->structure, y->structure);
    if (!structure)
        return NULL;
    if (prim == &wh_prim_divide && wh_kind_of(x->dtype) < WH_KIND_FLOAT && y->dtype == x->dtype &&
        !(y = wh_with_new_values(y, wh_widen(y->values))))
        return NULL;
    return wh_assemble(structure, of_values(prim, read_at(x, structure), read_at(y, structure)), x);
}

static bool is_zero_at_zeros(const wh_prim *prim)
{
    return prim != &wh_prim_equal && prim != &wh_prim_less_equal &&
           prim != &wh_prim_greater_equal && prim != &wh_prim_pow && prim != &wh_prim_remainder;
}

/* Whether `small` broadcasts to `x`, and has fewer elements. */
static bool is_threshold(const wh_tensor *small, const wh_tensor *x)
{
    return !wh_current_program() && wh_broadcasts_to(small, x->rank, x->shape) &&
           wh_elements(small) >= 0 && wh_elements(small) != wh_elements(x);
}

/* A comparison with a smaller operand, such as each row's mean, is computed only at the larger
 * one's entries if it is false everywhere else. */
static wh_tensor *compared(const wh_prim *prim, wh_tensor *x, wh_tensor *y)
{
    int at = is_threshold(x, y);
    if (!at && !is_threshold(y, x))
        return wh_map_union(prim, x, y);
    double filled = 0;
    if (align(&x, &y) ||
        wh_item(fills(&(wh_op){prim, WH_IN(x->values, y->values), WH_NO_ATTR}, at), &filled))
        return NULL;
    wh_tensor *large = at ? y : x;
    return filled != 0 ? wh_map_union(prim, x, y)
                       : wh_with_new_values(large, of_values(prim, read_at(x, large->structure),
                                                             read_at(y, large->structure)));
}

wh_tensor *wh_sparse_binary(const wh_prim *prim, wh_tensor *x, wh_tensor *y)
{
    if (!wh_is_sparse(x) || !wh_is_sparse(y))
        return with_dense(prim, x, y);
    if (absorbs(prim, true))
        return of_common_entries(prim, x, y);
    if (prim == &wh_prim_less_than || prim == &wh_prim_greater_than)
        return compared(prim, x, y);
    return !is_zero_at_zeros(prim) && refuse_filling(x) ? NULL : wh_map_union(prim, x, y);
}
