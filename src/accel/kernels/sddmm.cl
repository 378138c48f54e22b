/* A dot product for each entry. A team takes a few entries in stored order, whatever their rows,
 * and its lanes read their vectors side by side. */
WH_INLINE T long_dot(GLOBAL const vector *a, GLOBAL const vector *b, int first, int end, int step)
{
    T sum = pair(0, 0);
    T lost = pair(0, 0);
    for (int column = first; column < end; column += step) {
        vector x = a[column];
        vector y = b[column];
        T term = pair(0, 0);
        EACH_LANE(v) term = add_product(term, x.at[v], y.at[v]);
        sum = kahan_add(sum, term, &lost);
    }
    return sum;
}

KERNEL(wh_sddmm_arguments, BUFFER(out) BUFFER(rows) BUFFER(cols) BUFFER(left) BUFFER(right))
{
    WITH_EXCHANGE;
    const int lanes = 1 << p.team.lanes;
    const int lane = THREAD & (lanes - 1);
    const int64_t team = ITEM >> p.team.lanes;
    const int64_t batch = quotient(team, p.heads);
    const int64_t head = team - batch * p.heads.size;
    const int64_t first = batch * WH_EACH;
    const uint32_t step = (uint32_t)(p.heads.size * p.team.columns);

    GLOBAL const vector *a[WH_EACH];
    GLOBAL const vector *b[WH_EACH];
    T sums[WH_EACH];
    WH_UNROLL
    for (int e = 0; e < WH_EACH; e++) {
        int64_t entry = LESSER(first + e, p.nnz - 1);
        a[e] = AT(const vector, left) + head * p.team.columns +
               (uint64_t)AT(const uint32_t, rows)[entry] * step;
        b[e] = AT(const vector, right) + head * p.team.columns +
               (uint64_t)AT(const uint32_t, cols)[entry] * step;
        sums[e] = pair(0, 0);
    }
    if ((int)p.team.columns * VECTOR <= lanes * WH_PLAIN_TERMS) {
        WH_ROLLED
        for (int column = lane; column < (int)p.team.columns; column += lanes) {
            WH_UNROLL
            for (int e = 0; e < WH_EACH; e++) {
                vector x = a[e][column];
                vector y = b[e][column];
                EACH_LANE(v) sums[e] = add_product(sums[e], x.at[v], y.at[v]);
            }
        }
    } else {
        WH_UNROLL
        for (int e = 0; e < WH_EACH; e++)
            sums[e] = long_dot(a[e], b[e], lane, (int)p.team.columns, lanes);
    }
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
        WH_UNROLL
        for (int e = 0; e < WH_EACH; e += VECTOR) {
            vector other;
            EACH_LANE(v) other.at[v] = sums[e + v];
            EXCHANGE(other, distance);
            EACH_LANE(v) sums[e + v] = add(sums[e + v], other.at[v]);
        }
    }
    WH_UNROLL
    for (int e = 0; e < WH_EACH; e++)
        if (lane == (e & (lanes - 1)) && first + e < p.nnz)
            AT(T, out)[(first + e) * p.heads.size + head] = sums[e];
}
