WH_INLINE T FN(combine)(T old, T value, const wh_combiner how)
{
#ifndef IS_COMPLEX
    if (how == WH_MAX || how == WH_MIN) {
        T best = (how == WH_MAX ? value > old : value < old) ? value : old;
        return IS_NAN(value) ? value : best;
    }
#endif
    if (how == WH_REPLACE)
        return value;
    return (T)(how == WH_SUM ? (U)old + (U)value : (U)old * (U)value);
}

WH_INLINE int64_t FN(by_fours)(T *restrict out, const void *index, const bool wide,
                               const T *restrict source, const int64_t step, int64_t count,
                               const range *r, const wh_combiner how)
{
    const uint64_t low = (uint64_t)r->low;
    const uint64_t length = (uint64_t)r->high - low;
    int64_t i = 0;
    for (; i + WAYS <= count; i += WAYS) {
        uint64_t at[WAYS];
        __builtin_prefetch((const char *)index + (i << (wide ? 3 : 2)) + SMALL_TILE);
        __builtin_prefetch((const char *)(source + i * step) + SMALL_TILE);
#pragma GCC unroll 4
        for (int way = 0; way < WAYS; way++) {
            at[way] = (uint64_t)wh_index_at(index, wide, i + way) - low;
            if (__builtin_expect(at[way] >= length, 0))
                return i;
        }
#pragma GCC unroll 4
        for (int way = 0; way < WAYS; way++)
            out[at[way]] = FN(combine)(out[at[way]], source[(i + way) * step], how);
    }
    return i;
}

/* Combines single elements for as long as they all fall in the range, and returns how many. The
 * indices are read four at a time, for the reason given at WH_STRIP. */
static __attribute__((noinline)) int64_t
FN(combine_inside)(const plan *p, const range *r, const void *index, const T *source, int64_t count)
{
    T *out = (T *)r->out;
    const bool wide = p->ix.wide;
    const int64_t step = p->source_step;
    if (p->how == WH_REPLACE)
        return FN(by_fours)(out, index, wide, source, step, count, r, WH_REPLACE);
#ifdef IS_REAL
    if (p->how == WH_MAX)
        return FN(by_fours)(out, index, wide, source, step, count, r, WH_MAX);
    if (p->how == WH_MIN)
        return FN(by_fours)(out, index, wide, source, step, count, r, WH_MIN);
    if (p->how == WH_PRODUCT)
        return FN(by_fours)(out, index, wide, source, step, count, r, WH_PRODUCT);
#endif
#if defined(IS_INTEGER) || defined(IS_REAL)
    if (p->how == WH_SUM && !step)
        return FN(by_fours)(out, index, wide, source, 0, count, r, WH_SUM);
    if (p->how == WH_SUM)
        return wide ? FN(by_fours)(out, index, true, source, 1, count, r, WH_SUM)
                    : FN(by_fours)(out, index, false, source, 1, count, r, WH_SUM);
#endif
    return 0;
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
    if (lanes == 1) {
        int64_t done = FN(combine_inside)(p, r, (const char *)ix.index + (i << (wide ? 3 : 2)),
                                          source, end - i);
        i += done;
        source += done * step;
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
    const int ahead = (int)wh_min64(FAR_AHEAD / 2 / wh_max64(fetched, 1), AHEAD);
    const bool staged = p->by_part;
    const bool picked = (p->picks.index || staged) && p->source_step;
    const bool uniform = !p->source_step;
    T *out = (T *)r->out;
    const T *source = (const T *)p->source + r->o * p->ix.count * width * p->source_step;
    int64_t rows[BATCH][2];
    bool skipped = false;
    for (int64_t next = r->first; next < r->end;) {
        int count = list_updates(p, r, &next, rows, &skipped);
        for (int k = fetched ? -ahead : 0; k < count; k++) {
            for (int64_t line = 0; line < fetched && k + ahead < count; line += LINE) {
                if (!staged)
                    __builtin_prefetch((char *)(out + rows[k + ahead][0] * width) + line, 1);
                if (picked)
                    __builtin_prefetch((const char *)(source + rows[k + ahead][1] * width) + line);
            }
            if (k < 0)
                continue;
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

/* Single elements that are far apart, or that a second index picks. */
WH_INLINE bool FN(scatter_listed)(const plan *p, const range *r, const wh_combiner how)
{
    const int64_t lanes = p->ix.inner;
    const int64_t step = p->source_step;
    const bool far = p->listed;
    T *restrict out = (T *)r->out;
    const T *restrict source = (const T *)p->source + r->o * p->ix.count * lanes * step;
    int64_t places[BATCH][2];
    bool skipped = false;
    for (int64_t next = r->first * lanes; next < r->end * lanes;) {
        const int count = list_updates(p, r, &next, places, &skipped);
        for (int k = 0; far && k < count; k++)
            __builtin_prefetch(out + places[k][0], 1);
        for (int k = 0; k < count; k++)
            out[places[k][0]] = FN(combine)(out[places[k][0]], source[places[k][1] * step], how);
    }
    return skipped;
}

static bool FN(scatter_lanes)(const plan *p, const range *r)
{
    return FN(scatter_elements)(p, r, p->how, p->ix.inner, p->ix.wide);
}

WH_INLINE bool FN(scatter_with)(const plan *p, const range *r, const wh_combiner how)
{
    if (p->listed || (p->picks.index && p->ix.inner == 1))
        return FN(scatter_listed)(p, r, how);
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
        return FN(scatter_with)(p, r, WH_SUM);
#endif
#ifdef IS_REAL
    case WH_MAX:
        return FN(scatter_with)(p, r, WH_MAX);
    case WH_MIN:
        return FN(scatter_with)(p, r, WH_MIN);
#endif
    default:
        return FN(scatter_any)(p, r);
    }
}
