/* Work across the lanes of a vector; follows vector.inc. */
#undef MASK
#define MASK FN(mask)

typedef __typeof__((VEC){0} == (VEC){0}) MASK;

WH_INLINE VEC FN(choose)(MASK which, VEC a, VEC b)
{
    return (VEC)((which & (MASK)a) | (~which & (MASK)b));
}

/* True in the first `count` lanes, for any count from -LANES to 2 * LANES. */
WH_INLINE MASK FN(first_lanes)(int64_t count)
{
    enum { WORDS = 2 * VECTOR_BYTES / 4 };
    __extension__ static const int32_t window[2 * WORDS] = {[0 ... WORDS - 1] = -1};
    MASK mask;
    memcpy(&mask, (const T *)window + 2 * LANES - count, sizeof mask);
    return mask;
}

WH_INLINE T FN(total)(VEC v)
{
    typedef T quarter __attribute__((vector_size(16)));
    quarter parts[VECTOR_BYTES / 16];
    memcpy(parts, &v, sizeof v);
    quarter sum = parts[0];
#pragma GCC unroll 4
    for (int i = 1; i < VECTOR_BYTES / 16; i++)
        sum += parts[i];
    const int last = 16 / sizeof(T) - 1;
    return last == 1 ? sum[0] + sum[1] : (sum[0] + sum[last - 1]) + (sum[1] + sum[last]);
}

/* The sum of `n` elements. Two vectors past their end must be readable. */
WH_INLINE T FN(padded_sum)(const T *x, int64_t n)
{
    VEC low = {0};
    VEC high = {0};
    for (; n > 2 * LANES; n -= 2 * LANES, x += 2 * LANES) {
        low += FN(load)(x);
        high += FN(load)(x + LANES);
    }
    low += (VEC)((MASK)FN(load)(x) & FN(first_lanes)(n));
    high += (VEC)((MASK)FN(load)(x + LANES) & FN(first_lanes)(n - LANES));
    return FN(total)(low + high);
}

WH_INLINE T FN(largest_lane)(VEC v)
{
    typedef T quarter __attribute__((vector_size(16)));
    quarter parts[VECTOR_BYTES / 16];
    memcpy(parts, &v, sizeof v);
    quarter best = parts[0];
#pragma GCC unroll 4
    for (int i = 1; i < VECTOR_BYTES / 16; i++) {
        __typeof__(best > best) wins = parts[i] > best;
        best = (quarter)((wins & (__typeof__(wins))parts[i]) | (~wins & (__typeof__(wins))best));
    }
    const int last = 16 / sizeof(T) - 1;
    const T low = best[0] > best[1] ? best[0] : best[1];
    const T high = best[last - 1] > best[last] ? best[last - 1] : best[last];
    return low > high ? low : high;
}

/* Halves two vectors into one. Each is made of groups of 2 * `half` lanes, whose halves are added;
 * the sums from `x` fill the first half of the result. */
WH_INLINE VEC FN(fold)(VEC x, VEC y, const int half)
{
    MASK from = (MASK)(VEC){0};
#pragma GCC unroll 16
    for (int lane = 0; lane < LANES; lane++)
        from[lane] = lane / half * 2 * half + lane % half;
#ifdef __clang__
    VEC sums = {0};
#pragma GCC unroll 16
    for (int lane = 0; lane < LANES; lane++) {
        const VEC v = lane < LANES / 2 ? x : y;
        sums[lane] = v[from[lane] % LANES] + v[from[lane] % LANES + half];
    }
    return sums;
#else
    return __builtin_shuffle(x, y, from) + __builtin_shuffle(x, y, from + half);
#endif
}
