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

/* Applies to slices [low, high) of block `o` the updates that fall there. */
WH_INLINE bool FN(scatter_with)(const plan *p, int64_t o, uint64_t low, uint64_t high,
                                const wh_combiner how)
{
    const indexing ix = p->ix;
    int64_t step = p->source_step;
    T *restrict out = (T *)p->out + o * ix.size * ix.inner;
    const T *restrict source = (const T *)p->source + o * ix.count * ix.inner * step;
    int64_t first = ix.along ? o * ix.count * ix.inner : 0;
    bool skipped = false;

    if (ix.along || ix.inner == 1) {
        for (int64_t i = 0, lane = 0; i < ix.count * ix.inner; i++) {
            uint64_t at = position(&ix, first + i);
            if (at - low < high - low) {
                T *to = out + (int64_t)at * ix.inner + lane;
                *to = FN(combine)(*to, source[i * step], how);
            } else {
                skipped |= at >= (uint64_t)ix.size;
            }
            lane = lane + 1 < ix.inner ? lane + 1 : 0;
        }
        return skipped;
    }
    for (int64_t j = 0; j < ix.count; j++) {
        uint64_t at = position(&ix, j);
        skipped |= at >= (uint64_t)ix.size;
        if (at - low >= high - low)
            continue;
        T *to = out + (int64_t)at * ix.inner;
        if (step)
            for (int64_t i = 0; i < ix.inner; i++)
                to[i] = FN(combine)(to[i], source[j * ix.inner + i], how);
        else
            for (int64_t i = 0; i < ix.inner; i++)
                to[i] = FN(combine)(to[i], *source, how);
    }
    return skipped;
}

static bool FN(scatter)(const plan *p, int64_t o, uint64_t low, uint64_t high)
{
    switch (p->how) {
    case WH_REPLACE:
        return FN(scatter_with)(p, o, low, high, WH_REPLACE);
    case WH_SUM:
        return FN(scatter_with)(p, o, low, high, WH_SUM);
    default:
        return FN(scatter_with)(p, o, low, high, p->how);
    }
}
