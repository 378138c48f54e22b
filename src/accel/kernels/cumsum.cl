/* Running sums within each piece of the middle of [outer, n, inner], from the running sum of the
 * pieces before it. */
KERNEL(wh_line_arguments, BUFFER(out) BUFFER(x) BUFFER(carried))
{
    if (ITEM >= p.items)
        return;
    const int64_t row = quotient(ITEM, p.inner);
    const int64_t block = quotient(row, p.pieces);
    const int64_t begin = (row - block * p.pieces.size) * p.piece;
    const T before = begin > 0 ? AT(const T, carried)[ITEM - p.inner.size] : pair(0, 0);
    T sum = pair(0, 0);
    for (int64_t k = begin; k < LESSER(begin + p.piece, p.n); k++) {
        int64_t at = (block * p.n + k - row) * p.inner.size + ITEM;
        sum = add(sum, AT(const T, x)[at]);
        AT(T, out)[at] = add(before, sum);
    }
}
