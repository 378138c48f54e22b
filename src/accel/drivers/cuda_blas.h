/* cuBLAS, which makes the dense products. */
#ifndef WH_ACCEL_CUDA_BLAS_H
#define WH_ACCEL_CUDA_BLAS_H

#include "accel/driver.h"
#include "accel/drivers/cuda_api.h"
#include "accel/drivers/cuda_toolkit.h"

/* One GPU's. It starts as zeros, but for `library.gpu`. */
typedef struct {
    wh_library library;
    bool sought, found, ready;
    void *handle;
    struct {
        WH_CUBLAS_FUNCTIONS(WH_FUNCTION_FIELD)
    } api;
} wh_cublas;

/* Finds a cuBLAS that suits the GPU. Without one it writes the reason and the remedy to `why`, and
 * returns false. */
bool wh_cublas_find(wh_cublas *blas, char *why, size_t size);

/* wh_driver's gemm in the current context, which is that of the device called `name`. If there is
 * no cuBLAS, the first call says so on the standard error stream. */
wh_status wh_cublas_gemm(wh_cublas *blas, const char *name, wh_dtype dtype, wh_dtype result,
                         int64_t batch, const wh_gemm_arguments *g, void *const *matrices);

/* How many products cuBLAS has been given in this process. */
int64_t wh_cublas_products(void);

#endif
