/* The destination of each index, as a sort key. */
KERNEL(wh_addresses, BUFFER(out) BUFFER(index))
{
    if (ITEM < p.total)
        AT(int64_t, out)[ITEM] = address(p, AT(const char, index), ITEM);
}
