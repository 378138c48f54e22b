#include "accel/drivers/cuda_blas.h"

#include "accel/drivers/cuda.h"

#include <stdatomic.h>
#include <stdio.h>

enum { TURING = 75, AMPERE = 80, BLACKWELL = 100 };

static _Atomic int64_t products;

/* cuBLAS cannot be asked which GPUs it knows. One that is older than the GPU may still run there,
 * from its PTX. */
static wh_fit judge(wh_library *library, void *handle, const char **fault)
{
    wh_cublas *blas = (wh_cublas *)library;
    const int architecture = library->gpu.architecture;
    int major = 0;
    int minor = 0;
    *fault = "lacks a function";
    if (!wh_bind_functions(handle, WH_CUBLAS_FUNCTIONS(WH_FUNCTION_NAME), &blas->api) ||
        blas->api.cublasGetProperty(WH_MAJOR_VERSION, &major) ||
        blas->api.cublasGetProperty(WH_MINOR_VERSION, &minor))
        return WH_FIT_NONE;
    library->version = WH_CUDA_VERSION(major, minor);
    *fault = "has dropped the GPU";
    if (major >= 13 && architecture < TURING)
        return WH_FIT_NONE;
    int first = architecture < BLACKWELL                     ? 0
                : architecture == 100 || architecture == 120 ? WH_CUDA_VERSION(12, 8)
                : architecture == 103 || architecture == 121 ? WH_CUDA_VERSION(12, 9)
                                                             : WH_CUDA_VERSION(13, 0);
    return library->version >= first ? WH_FIT_EXACT : WH_FIT_POOR;
}

bool wh_cublas_find(wh_cublas *blas, char *why, size_t size)
{
    blas->sought = true;
    blas->found = wh_find_library(&blas->library, "cublas", "cublasLt", judge);
    if (!blas->found)
        (void)snprintf(why, size,
                       "no cuBLAS was found that suits the GPU and its driver%s, so dense products "
                       "are much slower; " WH_CUDA_REMEDY,
                       blas->library.refused);
    return blas->found;
}

static wh_status checked(const wh_cublas *blas, const char *name, int code, const char *action)
{
    if (code == 0)
        return WH_OK;
    return wh_fail(code == WH_CUBLAS_STATUS_ALLOC_FAILED ? WH_ERR_MEMORY : WH_ERR_STATE,
                   "cuBLAS failed to %s on %s: %s (status %d of %.240s)", action, name,
                   blas->api.cublasGetStatusString(code), code, blas->library.path);
}

/* By default cuBLAS may round the partial sums of a 16-bit product to 16 bits. */
static wh_status start(wh_cublas *blas, const char *name)
{
    void *handle = blas->handle;
    if (!handle)
        WH_TRY(checked(blas, name, blas->api.cublasCreate_v2(&handle), "start"));
    blas->handle = handle;
    int code =
        blas->api.cublasSetMathMode(handle, WH_CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    blas->ready = code == 0;
    return checked(blas, name, code, "start");
}

/* cuBLAS is column-major, so it sees a row-major matrix as its transpose. */
typedef struct {
    int operation;
    int64_t step;
} layout;

static layout layout_of(const int64_t *strides, int64_t rows, int64_t columns)
{
    if ((strides[2] == 1 || columns == 1) && (strides[1] >= columns || rows == 1))
        return (layout){WH_CUBLAS_OP_N, rows == 1 ? columns : strides[1]};
    return (layout){WH_CUBLAS_OP_T, columns == 1 ? rows : strides[2]};
}

wh_status wh_cublas_gemm(wh_cublas *blas, const char *name, wh_dtype dtype, wh_dtype result,
                         int64_t batch, const wh_gemm_arguments *g, void *const *matrices)
{
    static const int types[WH_DTYPE_COUNT] = {
        [WH_FLOAT16] = WH_CUDA_R_16F,   [WH_BFLOAT16] = WH_CUDA_R_16BF,
        [WH_FLOAT32] = WH_CUDA_R_32F,   [WH_FLOAT64] = WH_CUDA_R_64F,
        [WH_COMPLEX64] = WH_CUDA_C_32F, [WH_COMPLEX128] = WH_CUDA_C_64F};
    static const _Alignas(16) float floats[] = {1, 0, 0, 0};
    static const _Alignas(16) double doubles[] = {1, 0, 0, 0};
    layout a = layout_of(g->a, g->m, g->k);
    layout b = layout_of(g->b, g->k, g->n);
    if (dtype == WH_INT64 || (dtype == WH_BFLOAT16 && blas->library.gpu.architecture < AMPERE) ||
        (g->m | g->n | g->k | a.step | b.step | batch) > INT_MAX)
        return WH_ERR_UNSUPPORTED;
    char why[WH_CUDA_NOTE];
    if (!blas->sought && !wh_cublas_find(blas, why, sizeof why))
        (void)fprintf(stderr, "wherry: warning: %s: %s\n", name, why);
    if (!blas->found)
        return WH_ERR_UNSUPPORTED;
    if (!blas->ready)
        WH_TRY(start(blas, name));

    bool wide = wh_real_dtype(dtype) == WH_FLOAT64;
    const void *one = wide ? (const void *)doubles : floats;
    const void *zero = wide ? (const void *)(doubles + 2) : floats + 2;
    int type = types[dtype];
    int compute = wide ? WH_CUBLAS_COMPUTE_64F : WH_CUBLAS_COMPUTE_32F;
    int code = batch == 1
                   ? blas->api.cublasGemmEx(
                         blas->handle, b.operation, a.operation, (int)g->n, (int)g->m, (int)g->k,
                         one, matrices[2], type, (int)b.step, matrices[1], type, (int)a.step, zero,
                         matrices[0], types[result], (int)g->n, compute, WH_CUBLAS_GEMM_DEFAULT)
                   : blas->api.cublasGemmStridedBatchedEx(
                         blas->handle, b.operation, a.operation, (int)g->n, (int)g->m, (int)g->k,
                         one, matrices[2], type, (int)b.step, g->b[0], matrices[1], type,
                         (int)a.step, g->a[0], zero, matrices[0], types[result], (int)g->n,
                         g->m * g->n, (int)batch, compute, WH_CUBLAS_GEMM_DEFAULT);
    products += code == 0;
    return checked(blas, name, code, "multiply");
}

int64_t wh_cublas_products(void)
{
    return products;
}
