/* Sparse times dense. A team sums one row: its lanes read a dense row's vectors side by side, and
 * its ways share out the entries. So that teams share a long row, an earlier launch sums each chunk
 * of entries that lies within one row, and in a large matrix another sums WH_FAN chunks likewise.
 */

/* A batch's loads are all issued before its sums. Past the end, a term is 0 times 0. */
#define SLOT(t) (begin + (t) + ((t) < head ? 0 : whole << p.chunk))
#define VALUE(entry) (*(GLOBAL const T *)(values + (uint64_t)(entry)*value_bytes))
#define ADD_TERMS(entry)                                                                           \
    WH_ROLLED for (uint32_t t = way; t < count; t += WH_EACH * ways)                               \
    {                                                                                              \
        uint32_t rows[WH_EACH];                                                                    \
        T factors[WH_EACH];                                                                        \
        vector terms[WH_EACH];                                                                     \
        WH_UNROLL for (int e = 0; e < WH_EACH; e++)                                                \
        {                                                                                          \
            uint32_t slot = SLOT(t + e * ways);                                                    \
            rows[e] = t + e * ways < count ? AT(const uint32_t, cols)[slot] : 0;                   \
            factors[e] = t + e * ways < count ? VALUE(entry) : pair(0, 0);                         \
        }                                                                                          \
        WH_UNROLL for (int e = 0; e < WH_EACH; e++)                                                \
        {                                                                                          \
            terms[e] = spread(pair(0, 0));                                                         \
            if (t + e * ways < count)                                                              \
                terms[e] = *(GLOBAL const vector *)(dense + (uint64_t)rows[e] * row_bytes);        \
        }                                                                                          \
        WH_UNROLL for (int e = 0; e < WH_EACH; e++) EACH_LANE(v) sum.at[v] =                       \
            add_product(sum.at[v], factors[e], terms[e].at[v]);                                    \
    }

/* How many whole chunks of 2^bits lie in [begin, end), and the first of them. */
WH_INLINE uint32_t chunks_in(uint32_t begin, uint32_t end, int bits, uint32_t *first)
{
    *first = (begin + (1U << bits) - 1) >> bits;
    return end >> bits > *first ? (end >> bits) - *first : 0;
}

/* Adds this way's share of chunks [first, first + count) of one column. */
WH_INLINE vector add_chunks(vector sum, wh_spmm_arguments p, GLOBAL const vector *partial,
                            uint32_t first, uint32_t count, int way)
{
    uint32_t upper = 0;
    const uint32_t whole = p.levels > 1 ? chunks_in(first, first + count, WH_FAN_BITS, &upper) : 0;
    const uint32_t head = whole ? (upper << WH_FAN_BITS) - first : count;
    vector lost = spread(pair(0, 0));
    for (uint32_t t = way; t < count - whole * (WH_FAN - 1); t += 1 << p.team.ways) {
        int64_t at = t < head           ? first + t
                     : t < head + whole ? p.chunks + upper + t - head
                                        : first + t + whole * (WH_FAN - 1);
        vector term = partial[at * p.team.columns];
        EACH_LANE(v) sum.at[v] = kahan_add(sum.at[v], term.at[v], &lost.at[v]);
    }
    return sum;
}

