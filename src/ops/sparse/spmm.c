/* SpMM and SDDMM, each the other's gradient.
 *
 * For a pattern of shape [batch..., rows, columns] and values [entries, heads...], a dense
 * operand has shape [batch..., rows or columns, heads..., width]. */
#include "ops/sparse/sparse.h"
#include "tensor/fused.h"

extern const wh_prim wh_prim_spmm_each;

static wh_tensor *sddmm(wh_tensor *structure, wh_tensor *by_row, wh_tensor *by_column)
{
    return WH_APPLY(sddmm, WH_IN(structure, by_row, by_column), WH_NO_ATTR);
}

static bool fits_side(const wh_tensor *structure, const wh_tensor *dense, bool columns)
{
    int batch = structure->rank - 2;
    return batch >= 0 && dense->rank >= structure->rank &&
           wh_shapes_may_equal(batch, structure->shape, dense->shape) &&
           wh_may_equal(structure->shape[batch + columns], dense->shape[batch]);
}

static wh_status infer_spmm(wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    const wh_tensor *values = call->in[1];
    const wh_tensor *dense = call->in[2];
    bool transposed = call->attr[0];
    int batch = structure->rank - 2;
    WH_TRY(wh_check_entries(values, structure));
    WH_TRY(wh_need_same_dtype(values, "the sparse operand", dense, "the dense one"));
    if (!fits_side(structure, dense, !transposed) || dense->rank != batch + values->rank + 1 ||
        !wh_shapes_may_equal(values->rank - 1, values->shape + 1, dense->shape + batch + 1))
        return wh_fail(
            WH_ERR_VALUE,
            "a sparse matrix of shape %s with values of shape %s cannot multiply shape %s",
            WH_SHAPE(structure), WH_SHAPE(values), WH_SHAPE(dense));
    wh_tensor_set_shape(call->out[0], dense->dtype, dense->rank, dense->shape);
    call->out[0]->shape[batch] = structure->shape[batch + transposed];
    return WH_OK;
}

static wh_tensor *spmm_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *structure = call->in[0];
    bool transposed = call->attr[0];
    if (arg == 2)
        return wh_pattern_times(structure, wh_conjugate(call->in[1]), g, !transposed);
    wh_tensor *dense = wh_conjugate(call->in[2]);
    return transposed ? sddmm(structure, dense, g) : sddmm(structure, g, dense);
}

/* The CPU's kernel reads bfloat16 as it is, in rows that fill its widest vector. */
static bool takes_bfloat16(const wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    const wh_tensor *dense = call->in[2];
    return dense->dtype == WH_BFLOAT16 && call->in[1]->rank == 1 && wh_size(dense, -1) >= 32 &&
           wh_max64(structure->nnz, wh_extent(dense, 0, dense->rank - 1)) <= INT32_MAX;
}

/* Saved: `spmm` | P, values, x | transposed | the sparse matrix, or its transpose, times x */
WH_PRIMITIVE(spmm, .inputs = 3, .attrs = 1, .patterns = WH_0, .widened = WH_1 | WH_2,
             .takes_narrow = takes_bfloat16, .infer = infer_spmm, .kernel = WH_KERNEL_spmm,
             .grads = WH_1 | WH_2, .saves = {0, WH_2, WH_1}, .grad = spmm_grad);

static wh_status infer_sddmm(wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    const wh_tensor *left = call->in[1];
    const wh_tensor *right = call->in[2];
    wh_tensor *out = call->out[0];
    int heads = structure->rank - 1;
    WH_TRY(wh_need_same_dtype(left, "x", right, "y"));
    if (!fits_side(structure, left, false) || !fits_side(structure, right, true) ||
        left->rank != right->rank ||
        !wh_shapes_may_equal(left->rank - heads, left->shape + heads, right->shape + heads))
        return wh_fail(WH_ERR_VALUE, "rows of shapes %s and %s do not fit a mask of shape %s",
                       WH_SHAPE(left), WH_SHAPE(right), WH_SHAPE(structure));
    wh_tensor_set_shape(out, left->dtype, 1, &structure->nnz);
    for (int d = heads; d < left->rank - 1; d++)
        out->shape[out->rank++] = left->shape[d];
    return WH_OK;
}

static wh_tensor *sddmm_grad(const wh_call *call, wh_tensor *g, int arg)
{
    return wh_pattern_times(call->in[0], g, wh_conjugate(call->in[3 - arg]), arg == 2);
}

