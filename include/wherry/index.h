/* Reading and writing by position. Index tensors are int32 or int64, and every index is
 * checked: one out of range fails with WH_ERR_INDEX and changes nothing. A name that
 * ends in an underscore changes `x` in place. */
#ifndef WHERRY_INDEX_H
#define WHERRY_INDEX_H

#include "tensor.h"

typedef enum wh_subscript_kind {
    WH_SLICE = 0,    /* start:stop:step as in Python; INT64_MIN and INT64_MAX are open ends */
    WH_AT = 1,       /* position `start`; the axis goes */
    WH_NEW_AXIS = 2, /* a new axis of size 1 */
    WH_ELLIPSIS = 3  /* as many whole axes as are not named */
} wh_subscript_kind;

typedef struct wh_subscript {
    wh_subscript_kind kind;
    int64_t start, stop, step;
} wh_subscript;

/* The view x[items]. */
WH_API wh_tensor *wh_slice(wh_tensor *x, int count, const wh_subscript *items);

/* x[items] = value, broadcast and cast. */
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

#endif
