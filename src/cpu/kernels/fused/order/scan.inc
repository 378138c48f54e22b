/* `how` is a constant in each copy. A product's gradient takes two scans: BEFORE writes the product
 * of the earlier elements, and WH_PROD_GRAD multiplies it by that of the later ones. */
#ifndef IS_COMPLEX
WH_INLINE ACC FN(start)(const plan *p, int64_t line, const int how)
{
#ifdef IS_INTEGER
    const T least = INT64_MIN, most = INT64_MAX;
#else
    const T least = -INFINITY, most = INFINITY;
#endif
    if (is_search(how))
        return (ACC)(how == WH_ARGMAX ? least : most);
    return how == WH_PROD_GRAD ? (ACC)((const T *)p->y)[line] : how == WH_PRODUCT || how == BEFORE;
}

/* Takes in element `at`, the k-th of its line. */
WH_INLINE void FN(step)(const plan *p, ACC *total, int64_t *record, int64_t at, int64_t k,
                        const int how)
{
    const T x = ((const T *)p->x)[at];
    const T *y = p->y;
    T *out = p->out;
    if (is_search(how)) {
        bool better = (how == WH_ARGMAX ? x >= (T)*total : x <= (T)*total) | IS_NAN(x);
        *total = better ? (ACC)x : *total;
        ((int64_t *)p->out)[at] = *record += (k - *record) & -(int64_t)better;
    } else if (how == WH_SUM || how == WH_SUM_BACK) {
        out[at] = (T)(*total += (ACC)x);
    } else if (how == WH_PRODUCT) {
        out[at] = (T)(*total *= (ACC)x);
    } else if (how == WH_RECURRENCE) {
        out[at] = (T)(*total = k ? (ACC)x * *total + (ACC)y[at] : (ACC)y[at]);
    } else {
        *total += how == WH_CUMPROD_GRAD ? (ACC)y[at] : (ACC)-0.0;
        T factor = how == WH_PROD_GRAD           ? out[at]
                   : how == WH_CUMPROD_GRAD && k ? ((const T *)p->z)[at - p->inner]
                                                 : 1;
        out[at] = (T)(*total * (ACC)factor);
        *total *= (ACC)x;
    }
}

/* Asks for elements that are soon needed. A processor's prefetcher loses track of short lines that
 * take turns or run backwards, and of parts of rows. */
WH_INLINE void FN(fetch)(const plan *p, int64_t first, int64_t count, const int how)
{
    for (int64_t at = first; at < first + count; at += 64 / sizeof(T)) {
        __builtin_prefetch((const T *)p->x + at);
        if (how == WH_RECURRENCE || how == WH_CUMPROD_GRAD)
            __builtin_prefetch((const T *)p->y + at);
        if (how == WH_CUMPROD_GRAD)
            __builtin_prefetch((const T *)p->z + at);
        __builtin_prefetch((char *)p->out + at * (is_search(how) ? 8 : sizeof(T)), 1);
        if (is_search(how))
            __builtin_prefetch((int64_t *)p->out + at + 8, 1);
    }
}

WH_INLINE void FN(lines)(const plan *p, int64_t first, const int count, const int how)
{
    ACC totals[TURNS];
    int64_t starts[TURNS];
    int64_t records[TURNS] = {0};
#pragma GCC unroll 4
    for (int i = 0; i < count; i++) {
        int64_t column = p->inner > 1 ? (first + i) % p->inner : 0;
        starts[i] = (first + i - column) * p->n + column;
        totals[i] = FN(start)(p, first + i, how);
    }
    const bool short_rows = count == TURNS && p->inner == 1 && p->n <= COLUMNS;
    for (int64_t turn = 0; turn < p->n; turn++) {
        int64_t k = runs_back(how) ? p->n - 1 - turn : turn;
        if (short_rows && turn % 2 == 0)
            FN(fetch)(p, (first + TURNS) * p->n + turn * TURNS, 1, how);
#pragma GCC unroll 4
        for (int i = 0; i < count; i++)
            FN(step)(p, totals + i, records + i, starts[i] + k * p->inner, k, how);
    }
}

WH_INLINE void FN(strip)(const plan *p, int64_t item, const int how)
{
    ACC totals[COLUMNS];
    int64_t records[COLUMNS];
    const int64_t o = item / p->strips;
    const int64_t left = item % p->strips * p->width;
    const int64_t width = wh_min64(p->width, p->inner - left);
    for (int64_t i = 0; i < width; i++) {
        totals[i] = FN(start)(p, o * p->inner + left + i, how);
        records[i] = 0;
    }
    for (int64_t turn = 0; turn < p->n; turn++) {
        int64_t k = runs_back(how) ? p->n - 1 - turn : turn;
        int64_t at = (o * p->n + k) * p->inner + left;
        int64_t ahead = wh_max64(0, wh_min64(p->n - 1, runs_back(how) ? k - AHEAD : k + AHEAD));
        FN(fetch)(p, at + (ahead - k) * p->inner, width, how);
        for (int64_t i = 0; i < width; i++)
            FN(step)(p, totals + i, records + i, at + i, k, how);
    }
}

/* Work items range over [outer, strips], or without strips over [outer, inner]. */
WH_INLINE void FN(range)(const plan *shared, int64_t begin, int64_t end, const int how)
{
    const plan p = *shared;
    for (; p.strips && begin < end; begin++)
        FN(strip)(&p, begin, how);
    for (; begin + TURNS <= end; begin += TURNS)
        FN(lines)(&p, begin, TURNS, how);
    for (; begin < end; begin++)
        FN(lines)(&p, begin, 1, how);
}

#undef EACH_VARIANT
#define OF_ORDERED(X) X(WH_SUM) X(WH_ARGMAX) X(WH_ARGMIN)
#ifdef IS_INTEGER
#define EACH_VARIANT(X) OF_ORDERED(X)
#else
#define EACH_VARIANT(X)                                                                            \
    OF_ORDERED(X)                                                                                  \
    X(WH_PRODUCT) X(WH_SUM_BACK) X(WH_RECURRENCE) X(WH_CUMPROD_GRAD) X(WH_PROD_GRAD) X(BEFORE)
#endif

#define TASK(how)                                                                                  \
    static void FN(how)(void *args, int64_t begin, int64_t end)                                    \
    {                                                                                              \
        FN(range)(args, begin, end, how);                                                          \
    }
EACH_VARIANT(TASK)

#define ENTRY(how) [how] = FN(how),
static wh_task *const FN(table)[VARIANTS] = {EACH_VARIANT(ENTRY)};
#endif