/* Saved: `sddmm` | P, a, b | | for each entry (i, j), row i of a times row j of b */
WH_PRIMITIVE(sddmm, .inputs = 3, .patterns = WH_0, .widened = WH_1 | WH_2, .infer = infer_sddmm,
             .kernel = WH_KERNEL_sddmm, .grads = WH_1 | WH_2, .saves = {0, WH_2, WH_1},
             .grad = sddmm_grad);

static wh_status infer_batch(wh_call *call)
{
    wh_tensor *out = call->out[0];
    if (call->in[0]->rank < 2)
        return wh_fail(WH_ERR_VALUE, "shape %s is not that of matrices", WH_SHAPE(call->in[0]));
    wh_tensor_set_shape(out, WH_BOOL, call->in[0]->rank, call->in[0]->shape);
    out->shape[out->rank - 2] = out->shape[out->rank - 1] = 1;
    return WH_OK;
}

/* Views of shape [batch..., 1, 1], to broadcast with. */
/* Saved: `batch_view`; `pattern_batch_view` | like; P | | zeros in that shape, with the last two
 * sizes 1 */
WH_PRIMITIVE(batch_view, .inputs = 1, .meta = WH_0, .infer = infer_batch,
             .compose = wh_compose_zeros);
WH_PRIMITIVE(pattern_batch_view, .inputs = 1, .patterns = WH_0, .infer = infer_batch,
             .compose = wh_compose_zeros);

wh_tensor *wh_with_batch_of(wh_tensor *x, wh_tensor *other)
{
    if (!x || !other)
        return NULL;
    if (other->rank == 2 ||
        (x->rank == other->rank &&
         memcmp(x->shape, other->shape, (size_t)(x->rank - 2) * sizeof(int64_t)) == 0))
        return x;
    wh_tensor *batch = wh_is_sparse(other) ? WH_MAP(pattern_batch_view, other->structure)
                                           : WH_MAP(batch_view, other);
    return wh_is_sparse(x) ? wh_sparse_expand(x, batch)
                           : wh_broadcast_like(x, wh_broadcast_with(x, batch));
}

static wh_status infer_each(wh_call *call)
{
    const wh_tensor *structure = call->in[0];
    const wh_tensor *values = call->in[1];
    const wh_tensor *batch = call->in[2];
    bool transposed = call->attr[0];
    WH_TRY(wh_check_entries(values, structure));
    WH_TRY(wh_need_same_dtype(values, "the sparse operand", batch, "the dense one"));
    if (structure->rank != 2 || values->rank != 1 || batch->rank < 3 ||
        !wh_may_equal(structure->shape[!transposed], wh_size(batch, -2)))
        return wh_fail(
            WH_ERR_VALUE,
            "a sparse matrix of shape %s with values of shape %s cannot multiply shape %s",
            WH_SHAPE(structure), WH_SHAPE(values), WH_SHAPE(batch));
    wh_tensor_set_shape(call->out[0], batch->dtype, batch->rank, batch->shape);
    call->out[0]->shape[batch->rank - 2] = structure->shape[transposed];
    return WH_OK;
}

/* A batch of matrices as one, with the batch axes folded into the width. */
static wh_tensor *side_by_side(wh_tensor *batch)
{
    return batch ? wh_flatten(wh_move_axis(batch, batch->rank - 2, 0), 1, -1) : NULL;
}

static wh_tensor *compose_each(const wh_call *call)
{
    wh_tensor *batch = call->in[2];
    wh_tensor *product =
        wh_pattern_times(call->in[0], call->in[1], side_by_side(batch), call->attr[0]);
    product = wh_reshape_like(product, wh_move_axis(batch, batch->rank - 2, 0), 1);
    return wh_move_axis(product, 0, batch->rank - 2);
}

/* Narrow or tiny matrices do better side by side, where one pass over the entries serves all. */
static bool is_worth_a_pass_each(const wh_call *call)
{
    enum { NARROWEST = 16, FEWEST_TERMS = 1 << 14 };
    const wh_tensor *batch = call->in[2];
    return wh_compute_dtype(batch->dtype) == batch->dtype && wh_size(batch, -1) >= NARROWEST &&
           wh_is_contiguous(batch) && wh_is_contiguous(call->in[1]) &&
           call->in[0]->nnz > FEWEST_TERMS / wh_size(batch, -1);
}

