/* Reduces each piece of the middle of [outer, n, inner]. Neighbouring threads read neighbouring
 * elements, and are combined in a tree of fixed shape. A max or min carries its position. */
typedef struct {
    T value;
    int64_t position;
} candidate;

WH_INLINE candidate merged(int how, candidate a, candidate b)
{
#if !IS_COMPLEX
    if (how != WH_SUM) {
        bool ahead = how == WH_MAX || how == WH_ARGMAX ? b.value > a.value : b.value < a.value;
        bool tied = b.value == a.value || (IS_NAN(a.value) && IS_NAN(b.value));
        return (tied ? b.position < a.position : ahead || IS_NAN(b.value)) ? b : a;
    }
#endif
    a.value = add(a.value, b.value);
    return a;
}

KERNEL(wh_line_arguments, BUFFER(out) BUFFER(positions) BUFFER(x) BUFFER(carried))
{
    LOCAL candidate shared[WH_GROUP];
    const int ways = 1 << p.ways;
    const int slots = WH_GROUP >> p.ways;
    const int apart = p.inner.size == 1 ? 1 : slots;
    const int way = THREAD / apart & (ways - 1);
    const int64_t item =
        GROUP * slots + (p.inner.size == 1 ? THREAD >> p.ways : THREAD & (slots - 1));
    const int64_t row = quotient(item, p.inner);
    const int64_t block = quotient(row, p.pieces);
    const int64_t begin = (row - block * p.pieces.size) * p.piece;
    const int64_t end = item < p.items ? LESSER(begin + p.piece, p.n) : 0;
    const int64_t start = (block * p.n - row) * p.inner.size + item;

    candidate best = {neutral(p.how == WH_ARGMAX ? WH_MAX : p.how), LARGEST};
    for (int64_t k = begin + way; k < end; k += WH_EACH * ways) {
        candidate next[WH_EACH];
        WH_UNROLL
        for (int e = 0; e < WH_EACH; e++) {
            int64_t position = LESSER(k + e * ways, end - 1);
            int64_t at = start + position * p.inner.size;
            next[e].value = AT(const T, x)[at];
            next[e].position = p.has_carried ? AT(const int64_t, carried)[at] : position;
        }
        WH_UNROLL
        for (int e = 0; e < WH_EACH; e++)
            if (k + e * ways < end)
                best = merged(p.how, best, next[e]);
    }
    for (int distance = ways / 2; distance > 0; distance /= 2) {
        shared[THREAD] = best;
        BARRIER;
        best = merged(p.how, best, shared[THREAD ^ distance * apart]);
        BARRIER;
    }
    if (way == 0 && item < p.items && p.wants_values)
        AT(T, out)[item] = best.value;
    if (way == 0 && item < p.items && p.how >= WH_ARGMAX)
        AT(int64_t, positions)[item] = best.position;
}
