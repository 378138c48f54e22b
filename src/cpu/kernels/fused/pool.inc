#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

typedef __typeof__(_Generic((T)0, float
                            : (int32_t)0, default
                            : (int64_t)0)) FN(integers) __attribute__((vector_size(VECTOR_BYTES)));

/* An element of each of `count` planes. */
WH_INLINE VEC FN(across)(const T *from, int64_t step, const int64_t count)
{
    VEC v = {0};
#pragma GCC unroll 16
    for (int64_t i = 0; i < count; i++)
        v[i] = from[i * step];
    return v;
}

/* The sum of a run in each plane. A long run is added along itself first. */
WH_INLINE VEC FN(sum_run)(const T *from, int64_t length, int64_t step, const int64_t count)
{
    VEC sums = {0};
    int64_t at = 0;
    if (length >= 2 * LANES) {
        VEC along[LANES] = {0};
        for (; at + LANES <= length; at += LANES)
#pragma GCC unroll 16
            for (int64_t i = 0; i < count; i++)
                along[i] += FN(load)(from + i * step + at);
#pragma GCC unroll 16
        for (int64_t lane = 0; lane < LANES; lane++)
            sums += FN(across)((const T *)along + lane, LANES, count);
    }
    for (; at < length; at++)
        sums += FN(across)(from + at, step, count);
    return sums;
}

WH_INLINE void FN(mean)(const wh_windows *w, const runs *r, const T *image, T *out,
                        const int64_t count)
{
    VEC means = {0};
    if (w->taps <= WH_SHORT_SUM) {
        EACH_RUN(at, r)
        {
            means += FN(sum_run)(image + at, r->length, w->elements, count);
        }
        means /= (T)r->divisor;
    } else {
        double totals[LANES] = {0};
        EACH_RUN(at, r)
        {
            for (int64_t done = 0; done < r->length; done += WH_SHORT_SUM) {
                VEC sums = FN(sum_run)(image + at + done, wh_min64(r->length - done, WH_SHORT_SUM),
                                       w->elements, count);
                for (int64_t i = 0; i < count; i++)
                    totals[i] += sums[i];
            }
        }
        for (int64_t i = 0; i < count; i++)
            means[i] = (T)(totals[i] / r->divisor);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < count; i++)
        out[i * w->windows] = means[i];
}

WH_INLINE void FN(spread)(const wh_windows *w, const runs *r, T *image, const T *g,
                          const int64_t count)
{
    VEC shares = FN(across)(g, w->windows, count) / (T)r->divisor;
    int64_t step = w->elements;
    int64_t whole = r->length / LANES * LANES;
    EACH_RUN(at, r)
    {
        for (int64_t i = 0; whole && i < count; i++)
            for (int64_t j = at; j < at + whole; j += LANES)
                *(UNALIGNED *)(image + i * step + j) += shares[i];
        for (int64_t j = at + whole; j < at + r->length; j++)
#pragma GCC unroll 16
            for (int64_t i = 0; i < count; i++)
                image[i * step + j] += shares[i];
    }
}

/* The first maximum wins, and so does the first NaN. */
WH_INLINE void FN(maximum)(const wh_windows *w, const runs *r, const T *image, T *out,
                           int32_t *mask, const int64_t count)
{
    T largest = sizeof(T) == sizeof(float) ? FLT_MAX : (T)DBL_MAX;
    VEC best = (VEC){0} - (r->start < 0 ? largest : (T)INFINITY);
    FN(integers) where = (FN(integers)){0} + (int32_t)r->start;
    EACH_RUN(at, r)
    {
        for (int64_t j = at; j < at + r->length; j++) {
            VEC v = FN(across)(image + j, w->elements, count);
            FN(integers) wins = ~(v <= best) & (best >= (T)-INFINITY);
            best = (VEC)((wins & (FN(integers))v) | (~wins & (FN(integers))best));
            where = (wins & (int32_t)j) | (~wins & where);
        }
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < count; i++) {
        out[i * w->windows] = best[i];
        mask[i * w->windows] = (int32_t)where[i];
    }
}

WH_INLINE void FN(pool_window)(const plan *p, const runs *r, int64_t plane, int64_t window,
                               const int64_t count)
{
    T *image = (T *)p->images + plane * p->w.elements;
    int64_t at = plane * p->w.windows + window;
    if (p->variant == MEAN)
        FN(mean)(&p->w, r, image, (T *)p->grid + at, count);
    else if (p->variant == SPREAD)
        FN(spread)(&p->w, r, image, (T *)p->grid + at, count);
    else
        FN(maximum)(&p->w, r, image, (T *)p->grid + at, p->mask + at, count);
}

/* Work items are planes. Small ones are taken several vectors at a time, to share the geometry. */
static void FN(pool)(void *args, int64_t begin, int64_t end)
{
    const plan p = *(const plan *)args;
    int64_t step = p.w.elements < 256 ? PLANES_AT_ONCE : LANES;
    for (int64_t first = begin; first < end; first += step) {
        int64_t stop = wh_min64(first + step, end);
        if (p.variant == SPREAD)
            memset((T *)p.images + first * p.w.elements, 0,
                   (size_t)((stop - first) * p.w.elements) * sizeof(T));
        int64_t place[3] = {0};
        for (int64_t j = 0; j < p.w.windows; j++, wh_next_window(&p.w, place)) {
            runs r = runs_of(&p.w, place);
            int64_t plane = first;
            for (; plane + LANES <= stop; plane += LANES)
                FN(pool_window)(&p, &r, plane, j, LANES);
            for (; plane < stop; plane++)
                FN(pool_window)(&p, &r, plane, j, 1);
        }
    }
}
#endif
