/* A block of a dense product, for kernels that make theirs in cache. */
#ifndef WH_CPU_GEMM_H
#define WH_CPU_GEMM_H

#include "cpu/kernels/kernels.h"

typedef struct {
    const char *data;
    int64_t row, column; /* strides */
} matrix;

/* c = a b, where c is m by n. */
typedef struct {
    matrix a, b;
    char *c;
    int64_t m, n, k, c_step;
} product;

/* On the calling thread, in float32 or float64. A row of c depends on its row of a alone. */
void K(multiply_block)(const product *g, wh_dtype dtype);

#endif
