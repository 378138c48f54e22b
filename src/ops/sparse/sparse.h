/* The steps that sparse operations are made of: one on patterns, which has no gradient, and one
 * on dense values. The rules of ops.h hold here too. */
#ifndef WH_OPS_SPARSE_SPARSE_H
#define WH_OPS_SPARSE_SPARSE_H

#include "ops/ops.h"
#include "pattern/pattern.h"

/* These three pass a dense tensor through, so that one expression serves every layout. */
wh_tensor *wh_coalesced(wh_tensor *x);
wh_tensor *wh_values_of(wh_tensor *x);
wh_tensor *wh_with_new_values(wh_tensor *x, wh_tensor *values);

/* A sparse tensor with the layout and index dtype of `like`. */
wh_tensor *wh_assemble(wh_tensor *structure, wh_tensor *values, const wh_tensor *like);

/* Sparse `x` with `rank` sparse axes. */
wh_tensor *wh_with_sparse_rank(wh_tensor *x, int rank);

extern const wh_prim wh_prim_pattern_coo, wh_prim_pattern_csr, wh_prim_pattern_nonzero,
    wh_prim_pattern_rerank, wh_prim_pattern_indices, wh_prim_pattern_crows, wh_prim_pattern_cols;

/* A pattern as an operand, which retains it. */
wh_tensor *wh_pattern_operand(wh_pattern *p);

extern const wh_prim wh_prim_spmm, wh_prim_sddmm;

/* The matrix of a pattern and its values, or its transpose, times `dense`. */
static inline wh_tensor *wh_pattern_times(wh_tensor *structure, wh_tensor *values, wh_tensor *dense,
                                          bool transposed)
{
    return WH_APPLY(spmm, WH_IN(structure, values, dense), WH_ATTR(transposed));
}

/* The indices, crows or cols of sparse `x`, at its place. */
wh_tensor *wh_exported(const wh_prim *prim, wh_tensor *x, wh_dtype dtype);

/* Makes output 0 of a shape rule a pattern. */
void wh_infer_pattern(const wh_call *call, int rank, const int64_t *shape, int64_t nnz,
                      bool coalesced);

/* Refuses values that do not have one row for each entry. */
wh_status wh_check_entries(const wh_tensor *values, const wh_tensor *structure);

/* The coalesced form of a pattern, and if `first` is given an entry for each of its positions. */
wh_tensor *wh_coalesced_pattern(wh_tensor *structure, wh_tensor **first);

/* The values steps, all linear. wh_project gives each entry of `to` the sum of the values that
 * `from` stores at its position; the two may differ in sparse rank. */
wh_tensor *wh_sample(wh_tensor *dense, wh_tensor *structure);
wh_tensor *wh_densify(wh_tensor *values, wh_tensor *structure);
wh_tensor *wh_project(wh_tensor *values, wh_tensor *from, wh_tensor *to);

/* The values of `x`, of any layout, at the entries of `structure`. */
wh_tensor *wh_values_at(wh_tensor *x, wh_tensor *structure);

/* A product of matrices of which at least one is sparse. */
wh_tensor *wh_sparse_product(wh_tensor *x, wh_tensor *y);

wh_tensor *wh_spgemm(wh_tensor *x, wh_tensor *y);

/* Matrices `x`, broadcast with the batch axes of `other`. Each is dense or has no dense axis. */
wh_tensor *wh_with_batch_of(wh_tensor *x, wh_tensor *other);

/* Refuses a shape whose offsets do not fit int64. A view with zero strides, such as the next
 * function's, may be that large, though no dense tensor can be. */
wh_status wh_check_view_size(int rank, const int64_t *shape);

/* A dense tensor in the shape of `x`, to read sizes from; `x` itself if it is dense. */
wh_tensor *wh_shape_view(wh_tensor *x);

/* The same values on a pattern with as many entries. */
wh_tensor *wh_with_pattern(wh_tensor *x, wh_tensor *structure);

/* Sparse `x` coalesced, with no dense axis. */
wh_tensor *wh_all_sparse(wh_tensor *x);

