/* Dense rows that a product reads many times are first copied to whole, aligned vectors. */
#ifndef WH_CPU_PADDED_H
#define WH_CPU_PADDED_H

#include "cpu/kernels/kernels.h"

/* Whether that pays for real `x`, whose rows are read `reads` times in all. */
static inline bool wants_padding(const wh_tensor *x, int64_t reads)
{
    enum { NARROW_REUSE = 4, WIDE_REUSE = 24, MOST_BYTES = 4 << 20 };
    int64_t bytes = wh_size(x, -1) * (int64_t)wh_dtype_size(x->dtype);
    int64_t rows = wh_extent(x, 0, x->rank - 1);
    bool narrow = bytes < 2 * (int64_t)VECTOR_BYTES;
    return (x->dtype == WH_FLOAT32 || x->dtype == WH_FLOAT64) && bytes % VECTOR_BYTES != 0 &&
           2 * bytes > VECTOR_BYTES && reads > WH_GRAIN / 4 &&
           (narrow ? reads / NARROW_REUSE >= rows
                   : reads / WIDE_REUSE >= rows && rows <= MOST_BYTES / bytes);
}

/* The rows of contiguous `x`, each followed by zeros; owned. */
wh_tensor *K(padded)(const wh_tensor *x);

#endif
