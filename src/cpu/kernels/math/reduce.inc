/* Reductions of `n` rows of `width` elements, `step` apart, to one row. */
static void FN(sum)(const void *from, int64_t n, int64_t width, int64_t step, void *to)
{
    const T *in = from;
    T *out = to;
    if (step == 1) {

        ACC total = 0;
        int64_t k = 0;
        if (n >= WAYS) {
            ACC partial[WAYS] = {0};
            for (; k + WAYS <= n; k += WAYS)
                for (int way = 0; way < WAYS; way++)
                    partial[way] += (ACC)in[k + way];
            for (int way = 0; way < WAYS; way++)
                total += partial[way];
        }
        for (; k < n; k++)
            total += (ACC)in[k];
        *out = (T)total;
        return;
    }
    ACC totals[COLUMNS];
    for (int64_t i = 0; i < width; i++)
        totals[i] = 0;
    for (int64_t k = 0; k < n; k++)
        for (int64_t i = 0; i < width; i++)
            totals[i] += (ACC)in[k * step + i];
    for (int64_t i = 0; i < width; i++)
        out[i] = (T)totals[i];
}

/* Sums whole rows of fewer than WAYS elements. */
static void FN(short_sums)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    const int64_t n = p->n;
    const T *restrict in = (const T *)p->in + begin * n;
    for (int64_t row = begin; row < end; row++, in += n) {
        ACC total = 0;
        for (int k = 0; k < WAYS - 1 && k < n; k++)
            total += (ACC)in[k];
        ((T *)p->out)[row] = (T)total;
    }
}

#ifdef IS_COMPLEX
static reducer *const FN(table)[] = {FN(sum)};
#else
WH_INLINE T FN(better)(T best, T value, const bool largest)
{
    return (largest ? value > best : value < best) | IS_NAN(value) ? value : best;
}

WH_INLINE void FN(extreme)(const T *restrict in, int64_t n, int64_t width, int64_t step,
                           T *restrict out, const bool largest)
{
    if (step == 1) {
        T best = in[0];
        bool nan = false;
        int64_t k = 0;
        if (n >= 2 * (int64_t)WAYS) {
            T ways[WAYS];
            memcpy(ways, in, sizeof ways);
            for (k = WAYS; k + WAYS <= n; k += WAYS)
#pragma GCC unroll 1
                for (int way = 0; way < WAYS; way++)
                    ways[way] = FN(better)(ways[way], in[k + way], largest);
            for (int way = 0; way < WAYS; way++)
                best = FN(better)(best, ways[way], largest);
        }
        for (; k < n; k++) {
            best = (largest ? in[k] > best : in[k] < best) ? in[k] : best;
            nan |= IS_NAN(in[k]);
        }
        for (k = 0; nan && k < n; k++)
            best = FN(better)(best, in[k], largest);
        *out = best;
        return;
    }
    memcpy(out, in, (size_t)width * sizeof(T));
    for (int64_t k = 1; k < n; k++)
        for (int64_t i = 0; i < width; i++)
            out[i] = FN(better)(out[i], in[k * step + i], largest);
}

WH_INLINE void FN(position)(const T *in, int64_t n, int64_t width, int64_t step, int64_t *out,
                            const bool largest)
{
    for (int64_t i = 0; i < width; i++) {
        T best = in[i];
        out[i] = 0;
        for (int64_t k = 1; k < n && !IS_NAN(best); k++) {
            T value = in[k * step + i];
            if (!(largest ? value <= best : value >= best)) {
                best = value;
                out[i] = k;
            }
        }
    }
}

#define REDUCER(name, function, largest)                                                           \
    static void FN(name)(const void *from, int64_t n, int64_t width, int64_t step, void *to)       \
    {                                                                                              \
        FN(function)(from, n, width, step, to, largest);                                           \
    }
REDUCER(max, extreme, true)
REDUCER(min, extreme, false)
REDUCER(argmax, position, true)
REDUCER(argmin, position, false)

static reducer *const FN(table)[] = {[WH_SUM] = FN(sum),
                                     [WH_MAX] = FN(max),
                                     [WH_MIN] = FN(min),
                                     [WH_ARGMAX] = FN(argmax),
                                     [WH_ARGMIN] = FN(argmin)};
#endif
