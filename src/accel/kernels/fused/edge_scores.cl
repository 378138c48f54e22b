/* A score for each edge and head, from the rows of its target and of its source, to which the
 * edge's `shift` may be added: their dot product, or the weighted sum of leaky_relu of their sum.
 */
KERNEL(wh_edge_arguments, BUFFER(out) BUFFER(rows) BUFFER(cols) BUFFER(by_target) BUFFER(by_source)
                              BUFFER(shift) BUFFER(weight))
{
    WITH_TEAMS;
    const member m = member_of(p.teams);
    const bool exists = m.line < p.teams.lines;
    const int64_t edge = exists ? quotient(m.line, p.heads) : 0;
    const int64_t head = m.line - edge * p.heads.size;
    const int64_t n = p.width.size;
    const int64_t target = (AT(const int32_t, rows)[edge] * p.heads.size + head) * n;
    const int64_t source = (AT(const int32_t, cols)[edge] * p.heads.size + head) * n;
    T score = 0;
    SWEEP (k, 0, exists ? n : 0) {
        const vector a = AT(const vector, by_target)[target + k];
        const vector b = AT(const vector, by_source)[source + k];
        vector shift = spread(0);
        vector weight = spread(1);
        if (p.has_shift)
            shift = AT(const vector, shift)[m.line * n + k];
        if (p.has_weight)
            weight = AT(const vector, weight)[head * n + k];
        EACH_LANE(v)
        {
            const T shifted = b.at[v] + shift.at[v];
            const T x = a.at[v] + shifted;
            score = p.is_dot ? FUSED(a.at[v], shifted, score)
                             : FUSED(x > 0 ? x : x * from_bits(p.slope), weight.at[v], score);
        }
    }
    score = ACROSS(WH_SUM, score, true);
    if (exists && m.way == 0)
        AT(T, out)[m.line] = score * from_bits(p.factor);
}
