/* Rearranging tensors. A view shares its input's memory, so writing to one changes both.
 *
 * All take sparse tensors too, and then give copies. A CSR result that would
 * not have 2 or 3 sparse axes is COO. */
#ifndef WHERRY_SHAPE_H
#define WHERRY_SHAPE_H

#include "tensor.h"

/* A view where the memory allows. One size may be -1, for what is left; 0 copies the
 * size of that axis of `x`, unless `x` is empty. */
WH_API wh_tensor *wh_reshape(wh_tensor *x, int rank, const int64_t *shape);

/* Merges the axes from `first` to `last`, both included. */
WH_API wh_tensor *wh_flatten(wh_tensor *x, int64_t first, int64_t last);

/* A view whose axis i is axis perm[i] of `x`. */
WH_API wh_tensor *wh_transpose(wh_tensor *x, int rank, const int64_t *perm);

/* A view without those of `axes` that have size 1; without all such if `count` is 0. */
WH_API wh_tensor *wh_squeeze(wh_tensor *x, int count, const int64_t *axes);

/* A view with an axis of size 1 inserted at `axis`. */
WH_API wh_tensor *wh_unsqueeze(wh_tensor *x, int64_t axis);

/* A copy broadcast to `shape`, in which -1 keeps a size. */
WH_API wh_tensor *wh_expand(wh_tensor *x, int rank, const int64_t *shape);

typedef enum wh_pad_mode {
    WH_PAD_CONSTANT = 0,  /* v v | a b c */
    WH_PAD_REFLECT = 1,   /* c b | a b c */
    WH_PAD_REPLICATE = 2, /* a a | a b c */
    WH_PAD_CIRCULAR = 3   /* b c | a b c */
} wh_pad_mode;

/* A copy of `x`, which must be dense, with borders. `widths` has the one before and the one after
 * each axis in turn, and a negative one crops. `value` holds one number.
 * Cost: a copy for each padded axis.
 * Fails with WH_ERR_VALUE if a reflected border is not shorter than its axis. */
WH_API wh_tensor *wh_pad(wh_tensor *x, int count, const int64_t *widths, wh_pad_mode mode,
                         wh_tensor *value);

/* Joins tensors of one dtype along an axis that they have, or along a new one. */
WH_API wh_tensor *wh_concat(int count, wh_tensor *const *parts, int64_t axis);
WH_API wh_tensor *wh_stack(int count, wh_tensor *const *parts, int64_t axis);

#endif
