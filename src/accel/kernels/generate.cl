/* Ranges and random numbers, from the same counters as on the CPU. A group computes one of the CPU
 * kernel's blocks. */
WH_INLINE uint64_t draw(uint64_t key, int64_t counter)
{
    uint32_t low = (uint32_t)counter;
    uint32_t high = (uint32_t)(counter >> 32);
    wh_threefry(key, &low, &high, 1);
    return (uint64_t)high << 32 | low;
}

#define FRACTION(word) ((T)(int64_t)((word) >> 11) * 0x1p-53F)

KERNEL(wh_generate_arguments, BUFFER(out))
{
    const T a = from_bits(p.a);
    const T b = from_bits(p.b);
    T value = add(a, multiply((T)ITEM, b));
#if IS_INTEGER
    const int64_t twice = GROUP * 2 * WH_GROUP + THREAD;
    if (p.what == WH_KEEP) {
        uint64_t word = draw(p.key, ITEM);
        if (twice < p.count)
            AT(uint8_t, out)[twice] = (int64_t)(uint32_t)word >= a;
        if (twice + WH_GROUP < p.count)
            AT(uint8_t, out)[twice + WH_GROUP] = (int64_t)(word >> 32) >= a;
        return;
    }
    if (p.what == WH_INTEGERS) {
        uint64_t range = (uint64_t)b - (uint64_t)a;
        uint64_t word = draw(p.key, twice);
        uint64_t below = HIGH_PRODUCT(draw(p.key, twice + WH_GROUP), range);
        value = WH_WRAP(a, +, HIGH_PRODUCT(word, range) + (word * range + below < below));
    }
#else
    if (p.what == WH_UNIFORM) {
        value = rounded(p.dtype, a + (b - a) * FRACTION(draw(p.key, ITEM)));
        value = value < b ? value : a;
    }
    if (p.what == WH_NORMAL) {
        int64_t first = GROUP * WH_GROUP + THREAD % (WH_GROUP / 2);
        T radius = sqrt(-2 * log(fmax(1 - FRACTION(draw(p.key, first)), (T)0x1p-53F)));
        T turns = 2 * FRACTION(draw(p.key, first + WH_GROUP / 2));
        value = a + b * radius * (THREAD < WH_GROUP / 2 ? cospi(turns) : sinpi(turns));
    }
#endif
    if (ITEM < p.count)
        store(p.dtype, AT(char, out), ITEM, value);
}