static wh_tensor *each_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *structure = call->in[0];
    bool transposed = call->attr[0];
    if (arg == 2)
        return WH_APPLY(spmm_each, WH_IN(structure, wh_conjugate(call->in[1]), g),
                        WH_ATTR(!transposed));
    wh_tensor *dense = side_by_side(wh_conjugate(call->in[2]));
    g = side_by_side(g);
    return transposed ? sddmm(structure, dense, g) : sddmm(structure, g, dense);
}

/* Saved: `spmm_each` | P, values, x | transposed | one sparse matrix, or its transpose, times each
 * matrix of the batch x */
WH_PRIMITIVE(spmm_each, .inputs = 3, .attrs = 1, .patterns = WH_0, .strided = WH_1 | WH_2,
             .infer = infer_each, .kernel = WH_KERNEL_spmm_each, .accepts = is_worth_a_pass_each,
             .compose = compose_each, .grads = WH_1 | WH_2, .saves = {0, WH_2, WH_1},
             .grad = each_grad);

static wh_tensor *times_dense(wh_tensor *x, wh_tensor *dense, bool transposed)
{
    x = wh_with_sparse_rank(x, x->rank);
    if (!x || !dense)
        return NULL;
    if (x->rank > 2 || dense->rank == 2) {
        x = wh_with_batch_of(x, dense);
        return x ? wh_pattern_times(x->structure, x->values, wh_with_batch_of(dense, x), transposed)
                 : NULL;
    }
    return WH_APPLY(spmm_each, WH_IN(x->structure, x->values, dense), WH_ATTR(transposed));
}

wh_tensor *wh_sparse_product(wh_tensor *x, wh_tensor *y)
{
    if (!wh_is_sparse(x))
        return wh_matrix_transpose(times_dense(y, wh_matrix_transpose(x), true));
    if (wh_is_sparse(y))
        return wh_spgemm(x, y);
    return times_dense(x, y, false);
}

static wh_tensor *masked_matmul(wh_tensor *x, wh_tensor *y, wh_tensor *mask)
{
    if (wh_need_dense(x, "x") || wh_need_dense(y, "y") || wh_need_sparse(mask, "mask"))
        return NULL;
    int rank = mask->rank;
    if (x->rank < 2 || y->rank < 2 || x->rank > rank || y->rank > rank ||
        !wh_may_equal(x->shape[x->rank - 1], y->shape[y->rank - 2]) ||
        !wh_may_equal(x->shape[x->rank - 2], mask->shape[rank - 2]) ||
        !wh_may_equal(y->shape[y->rank - 1], mask->shape[rank - 1]))
        return wh_fail_null(WH_ERR_VALUE,
                            "x of shape %s times y of shape %s does not give the mask's shape %s",
                            WH_SHAPE(x), WH_SHAPE(y), WH_SHAPE(mask));
    mask = wh_with_sparse_rank(mask, rank);
    wh_tensor *structure = mask ? wh_coalesced_pattern(mask->structure, NULL) : NULL;
    if (!structure)
        return NULL;
    return wh_assemble(
        structure,
        sddmm(structure, wh_with_batch_of(x, mask), wh_with_batch_of(wh_matrix_transpose(y), mask)),
        mask);
}

wh_tensor *wh_masked_matmul(wh_tensor *x, wh_tensor *y, wh_tensor *mask)
{
    WH_OPERATION("masked_matmul", masked_matmul(x, y, mask));
}

wh_tensor *wh_spmm(wh_tensor *x, wh_tensor *y)
{
    WH_OPERATION("spmm", !y || wh_need_sparse(x, "x")
                             ? NULL
                             : wh_pattern_times(x->structure, x->values, y, false));
}

static wh_tensor *sample_heads(wh_tensor *x, wh_tensor *y, wh_tensor *mask)
{
    wh_tensor *structure = !x || !y || wh_need_sparse(mask, "mask")
                               ? NULL
                               : wh_coalesced_pattern(mask->structure, NULL);
    return wh_assemble(structure, sddmm(structure, x, y), mask);
}

wh_tensor *wh_sddmm(wh_tensor *x, wh_tensor *y, wh_tensor *mask)
{
    WH_OPERATION("sddmm", sample_heads(x, y, mask));
}
