/* Points as row-major offsets. One of several axes that is out of range sets the fault. */
KERNEL(wh_ravel_arguments, BUFFER(out) BUFFER(fault) BUFFER(points))
{
    if (ITEM >= p.count)
        return;
    int64_t offset = 0;
    for (int d = 0; d < p.rank; d++) {
        int64_t at = index_at(AT(const char, points), p.wide, ITEM * p.rank + d);
        if (at >= -p.sizes[d] && at < p.sizes[d])
            offset = offset * p.sizes[d] + (at < 0 ? at + p.sizes[d] : at);
        else if (p.rank > 1)
            *AT(int64_t, fault) = 1;
    }
    AT(int64_t, out)[ITEM] = offset;
}
