/* A reduction is a term for each vector of elements, and a way to merge two of them. `how` is a
 * constant in each copy. */
#ifndef IS_COMPLEX
#undef WIDE
#undef STATE
#define WIDE FN(wide)
#define STATE FN(state)

typedef ACC WIDE __attribute__((vector_size(VECTOR_BYTES)));

typedef struct {
    WIDE value;
    longs at; /* only a search reads it */
} STATE;

WH_INLINE WIDE FN(widened)(const T *in)
{
#ifdef IS_BOOL
    uint64_t bytes = 0;
    memcpy(&bytes, in, LANES);
#define BYTE(lane) (uint64_t)0xff << 8 * (lane)
    return (WIDE)(-((bytes & (WIDE){EACH_LANE(BYTE)}) != 0));
#else
#define ELEMENT(lane) (ACC) in[lane]
    return (WIDE){EACH_LANE(ELEMENT)};
#endif
}

WH_INLINE STATE FN(term)(WIDE v, WIDE centre, int64_t at, const int how)
{
    v = how == WH_DEVIATIONS ? v - centre : v;
    v = how == WH_DEVIATIONS || how == WH_SQUARES ? v * v : v;
#ifdef IS_REAL
    v = how == WH_NUMBERS ? (WIDE)((longs)v & (v == v)) : v;
#endif
    return (STATE){v, (longs){0} + at};
}

/* Where `b` is better than `a`. Nothing is better than NaN. */
WH_INLINE longs FN(beats)(WIDE b, WIDE a, const int how)
{
    const bool largest = how == WH_MAX || how == WH_ARGMAX;
#ifdef IS_REAL
    return ~(largest ? b <= a : b >= a) & (a == a);
#else
    return largest ? (longs)b > (longs)a : (longs)b < (longs)a;
#endif
}

/* `b` is the later one. */
WH_INLINE STATE FN(merged)(STATE a, STATE b, const int how)
{
    if (is_sum(how) || how == WH_PRODUCT)
        return (STATE){is_sum(how) ? a.value + b.value : a.value * b.value, a.at};
#if defined(IS_REAL) && defined(__AVX512F__)
    if (!is_search(how)) {
        __m512d best =
            how == WH_MAX ? _mm512_max_pd(a.value, b.value) : _mm512_min_pd(a.value, b.value);
        __mmask8 nan = _mm512_cmp_pd_mask(a.value, b.value, _CMP_UNORD_Q);
        return (STATE){_mm512_mask_mov_pd(best, nan, _mm512_set1_pd(__builtin_nan(""))), a.at};
    }
#elif defined(IS_REAL) && WH_VECTOR_BYTES == 32
    if (!is_search(how)) {
        __m256d best =
            how == WH_MAX ? _mm256_max_pd(a.value, b.value) : _mm256_min_pd(a.value, b.value);
        return (STATE){_mm256_or_pd(best, _mm256_cmp_pd(a.value, b.value, _CMP_UNORD_Q)), a.at};
    }
#endif
    longs better = FN(beats)(b.value, a.value, how);
    return (STATE){(WIDE)choose(better, (longs)b.value, (longs)a.value),
                   choose(better, b.at, a.at)};
}

WH_INLINE void FN(fetch)(const T *from, int64_t vectors)
{
    for (int64_t i = 0; i < vectors * LANES; i += 64 / sizeof(T))
        __builtin_prefetch(from + i);
}

/* The vectors at `count` steps from `in`, whose positions go up by `unit` from `at`. Trees of them
 * keep several operations in flight. */
WH_INLINE STATE FN(run)(const T *in, int64_t count, int64_t step, WIDE centre, int64_t at,
                        const int64_t unit, const int how)
{
#define ONE(k) FN(term)(FN(widened)(in + (k)*step), centre, at + (k)*unit, how)
#define TWO(k) FN(merged)(ONE(k), ONE((k) + 1), how)
#define FOUR(k) FN(merged)(TWO(k), TWO((k) + 2), how)
#define EIGHT(k) FN(merged)(FOUR(k), FOUR((k) + 4), how)
    int64_t k = count < TREE ? 1 : TREE;
    STATE s = count < TREE ? ONE(0) : EIGHT(0);
    const int64_t ahead = AHEAD / sizeof(T);
    FN(fetch)(in + ahead, unit > 1 ? k : 0);
    for (; k + TREE <= count; k += TREE) {
        FN(fetch)(in + k * step + ahead, unit > 1 ? TREE : 0);
        s = FN(merged)(s, EIGHT(k), how);
    }
#pragma GCC unroll 1
    for (; k < count; k++)
        s = FN(merged)(s, ONE(k), how);
    return s;
}

