/* From sorted keys: where the run of each key starts, or which entries end their runs. */
KERNEL(wh_runs_arguments, BUFFER(out) BUFFER(keys) BUFFER(order))
{
    GLOBAL const int64_t *keys = AT(const int64_t, keys);
    if (ITEM <= p.size)
        AT(int64_t, out)[ITEM] = search(keys, 0, p.count, ITEM, false);
    if (p.size < 0 && ITEM < p.count)
        AT(uint8_t, out)
    [p.has_order ? AT(const int64_t, order)[ITEM] : ITEM] =
        ITEM == p.count - 1 || keys[ITEM] != keys[ITEM + 1];
}
