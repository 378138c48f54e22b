/* A double of cuBLAS's two products, on matrices that are stored by columns. */
#include "gpu.h"

#include <complex.h>
#include <stdint.h>

WH_CUBLAS_FUNCTIONS(PROTOTYPE)

static size_t size_of(int type)
{
    REQUIRE(type == WH_CUDA_R_32F || type == WH_CUDA_R_64F || type == WH_CUDA_C_32F ||
                type == WH_CUDA_C_64F,
            "the double lacks this type");
    return type == WH_CUDA_R_32F ? 4 : type == WH_CUDA_C_64F ? 16 : 8;
}

static double complex load(int type, const void *data, int64_t i)
{
    if (type == WH_CUDA_R_32F || type == WH_CUDA_R_64F)
        return type == WH_CUDA_R_32F ? ((const float *)data)[i] : ((const double *)data)[i];
    return type == WH_CUDA_C_32F ? ((const float complex *)data)[i]
                                 : ((const double complex *)data)[i];
}

static void store(int type, void *data, int64_t i, double complex value)
{
    if (type == WH_CUDA_R_32F)
        ((float *)data)[i] = (float)creal(value);
    else if (type == WH_CUDA_R_64F)
        ((double *)data)[i] = creal(value);
    else if (type == WH_CUDA_C_32F)
        ((float complex *)data)[i] = (float complex)value;
    else
        ((double complex *)data)[i] = value;
}

static double complex scalar(int type, const void *value)
{
    REQUIRE((uintptr_t)value % size_of(type) == 0, "alpha and beta must be aligned to their size");
    return load(type, value, 0);
}

/* An operand that is `rows` by `columns` after its operation. */
typedef struct {
    void *data;
    int64_t down, across;
} matrix;

static matrix find(int type, const void *first, int64_t offset, int operation, int64_t rows,
                   int64_t columns, int64_t leading)
{
    bool plain = operation == WH_CUBLAS_OP_N;
    REQUIRE(plain || operation == WH_CUBLAS_OP_T, "the double lacks this operation");
    REQUIRE(leading >= (plain ? rows : columns), "a leading dimension must hold a stored column");
    matrix m = {NULL, plain ? 1 : leading, plain ? leading : 1};
    wh_address address = (uintptr_t)first + (size_t)offset * size_of(type);
    REQUIRE(address % size_of(type) == 0, "a matrix must be aligned to its elements");
    int64_t span = (rows - 1) * m.down + (columns - 1) * m.across + 1;
    m.data = resolve("cuBLAS", address, (size_t)span * size_of(type));
    return m;
}

/* A handle belongs to the context that was current when it was made. */
int cublasCreate_v2(void **handle)
{
    REQUIRE(current_context(), "a context must be current");
    int code = called(__func__);
    if (code == 0)
        *handle = current_context();
    return code;
}

int cublasGemmStridedBatchedEx(void *handle, int a_operation, int b_operation, int m, int n, int k,
                               const void *alpha, const void *a, int a_type, int a_leading,
                               long long a_stride, const void *b, int b_type, int b_leading,
                               long long b_stride, const void *beta, void *c, int type,
                               int c_leading, long long c_stride, int batch, int compute,
                               int algorithm)
{
    bool wide = type == WH_CUDA_R_64F || type == WH_CUDA_C_64F;
    REQUIRE(handle && handle == current_context(), "the handle must be the current context's");
    REQUIRE(m > 0 && n > 0 && k > 0 && batch > 0, "the double takes no empty product");
    REQUIRE(a_type == type && b_type == type && algorithm == WH_CUBLAS_GEMM_DEFAULT &&
                compute == (wide ? WH_CUBLAS_COMPUTE_64F : WH_CUBLAS_COMPUTE_32F),
            "the types must agree");
    REQUIRE(batch == 1 || c_stride >= (long long)c_leading * n, "the results must not overlap");
    int code = called("cublasGemm");
    double complex scale = scalar(type, alpha);
    double complex kept = scalar(type, beta);
    for (int item = 0; item < batch && code == 0; item++) {
        matrix x = find(type, a, item * a_stride, a_operation, m, k, a_leading);
        matrix y = find(type, b, item * b_stride, b_operation, k, n, b_leading);
        matrix z = find(type, c, item * c_stride, WH_CUBLAS_OP_N, m, n, c_leading);
        for (int i = 0; i < m; i++)
            for (int j = 0; j < n; j++) {
                double complex sum = 0;
                for (int d = 0; d < k; d++)
                    sum += load(type, x.data, i * x.down + d * x.across) *
                           load(type, y.data, d * y.down + j * y.across);
                int64_t at = i + j * z.across;
                store(type, z.data, at,
                      scale * sum + (kept != 0 ? kept * load(type, z.data, at) : 0));
            }
    }
    return code;
}

int cublasGemmEx(void *handle, int a_operation, int b_operation, int m, int n, int k,
                 const void *alpha, const void *a, int a_type, int a_leading, const void *b,
                 int b_type, int b_leading, const void *beta, void *c, int type, int c_leading,
                 int compute, int algorithm)
{
    return cublasGemmStridedBatchedEx(handle, a_operation, b_operation, m, n, k, alpha, a, a_type,
                                      a_leading, 0, b, b_type, b_leading, 0, beta, c, type,
                                      c_leading, 0, 1, compute, algorithm);
}
