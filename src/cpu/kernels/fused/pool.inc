#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

typedef __typeof__(_Generic((T)0, float
                            : (int32_t)0, default
                            : (int64_t)0)) FN(integers) __attribute__((vector_size(VECTOR_BYTES)));
typedef double FN(doubles) __attribute__((vector_size(LANES * sizeof(double))));

/* An element of each of `count` planes. */
WH_INLINE VEC FN(across)(const T *from, int64_t step, const int64_t count)
{
    VEC v = {0};
#pragma GCC unroll 16
    for (int64_t i = 0; i < count; i++)
        v[i] = from[i * step];
    return v;
}

WH_INLINE void FN(mean)(const wh_windows *w, const wh_box *box, const T *image, T *out,
                        const int64_t count)
{
    FN(doubles) sums = {0};
    EACH_ELEMENT(at, box, w)
    sums += __builtin_convertvector(FN(across)(image + at, w->elements, count), FN(doubles));
    VEC means = __builtin_convertvector(sums, VEC) / (T)box->divisor;
#pragma GCC unroll 16
    for (int64_t i = 0; i < count; i++)
        out[i * w->windows] = means[i];
}

WH_INLINE void FN(spread)(const wh_windows *w, const wh_box *box, T *image, const T *g,
                          const int64_t count)
{
    VEC shares = FN(across)(g, w->windows, count) / (T)box->divisor;
    int64_t step = w->elements;
    EACH_ELEMENT(at, box, w)
#pragma GCC unroll 16
    for (int64_t i = 0; i < count; i++)
        image[i * step + at] += shares[i];
}

/* The first maximum wins, and so does the first NaN. */
WH_INLINE void FN(maximum)(const wh_windows *w, const wh_box *box, const T *image, T *out,
                           int32_t *mask, const int64_t count)
{
    bool empty = box->first[0] == box->end[0] || box->first[1] == box->end[1] ||
                 box->first[2] == box->end[2];
    VEC best = (VEC){0} - (T)(!empty ? INFINITY : sizeof(T) == sizeof(float) ? FLT_MAX : DBL_MAX);
    FN(integers) where = {0};
    where += empty ? -1
                   : (int32_t)((box->first[0] * w->axis[1].in + box->first[1]) * w->axis[2].in +
                               box->first[2]);
    EACH_ELEMENT(at, box, w)
    {
        VEC v = FN(across)(image + at, w->elements, count);
        FN(integers) wins = ~(v <= best) & (best >= (T)-INFINITY);
        best = (VEC)((wins & (FN(integers))v) | (~wins & (FN(integers))best));
        where = (wins & (int32_t)at) | (~wins & where);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < count; i++) {
        out[i * w->windows] = best[i];
        mask[i * w->windows] = (int32_t)where[i];
    }
}

WH_INLINE void FN(pool_window)(const plan *p, const wh_box *box, int64_t plane, int64_t window,
                               const int64_t count)
{
    T *image = (T *)p->images + plane * p->w.elements;
    int64_t at = plane * p->w.windows + window;
    if (p->variant == MEAN)
        FN(mean)(&p->w, box, image, (T *)p->grid + at, count);
    else if (p->variant == SPREAD)
        FN(spread)(&p->w, box, image, (T *)p->grid + at, count);
    else
        FN(maximum)(&p->w, box, image, (T *)p->grid + at, p->mask + at, count);
}

/* Work items are planes. Small ones are taken several vectors at a time, to share the boxes. */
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
            wh_box box = wh_box_of(&p.w, place);
            int64_t plane = first;
            for (; plane + LANES <= stop; plane += LANES)
                FN(pool_window)(&p, &box, plane, j, LANES);
            for (; plane < stop; plane++)
                FN(pool_window)(&p, &box, plane, j, 1);
        }
    }
}
#endif
