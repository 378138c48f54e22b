/* Making sparse tensors, converting them, and taking them apart. */
#include "ops/sparse/sparse.h"
#include "pattern/pick.h"

static wh_status infer_entries(wh_call *call)
{
    WH_TRY(wh_check_entries(call->in[0], call->in[1]));
    wh_infer_same(call);
    call->out[0]->shape[0] = call->in[1]->nnz < 0 && call->in[0]->shape[0] >= 0
                                 ? call->in[0]->shape[0]
                                 : call->in[1]->nnz;
    return WH_OK;
}

/* A view of values that checks their count. It gives each sparse tensor its own values tensor, to
 * carry its autograd history. */
/* Saved: `entries` | values, P | | the values, checked to be one for each entry */
WH_PRIMITIVE(entries, .inputs = 2, .strided = WH_0, .patterns = WH_1, .view = true,
             .infer = infer_entries, .run = wh_share_operand, .grads = WH_0, .grad = wh_pass_grad);

static wh_tensor *view_of(wh_tensor *values, wh_tensor *structure)
{
    return WH_APPLY(entries, WH_IN(values, structure), WH_NO_ATTR);
}

static wh_tensor *join(wh_tensor *structure, wh_tensor *values, wh_layout layout,
                       wh_dtype index_dtype)
{
    return structure && values ? wh_adopt(wh_tensor_sparse(structure, values, layout, index_dtype))
                               : NULL;
}

/* Paddle programs read the gradient of a constructed or converted tensor as they would a leaf's. */
static wh_tensor *keeping_grad(wh_tensor *x)
{
    return x && wh_retain_grad(x) == WH_OK ? x : NULL;
}

wh_tensor *wh_assemble(wh_tensor *structure, wh_tensor *values, const wh_tensor *like)
{
    if (!structure || !like)
        return NULL;
    return join(structure, values,
                structure->rank == 2 || structure->rank == 3 ? like->layout : WH_COO,
                like->index_dtype);
}

wh_tensor *wh_with_pattern(wh_tensor *x, wh_tensor *structure)
{
    return x ? wh_copy_on_write(wh_assemble(structure, view_of(x->values, structure), x), x) : NULL;
}

/* Whether sparse `x` still has the entries that flattening `like` gave it. */
static bool is_flat_form(const wh_tensor *x, const wh_tensor *like)
{
    return wh_is_sparse(like) && !wh_is_symbolic(x) && like->structure->pattern &&
           x->structure->pattern && wh_same_shape(x->values, like->values) &&
           x->structure->pattern == wh_pattern_find(like->structure->pattern, &wh_flat_form);
}

wh_tensor *wh_shaped_as(wh_tensor *x, wh_tensor *like)
{
    if (!x || !wh_is_sparse(x))
        return wh_reshape_like(x, wh_shape_view(like), 0);
    if (!like)
        return NULL;
    x = is_flat_form(x, like) ? wh_with_pattern(x, like->structure)
                              : wh_sparse_reshape(x, wh_shape_view(like));
    return x && wh_is_sparse(x) && wh_is_sparse(like)
               ? wh_copy_on_write(wh_assemble(x->structure, x->values, like), x)
               : x;
}

wh_tensor *wh_values_of(wh_tensor *x)
{
    return x && wh_is_sparse(x) ? x->values : x;
}

wh_tensor *wh_with_new_values(wh_tensor *x, wh_tensor *values)
{
    return x && wh_is_sparse(x) ? wh_assemble(x->structure, values, x) : values;
}

static wh_tensor *moved_to(wh_tensor *x, wh_tensor *structure)
{
    return wh_copy_on_write(wh_assemble(structure, wh_values_at(x, structure), x), x);
}

wh_tensor *wh_coalesced(wh_tensor *x)
{
    if (!x || !wh_is_sparse(x) || wh_is_coalesced(x))
        return x;
    return moved_to(x, wh_coalesced_pattern(x->structure, NULL));
}

wh_tensor *wh_with_sparse_rank(wh_tensor *x, int rank)
{
    if (!x || x->structure->rank == rank)
        return x;
    return moved_to(
        x, wh_coalesced_pattern(
               WH_APPLY(pattern_rerank, WH_IN(x->structure, x->values), WH_ATTR(rank)), NULL));
}

