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
    for (int64_t i = shift + r->first * lanes, end = shift + r->end * lanes, lane = 0; i < end;
         i++, source += step) {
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
        p->far && !p->sorted ? wh_min64(width * (int64_t)sizeof(T), FETCHED_BYTES) : 0;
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

/* Only the common combinations have loops of their own, which keeps the build short. */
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
        return has_rows(p) ? FN(scatter_rows)(p, r, WH_MAX) : FN(scatter_any)(p, r);
#endif
    default:
        return FN(scatter_any)(p, r);
    }
}
