/* One pass of a stable sort by a byte of the keys. Each group has a range of them. It counts their
 * digits in one launch and places them in the next, or if it is the only group, in the same. A key
 * finds its rank among WH_GROUP at a time from a bit for each that has its digit. */
#define WORDS (WH_GROUP / 32)
#define DIGIT(key) ((int)((key) >> p.shift) & (WH_GROUP - 1))

WH_INLINE void put_index(GLOBAL char *index, int wide, int64_t i, int64_t value)
{
    if (wide)
        ((GLOBAL int64_t *)index)[i] = value;
    else
        ((GLOBAL int32_t *)index)[i] = (int32_t)value;
}

KERNEL(wh_radix_arguments,
       BUFFER(keys_out) BUFFER(order_out) BUFFER(counts) BUFFER(keys) BUFFER(order))
{
    LOCAL int tally[WH_GROUP];
    LOCAL int64_t next[WH_GROUP];
    LOCAL uint32_t holders[WORDS][WH_GROUP];
    const int64_t begin = GROUP * p.share;
    const int64_t end = LESSER(begin + p.share, p.total);

    tally[THREAD] = 0;
    BARRIER;
    for (int64_t i = begin + THREAD; p.counts && i < end; i += WH_GROUP)
        LOCAL_INCREMENT(&tally[DIGIT(index_at(AT(const char, keys), p.wide, i))]);
    BARRIER;
    if (!p.places)
        AT(int32_t, counts)[ITEM] = tally[THREAD];

    int64_t all = tally[THREAD];
    int64_t start = 0;
    for (int64_t g = 0; !p.counts && g < p.groups; g++) {
        start = g == GROUP ? all : start;
        all += AT(const int32_t, counts)[g * WH_GROUP + THREAD];
    }
    next[THREAD] = all;
    BARRIER;
    for (int digit = 0; p.places && digit < THREAD; digit++)
        start += next[digit];
    BARRIER;

    for (int64_t first = begin; first < (p.places ? end : 0); first += WH_GROUP) {
        const int64_t i = first + THREAD;
        const int64_t key = i < end ? index_at(AT(const char, keys), p.wide, i) : 0;
        const uint32_t bit = 1U << THREAD % 32;
        next[THREAD] = start;
        for (int w = 0; w < WORDS; w++)
            holders[w][THREAD] = 0;
        BARRIER;
        if (i < end)
            LOCAL_OR(&holders[THREAD / 32][DIGIT(key)], bit);
        BARRIER;
        int64_t place = next[DIGIT(key)] + POPCOUNT(holders[THREAD / 32][DIGIT(key)] & (bit - 1));
        for (int w = 0; w < WORDS; w++) {
            place += w < THREAD / 32 ? POPCOUNT(holders[w][DIGIT(key)]) : 0;
            start += POPCOUNT(holders[w][THREAD]);
        }
        if (i < end) {
            put_index(AT(char, keys_out), p.wide, place, key);
            put_index(AT(char, order_out), p.wide, place,
                      p.has_order ? index_at(AT(const char, order), p.wide, i) : i);
        }
        BARRIER;
    }
}
