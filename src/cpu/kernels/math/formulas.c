#include "cpu/cpu.h"
#include "cpu/kernels/math/exponential.h"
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

/* The tail takes the same routine, so a value's position does not change its result. */
WH_INLINE bool in_groups(void (*routine)(vector_bits *), float *out, const float *x, int64_t count)
{
    const int64_t lanes = VECTOR_BYTES / sizeof(float);
    vector_bits v[GROUP];
    for (; count >= GROUP * lanes; count -= GROUP * lanes) {
        IN_GROUP v[g] = load_bits(x + g * lanes);
        routine(v);
        IN_GROUP *(unaligned_bits *)(out + g * lanes) = v[g];
        x += GROUP * lanes;
        out += GROUP * lanes;
    }
    for (; count > 0; count -= lanes, x += lanes, out += lanes) {
        IN_GROUP v[g] = load_part_bits(x, wh_min64(count, lanes));
        routine(v);
        if (count < lanes) {
            store_part_bits(out, v[0], count);
            break;
        }
        *(unaligned_bits *)out = v[0];
    }
    return false;
}

static bool float_exp(void *out, const void *x, const void *y, const void *z, int64_t count)
{
    (void)y, (void)z;
    return in_groups(group_exp, out, x, count);
}

static bool float_erfc(void *out, const void *x, const void *y, const void *z, int64_t count)
{
    (void)y, (void)z;
    return in_groups(group_erfc, out, x, count);
}

#define TEMPLATE "cpu/kernels/math/formulas.inc"
#include "cpu/kernels/each_dtype.inc"

void K(load_vector_math)(void)
{
    load_vectors_f32();
    load_vectors_f64();
    table_f32[WH_F_exp] = float_exp;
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
