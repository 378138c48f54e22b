/* Visiting a strided tensor's elements in row-major order, a block at a time. */
#ifndef WH_CPU_WALK_H
#define WH_CPU_WALK_H

#include "tensor/tensor.h"

typedef struct {
    char *data;
    int64_t size; /* of an element */
    int rank;     /* at least 1, after merging axes where possible */
    int64_t shape[WH_MAX_RANK], strides[WH_MAX_RANK];
} wh_walk;

/* Walks `x` broadcast to the shape of `like`. */
void wh_walk_start(wh_walk *w, const wh_tensor *x, const wh_tensor *like);

static inline bool wh_walk_is_contiguous(const wh_walk *w)
{
    return w->rank == 1 && w->strides[0] == 1;
}

static inline bool wh_walk_is_uniform(const wh_walk *w)
{
    return w->rank == 1 && w->strides[0] == 0;
}

/* Copy `count` elements, from number `begin`, to a contiguous block. */
void wh_walk_read(const wh_walk *w, int64_t begin, int64_t count, void *block);

#endif
