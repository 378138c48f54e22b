WH_INLINE T FN(combine)(T old, T value, const wh_combiner how)
{
#ifndef IS_COMPLEX
    if (how == WH_MAX || how == WH_MIN)
        return (how == WH_MAX ? value > old : value < old) | IS_NAN(value) ? value : old;
#endif
    if (how == WH_REPLACE)
        return value;
    return (T)(how == WH_SUM ? (U)old + (U)value : (U)old * (U)value);
}

WH_INLINE int64_t FN(add_by_fours)(T *restrict out, const void *index, const bool wide,
                                   const T *restrict source, const int64_t step, int64_t count,
                                   uint64_t low, uint64_t length)
{
    int64_t i = 0;
    for (; i + WAYS <= count; i += WAYS) {
        uint64_t at[WAYS];
#pragma GCC unroll 4
        for (int way = 0; way < WAYS; way++) {
            at[way] = (uint64_t)wh_index_at(index, wide, i + way) - low;
            if (__builtin_expect(at[way] >= length, 0))
                return i;
        }
#pragma GCC unroll 4
        for (int way = 0; way < WAYS; way++)
            out[at[way]] = FN(combine)(out[at[way]], source[(i + way) * step], WH_SUM);
    }
    return i;
}

/* Adds single elements for as long as they all fall in the range, and returns how many. */
static __attribute__((noinline)) int64_t FN(add_inside)(T *out, const void *index, bool wide,
                                                        const T *source, int64_t step,
                                                        int64_t count, uint64_t low,
                                                        uint64_t length)
{
    if (!step)
        return FN(add_by_fours)(out, index, wide, source, 0, count, low, length);
    return wide ? FN(add_by_fours)(out, index, true, source, 1, count, low, length)
                : FN(add_by_fours)(out, index, false, source, 1, count, low, length);
}

WH_INLINE bool FN(scatter_elements)(const plan *p, const range *r, const wh_combiner how,
                                    const int64_t lanes, const bool wide)
{
    indexing ix = p->ix;
    ix.wide = wide;
    const int64_t step = p->source_step;
    const int64_t shift = ix.along ? r->o * ix.count * lanes : 0;
    const uint64_t low = (uint64_t)r->low;
    const uint64_t length = (uint64_t)r->high - low;
    T *restrict out = (T *)r->out;
    const T *restrict source = (const T *)p->source + (r->o * ix.count + r->first) * lanes * step;
    bool skipped = false;
    const int64_t end = shift + r->end * lanes;
    int64_t i = shift + r->first * lanes;
    if (how == WH_SUM && lanes == 1) {
        int64_t added = FN(add_inside)(out, (const char *)ix.index + (i << (wide ? 3 : 2)), wide,
                                       source, step, end - i, low, length);
        i += added;
        source += added * step;
    }
    for (int64_t lane = 0; i < end; i++, source += step) {
        uint64_t at = (uint64_t)wh_index_at(ix.index, wide, i) - low;
        if (__builtin_expect(at < length || (at = position(&ix, i) - low) < length, 1)) {
            T *to = out + (int64_t)at * lanes + lane;
            *to = FN(combine)(*to, *source, how);
        } else {
            skipped |= at + low >= (uint64_t)ix.size;
        }
        lane = lane + 1 < lanes ? lane + 1 : 0;
    }
    return skipped;
}

WH_INLINE void FN(combine_row)(T *restrict to, const T *restrict from, int64_t width,
                               const wh_combiner how)
{
    enum { RUN = VECTOR_BYTES / sizeof(T) };
    int64_t i = 0;
    for (; i + RUN <= width; i += RUN)
        for (int lane = 0; lane < RUN; lane++)
            to[i + lane] = FN(combine)(to[i + lane], from[i + lane], how);
    for (int lane = 0; lane < RUN - 1 && i + lane < width; lane++)
        to[i + lane] = FN(combine)(to[i + lane], from[i + lane], how);
}

WH_INLINE bool FN(scatter_rows)(const plan *p, const range *r, const wh_combiner how)
{
    const int64_t width = p->ix.inner;
    const int64_t fetched =
        p->out_of_cache && !p->sorted ? wh_min64(width * (int64_t)sizeof(T), FETCHED_BYTES) : 0;
    const bool picked = p->picks.index;
    const bool uniform = !p->source_step;
    T *out = (T *)r->out;
    const T *source = (const T *)p->source + r->o * p->ix.count * width * p->source_step;
    int64_t rows[BATCH][2];
    bool skipped = false;
    for (int64_t next = r->first; next < r->end;) {
        int count = list_updates(p, r, &next, rows, &skipped);
        for (int k = 0; k < count; k++) {
            const int64_t *ahead = rows[k + AHEAD < count ? k + AHEAD : k];
            for (int64_t line = 0; line < fetched; line += LINE) {
                __builtin_prefetch((char *)(out + ahead[0] * width) + line, 1);
                if (picked)
                    __builtin_prefetch((const char *)(source + ahead[1] * width) + line);
            }
            T *restrict to = out + rows[k][0] * width;
            if (!uniform)
                FN(combine_row)(to, source + rows[k][1] * width, width, how);
            else
                for (int64_t i = 0; i < width; i++)
                    to[i] = FN(combine)(to[i], *source, how);
        }
    }
    return skipped;
}

#if defined(IS_INTEGER) || defined(IS_REAL)
/* Rows of one element, which a second index picks. */
static bool FN(add_picked)(const plan *p, const range *r)
{
    T *restrict out = (T *)r->out;
    const T *restrict source = (const T *)p->source;
    int64_t rows[BATCH][2];
    bool skipped = false;
    for (int64_t next = r->first; next < r->end;)
        for (int k = 0, count = list_updates(p, r, &next, rows, &skipped); k < count; k++)
            out[rows[k][0]] = FN(combine)(out[rows[k][0]], source[rows[k][1]], WH_SUM);
    return skipped;
}
#endif

static bool FN(scatter_lanes)(const plan *p, const range *r)
{
    return FN(scatter_elements)(p, r, p->how, p->ix.inner, p->ix.wide);
}

WH_INLINE bool FN(scatter_with)(const plan *p, const range *r, const wh_combiner how)
{
    if (has_rows(p))
        return FN(scatter_rows)(p, r, how);
    if (p->ix.inner > 1)
        return FN(scatter_lanes)(p, r);
    return p->ix.wide ? FN(scatter_elements)(p, r, how, 1, true)
                      : FN(scatter_elements)(p, r, how, 1, false);
}

static bool FN(scatter_any)(const plan *p, const range *r)
{
    return has_rows(p) ? FN(scatter_rows)(p, r, p->how) : FN(scatter_lanes)(p, r);
}

/* Only the common cases have specialised loops, which keeps the build short. */
static bool FN(scatter)(const plan *p, const range *r)
{
    switch (p->how) {
    case WH_REPLACE:
        return FN(scatter_with)(p, r, WH_REPLACE);
#if defined(IS_INTEGER) || defined(IS_REAL)
    case WH_SUM:
        if (p->picks.index && p->ix.inner == 1 && p->source_step)
            return FN(add_picked)(p, r);
        return FN(scatter_with)(p, r, WH_SUM);
#endif
#ifdef IS_REAL
    case WH_MAX:
        return has_rows(p) ? FN(scatter_rows)(p, r, WH_MAX) : FN(scatter_any)(p, r);
#endif
    default:
        return FN(scatter_any)(p, r);
    }
}
