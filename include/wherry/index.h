/* Reading and writing by position. Index tensors are int32 or int64, and every index is checked:
 * one out of range fails with WH_ERR_INDEX and changes nothing. A name that ends in an underscore
 * changes `x` in place.
 *
 * `x` may be sparse. Reading whole slices or a block then gives a sparse tensor, and reading single
 * elements a dense one; writing gives a sparse tensor that also stores the written positions.
 * Filling slices with the number 0 adds no entry, and writing sparse slices adds only theirs. */
#ifndef WHERRY_INDEX_H
#define WHERRY_INDEX_H

#include "tensor.h"

typedef enum wh_subscript_kind {
    WH_SLICE = 0,    /* start:stop:step as in Python; INT64_MIN and INT64_MAX are open ends */
    WH_AT = 1,       /* position `start`; the axis is dropped */
    WH_NEW_AXIS = 2, /* a new axis of size 1 */
    WH_ELLIPSIS = 3, /* as many whole axes as are not named */
    WH_BY_TENSOR = 4 /* `index`: integers, or a bool mask over as many axes as it has */
} wh_subscript_kind;

typedef struct wh_subscript {
    wh_subscript_kind kind;
    int64_t start, stop, step;
    wh_tensor *index;
} wh_subscript;

/* x[items], by NumPy's rules, but with the integers applied first: a view of a dense tensor unless
 * a subscript is a tensor. */
WH_API wh_tensor *wh_slice(wh_tensor *x, int count, const wh_subscript *items);

/* x[items] = value, broadcast and cast: on a copy, and in place. */
WH_API wh_tensor *wh_slice_scatter(wh_tensor *x, int count, const wh_subscript *items,
                                   wh_tensor *value);
WH_API wh_status wh_slice_assign(wh_tensor *x, int count, const wh_subscript *items,
                                 wh_tensor *value);

/* A view of a diagonal, which becomes the last axis. */
WH_API wh_tensor *wh_diagonal(wh_tensor *x, int64_t offset, int64_t axis1, int64_t axis2);

/* A copy of `x` with that diagonal replaced by `y`, which has exactly its shape. */
WH_API wh_tensor *wh_diagonal_scatter(wh_tensor *x, wh_tensor *y, int64_t offset, int64_t axis1,
                                      int64_t axis2);

/* The slices of `x` along `axis` that 1-D `index` lists. Negative indices wrap. */
WH_API wh_tensor *wh_index_select(wh_tensor *x, wh_tensor *index, int64_t axis);

/* `x` with those slices set to 0-D `value`. */
WH_API wh_tensor *wh_index_fill(wh_tensor *x, wh_tensor *index, int64_t axis, wh_tensor *value);
WH_API wh_status wh_index_fill_(wh_tensor *x, wh_tensor *index, int64_t axis, wh_tensor *value);

/* out[i, j] = x[i, index[i, j]]. Negative indices fail. */
WH_API wh_tensor *wh_index_sample(wh_tensor *x, wh_tensor *index);

/* wh_index_select, with an index that may also be 0-D or a column. */
WH_API wh_tensor *wh_gather(wh_tensor *x, wh_tensor *index, int64_t axis);

/* `x` with rows `index` replaced by `updates`. Of repeated indices the last wins or, without
 * `overwrite`, their updates are summed. */
WH_API wh_tensor *wh_scatter(wh_tensor *x, wh_tensor *index, wh_tensor *updates, bool overwrite);
WH_API wh_status wh_scatter_(wh_tensor *x, wh_tensor *index, wh_tensor *updates, bool overwrite);

/* `x` with `value` added to the listed slices. */
WH_API wh_tensor *wh_index_add(wh_tensor *x, wh_tensor *index, int64_t axis, wh_tensor *value);
WH_API wh_status wh_index_add_(wh_tensor *x, wh_tensor *index, int64_t axis, wh_tensor *value);

/* x[indices] = value, or with `accumulate` +=, where every repeat counts. */
WH_API wh_tensor *wh_index_put(wh_tensor *x, int count, wh_tensor *const *indices, wh_tensor *value,
                               bool accumulate);
WH_API wh_status wh_index_put_(wh_tensor *x, int count, wh_tensor *const *indices, wh_tensor *value,
                               bool accumulate);

/* The last axis of `index` holds points in the first axes of `x`. */
WH_API wh_tensor *wh_gather_nd(wh_tensor *x, wh_tensor *index);
WH_API wh_tensor *wh_scatter_nd_add(wh_tensor *x, wh_tensor *index, wh_tensor *updates);
WH_API wh_status wh_scatter_nd_add_(wh_tensor *x, wh_tensor *index, wh_tensor *updates);

typedef enum wh_scatter_mode {
    WH_SCATTER_ASSIGN = 0,
    WH_SCATTER_ADD = 1,
    WH_SCATTER_MULTIPLY = 2,
    WH_SCATTER_MEAN = 3,
    WH_SCATTER_MAX = 4,
    WH_SCATTER_MIN = 5
} wh_scatter_mode;

/* `indices` has the rank of `x`, and names a position on `axis` for each of its elements. On the
 * other axes it broadcasts to `x` (in reading, with `x`) or, without `broadcast`, covers the start
 * of `x`. Without `include_self`, the old value of a written element is left out. An integer mean
 * rounds down, and equal extremes share the gradient. */
WH_API wh_tensor *wh_take_along_axis(wh_tensor *x, wh_tensor *indices, int64_t axis,
                                     bool broadcast);
WH_API wh_tensor *wh_put_along_axis(wh_tensor *x, wh_tensor *indices, wh_tensor *values,
                                    int64_t axis, wh_scatter_mode mode, bool include_self,
                                    bool broadcast);
WH_API wh_status wh_put_along_axis_(wh_tensor *x, wh_tensor *indices, wh_tensor *values,
                                    int64_t axis, wh_scatter_mode mode, bool include_self,
                                    bool broadcast);

/* `mask` is bool, in any layout, and broadcasts with `x`. */
WH_API wh_tensor *wh_masked_fill(wh_tensor *x, wh_tensor *mask, wh_tensor *value);
WH_API wh_tensor *wh_masked_select(wh_tensor *x, wh_tensor *mask);

/* Each slice along `axis`, as many times in a row as the vector `repeats` says. */
WH_API wh_tensor *wh_repeat_interleave(wh_tensor *x, wh_tensor *repeats, int64_t axis);

/* With the numbers below `count` cut into `shards` equal runs: each element's offset in run
 * `shard`, or `ignored` if it lies in another. One in no run fails. */
WH_API wh_tensor *wh_shard_index(wh_tensor *x, int64_t count, int64_t shards, int64_t shard,
                                 int64_t ignored);

/* The positions of the nonzero elements, [count, rank], in row-major order. */
WH_API wh_tensor *wh_nonzero(wh_tensor *x);

/* Matrices with zeros below, or above, the diagonal that lies `diagonal` columns to the right. */
WH_API wh_tensor *wh_triu(wh_tensor *x, int64_t diagonal);
WH_API wh_tensor *wh_tril(wh_tensor *x, int64_t diagonal);

/* Matrices with the last axis of dense `x` on a diagonal, and 0-D `padding` elsewhere. */
WH_API wh_tensor *wh_diag_embed(wh_tensor *x, int64_t offset, int64_t axis1, int64_t axis2,
                                wh_tensor *padding);

#endif
