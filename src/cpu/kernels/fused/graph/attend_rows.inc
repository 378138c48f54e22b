/* The steps of attention that read whole rows: a number for each edge and head from two rows, and a
 * row from such numbers. An edge's result does not depend on its place in a piece. */

/* Lane i is the sum of the lanes of vector i. */
WH_INLINE VEC FN(totals)(const T *vectors)
{
    VEC v[LANES];
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++)
        v[i] = FN(load)(vectors + i * LANES);
#pragma GCC unroll 4
    for (int half = LANES / 2; half > 0; half /= 2)
#pragma GCC unroll 8
        for (int64_t i = 0; i < half; i++)
            v[i] = FN(fold)(v[2 * i], v[2 * i + 1], half);
    return v[0];
}

WH_INLINE VEC FN(term)(const T *x, const T *y, const T *weight, T slope, int64_t lanes,
                       const bool whole, const bool leaky)
{
    const VEC a = whole ? FN(load)(x) : FN(load_part)(x, lanes);
    const VEC b = whole ? FN(load)(y) : FN(load_part)(y, lanes);
    if (!leaky)
        return a * b;
    return FN(sloped)(a + b, a + b, slope) *
           (whole ? FN(load)(weight) : FN(load_part)(weight, lanes));
}

/* A head is `vectors` whole vectors wide, or with 0 any width. */
WH_INLINE void FN(dots_of)(const FN(work) * w, const layout *l, T *out, FN(rows) a, FN(rows) b,
                           int64_t count, const int vectors, const bool leaky)
{
    const int64_t heads = w->p->heads, step = l->step, stride = w->stride;
    const int64_t width = vectors ? vectors * LANES : l->width;
    const FN(rows) far = a.far ? a : b;
    const T slope = (T)w->p->slope;
    const T *weights = leaky ? w->p->weight : a.base;
    T *restrict partial = w->partial;
    for (int64_t first = 0; first < count; first += LANES) {
        for (int64_t k = first, stop = wh_min64(first + LANES, count); k < stop; k++) {
            const T *x = a.base + a.index[k] * step;
            const T *y = b.base + b.index[k] * step;
            const T *later = far.far ? far.base + far.index[k + AHEAD] * step : y;
            for (int64_t h = 0, at = 0; h < heads; h++, at += width) {
                VEC sum = {0};
                int64_t j = at;
#pragma GCC unroll 4
                for (int64_t v = 0; v < width / LANES; v++, j += LANES) {
                    if (v * VECTOR_BYTES % LINE == 0)
                        __builtin_prefetch(later + j);
                    sum += FN(term)(x + j, y + j, weights + j, slope, LANES, true, leaky);
                }
                if (!vectors && j < at + width) {
                    __builtin_prefetch(later + at + width - 1);
                    sum += FN(term)(x + j, y + j, weights + j, slope, at + width - j, false, leaky);
                }
                *(UNALIGNED *)(partial + (h * LANES + k - first) * LANES) = sum;
            }
        }
        for (int64_t h = 0; h < heads; h++)
            *(UNALIGNED *)(out + h * stride + first) = FN(totals)(partial + h * LANES * LANES);
    }
}

/* Dot products or, if `leaky`, GATv2's scores. Both directions' passes call this one copy, so they
 * find the same bits. */
static __attribute__((noinline)) void FN(dots)(const FN(work) * w, const layout *l, T *out,
                                               FN(rows) a, FN(rows) b, int64_t count, bool leaky)
{
#define DOTS(vectors)                                                                              \
    (leaky ? FN(dots_of)(w, l, out, a, b, count, vectors, true)                                    \
           : FN(dots_of)(w, l, out, a, b, count, vectors, false))
    l->width == LANES       ? DOTS(1)
    : l->width == 2 * LANES ? DOTS(2)
    : l->width == 4 * LANES ? DOTS(4)
                            : DOTS(0);
#undef DOTS
}

/* `size` slots of the sum of weighted rows. Those of a `narrow` head write past it, so they go in
 * order, and `to` has a vector to spare. */