/* Writes the first `count` lanes. A sum starts from 0, so it is never -0. */
WH_INLINE void FN(store)(const plan *p, int64_t to, STATE s, int64_t count, const int how)
{
    WIDE v = is_sum(how) ? s.value + 0 : s.value;
    for (int64_t lane = 0; is_search(how) && lane < count; lane++)
        p->positions[to + lane] = s.at[lane];
    if (!p->values)
        return;
    if (p->wide)
        for (int64_t lane = 0; lane < count; lane++)
            ((ACC *)p->values)[to + lane] = v[lane];
    else
        for (int64_t lane = 0; lane < count; lane++)
            ((float *)p->values)[to + lane] = (float)v[lane];
}

WH_INLINE void FN(store_some)(const plan *p, int64_t to, STATE s, int64_t count, const int how)
{
    if (count >= LANES)
        FN(store)(p, to, s, LANES, how);
    else
        FN(store)(p, to, s, count, how);
}

WH_INLINE WIDE FN(centres)(const plan *p, int64_t first, const int how)
{
    WIDE centres = {0};
    if (how == WH_DEVIATIONS)
        memcpy(&centres, p->centres + first, sizeof centres);
    return centres;
}

/* Rows shorter than a vector take a lane each. */
WH_INLINE void FN(short_rows)(const plan *p, int64_t begin, int64_t end, const int how)
{
    const int64_t n = p->n;
    for (int64_t row = begin; row < end; row += LANES) {
        const T *in = (const T *)p->in + row * n;
        const int64_t last = wh_min64(LANES - 1, end - 1 - row);
        STATE s = {0};
#pragma GCC unroll 1
        for (int64_t k = 0; k < n; k++) {
#define OF_ROW(lane) (ACC) in[wh_min64(lane, last) * n + k]
            WIDE v = {EACH_LANE(OF_ROW)};
#ifdef IS_BOOL
            v = (WIDE)(-(v != 0));
#endif
            STATE next = FN(term)(v, FN(centres)(p, row, how), k, how);
            s = k ? FN(merged)(s, next, how) : next;
        }
        FN(store_some)(p, row, s, end - row, how);
    }
}

/* Merges each lane with the one `distance` away. Of equals, the earlier position stays. */
WH_INLINE STATE FN(folded)(STATE s, const int distance, const int how)
{
#define OTHER_VALUE(lane) s.value[((lane) ^ distance) % LANES]
#define OTHER_AT(lane) s.at[((lane) ^ distance) % LANES]
    STATE other = {{EACH_LANE(OTHER_VALUE)}, {EACH_LANE(OTHER_AT)}};
    STATE both = FN(merged)(s, other, how);
    both.at = choose((other.at < s.at) & ~FN(beats)(s.value, other.value, how), other.at, both.at);
    return distance < LANES ? both : s;
}

/* A piece of a row, in the first lane. Its last vector overlaps the one before it. */
WH_INLINE STATE FN(piece)(const T *in, int64_t n, WIDE centre, int64_t first, const int how)
{
#ifdef IS_REAL
    if (sizeof(T) == sizeof(float) && (how == WH_MAX || how == WH_MIN) && n >= 2 * (int64_t)LANES) {
        const float best = float_extreme((const float *)in, n, how == WH_MAX);
        if (best != (how == WH_MAX ? __builtin_inff() : -__builtin_inff()))
            return (STATE){.value = {best}};
    }
#endif
#define NUMBER(lane) lane
    const longs lanes = {EACH_LANE(NUMBER)};
    STATE s = FN(run)(in, n / LANES, LANES, centre, first, LANES, how);
    if (n % LANES) {
        STATE tail = FN(term)(FN(widened)(in + n - LANES), centre, first + n - LANES, how);
        tail = FN(merged)(s, tail, how);
        longs fresh = lanes >= LANES - n % LANES;
        s = (STATE){(WIDE)choose(fresh, (longs)tail.value, (longs)s.value),
                    choose(fresh, tail.at, s.at)};
    }
    s.at += lanes;
    return FN(folded)(FN(folded)(FN(folded)(s, 4, how), 2, how), 1, how);
}

