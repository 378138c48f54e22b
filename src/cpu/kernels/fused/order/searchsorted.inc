#ifndef IS_COMPLEX
/* NaN goes after everything. */
WH_INLINE void FN(search_some)(const plan *p, const T *sorted, int64_t first, const int count,
                               const bool right)
{
    const T *values = (const T *)p->values + first;
    int64_t at[TOGETHER] = {0};
    for (int64_t left = p->n; left > 0;) {
        int64_t step = wh_max64(left / 2, 1);
        const T *probes = sorted + step - 1;
#pragma GCC unroll 8
        for (int i = 0; i < count; i++)
            at[i] +=
                step & -(int64_t)(right ? probes[at[i]] <= values[i] : probes[at[i]] < values[i]);
        left -= step;
    }
#pragma GCC unroll 8
    for (int i = 0; i < count; i++)
        p->out[first + i] = IS_NAN(values[i]) ? p->n : at[i];
}

static void FN(search)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    for (int64_t line = begin / p->each; begin < end; line++) {
        const T *sorted = (const T *)p->sorted + line * p->n;
        const int64_t stop = wh_min64(end, (line + 1) * p->each);
        for (; begin + TOGETHER <= stop; begin += TOGETHER)
            if (p->right)
                FN(search_some)(p, sorted, begin, TOGETHER, true);
            else
                FN(search_some)(p, sorted, begin, TOGETHER, false);
        for (; begin < stop; begin++)
            FN(search_some)(p, sorted, begin, 1, p->right);
    }
}
#endif
