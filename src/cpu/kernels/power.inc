/* A softmax's exponential; follows lanes.inc. */
#include <math.h>

/* exp(x) for x <= 0, as 2^n exp(r) with |r| <= log(2) / 2. The power is built 2^64 too large, so
 * that a subnormal result is rounded once. Unlike glibc's, it is as quick for a masked score. */
static inline VEC FN(power)(VEC x)
{
    typedef __typeof__(_Generic((T)0, float : (uint32_t)0, default : (uint64_t)0)) word;
    typedef word words __attribute__((vector_size(VECTOR_BYTES)));
    const bool single = sizeof(T) == sizeof(float);
    const T rounder = (T)(single ? 0x1.8p23 + 127 + 64 : 0x1.8p52 + 1023 + 64);
    const VEC rounded = x * (T)M_LOG2E + rounder, n = rounded - rounder;
    const VEC r = x - n * (T)0x1.62e4p-1 - n * (T)1.4286068203094172321e-6;
    static const double inverse_factorials[] = {1,
                                                1,
                                                1.0 / 2,
                                                1.0 / 6,
                                                1.0 / 24,
                                                1.0 / 120,
                                                1.0 / 720,
                                                1.0 / 5040,
                                                1.0 / 40320,
                                                1.0 / 362880,
                                                1.0 / 3628800,
                                                1.0 / 39916800,
                                                1.0 / 479001600,
                                                1.0 / 6227020800};
    const int degree = single ? 7 : 13;
    VEC sum = (VEC){0} + (T)inverse_factorials[degree];
#pragma GCC unroll 13
    for (int k = degree - 1; k >= 0; k--)
        sum = sum * r + (T)inverse_factorials[k];
    sum *= (VEC)((words)rounded << (single ? 23 : 52));
    return FN(choose)(x < (T)(single ? -104 : -746), (VEC){0}, sum) * (T)0x1p-64;
}
