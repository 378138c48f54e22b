/* A scatter along an axis, without a sort. A group holds a window of the result in local memory and
 * reads the updates that may fall there. Colliding updates take turns in index order: in each round
 * the earliest claim to an element wins. An element gains at most one term a round, so after many
 * rounds a sum's window is added to the result and starts again from zero. */
#define WINDOW ((int)(WH_WINDOW_BYTES / sizeof(T)))
#define TILE (WH_GROUP * WH_EACH)

KERNEL(wh_window_arguments, BUFFER(out) BUFFER(base) BUFFER(source) BUFFER(index))
{
    LOCAL T held[WINDOW];
    LOCAL int claims[WINDOW];
    LOCAL int contested;
    const int64_t block_size = p.at.size * p.at.inner.size;
    const int64_t block_updates = p.at.count.size * p.at.inner.size;
    const int64_t block = (p.windows == 1 ? GROUP : GROUP / p.windows) * p.blocks;
    const int64_t low = block * block_size + (p.windows == 1 ? 0 : GROUP % p.windows * WINDOW);
    const int length = (int)LESSER(LESSER((block + p.blocks) * block_size, p.total) - low, WINDOW);
    const int64_t end = LESSER((block + p.blocks) * block_updates, p.at.total);

    for (int i = THREAD; i < length; i += WH_GROUP) {
        held[i] = p.update.base_given ? from_bits(p.update.base) : AT(const T, base)[low + i];
        claims[i] = 0;
    }
    if (THREAD == 0)
        contested = 0;
    BARRIER;

    /* Each round's claims are below those of the rounds before, so none need be cleared. */
    int round = 0;
    int moved = 0; /* the round of the last flush to the result */
    for (int64_t first = block * block_updates; first < end; first += TILE) {
        int places[WH_EACH];
        T updates[WH_EACH];
        WH_UNROLL
        for (int e = 0; e < WH_EACH; e++) {
            int64_t i = LESSER(first + e * WH_GROUP + THREAD, end - 1);
            int64_t place = address(p.at, AT(const char, index), i) - low;
            updates[e] =
                p.update.source_given ? from_bits(p.update.source) : AT(const T, source)[i];
            places[e] = first + e * WH_GROUP + THREAD < end && place >= 0 && place < length
                            ? (int)place
                            : -1;
        }
        for (bool again = true; again;) {
            round -= TILE;
            WH_UNROLL
            for (int e = 0; e < WH_EACH; e++)
                if (places[e] >= 0)
                    LOCAL_MINIMUM(&claims[places[e]], round + e * WH_GROUP + THREAD);
            BARRIER;
            WH_UNROLL
            for (int e = 0; e < WH_EACH; e++) {
                if (places[e] >= 0 && claims[places[e]] == round + e * WH_GROUP + THREAD) {
                    held[places[e]] = combine(p.update.how, held[places[e]], updates[e]);
                    places[e] = -1;
                }
                if (places[e] >= 0)
                    contested = round;
            }
            BARRIER;
            again = contested == round;
        }
        if (p.update.how == WH_SUM && moved - round >= WH_PLAIN_TERMS * TILE) {
            for (int i = THREAD; i < length; i += WH_GROUP) {
                AT(T, out)[low + i] = moved ? add(AT(T, out)[low + i], held[i]) : held[i];
                held[i] = pair(0, 0);
            }
            moved = round;
        }
    }
    BARRIER;
    for (int i = THREAD; i < length; i += WH_GROUP)
        AT(T, out)[low + i] = moved ? add(AT(T, out)[low + i], held[i]) : held[i];
}