static wh_tensor *sparse_coo(wh_tensor *indices, wh_tensor *values, int rank, const int64_t *shape)
{
    if (!values || wh_need_index(indices, 2, "indices") || wh_need_dense(values, "values") ||
        (shape && wh_check_shape(rank, shape)))
        return NULL;
    int64_t sparse_rank =
        indices->shape[0] < 0 && shape ? rank - (values->rank - 1) : indices->shape[0];
    if (sparse_rank < 1 || sparse_rank > WH_MAX_RANK || values->rank < 1)
        return wh_fail_null(WH_ERR_VALUE,
                            "indices of shape %s and values of shape %s must be [1 to %d axes, "
                            "entries] and [entries, ...]",
                            WH_SHAPE(indices), WH_SHAPE(values), WH_MAX_RANK);
    if (shape && (rank != sparse_rank + values->rank - 1 ||
                  !wh_shapes_may_equal(values->rank - 1, values->shape + 1, shape + sparse_rank)))
        return wh_fail_null(WH_ERR_VALUE,
                            "shape %s does not fit indices of shape %s and values of shape %s",
                            wh_sizes_text(rank, shape).text, WH_SHAPE(indices), WH_SHAPE(values));
    int64_t sizes[WH_MAX_RANK];
    for (int d = 0; d < sparse_rank; d++)
        sizes[d] = shape ? shape[d] : WH_UNKNOWN;
    wh_tensor *structure = WH_APPLY(pattern_coo, WH_IN(indices), sizes, (int)sparse_rank);
    return keeping_grad(join(structure, view_of(values, structure), WH_COO, indices->dtype));
}

wh_tensor *wh_sparse_coo(wh_tensor *indices, wh_tensor *values, int rank, const int64_t *shape)
{
    WH_OPERATION("sparse_coo_tensor", sparse_coo(indices, values, rank, shape));
}

static wh_tensor *sparse_csr(wh_tensor *crows, wh_tensor *cols, wh_tensor *values, int rank,
                             const int64_t *shape)
{
    if (!crows || !cols || wh_need_dense(values, "values") || wh_check_shape(rank, shape))
        return NULL;
    if (values->rank < 1 || values->rank > rank ||
        !wh_shapes_may_equal(values->rank - 1, values->shape + 1, shape + rank - values->rank + 1))
        return wh_fail_null(WH_ERR_VALUE, "values of shape %s does not fit shape %s",
                            WH_SHAPE(values), wh_sizes_text(rank, shape).text);
    wh_tensor *structure =
        WH_APPLY(pattern_csr, WH_IN(crows, cols), shape, rank - (values->rank - 1));
    return structure ? keeping_grad(join(structure, view_of(values, structure), WH_CSR,
                                         wh_promote(crows->dtype, cols->dtype)))
                     : NULL;
}

wh_tensor *wh_sparse_csr(wh_tensor *crows, wh_tensor *cols, wh_tensor *values, int rank,
                         const int64_t *shape)
{
    WH_OPERATION("sparse_csr_tensor", sparse_csr(crows, cols, values, rank, shape));
}

wh_tensor *wh_with_values(wh_tensor *x, wh_tensor *values)
{
    WH_OPERATION("with_values", wh_need_sparse(x, "x")
                                    ? NULL
                                    : wh_with_new_values(x, view_of(values, x->structure)));
}

static wh_tensor *to_sparse(wh_tensor *x, int rank, wh_layout layout)
{
    if (wh_is_sparse(x)) {
        x = wh_with_sparse_rank(x, rank);
        x = x && layout == WH_CSR && x->layout != WH_CSR ? wh_coalesced(x) : x;
        return x ? keeping_grad(wh_copy_on_write(
                       join(x->structure, view_of(x->values, x->structure), layout, x->index_dtype),
                       x))
                 : NULL;
    }
    wh_tensor *mask = rank == x->rank ? x : wh_cast(x, WH_BOOL);
    if (rank < x->rank)
        mask = wh_any(wh_flatten(mask, rank, -1), 1, (int64_t[]){-1}, false);
    wh_tensor *structure = WH_APPLY(pattern_nonzero, WH_IN(mask), WH_NO_ATTR);
    return keeping_grad(join(structure, wh_sample(x, structure), layout, WH_INT64));
}

static wh_tensor *to_coo(wh_tensor *x, int64_t rank)
{
    if (x && (rank < 1 || rank > x->rank))
        return wh_fail_null(WH_ERR_VALUE,
                            "sparse_dim must be from 1 to the rank of shape %s, not %" PRId64,
                            WH_SHAPE(x), rank);
    return x ? to_sparse(x, (int)rank, WH_COO) : NULL;
}

wh_tensor *wh_to_coo(wh_tensor *x, int64_t sparse_rank)
{
    WH_OPERATION("to_sparse_coo", to_coo(x, sparse_rank));
}

static wh_tensor *to_csr(wh_tensor *x)
{
    if (!x)
        return NULL;
    /* Dense axes become sparse where a plain CSR tensor can hold them. */
    int rank =
        wh_is_sparse(x) && (x->layout == WH_CSR || x->rank > 3) ? x->structure->rank : x->rank;
    if (rank != 2 && rank != 3)
        return wh_fail_null(WH_ERR_VALUE, "a CSR tensor has 2 or 3 axes, but x has shape %s",
                            WH_SHAPE(x));
    return to_sparse(x, rank, WH_CSR);
}

