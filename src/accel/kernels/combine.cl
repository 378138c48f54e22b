/* A scatter that combines, without atomics. The index is sorted, and a team owns one slice of the
 * result and reads the run of updates that falls there. A first pass reduces every chunk of the
 * sorted index that lies within one run, so that teams share a destination with many updates. */
KERNEL(wh_combine_arguments, BUFFER(out) BUFFER(partial) BUFFER(base) BUFFER(source) BUFFER(keys)
                                 BUFFER(order) BUFFER(starts) BUFFER(picks))
{
    WITH_EXCHANGE;
    GLOBAL const int64_t *keys = AT(const int64_t, keys);
    const int how = p.update.how;
    const int ways = 1 << p.team.ways;
    const int way = THREAD >> p.team.lanes & (ways - 1);
    const int64_t team = ITEM >> (p.team.lanes + p.team.ways);
    const int64_t row = quotient(team, p.tiles);
    const int64_t block = quotient(row, p.items);
    const int64_t item = row - block * p.items.size;
    const int64_t column =
        (team - row * p.tiles.size) << p.team.lanes | (THREAD & ((1 << p.team.lanes) - 1));

    bool active = block < p.outer && column < p.team.columns;
    int64_t slice = item;
    int64_t begin = 0;
    int64_t end = 0;
    if (active && p.mode == WH_BY_CHUNK) {
        begin = item * WH_CHUNK;
        end = begin + WH_CHUNK;
        active = keys[begin] == keys[end - 1];
    } else if (active && p.mode == WH_BY_SLICE) {
        begin = AT(const int64_t, starts)[item];
        end = AT(const int64_t, starts)[item + 1];
    } else if (active) {
        slice = keys[item];
        active = slice >= 0 && (item == 0 || keys[item - 1] != slice);
        int64_t reach = 1;
        while (active && item + reach < p.count && keys[item + reach] == slice)
            reach *= 2;
        begin = item;
        end = search(keys, item + reach / 2 + 1, LESSER(item + reach, p.count), slice, true);
    }

    /* The terms are the entries before the first whole chunk, the chunks, and the rest. */
    const int64_t first_chunk = (begin + WH_CHUNK - 1) / WH_CHUNK;
    const int64_t whole = p.mode != WH_BY_CHUNK && p.chunks && end / WH_CHUNK > first_chunk
                              ? end / WH_CHUNK - first_chunk
                              : 0;
    const int64_t head = first_chunk * WH_CHUNK - begin;
    const int64_t terms = active ? end - begin - whole * (WH_CHUNK - 1) : 0;
    const int64_t target = (block * p.size + slice) * p.team.columns + column;

    vector total = spread(neutral(how));
    if (active && way == 0 && p.mode != WH_BY_CHUNK)
        total =
            p.update.base_given ? spread(from_bits(p.update.base)) : AT(const vector, base)[target];
    const bool carries = how == WH_SUM && terms > WH_PLAIN_TERMS;
    vector lost = spread(pair(0, 0));
    WH_ROLLED
    for (int64_t t = way; t < terms; t += WH_EACH * ways) {
        vector next[WH_EACH];
        WH_UNROLL
        for (int e = 0; e < WH_EACH; e++) {
            int64_t term = t + e * ways;
            int64_t k = begin + term + (term < head ? 0 : whole * (WH_CHUNK - 1));
            next[e] = spread(from_bits(p.update.source));
            if (term >= head && term < head + whole) {
                next[e] =
                    AT(const vector,
                       partial)[(block * p.chunks + first_chunk + term - head) * p.team.columns +
                                column];
            } else if (term < terms && !p.update.source_given) {
                k = p.has_order ? AT(const int64_t, order)[k] : k;
                if (p.picked_rows)
                    k = (int64_t)LESSER((uint64_t)index_at(AT(const char, picks), p.wide_picks, k),
                                        (uint64_t)p.picked_rows - 1);
                next[e] = AT(const vector, source)[(block * p.count + k) * p.team.columns + column];
            }
        }
        WH_UNROLL
        for (int e = 0; e < WH_EACH; e++)
            if (t + e * ways < terms)
                EACH_LANE(v)
        total.at[v] = carries ? kahan_add(total.at[v], next[e].at[v], &lost.at[v])
                              : combine(how, total.at[v], next[e].at[v]);
    }
    for (int distance = ways / 2; distance > 0; distance /= 2) {
        vector other = total;
        EXCHANGE(other, distance << p.team.lanes);
        EACH_LANE(v) total.at[v] = combine(how, total.at[v], other.at[v]);
    }
    if (active && way == 0 && p.mode == WH_BY_CHUNK)
        AT(vector, partial)[(block * p.chunks + item) * p.team.columns + column] = total;
    else if (active && way == 0)
        AT(vector, out)[target] = total;
}
