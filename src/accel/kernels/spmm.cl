/* Sparse times dense. A team takes one piece of a row: its lanes read a dense row's vectors side
 * by side, and its ways share out the entries. A row of several pieces leaves partial sums, which
 * later passes add up as `plain` rows. */
typedef struct __attribute__((aligned(16))) {
    int32_t begin, end, target, unused; /* a negative target is ~(a partial sum's index) */
} piece;

/* A batch's loads are all issued before its sums. Past the end, a term is 0 times 0. */
#define VALUE(entry) (*(GLOBAL const T *)(values + (uint64_t)(entry)*value_bytes))
#define ADD_TERMS(row, factor)                                                                     \
    WH_ROLLED for (uint32_t k = own.begin + way; k < (uint32_t)own.end; k += WH_EACH * ways)       \
    {                                                                                              \
        uint32_t rows[WH_EACH];                                                                    \
        T factors[WH_EACH];                                                                        \
        vector terms[WH_EACH];                                                                     \
        WH_UNROLL for (int e = 0; e < WH_EACH; e++)                                                \
        {                                                                                          \
            uint32_t slot = k + e * ways;                                                          \
            rows[e] = slot < (uint32_t)own.end ? (row) : 0;                                        \
            factors[e] = slot < (uint32_t)own.end ? (factor) : pair(0, 0);                         \
        }                                                                                          \
        WH_UNROLL for (int e = 0; e < WH_EACH; e++)                                                \
        {                                                                                          \
            terms[e] = spread(pair(0, 0));                                                         \
            if (k + e * ways < (uint32_t)own.end)                                                  \
                terms[e] = *(GLOBAL const vector *)(dense + (uint64_t)rows[e] * row_bytes);        \
        }                                                                                          \
        WH_UNROLL for (int e = 0; e < WH_EACH; e++) EACH_LANE(v) sum.at[v] =                       \
            add_product(sum.at[v], factors[e], terms[e].at[v]);                                    \
    }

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

    GLOBAL const char *dense = (GLOBAL const char *)(AT(const vector, dense) + column);
    GLOBAL const char *values =
        (GLOBAL const char *)(AT(const T, values) + (p.heads == 1 ? 0 : quotient(column, p.width)));
    const uint32_t row_bytes = (uint32_t)(p.team.columns * sizeof(vector));
    const uint32_t value_bytes = (uint32_t)(p.heads * sizeof(T));
    vector sum = spread(pair(0, 0));
    if (p.plain)
        ADD_TERMS(slot, pair(1, 0))
    else if (p.has_order)
        ADD_TERMS(AT(const uint32_t, cols)[slot], VALUE(AT(const uint32_t, order)[slot]))
    else
        ADD_TERMS(AT(const uint32_t, cols)[slot], VALUE(slot))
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