WH_INLINE void FN(sum_slots)(const FN(work) * w, const layout *l, const slot *slots, T *to,
                             FN(rows) rows, const T *weights, int64_t count, const int size,
                             const bool narrow)
{
    const int64_t step = l->step, width = l->width;
    VEC sums[GROUP];
    const T *own[GROUP];
    int64_t offsets[GROUP];
#pragma GCC unroll 8
    for (int v = 0; v < size; v++) {
        sums[v] = (VEC){0};
        own[v] = weights + slots[v].head * w->stride;
        offsets[v] = slots[v].offset;
    }
    const int64_t span = (offsets[size - 1] - offsets[0] + LANES) * (int64_t)sizeof(T);
    for (int64_t k = 0; k < count; k++) {
        const T *row = rows.base + rows.index[k] * step;
        if (rows.far)
            fetch_bytes(rows.base + rows.index[k + AHEAD] * step + offsets[0], span);
#pragma GCC unroll 8
        for (int v = 0; v < size; v++)
            sums[v] += own[v][k] * (narrow ? FN(load_part)(row + offsets[v], width)
                                           : FN(load)(row + offsets[v]));
    }
#pragma GCC unroll 8
    for (int v = 0; v < size; v++)
        *(UNALIGNED *)(to + offsets[v]) = sums[v];
}

static void FN(weighted_sum)(const FN(work) * w, const layout *l, T *to, FN(rows) rows,
                             const T *weights, int64_t count)
{
#define SLOTS(size)                                                                                \
    (l->width < LANES ? FN(sum_slots)(w, l, l->slots + at, to, rows, weights, count, size, true)   \
                      : FN(sum_slots)(w, l, l->slots + at, to, rows, weights, count, size, false))
    for (int64_t at = 0; at < l->count; at += GROUP)
        l->count - at > GROUP / 2 ? SLOTS(GROUP) : l->count - at > 1 ? SLOTS(GROUP / 2) : SLOTS(1);
#undef SLOTS
}

/* GATv2's gradients in one end of some edges, and in the weight, for a few slots. */
WH_INLINE void FN(sloped_slots)(FN(work) * w, const slot *slots, FN(rows) a, FN(rows) b,
                                const T *pulls, int64_t count, const bool narrow)
{
    enum { SIZE = GROUP / 2 };
    const int64_t step = w->p->keys.step, width = w->p->keys.width;
    const T slope = (T)w->p->slope;
#define LOAD(from) (narrow ? FN(load_part)(from, width) : FN(load)(from))
    VEC sums[SIZE] = {{0}};
    VEC products[SIZE] = {{0}};
    for (int64_t k = 0; k < count; k++) {
        const T *x = a.base + a.index[k] * step;
        const T *y = b.base + b.index[k] * step;
#pragma GCC unroll 4
        for (int v = 0; v < SIZE; v++) {
            const VEC sum = LOAD(x + slots[v].offset) + LOAD(y + slots[v].offset);
            const VEC pull =
                FN(sloped)(sum, (VEC){0} + pulls[slots[v].head * w->stride + k], slope);
            sums[v] += pull;
            products[v] += pull * sum;
        }
    }
#pragma GCC unroll 4
    for (int v = 0; v < SIZE; v++) {
        const int64_t at = slots[v].offset;
        *(UNALIGNED *)(w->row + at) = sums[v] * LOAD((const T *)w->p->weight + at);
        *(UNALIGNED *)(w->extra + at) = products[v];
    }
#undef LOAD
}

static void FN(sloped_sum)(FN(work) * w, FN(rows) a, FN(rows) b, const T *pulls, int64_t count)
{
    const layout *l = &w->p->keys;
    for (int64_t at = 0; at < l->count; at += GROUP / 2)
        l->width < LANES ? FN(sloped_slots)(w, l->slots + at, a, b, pulls, count, true)
                         : FN(sloped_slots)(w, l->slots + at, a, b, pulls, count, false);
    for (int64_t j = 0; w->part && j < l->step; j++)
        w->part[j] += w->extra[j];
}