wh_tensor *wh_to_csr(wh_tensor *x)
{
    WH_OPERATION("to_sparse_csr", to_csr(x));
}

wh_tensor *wh_to_dense(wh_tensor *x)
{
    WH_OPERATION("to_dense", x && wh_is_sparse(x) ? wh_densify(x->values, x->structure) : x);
}

wh_tensor *wh_coalesce(wh_tensor *x)
{
    WH_OPERATION("coalesce", wh_need_sparse(x, "x")
                                 ? NULL
                                 : moved_to(x, wh_coalesced_pattern(x->structure, NULL)));
}

static wh_tensor *sparse_cast(wh_tensor *x, wh_dtype index_dtype, wh_dtype value_dtype)
{
    if (wh_need_sparse(x, "x"))
        return NULL;
    if (index_dtype != WH_AUTO && !wh_is_index_dtype(index_dtype))
        return wh_fail_null(WH_ERR_TYPE, "index_dtype must be int32 or int64, not %s",
                            wh_dtype_name(index_dtype));
    for (int d = 0; index_dtype == WH_INT32 && d < x->structure->rank; d++)
        if (x->shape[d] > (int64_t)INT32_MAX + 1)
            return wh_fail_null(WH_ERR_VALUE, "index_dtype int32 cannot address shape %s",
                                WH_SHAPE(x));
    x = wh_cast(x, value_dtype == WH_AUTO ? x->dtype : value_dtype);
    return x ? join(x->structure, x->values, x->layout,
                    index_dtype == WH_AUTO ? x->index_dtype : index_dtype)
             : NULL;
}

wh_tensor *wh_sparse_cast(wh_tensor *x, wh_dtype index_dtype, wh_dtype value_dtype)
{
    WH_OPERATION("cast", sparse_cast(x, index_dtype, value_dtype));
}

wh_tensor *wh_exported(const wh_prim *prim, wh_tensor *x, wh_dtype dtype)
{
    wh_tensor *indices = wh_apply(&(wh_op){prim, WH_IN(x->structure), WH_ATTR(dtype)});
    if (indices && !indices->identity)
        indices->place = x->values->place;
    return indices;
}

static wh_tensor *export_indices(const wh_prim *prim, wh_tensor *x, wh_layout layout)
{
    if (wh_need_sparse(x, "x"))
        return NULL;
    if (x->layout != layout)
        return wh_fail_null(WH_ERR_TYPE, "x is %s",
                            layout == WH_COO ? "CSR, which has crows() and cols()"
                                             : "COO, which has indices()");
    return wh_exported(prim, x, x->index_dtype);
}

wh_tensor *wh_indices(wh_tensor *x)
{
    WH_OPERATION("indices", export_indices(&wh_prim_pattern_indices, x, WH_COO));
}

wh_tensor *wh_crows(wh_tensor *x)
{
    WH_OPERATION("crows", export_indices(&wh_prim_pattern_crows, x, WH_CSR));
}

wh_tensor *wh_cols(wh_tensor *x)
{
    WH_OPERATION("cols", export_indices(&wh_prim_pattern_cols, x, WH_CSR));
}

wh_tensor *wh_values(wh_tensor *x)
{
    WH_OPERATION("values", wh_need_sparse(x, "x") || wh_unshare_values(x)
                               ? NULL
                               : view_of(x->values, x->structure));
}

int64_t wh_nnz(const wh_tensor *x)
{
    return x && wh_is_sparse(x) ? wh_size(x->values, 0) : WH_UNKNOWN;
}

int wh_sparse_rank(const wh_tensor *x)
{
    return x && wh_is_sparse(x) ? x->structure->rank : 0;
}

bool wh_is_coalesced(const wh_tensor *x)
{
    return x && wh_is_sparse(x) && x->structure->flags & WH_IS_COALESCED;
}

static wh_tensor *mask_as(wh_tensor *x, wh_tensor *mask)
{
    if (!x || wh_need_sparse(mask, "mask"))
        return NULL;
    if (!wh_may_be_same_shape(x, mask))
        return wh_fail_null(WH_ERR_VALUE, "x has shape %s but mask has shape %s", WH_SHAPE(x),
                            WH_SHAPE(mask));
    wh_tensor *structure = wh_coalesced_pattern(mask->structure, NULL);
    return wh_copy_on_write(wh_assemble(structure, wh_values_at(x, structure), mask), x);
}

wh_tensor *wh_mask_as(wh_tensor *x, wh_tensor *mask)
{
    WH_OPERATION("mask_as", mask_as(x, mask));
}
