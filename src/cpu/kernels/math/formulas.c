#include "cpu/cpu.h"
#include "cpu/kernels/math/polynomial.h"
#include "tensor/scalars.h"

#include <complex.h>
#include <math.h>

/* An output block is either the same memory as an operand or disjoint from it. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif

static double complex complex_power(double complex base, double complex exponent)
{
    return exponent == 0 ? 1 : cpow(base, exponent);
}

/* C has no complex expm1 or log1p. These keep their precision near zero. */
static double complex complex_expm1(double complex z)
{
    if (!(cabs(z) < 1))
        return cexp(z) - 1;
    double half = sin(cimag(z) / 2);
    return expm1(creal(z)) * cos(cimag(z)) - 2 * half * half + I * (exp(creal(z)) * sin(cimag(z)));
}

static double complex complex_log1p(double complex z)
{
    double x = creal(z);
    double y = cimag(z);
    return cabs(z) < 0.5 ? log1p(x * (2 + x) + y * y) / 2 + I * atan2(y, 1 + x) : clog(1 + z);
}

#define cexpm1 complex_expm1
#define cexpm1f complex_expm1
#define clog1p complex_log1p
#define clog1pf complex_log1p

WH_INLINE float from_bits(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

WH_INLINE uint32_t bits_of(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

/* GELU's erfc, which is slow in glibc: exp(-z^2) t P(t), with t = 2 / (2 + z) and a fitted P. The
 * square is split so that its larger part is exact, and the power of 2 may be subnormal. */
static bool float_erfc(void *out, const void *x, const void *y, const void *z, int64_t count)
{
    static const float terms[] = {0.510791356F,   0.687160946F,  0.558943333F,  0.145742166F,
                                  -0.172033686F,  -0.102932253F, 0.0975040656F, 0.0462015019F,
                                  -0.0682030127F, 0.0129315482F};
    static const float powers[] = {1,        1,         1 / 2.F,   1 / 6.F,
                                   1 / 24.F, 1 / 120.F, 1 / 720.F, 1 / 5040.F};
    const float rounder = 0x1.8p23F;
    (void)y, (void)z;
    INDEPENDENT for (int64_t i = 0; i < count; i++)
    {
        float a = ((const float *)x)[i];
        float size = fabsf(a) > 10.2F ? 10.2F : fabsf(a);
        float high = from_bits(bits_of(size) & 0xfffff000);
        float low = (size - high) * (size + high);
        float shifted = rounder - size * size * (float)M_LOG2E;
        float n = shifted - rounder;
        float rest = (-high * high - n * 0.693359375F) + (n * 2.12194440e-4F - low);
        float t = 2 / (2 + size);
        float tail = t * polynomial(t - 0.5F, terms, WH_COUNT(terms)) *
                     polynomial(rest, powers, WH_COUNT(powers));
        tail =
            tail * from_bits((bits_of(shifted) + 127 + 64) << 23) * (size < 10.2F ? 0x1p-64F : 0);
        ((float *)out)[i] = a < 0 ? 2 - tail : tail;
    }
    return false;
}

#define TEMPLATE "cpu/kernels/math/formulas.inc"
#include "cpu/kernels/each_dtype.inc"

void K(load_vector_math)(void)
{
    load_vectors_f32();
    load_vectors_f64();
    table_f32[WH_F_erfc] = float_erfc;
}

wh_block_formula *K(formula)(wh_formula formula, wh_dtype compute)
{
    static wh_block_formula **const tables[WH_DTYPE_COUNT] = BY_DTYPE(table);
    return tables[compute][formula];
}

wh_block_formula *K(power_by_number)(wh_dtype compute)
{
    return compute == WH_FLOAT32   ? power_by_number_f32
           : compute == WH_FLOAT64 ? power_by_number_f64
                                   : K(formula)(WH_F_pow, compute);
}
