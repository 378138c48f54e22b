/* A double of cuBLAS's two products, on matrices that are stored by columns. */
#include "gpu.h"

#include <complex.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#ifndef MAJOR
#define MAJOR 13
#define MINOR 0
#endif

WH_CUBLAS_FUNCTIONS(PROTOTYPE)

enum { ARCH_MISMATCH = 8, NOT_SUPPORTED = 15 };

/* A handle belongs to the context that was current when it was made. */
typedef struct {
    void *context;
    int math_mode;
} blas;

static bool is_half(int type)
{
    return type == WH_CUDA_R_16F || type == WH_CUDA_R_16BF;
}

static double from_half(int type, uint16_t bits)
{
    int digits = type == WH_CUDA_R_16F ? 10 : 7;
    int bias = (1 << (14 - digits)) - 1;
    int exponent = (bits & 0x7fff) >> digits;
    int fraction = bits & ((1 << digits) - 1);
    double size = exponent > 2 * bias ? (fraction ? NAN : INFINITY)
                  : exponent          ? ldexp(fraction + (1 << digits), exponent - bias - digits)
                                      : ldexp(fraction, 1 - bias - digits);
    return bits >> 15 ? -size : size;
}

/* Rounds to the nearest, and a tie to the even one. */
static uint16_t to_half(int type, float value)
{
    int digits = type == WH_CUDA_R_16F ? 10 : 7;
    int bias = (1 << (14 - digits)) - 1;
    int infinity = (2 * bias + 1) << digits;
    int bits = isnan(value) ? infinity + 1 : infinity;
    if (isfinite(value)) {
        int exponent = value == 0 || ilogbf(value) < 1 - bias ? 1 - bias : ilogbf(value);
        bits =
            ((exponent + bias - 1) << digits) + (int)rint(ldexp(fabsf(value), digits - exponent));
        bits = bits < infinity ? bits : infinity;
    }
    return (uint16_t)(signbit(value) ? bits | 0x8000 : bits);
}

static size_t size_of(int type)
{
    if (is_half(type))
        return 2;
    REQUIRE(type == WH_CUDA_R_32F || type == WH_CUDA_R_64F || type == WH_CUDA_C_32F ||
                type == WH_CUDA_C_64F,
            "the double lacks this type");
    return type == WH_CUDA_R_32F ? 4 : type == WH_CUDA_C_64F ? 16 : 8;
}

static double complex load(int type, const void *data, int64_t i)
{
    if (is_half(type))
        return from_half(type, ((const uint16_t *)data)[i]);
    if (type == WH_CUDA_R_32F || type == WH_CUDA_R_64F)
        return type == WH_CUDA_R_32F ? ((const float *)data)[i] : ((const double *)data)[i];
    return type == WH_CUDA_C_32F ? ((const float complex *)data)[i]
                                 : ((const double complex *)data)[i];
}

static void store(int type, void *data, int64_t i, double complex value)
{
    if (is_half(type))
        ((uint16_t *)data)[i] = to_half(type, (float)creal(value));
    else if (type == WH_CUDA_R_32F)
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

int cublasGetProperty(int property, int *value)
{
    REQUIRE(property == WH_MAJOR_VERSION || property == WH_MINOR_VERSION,
            "the double lacks this property");
    *value = property == WH_MAJOR_VERSION ? MAJOR : MINOR;
    return 0;
}

const char *cublasGetStatusString(int code)
{
    return code == WH_CUBLAS_STATUS_ALLOC_FAILED ? "the double is out of memory"
                                                 : "the double refuses";
}

int cublasCreate_v2(void **handle)
{
    REQUIRE(current_context(), "a context must be current");
    int code = called(__func__);
    if (code || (MAJOR >= 13 && current_architecture() < 75))
        return code ? code : ARCH_MISMATCH;
    blas *b = *handle = malloc(sizeof *b);
    REQUIRE(b, "the host is out of memory");
    *b = (blas){current_context(), 0};
    return 0;
}

int cublasSetMathMode(void *handle, int mode)
{
    int code = called(__func__);
    if (code == 0)
        ((blas *)handle)->math_mode = mode;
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
    REQUIRE(handle && ((blas *)handle)->context == current_context(),
            "the handle must be the current context's");
    REQUIRE(m > 0 && n > 0 && k > 0 && batch > 0, "the double takes no empty product");
    REQUIRE(a_type == b_type && (a_type == type || (is_half(a_type) && type == WH_CUDA_R_32F)) &&
                algorithm == WH_CUBLAS_GEMM_DEFAULT &&
                compute == (wide ? WH_CUBLAS_COMPUTE_64F : WH_CUBLAS_COMPUTE_32F),
            "the types must agree");
    REQUIRE(batch == 1 || c_stride >= (long long)c_leading * n, "the results must not overlap");
    REQUIRE(!is_half(type) ||
                ((blas *)handle)->math_mode == WH_CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION,
            "partial sums must not be rounded to 16 bits");
    if (a_type == WH_CUDA_R_16BF && current_architecture() < 80)
        return NOT_SUPPORTED;
    int code = called("cublasGemm");
    if (is_half(a_type))
        called("cublasGemm of 16 bits");
    double complex scale = scalar(is_half(type) ? WH_CUDA_R_32F : type, alpha);
    double complex kept = scalar(is_half(type) ? WH_CUDA_R_32F : type, beta);
    for (int item = 0; item < batch && code == 0; item++) {
        matrix x = find(a_type, a, item * a_stride, a_operation, m, k, a_leading);
        matrix y = find(b_type, b, item * b_stride, b_operation, k, n, b_leading);
        matrix z = find(type, c, item * c_stride, WH_CUBLAS_OP_N, m, n, c_leading);
        for (int i = 0; i < m; i++)
            for (int j = 0; j < n; j++) {
                double complex sum = 0;
                for (int d = 0; d < k; d++)
                    sum += load(a_type, x.data, i * x.down + d * x.across) *
                           load(b_type, y.data, d * y.down + j * y.across);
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
