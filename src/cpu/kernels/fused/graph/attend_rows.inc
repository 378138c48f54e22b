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

/* A vector of a head, which if `narrow` has only `width` lanes. */
WH_INLINE VEC FN(load_head)(const T *from, int64_t width, const bool narrow)
{
    return narrow ? FN(load_part)(from, width) : FN(load)(from);
}

WH_INLINE VEC FN(term)(const T *x, const T *y, const T *weight, T slope, int64_t width,
                       const bool narrow, const bool leaky)
{
    const VEC a = FN(load_head)(x, width, narrow), b = FN(load_head)(y, width, narrow);
    return leaky ? FN(sloped)(a + b, a + b, slope) * FN(load_head)(weight, width, narrow) : a * b;
}

/* A head is `vectors` whole vectors wide, or with 0 any width. */
WH_INLINE void FN(dots_of)(FN(work) * w, const layout *l, T *out, FN(rows) a, FN(rows) b,
                           int64_t count, const int vectors, const bool leaky)
{
    const int64_t heads = w->p->heads, step = l->step;
    const int64_t width = vectors ? vectors * LANES : l->width;
    const MASK fresh = ~FN(first_lanes)(LANES - width % LANES);
    const T slope = (T)w->p->slope;
    const T *weights = leaky ? w->p->weight : a.base;
    T *restrict partial = w->partial;
    for (int64_t first = 0; first < count; first += LANES) {
        FN(keep_fetching)(w, wh_min64(LANES, count - first));
        for (int64_t k = first, stop = wh_min64(first + LANES, count); k < stop; k++) {
            const T *x = a.base + a.index[k] * step;
            const T *y = b.base + b.index[k] * step;
#pragma GCC unroll 4
            for (int64_t h = 0, at = 0; h < heads; h++, at += width) {
                VEC sum = {0};
                int64_t j = at;
#pragma GCC unroll 4
                for (int64_t v = 0; v < width / LANES; v++, j += LANES)
                    sum += FN(term)(x + j, y + j, weights + j, slope, width, false, leaky);
                const int64_t last = at + width - LANES;
                if (width < LANES)
                    sum = FN(term)(x + j, y + j, weights + j, slope, width, true, leaky);
                else if (width % LANES)
                    sum += FN(choose)(
                        fresh,
                        FN(term)(x + last, y + last, weights + last, slope, width, false, leaky),
                        (VEC){0});
                *(UNALIGNED *)(partial + ((k - first) * heads + h) * LANES) = sum;
            }
        }
        for (int64_t i = 0; i < wh_min64(LANES, count - first) * heads; i += LANES)
            *(UNALIGNED *)(out + first * heads + i) = FN(totals)(partial + i * LANES);
    }
}

/* Dot products or, if `leaky`, GATv2's scores. Both directions' passes call this one copy, so they
 * find the same bits. */
static __attribute__((noinline)) void FN(dots)(FN(work) * w, const layout *l, T *out, FN(rows) a,
                                               FN(rows) b, int64_t count, bool leaky)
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

/* `size` slots of the sum of weighted rows. A head has `each` of them, side by side, or with 0 they
 * may be anywhere. Those of a `narrow` head write past it, so they go in order, and `to` has a
 * vector to spare. */
WH_INLINE void FN(sum_slots)(const FN(work) * w, const layout *l, const slot *slots, T *to,
                             FN(rows) rows, const T *weights, int64_t count, const int size,
                             const int each, const bool narrow)
{
    const int64_t step = l->step, width = l->width, heads = w->p->heads;
    VEC sums[GROUP];
    int64_t own[GROUP], offsets[GROUP];
#pragma GCC unroll 8
    for (int v = 0; v < size; v++) {
        sums[v] = (VEC){0};
        own[v] = each ? v / each : slots[v].head - slots->head;
        offsets[v] = each ? v * LANES : slots[v].offset - slots->offset;
    }
    rows.base += slots->offset;
    weights += slots->head;
    to += slots->offset;
    for (int64_t k = 0; k < count; k++, weights += heads) {
        const T *row = rows.base + rows.index[k] * step;
#pragma GCC unroll 8
        for (int v = 0; v < size; v++)
            sums[v] += weights[own[v]] * FN(load_head)(row + offsets[v], width, narrow);
    }
#pragma GCC unroll 8
    for (int v = 0; v < size; v++)
        *(UNALIGNED *)(to + offsets[v]) = sums[v];
}

static void FN(weighted_sum)(FN(work) * w, const layout *l, T *to, FN(rows) rows, const T *weights,
                             int64_t count)
{
    const int64_t each = l->width % LANES ? 0 : l->width / LANES;
#define SLOTS(size, each, narrow)                                                                  \
    FN(sum_slots)(w, l, l->slots + at, to, rows, weights, count, size, each, narrow)
#define ANY(size) (l->width < LANES ? SLOTS(size, 0, true) : SLOTS(size, 0, false))
    FN(keep_fetching)(w, count);
    for (int64_t at = 0, left = l->count; left > 0; at += GROUP, left -= GROUP)
        if (left >= GROUP && each > 0 && (GROUP % each == 0 || each % GROUP == 0))
            each == 1   ? SLOTS(GROUP, 1, false)
            : each == 2 ? SLOTS(GROUP, 2, false)
            : each == 4 ? SLOTS(GROUP, 4, false)
                        : SLOTS(GROUP, GROUP, false);
        else
            left > GROUP / 2 ? ANY(GROUP) : left > 1 ? ANY(GROUP / 2) : ANY(1);
#undef ANY
#undef SLOTS
}

/* GATv2's gradients in one end of some edges, and in the weight, for a few slots. */
WH_INLINE void FN(sloped_slots)(FN(work) * w, const slot *slots, FN(rows) a, FN(rows) b,
                                const T *pulls, int64_t count, const bool narrow)
{
    enum { SIZE = GROUP / 2 };
    const int64_t step = w->p->keys.step, width = w->p->keys.width, heads = w->p->heads;
    const T slope = (T)w->p->slope;
#define LOAD(from) FN(load_head)(from, width, narrow)
    VEC sums[SIZE] = {{0}};
    VEC products[SIZE] = {{0}};
    for (int64_t k = 0; k < count; k++) {
        const T *x = a.base + a.index[k] * step;
        const T *y = b.base + b.index[k] * step;
#pragma GCC unroll 4
        for (int v = 0; v < SIZE; v++) {
            const VEC sum = LOAD(x + slots[v].offset) + LOAD(y + slots[v].offset);
            const VEC pull = FN(sloped)(sum, (VEC){0} + pulls[k * heads + slots[v].head], slope);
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
    FN(keep_fetching)(w, count);
    for (int64_t at = 0; at < l->count; at += GROUP / 2)
        l->width < LANES ? FN(sloped_slots)(w, l->slots + at, a, b, pulls, count, true)
                         : FN(sloped_slots)(w, l->slots + at, a, b, pulls, count, false);
    for (int64_t j = 0; w->part && j < l->step; j++)
        w->part[j] += w->extra[j];
}
