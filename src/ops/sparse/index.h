/* The steps behind the index family's sparse operands. The rules of ops.h hold here too. */
#ifndef WH_OPS_SPARSE_INDEX_H
#define WH_OPS_SPARSE_INDEX_H

#include "ops/sparse/sparse.h"

extern const wh_prim wh_prim_slice, wh_prim_diagonal;

/* The elements of sparse `x` at row-major `offsets`, in their shape. */
wh_tensor *wh_read_offsets(wh_tensor *x, wh_tensor *offsets);

/* `x` with entries added at `offsets`. `*slots` gets the entry number of each offset. */
wh_tensor *wh_insert_positions(wh_tensor *x, wh_tensor *offsets, wh_tensor **slots);

/* The entries of `x` that `cleared` stores become 0, and `added` is added. */
wh_tensor *wh_overwritten(wh_tensor *x, wh_tensor *cleared, wh_tensor *added);

/* Sparse `value`, broadcast to exactly the shape of dense `like`. */
wh_tensor *wh_sparse_fit(wh_tensor *value, wh_tensor *like);

/* wh_put for sparse `x`. A sparse `source` of whole slices adds only what it stores. */
wh_tensor *wh_sparse_put(wh_tensor *x, wh_tensor *index, wh_tensor *source, wh_addressing at,
                         wh_combiner how);

/* `x` with zeros in the slices that `index` lists, and no new entry. */
wh_tensor *wh_sparse_clear(wh_tensor *x, wh_tensor *index, int64_t axis);

/* `window` is a slice or a diagonal of the shape view of `x`. The first reads it as a dense tensor;
 * the second writes every element of it; the third replaces `old`, what `x` stores there. */
wh_tensor *wh_sparse_read_window(wh_tensor *x, const wh_op *window);
wh_tensor *wh_sparse_fill_window(wh_tensor *x, const wh_op *window, wh_tensor *part);
wh_tensor *wh_sparse_swap_window(wh_tensor *x, const wh_op *window, wh_tensor *old,
                                 wh_tensor *part);

#endif
