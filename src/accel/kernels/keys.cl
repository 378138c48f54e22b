/* Integer sort keys that order as the elements do, with NaN largest. */
KERNEL(wh_key_arguments, BUFFER(out) BUFFER(x) BUFFER(order))
{
    if (ITEM >= p.total)
        return;
    int64_t item = p.has_order ? AT(const int64_t, order)[ITEM] : ITEM;
    image i;
    i.value = AT(const T, x)[p.first + item * p.step];
    int64_t key = sizeof(T) == 4 ? (int32_t)i.words[0] : (int64_t)i.bits.low;
#if !IS_INTEGER
    key = IS_NAN(i.value) ? LARGEST : i.value == 0 ? 0 : key < 0 ? key ^ LARGEST : key;
#endif
    AT(int64_t, out)[ITEM] = p.descending ? ~key : key;
}
