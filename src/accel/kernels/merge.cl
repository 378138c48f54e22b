/* One pass of a stable merge sort of each line. A key finds its rank in the neighbouring runs by
 * bisection, so no thread waits for another. */
KERNEL(wh_merge_arguments, BUFFER(keys_out) BUFFER(order_out) BUFFER(keys) BUFFER(order))
{
    if (ITEM >= p.total)
        return;
    const int64_t line = quotient(ITEM, p.line) * p.line.size;
    const int64_t own = ITEM - line;
    const int64_t run = (int64_t)1 << p.run;
    const int64_t first = own & -(run << p.fan);
    const int64_t end = LESSER(first + (run << p.fan), p.line.size);
    const int64_t key = AT(const int64_t, keys)[ITEM];
    int64_t rank = first + (own & (run - 1));
    for (int64_t other = first; other < end; other += run)
        if (other != (own & -run))
            rank += search(AT(const int64_t, keys) + line, other, LESSER(other + run, end), key,
                           other < own) -
                    other;
    AT(int64_t, keys_out)[line + rank] = key;
    AT(int64_t, order_out)[line + rank] = p.has_order ? AT(const int64_t, order)[ITEM] : own;
}