/* The entries of coalesced `x` for which 1-D `keep` is true. */
wh_tensor *wh_filtered(wh_tensor *x, wh_tensor *keep);

/* A coalesced tensor that stores just the nonzero elements of `mask`, of any layout. */
wh_tensor *wh_true_entries(wh_tensor *mask);

/* wh_values_at for an `x` that broadcasts to a sparse tensor of `rank` axes. */
wh_tensor *wh_broadcast_at(wh_tensor *x, wh_tensor *structure, int rank);

/* `x` in the shape of `like` and, if both are sparse, in its layout. */
wh_tensor *wh_shaped_as(wh_tensor *x, wh_tensor *like);

/* Sparse `y`, which was made from `x`, such that a write to one does not reach the other. */
wh_tensor *wh_copy_on_write(wh_tensor *y, wh_tensor *x);

/* `y`, which would be a view of `x` if they were dense. If it is sparse, a write to it is refused
 * while `x` lives. */
wh_tensor *wh_as_read_only_view(wh_tensor *y, wh_tensor *x);

/* Stops sharing the values of `x` with copy-on-write copies, before a view of them is made. */
wh_status wh_unshare_values(wh_tensor *x);

/* Before a write to the values of `x`, stops sharing them with copy-on-write copies, and moves them
 * out of memory that must not change. Does nothing to a dense tensor. */
wh_status wh_make_values_writable(wh_tensor *x);

/* Writes in place to the values of sparse `x`, and so of every handle on it. */
wh_status wh_write_values(wh_tensor *x, wh_tensor *values);

/* The coordinate of each entry on one sparse axis. */
wh_tensor *wh_coordinates(wh_tensor *x, int axis);

/* The coalesced values, and then an entry of zeros if any position is unstored. */
wh_tensor *wh_distinct_elements(wh_tensor *x);

/* Broadcasts two sparse tensors with each other, and returns the union of their patterns. */
wh_tensor *wh_union_with(wh_tensor **x, wh_tensor **y);

/* An elementwise primitive on that union; and on the entries of its one sparse operand. */
wh_tensor *wh_map_union(const wh_prim *prim, wh_tensor *x, wh_tensor *y);
wh_tensor *wh_map_values(const wh_prim *prim, wh_tensor *x, wh_tensor *y);

/* Whether one of the axes in `mask` is known to have size 0. */
bool wh_is_empty_along(const wh_tensor *x, int64_t mask);

/* The sparse forms of the operations that take every layout. A dense `like` or `other` gives only
 * its shape; wh_sparse_expand broadcasts `x` with it. */
wh_tensor *wh_sparse_transpose(wh_tensor *x, int rank, const int64_t *perm);
wh_tensor *wh_sparse_reshape(wh_tensor *x, wh_tensor *like);
wh_tensor *wh_sparse_expand(wh_tensor *x, wh_tensor *other);
wh_tensor *wh_sparse_concat(int count, wh_tensor *const *parts, int64_t axis);
wh_tensor *wh_sparse_slice(wh_tensor *x, int count, const wh_subscript *items);
wh_tensor *wh_sparse_select(wh_tensor *x, wh_tensor *index, int64_t axis);
wh_tensor *wh_sparse_take(wh_tensor *x, wh_tensor *index, wh_addressing at);
wh_tensor *wh_sparse_where(wh_tensor *condition, wh_tensor *x, wh_tensor *y);
wh_tensor *wh_sparse_binary(const wh_prim *prim, wh_tensor *x, wh_tensor *y);
wh_tensor *wh_sparse_reduce(wh_tensor *x, int64_t mask, bool keepdim, wh_combiner how, bool mean);
wh_tensor *wh_sparse_all(wh_tensor *x, int64_t mask, bool keepdim);
wh_tensor *wh_sparse_position(wh_tensor *x, int axis, bool keepdim, wh_combiner how);
wh_tensor *wh_sparse_clip(wh_tensor *x, wh_tensor *low, wh_tensor *high);
wh_tensor *wh_sparse_softmax(wh_tensor *x, int64_t axis);

#endif
