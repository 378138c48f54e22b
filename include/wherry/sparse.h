/* Sparse tensors: an immutable pattern, and a dense tensor with a value for each entry.
 *
 * A tensor keeps the order and the duplicates that it was given, and duplicates mean their sum.
 * Gradients of sparse tensors are sparse.
 *
 * A function of the other headers gives on a sparse tensor the values and the shape that it gives
 * on the dense form, or fails with WH_ERR_VALUE or WH_ERR_TYPE. There are two exceptions: an
 * unstored zero stays zero when it is multiplied or divided, and wh_softmax takes unstored
 * positions as masked. The meanings over stored entries have names that begin with wh_sparse_. */
#ifndef WHERRY_SPARSE_H
#define WHERRY_SPARSE_H

#include "tensor.h"

/* `indices` is [sparse axes, entries] and `values` is [entries, dense axes...]. With a
 * NULL `shape`, each sparse size is the largest index plus one. The indices are copied
 * and checked; the values are shared, and gradients reach them. */
WH_API wh_tensor *wh_sparse_coo(wh_tensor *indices, wh_tensor *values, int rank,
                                const int64_t *shape);

/* Rank 2, or 3 for a batch. A batch's `crows` holds rows + 1 pointers a matrix, and each
 * matrix starts again from 0. */
WH_API wh_tensor *wh_sparse_csr(wh_tensor *crows, wh_tensor *cols, wh_tensor *values, int rank,
                                const int64_t *shape);

/* The pattern of `x` with other values. Cost: O(1). */
WH_API wh_tensor *wh_with_values(wh_tensor *x, wh_tensor *values);

/* Conversions from any layout, all differentiable. From dense they keep the blocks that
 * hold a nonzero. A sparse result keeps its own gradient, as a leaf does. */
WH_API wh_tensor *wh_to_coo(wh_tensor *x, int64_t sparse_rank);
WH_API wh_tensor *wh_to_csr(wh_tensor *x);
WH_API wh_tensor *wh_to_dense(wh_tensor *x);

/* Sorts the entries and sums duplicates. The pattern remembers the sort. */
WH_API wh_tensor *wh_coalesce(wh_tensor *x);

/* Casts the indices, the values or both. WH_AUTO keeps a dtype. */
WH_API wh_tensor *wh_sparse_cast(wh_tensor *x, wh_dtype index_dtype, wh_dtype value_dtype);

/* Copies of the indices of a COO tensor, and of a CSR one. */
WH_API wh_tensor *wh_indices(wh_tensor *x);
WH_API wh_tensor *wh_crows(wh_tensor *x);
WH_API wh_tensor *wh_cols(wh_tensor *x);

/* A differentiable view of the stored values. */
WH_API wh_tensor *wh_values(wh_tensor *x);

/* The stored entries; -1 if `x` is dense or a program does not know yet. */
WH_API int64_t wh_nnz(const wh_tensor *x);

/* How many leading axes are sparse; 0 if `x` is dense. */
WH_API int wh_sparse_rank(const wh_tensor *x);

/* Whether the entries are known to be sorted and unique. */
WH_API bool wh_is_coalesced(const wh_tensor *x);

/* The elements of dense `x` at the positions that `mask` stores, in the mask's layout.
 * A position stored twice counts once.
 * Cost: O(entries), plus one sort if the mask is not coalesced. */
WH_API wh_tensor *wh_mask_as(wh_tensor *x, wh_tensor *mask);

/* The product of dense `x` and `y`, computed only where `mask` stores an entry.
 * Cost: O(entries * columns of x). */
WH_API wh_tensor *wh_masked_matmul(wh_tensor *x, wh_tensor *y, wh_tensor *mask);

/* The two products with heads. For a pattern of shape [batch..., rows, columns], the values are
 * [entries, heads...] and each dense operand is [batch..., rows or columns, heads..., width].
 * wh_sddmm gives each entry the dot products of its row of `x` and its column's row of `y`. */
WH_API wh_tensor *wh_spmm(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_sddmm(wh_tensor *x, wh_tensor *y, wh_tensor *mask);

/* Reductions of the stored entries alone. As in Paddle the result is sparse, and keeps, at size 1,
 * the last reduced axes that it needs to have one sparse axis, or in CSR two. */
WH_API wh_tensor *wh_sparse_sum(wh_tensor *x, int count, const int64_t *axes, bool keepdim);
WH_API wh_tensor *wh_sparse_mean(wh_tensor *x, int count, const int64_t *axes, bool keepdim);
WH_API wh_tensor *wh_sparse_max(wh_tensor *x, int count, const int64_t *axes, bool keepdim);
WH_API wh_tensor *wh_sparse_min(wh_tensor *x, int count, const int64_t *axes, bool keepdim);
WH_API wh_tensor *wh_sparse_norm(wh_tensor *x, double p, int count, const int64_t *axes,
                                 bool keepdim);

/* wh_add and wh_subtract, except that a dense vector is a bias on the stored values. */
WH_API wh_tensor *wh_sparse_add(wh_tensor *x, wh_tensor *y);
WH_API wh_tensor *wh_sparse_subtract(wh_tensor *x, wh_tensor *y);

/* wh_divide, except that two sparse operands give the union of their entries. */
WH_API wh_tensor *wh_sparse_divide(wh_tensor *x, wh_tensor *y);

/* The stored values to the power `y`, which is dense and broadcasts. */
WH_API wh_tensor *wh_sparse_pow(wh_tensor *x, wh_tensor *y);

/* The coalesced pattern of `x`, with `value` in each entry. */
WH_API wh_tensor *wh_sparse_full_like(wh_tensor *x, wh_tensor *value, wh_dtype dtype);

/* wh_batch_norm with the stored sites as the batch. The channels are the last axis. */
struct wh_batch_norm_options;
WH_API wh_tensor *wh_sparse_batch_norm(wh_tensor *x, const struct wh_batch_norm_options *options);

/* `x` without the entries that are zero. */
WH_API wh_tensor *wh_drop_zeros(wh_tensor *x);

/* Matrices from diagonals, each a vector of the right length or one number. Their dtypes promote.
 */
WH_API wh_tensor *wh_sparse_eye(int64_t rows, int64_t columns, wh_dtype dtype, wh_layout layout);
WH_API wh_tensor *wh_sparse_diags(int count, wh_tensor *const *diagonals, const int64_t *offsets,
                                  int64_t rows, int64_t columns, wh_layout layout);

/* Dense U, S and V with `q` columns, so that `x`, less its column means if `center`, is about U
 * diag(S) V^H. It is randomised, and each of `niter` passes sharpens it. */
WH_API wh_status wh_pca_lowrank(wh_tensor *x, int64_t q, bool center, int64_t niter,
                                wh_tensor *results[3]);

#endif
