/* The sparse tensors that share one block of values.
 *
 * Some are handles on one tensor, as x and x.detach() are, and a write must reach them all. Others
 * are lazy copies (copy on write), such as the CSR form of a sorted COO tensor, and a write must
 * not reach them. Both kinds are linked in a ring, through each tensor's `view_base` field. The
 * ring owns no tensor. */
#ifndef WH_TENSOR_SPARSE_ALIASES_H
#define WH_TENSOR_SPARSE_ALIASES_H

#include "tensor/tensor.h"

typedef struct wh_alias {
    wh_view_base view_base;
    struct wh_alias *previous, *next;
    wh_tensor *tensor;
    uint64_t group;         /* equal for the handles on one tensor */
    uint64_t part_of;       /* the group that it was sliced from, or 0 */
    atomic_bool lazy;       /* it is a lazy copy, and no view of its values has been handed out */
    wh_tensor *former;      /* its values before they were unshared, for threads still reading */
    wh_tensor *gradient_of; /* for the gradient of a sparse tensor, that tensor's pattern */
} wh_alias;

/* NULL if `x` has never shared its values. */
static inline wh_alias *wh_alias_of(const wh_tensor *x)
{
    return wh_is_sparse(x) ? (wh_alias *)x->view_base : NULL;
}

/* Each marks the new sparse tensor `y` and returns it: as a handle on `x`; as a lazy copy of `x`;
 * as a slice of `x`; as the gradient of a tensor with pattern `structure`. A NULL `y` is passed
 * on. */
wh_tensor *wh_as_handle(wh_tensor *y, wh_tensor *x);
wh_tensor *wh_as_lazy_copy(wh_tensor *y, wh_tensor *x);
wh_tensor *wh_as_part(wh_tensor *y, wh_tensor *x);
wh_tensor *wh_as_gradient(wh_tensor *y, wh_tensor *structure);

/* Whether two tensors of a ring are handles on one tensor. */
static inline bool wh_are_handles(const wh_tensor *a, const wh_tensor *b)
{
    return a == b || wh_alias_of(a)->group == wh_alias_of(b)->group;
}

/* The tensors in the ring of `x`, which comes first. They and the list belong to the open scope. */
wh_tensor **wh_aliases(wh_tensor *x, int *count);

/* Drops a reference to sparse `x`. If that was the last, unlinks it and returns true. */
bool wh_drop_alias(wh_tensor *x);

#endif