/* Work items range over [outer, pieces]. */
WH_INLINE void FN(rows)(const plan *p, int64_t begin, int64_t end, const int how)
{
    int64_t row = begin / p->pieces;
    int64_t piece = begin % p->pieces;
    for (int64_t item = begin; item < end; item++) {
        bool last = piece == p->pieces - 1;
        int64_t first = piece * p->piece;
        int64_t n = last ? p->n - first : p->piece;
        const T *in = (const T *)p->in + row * p->n + first;
        WIDE centre = (WIDE){0} + (ACC)(how == WH_DEVIATIONS ? p->centres[row] : 0);
        FN(store)(p, item, FN(piece)(in, n, centre, first, how), 1, how);
        row += last;
        piece = last ? 0 : piece + 1;
    }
}

WH_INLINE void FN(keep)(STATE *kept, STATE s, const int how)
{
    kept->value = s.value;
    if (is_search(how))
        kept->at = s.at;
}

/* Work items range over [outer, pieces, strips]. A row's last vector reads on into the next row, or
 * at the tensor's end from a padded copy. */
WH_INLINE void FN(columns)(const plan *p, int64_t begin, int64_t end, const int how)
{
    const int64_t inner = p->inner;
    const int64_t block = inner <= 2 * (int64_t)LANES ? NARROW_ROWS : p->n <= 16 ? 16 : TREE;
    /* A processor loses track of several rows in one page, so each step asks for its share of the
     * next block. */
    const bool fetches = block < NARROW_ROWS && inner <= COLUMNS;
    const T *limit = (const T *)p->in + p->outer * p->n * inner;
    STATE held[COLUMNS / LANES];
    T padded[NARROW_ROWS][LANES];
    int64_t strip = begin % p->strips;
    int64_t piece = begin / p->strips % p->pieces;
    int64_t o = begin / p->strips / p->pieces;
    for (int64_t item = begin; item < end; item++) {
        const int64_t left = strip * COLUMNS;
        const int64_t right = wh_min64(left + COLUMNS, inner);
        const int64_t first = piece * p->piece;
        const int64_t stop = piece == p->pieces - 1 ? p->n : first + p->piece;
        for (int64_t k = first; k < stop; k += block) {
            const int64_t count = wh_min64(block, stop - k);
            const T *start = (const T *)p->in + (o * p->n + k) * inner;
            STATE *kept = held;
            int64_t column = left;
            if (count == TREE && k > first && k + count < stop)
                for (; column + LANES <= right; column += LANES, kept++) {
                    FN(fetch)(start + TREE * inner + column * TREE, fetches ? TREE : 0);
                    WIDE centre = FN(centres)(p, o * inner + column, how);
                    STATE s = FN(run)(start + column, TREE, inner, centre, k, 1, how);
                    FN(keep)(kept, FN(merged)(*kept, s, how), how);
                }
            for (; column < right; column += LANES, kept++) {
                const T *in = start + column;
                FN(fetch)(start + count * inner + column * count, fetches ? count : 0);
                int64_t step = inner;
                if (__builtin_expect(limit - in < (count - 1) * inner + LANES, 0)) {
                    memset(padded, 0, (size_t)count * sizeof *padded);
                    for (int64_t i = 0; i < count; i++)
                        memcpy(padded[i], in + i * inner, (size_t)(right - column) * sizeof(T));
                    in = padded[0];
                    step = LANES;
                }
                WIDE centre = FN(centres)(p, o * inner + column, how);
                STATE s = FN(run)(in, count, step, centre, k, 1, how);
                s = k > first ? FN(merged)(*kept, s, how) : s;
                int64_t to = (o * p->pieces + piece) * inner + column;
                if (k + count == stop)
                    FN(store_some)(p, to, s, right - column, how);
                else
                    FN(keep)(kept, s, how);
            }
        }
        strip = strip + 1 < p->strips ? strip + 1 : 0;
        piece += strip == 0;
        o += piece == p->pieces;
        piece = piece == p->pieces ? 0 : piece;
    }
}

WH_INLINE void FN(range)(const plan *shared, int64_t begin, int64_t end, const int how)
{
    const plan p = *shared;
    if (p.inner > 1)
        FN(columns)(&p, begin, end, how);
    else if (p.n >= LANES)
        FN(rows)(&p, begin, end, how);
    else
        FN(short_rows)(&p, begin, end, how);
}

#undef EACH_VARIANT
#define OF_ORDERED(X) X(WH_SUM) X(WH_MAX) X(WH_MIN) X(WH_ARGMAX) X(WH_ARGMIN)
#if defined(IS_BOOL)
#define EACH_VARIANT(X) X(WH_SUM)
#elif defined(IS_INTEGER)
#define EACH_VARIANT(X) OF_ORDERED(X)
#else
#define EACH_VARIANT(X) OF_ORDERED(X) X(WH_PRODUCT) X(WH_SQUARES) X(WH_DEVIATIONS) X(WH_NUMBERS)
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
