/* Sparse times dense. A team takes one piece of a row: its lanes read a dense row's vectors side
 * by side, and its ways share out the entries. A row of several pieces leaves partial sums, which
 * later passes add up as `plain` rows. */
typedef struct __attribute__((aligned(16))) {
    int32_t begin, end, target, unused; /* a negative target is the complement of a partial sum */
} piece;

KERNEL(wh_spmm_arguments, BUFFER(out) BUFFER(partial) BUFFER(pieces) BUFFER(cols) BUFFER(order)
                              BUFFER(values) BUFFER(dense))
{
    WITH_EXCHANGE;
    const int ways = 1 << p.team.ways;
    const int way = THREAD >> p.team.lanes & (ways - 1);
    const uint32_t tile = (uint32_t)GROUP / (uint32_t)p.groups;
    const int64_t item = (ITEM - tile * p.groups * WH_GROUP) >> (p.team.lanes + p.team.ways);
    const int64_t column = (int64_t)tile << p.team.lanes | (THREAD & ((1 << p.team.lanes) - 1));
    const bool active = item < p.items && column < p.team.columns;
    piece own = {0, 0, 0, 0};
    if (active)
        own = AT(const piece, pieces)[p.first + item];

    GLOBAL const vector *dense = AT(const vector, dense) + column;
    GLOBAL const T *values = AT(const T, values) + (p.heads == 1 ? 0 : quotient(column, p.width));
    const uint32_t step = (uint32_t)p.team.columns;
    const uint32_t heads = (uint32_t)p.heads;
    vector sum = spread(pair(0, 0));
    for (int k = own.begin + way; k < own.end; k += WH_EACH * ways) {
        uint32_t rows[WH_EACH];
        T factors[WH_EACH];
        vector terms[WH_EACH];
        WH_UNROLL
        for (int e = 0; e < WH_EACH; e++) {
            uint32_t slot = LESSER(k + e * ways, own.end - 1);
            rows[e] = p.plain ? slot : AT(const uint32_t, cols)[slot];
            slot = p.has_order ? AT(const uint32_t, order)[slot] : slot;
            factors[e] = p.plain ? pair(1, 0) : values[(uint64_t)slot * heads];
        }
        WH_UNROLL
        for (int e = 0; e < WH_EACH; e++)
            terms[e] = dense[(uint64_t)rows[e] * step];
        WH_UNROLL
        for (int e = 0; e < WH_EACH; e++)
            if (e == 0 || k + e * ways < own.end)
                EACH_LANE(v) sum.at[v] = add_product(sum.at[v], factors[e], terms[e].at[v]);
    }
    for (int distance = ways / 2; distance > 0; distance /= 2) {
        vector other = sum;
        EXCHANGE(other, distance << p.team.lanes);
        EACH_LANE(v) sum.at[v] = add(sum.at[v], other.at[v]);
    }
    if (active && way == 0 && own.target >= 0)
        AT(vector, out)[own.target * p.team.columns + column] = sum;
    else if (active && way == 0)
        AT(vector, partial)[~own.target * p.team.columns + column] = sum;
}
