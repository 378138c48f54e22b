/* A CBLAS, opened on first use: the file in WHERRY_BLAS ("none" for no BLAS), else the one that
 * wh_suggest_blas named, else the system's OpenBLAS. The pool calls it for each tile, and
 * it runs on one thread meanwhile. */
#ifndef WH_CPU_BLAS_H
#define WH_CPU_BLAS_H

#include "wherry/base.h"

void wh_suggest_blas(const char *path);

bool wh_have_blas(void);

/* A matrix whose rows, or if `transposed` whose columns, are contiguous and `step` apart. */
typedef struct {
    const void *data;
    int step;
    bool transposed;
} wh_blas_matrix;

/* c = a b, where c is m by n and row-major, for a floating compute dtype. */
void wh_blas_gemm(wh_dtype dtype, int m, int n, int k, wh_blas_matrix a, wh_blas_matrix b, void *c,
                  int c_step);

#endif
