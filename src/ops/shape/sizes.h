/* Operations whose sizes or bounds are 0-D integer tensors, which a program may learn only when it
 * runs. A meta tensor is a view of zeros that stands for its shape. The rules of ops.h hold here.
 */
#ifndef WH_OPS_SHAPE_SIZES_H
#define WH_OPS_SHAPE_SIZES_H

#include "ops/ops.h"

wh_tensor *wh_meta_of(int rank, wh_tensor *const *sizes);

/* Python's slice of one axis, in which `start` and `stop` may be NULL. Without a `step` it is the
 * one position `start`, which must exist, and the axis stays with size 1. */
typedef struct {
    int64_t axis;
    wh_tensor *start, *stop, *step;
} wh_bounds;

/* That part of `x`, which is a view if `x` is dense; and the positions that it covers. */
wh_tensor *wh_slice_by(wh_tensor *x, wh_bounds bounds);
wh_tensor *wh_positions_by(wh_tensor *x, wh_bounds bounds);

/* A COO tensor, or with `crows` a CSR one, whose shape is that of `meta`. */
wh_tensor *wh_sparse_like(wh_tensor *crows, wh_tensor *indices, wh_tensor *values, wh_tensor *meta);

#endif
