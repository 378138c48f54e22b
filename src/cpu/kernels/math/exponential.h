/* exp and erfc of float32, in place on a group of vectors. Each step is taken for the whole group,
 * so that several are in flight. Unlike glibc's, they are as quick for any argument. */
#ifndef WH_CPU_EXPONENTIAL_H
#define WH_CPU_EXPONENTIAL_H

#include "cpu/kernels/plane.h"

#include <math.h>

enum { GROUP = VECTOR_BYTES == 64 ? 4 : 2 };

typedef int32_t lane_mask __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t lane_words __attribute__((vector_size(VECTOR_BYTES)));

#define IN_GROUP _Pragma("GCC unroll 4") for (int g = 0; g < GROUP; g++)
#define SPLAT(number) ((number) - (vector_bits){0})

/* Adding this rounds to a whole number, which the last bits of the sum hold. */
#define ROUNDER 0x1.8p23F

WH_INLINE vector_bits blend(lane_mask which, vector_bits a, vector_bits b)
{
    return (vector_bits)((which & (lane_mask)a) | (~which & (lane_mask)b));
}

/* `a < b ? a : b` and `a > b ? a : b`. */
#ifdef __AVX512F__
#define SMALLER(a, b) _mm512_min_ps(a, b)
#define LARGER(a, b) _mm512_max_ps(a, b)
#elif defined(__AVX2__) && WH_VECTOR_BYTES == 32
#define SMALLER(a, b) _mm256_min_ps(a, b)
#define LARGER(a, b) _mm256_max_ps(a, b)
#else
#define SMALLER(a, b) blend((a) < (b), a, b)
#define LARGER(a, b) blend((a) > (b), a, b)
#endif

WH_INLINE vector_bits magnitude(vector_bits x)
{
    return (vector_bits)((lane_mask)x & INT32_MAX);
}

/* x 2^n, rounded once, for `rounded` = n + ROUNDER and |n| < 200. */
WH_INLINE vector_bits times_power(vector_bits x, vector_bits rounded)
{
#ifdef __AVX512F__
    return _mm512_scalef_ps(x, rounded - ROUNDER);
#else
    const lane_words n = (lane_words)rounded;
    return x * (vector_bits)(((n >> 1) + 127) << 23) * (vector_bits)((n - (n >> 1) + 127) << 23);
#endif
}

/* Keeps the compiler from putting each vector's steps back together. */
WH_INLINE vector_bits in_turn(vector_bits x)
{
#if defined(__AVX512F__) || (defined(__AVX2__) && WH_VECTOR_BYTES == 32)
    __asm__ volatile("" : "+v"(x));
#endif
    return x;
}

WH_INLINE void group_polynomial(vector_bits *sum, const vector_bits *x, const float *terms,
                                const int count)
{
    IN_GROUP sum[g] = SPLAT(terms[count - 1]);
#pragma GCC unroll 16
    for (int i = count - 2; i >= 0; i--)
        IN_GROUP sum[g] = in_turn(sum[g] * x[g] + terms[i]);
}

/* A fitted polynomial, for |x| <= log(2) / 2. */
WH_INLINE void small_exp(vector_bits *y, const vector_bits *x)
{
    static const float terms[] = {
        1, 1, 0.49999994F, 0.166665196F, 0.0416683927F, 0.00836878084F, 0.00138144649F};
    group_polynomial(y, x, terms, WH_COUNT(terms));
}

/* What underflows is set aside first, since some processors are slow to get there. */
WH_INLINE void group_exp(vector_bits *x)
{
    lane_mask vanishes[GROUP];
    vector_bits rounded[GROUP];
    vector_bits rest[GROUP];
    IN_GROUP vanishes[g] = x[g] < -104;
    IN_GROUP x[g] = blend(vanishes[g], SPLAT(0.F), SMALLER(SPLAT(89.F), x[g]));
    IN_GROUP rounded[g] = x[g] * (float)M_LOG2E + ROUNDER;
    IN_GROUP rest[g] = x[g] - (rounded[g] - ROUNDER) * 0.693359375F;
    IN_GROUP rest[g] += (rounded[g] - ROUNDER) * 2.12194440e-4F;
    small_exp(x, rest);
    IN_GROUP x[g] = blend(vanishes[g], SPLAT(0.F), times_power(x[g], rounded[g]));
}

/* exp(-z^2) t P(t), with t = 2 / (2 + z) and a fitted P. The square is split so that its larger
 * part is exact. */
WH_INLINE void group_erfc(vector_bits *x)
{
    static const float terms[] = {0.510791356F,   0.687160946F,  0.558943333F,  0.145742166F,
                                  -0.172033686F,  -0.102932253F, 0.0975040656F, 0.0462015019F,
                                  -0.0682030127F, 0.0129315482F};
    vector_bits t[GROUP];
    vector_bits rounded[GROUP];
    vector_bits rest[GROUP];
    vector_bits tail[GROUP];
    vector_bits factor[GROUP];
    IN_GROUP
    {
        const vector_bits z = blend(magnitude(x[g]) > 10.2F, SPLAT(0.F), magnitude(x[g]));
        const vector_bits high = (vector_bits)((lane_words)z & 0xfffff000);
        t[g] = 2 / (2 + z);
        rounded[g] = ROUNDER - z * z * (float)M_LOG2E;
        rest[g] = -high * high - (rounded[g] - ROUNDER) * 0.693359375F;
        rest[g] += (rounded[g] - ROUNDER) * 2.12194440e-4F - (z - high) * (z + high);
    }
    small_exp(tail, rest);
    IN_GROUP tail[g] *= t[g];
    IN_GROUP t[g] -= 0.5F;
    group_polynomial(factor, t, terms, WH_COUNT(terms));
    IN_GROUP
    {
        const vector_bits y = blend(magnitude(x[g]) > 10.2F, SPLAT(0.F),
                                    times_power(tail[g] * factor[g], rounded[g]));
        x[g] = blend(x[g] < 0, 2 - y, y);
    }
}

#endif
