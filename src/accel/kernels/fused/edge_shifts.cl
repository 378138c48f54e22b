/* Replaces each edge's shift with the gradient in it, from those in its scores and in the result.
 */
KERNEL(wh_edge_arguments, BUFFER(shift) BUFFER(rows) BUFFER(cols) BUFFER(query) BUFFER(key)
                              BUFFER(weight) BUFFER(slopes) BUFFER(shares) BUFFER(g))
{
    const int64_t line = quotient(ITEM, p.width);
    if (line >= p.teams.lines)
        return;
    const int64_t edge = quotient(line, p.heads);
    const int64_t columns = p.heads.size * p.width.size;
    const int64_t column = ITEM - edge * columns;
    const int64_t target = AT(const int32_t, rows)[edge] * columns + column;
    T slope = AT(const T, slopes)[line];
    if (p.is_dot) {
        slope =
            slope * AT(const T, query)[target] + AT(const T, shares)[line] * AT(const T, g)[target];
    } else {
        const T key = AT(const T, key)[AT(const int32_t, cols)[edge] * columns + column];
        slope *=
            AT(const T, query)[target] + (key + AT(T, shift)[ITEM]) > 0 ? 1 : from_bits(p.slope);
        slope *= p.has_weight ? AT(const T, weight)[column] : 1;
    }
    AT(T, shift)[ITEM] = slope;
}