KERNEL(wh_spmm_arguments,
       BUFFER(out) BUFFER(partial) BUFFER(starts) BUFFER(cols) BUFFER(order) BUFFER(values)
           BUFFER(dense) BUFFER(own) BUFFER(shift) BUFFER(weight) BUFFER(addend))
{
    WITH_EXCHANGE;
    const int ways = 1 << p.team.ways;
    const int way = THREAD >> p.team.lanes & (ways - 1);
    const uint32_t tile = (uint32_t)GROUP / (uint32_t)p.groups;
    const int64_t item = (ITEM - tile * p.groups * WH_GROUP) >> (p.team.lanes + p.team.ways);
    const int64_t column = (int64_t)tile << p.team.lanes | (THREAD & ((1 << p.team.lanes) - 1));
    GLOBAL const int64_t *starts = AT(const int64_t, starts);
    bool active = item < p.items && column < p.team.columns;
    int64_t row = item;
    uint32_t begin = 0;
    uint32_t end = 0;
    if (active && p.span) {
        begin = (uint32_t)item << p.span;
        row = search(starts, 1, p.rows, begin, true) - 1;
        active = starts[row + 1] - begin >= 1 << p.span;
        end = begin + (active << p.span);
    } else if (active) {
        begin = (uint32_t)starts[row];
        end = (uint32_t)starts[row + 1];
    }
    uint32_t first = 0;
    const uint32_t whole = p.levels ? chunks_in(begin, end, p.chunk, &first) : 0;
    const uint32_t head = (first << p.chunk) - begin;
    const uint32_t count = end - begin - (whole << p.chunk);

    GLOBAL const char *dense = (GLOBAL const char *)(AT(const vector, dense) + column);
    GLOBAL const char *values =
        (GLOBAL const char *)(AT(const T, values) + (p.heads == 1 ? 0 : quotient(column, p.width)));
    const uint32_t row_bytes = (uint32_t)(p.team.columns * sizeof(vector));
    const uint32_t value_bytes = (uint32_t)(p.heads * sizeof(T));
    vector sum = spread(pair(0, 0));
    if (p.message == WH_DENSE_ROW && !p.has_shift && p.has_order)
        ADD_TERMS(AT(const uint32_t, order)[slot])
    else if (p.message == WH_DENSE_ROW && !p.has_shift)
        ADD_TERMS(slot)
#if !IS_INTEGER && !IS_COMPLEX
    else
        for (uint32_t t = way; t < count; t += ways) {
            const uint32_t slot = SLOT(t);
            const int64_t entry = p.has_order ? AT(const uint32_t, order)[slot] : slot;
            const vector far = *(GLOBAL const vector *)(dense + (uint64_t)row_bytes *
                                                                    AT(const uint32_t, cols)[slot]);
            vector near = spread(0);
            vector shift = spread(0);
            if (p.message != WH_DENSE_ROW)
                near = AT(const vector, own)[row * p.team.columns + column];
            if (p.has_shift)
                shift = AT(const vector, shift)[entry * p.team.columns + column];
            EACH_LANE(v)
            {
                /* In the order of edge_scores.cl, so that both see one sign. */
                T x = p.transposed ? far.at[v] + (near.at[v] + shift.at[v])
                                   : near.at[v] + (far.at[v] + shift.at[v]);
                T slope = p.message == WH_DENSE_ROW || x > 0 ? 1 : from_bits(p.slope);
                sum.at[v] =
                    add_product(sum.at[v], VALUE(entry), p.message == WH_SLOPE ? slope : slope * x);
            }
        }
#endif
    if (whole)
        sum = add_chunks(sum, p, AT(const vector, partial) + column, first, whole, way);
    for (int distance = ways / 2; distance > 0; distance /= 2) {
        vector other = sum;
        EXCHANGE(other, distance << p.team.lanes);
        EACH_LANE(v) sum.at[v] = add(sum.at[v], other.at[v]);
    }
    if (!active || way)
        return;
    if (p.span) {
        AT(vector, partial)[(p.levels * p.chunks + item) * p.team.columns + column] = sum;
        return;
    }
    if (p.has_weight) {
        const vector weight = AT(const vector, weight)[column];
        EACH_LANE(v) sum.at[v] = multiply(sum.at[v], weight.at[v]);
    }
    if (p.addend_rows) {
        const vector addend =
            AT(const vector, addend)[(p.addend_rows > 1 ? row : 0) * p.team.columns + column];
        EACH_LANE(v) sum.at[v] = add(sum.at[v], addend.at[v]);
    }
    AT(vector, out)[row * p.team.columns + column] = sum;
}
