#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

/* Lanes of all ones or of zeros, as comparisons give. */
typedef __typeof__((VEC){0} < (VEC){0}) FN(mask);

WH_INLINE VEC FN(choose)(FN(mask) mask, VEC yes, VEC no)
{
    return (VEC)(((FN(mask))yes & mask) | ((FN(mask))no & ~mask));
}

WH_INLINE VEC FN(combine)(VEC a, VEC b, const wh_combiner how)
{
    return how == WH_SUM ? a + b : FN(choose)((how == WH_MAX ? b > a : b < a) | (b != b), b, a);
}

/* Combines values [at, end), of which there are at most WH_SHORT_SUM. */
WH_INLINE T FN(piece)(const plan *p, int64_t at, int64_t end, const wh_combiner how)
{
    const T *in = p->in;
    VEC numbers;
    for (int i = 0; i < LANES; i++)
        numbers[i] = (T)i;
    const VEC neutral = (VEC){0} + (T)(how == WH_SUM ? 0 : how == WH_MAX ? -INFINITY : INFINITY);
    VEC total = neutral;
    for (T left = (T)(end - at); at < end; at += 2 * LANES)
        for (int64_t i = at; i < at + 2 * LANES; i += LANES, left -= (T)LANES) {
            VEC v = i + LANES <= p->count ? FN(load)(in + i)
                    : i < p->count        ? FN(load_part)(in + i, p->count - i)
                                          : neutral;
            total = FN(combine)(total, FN(choose)(numbers < left, v, neutral), how);
        }
#pragma GCC unroll 4
    for (int half = LANES / 2; half > 0; half /= 2) {
        VEC other;
        for (int i = 0; i < LANES; i++)
            other[i] = total[i ^ half];
        total = FN(combine)(total, other, how);
    }
    return total[0];
}

WH_INLINE void FN(runs_by)(const plan *p, int64_t begin, int64_t end, const wh_combiner how)
{
    for (int64_t run = begin, at = start_of(p, run); run < end; run++) {
        int64_t stop = start_of(p, run + 1);
        double total = FN(piece)(p, at, wh_min64(at + WH_SHORT_SUM, stop), how);
        while ((at += WH_SHORT_SUM) < stop) {
            double next = FN(piece)(p, at, wh_min64(at + WH_SHORT_SUM, stop), how);
            if (how == WH_SUM)
                total += next;
            else if (isnan(next) || (how == WH_MAX ? next > total : next < total))
                total = next;
        }
        ((T *)p->out)[run] = (T)total;
        at = stop;
    }
}

static void FN(runs)(void *args, int64_t begin, int64_t end)
{
    const plan p = *(const plan *)args;
    if (p.how == WH_SUM)
        FN(runs_by)(&p, begin, end, WH_SUM);
    else if (p.how == WH_MAX)
        FN(runs_by)(&p, begin, end, WH_MAX);
    else
        FN(runs_by)(&p, begin, end, WH_MIN);
}
#endif
