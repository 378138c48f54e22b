/* The sum of the terms of one tensor's gradient, in a backward pass. It costs the sizes of its
 * terms, and its rounding errors do not grow with their number. The functions need a scope. */
#ifndef WH_AUTOGRAD_SUM_H
#define WH_AUTOGRAD_SUM_H

#include "autograd/grad.h"

/* Its tensors are owned, and may be NULL. */
typedef struct {
    wh_tensor *grad;    /* the running sum; after wh_total_terms, the whole */
    wh_tensor *earlier; /* the sum of the terms before those in `grad` */
    wh_tensor **runs;   /* for each bit of `sparse_terms`, the sum of that many */
    uint64_t sparse_terms;
    int64_t added;  /* the elements that have been added to `grad` */
    int64_t uses;   /* an upper bound on the number of terms */
    wh_dtype dtype; /* of the terms */
} wh_terms;

/* `g` may be NULL, for a failure. */
wh_status wh_add_term(wh_terms *t, wh_tensor *g);

/* Sets `*total` to the running sum, for the caller to add `part` to some of its elements in place;
 * or to NULL, if others share it or the term is better made whole. `like` has the sum's shape. */
wh_status wh_open_terms(wh_terms *t, wh_tensor *like, const wh_tensor *part, wh_tensor **total);

static inline bool wh_needs_totalling(const wh_terms *t)
{
    return t->earlier || t->sparse_terms || (t->grad && t->grad->dtype != t->dtype);
}

wh_status wh_total_terms(wh_terms *t);

/* Gives `*place` a reference to `g`, which may be NULL for a failure. */
wh_status wh_replace_grad(wh_tensor **place, wh_tensor *g);

void wh_free_terms(wh_terms *t);

#endif
