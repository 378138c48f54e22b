/* Dense rows that a product reads many times are first copied to whole, aligned vectors. */
#ifndef WH_CPU_PADDED_H
#define WH_CPU_PADDED_H

#include "cpu/kernels/kernels.h"

/* Whether that pays for real `x`, whose rows are read `reads` times in all. */
static inline bool wants_padding(const wh_tensor *x, int64_t reads)
{
    int64_t bytes = wh_size(x, -1) * (int64_t)wh_dtype_size(x->dtype);
    int64_t reuse = bytes < 2 * (int64_t)VECTOR_BYTES ? 4 : 24;
    return (x->dtype == WH_FLOAT32 || x->dtype == WH_FLOAT64) && bytes % VECTOR_BYTES != 0 &&
           2 * bytes > VECTOR_BYTES && reads > WH_GRAIN / 4 &&
           reads / reuse >= wh_extent(x, 0, x->rank - 1);
}

/* The rows of contiguous `x`, each followed by zeros; owned. */
wh_tensor *K(padded)(const wh_tensor *x);

#endif
