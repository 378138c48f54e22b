/* A gather, or a scatter whose writes cannot conflict. */
#if VECTOR == 16
typedef struct __attribute__((aligned(16))) {
    uint64_t low, high;
} unit;
#elif VECTOR == 8
typedef uint64_t unit;
#elif VECTOR == 4
typedef uint32_t unit;
#elif VECTOR == 2
typedef uint16_t unit;
#else
typedef uint8_t unit;
#endif

KERNEL(wh_move_arguments, BUFFER(out) BUFFER(x) BUFFER(index) BUFFER(mask))
{
    union {
        wh_bits bits;
        unit value;
    } given;
    given.bits = p.value;
    const int64_t first = GROUP * (WH_GROUP * WH_EACH) + THREAD;
    int64_t places[WH_EACH];
    unit units[WH_EACH];
    WH_UNROLL
    for (int e = 0; e < WH_EACH; e++) {
        int64_t i = LESSER(first + e * WH_GROUP, p.at.total - 1);
        places[e] = address(p.at, AT(const char, index), i);
        places[e] = first + e * WH_GROUP < p.at.total ? places[e] : -1;
    }
    if (p.masked) {
        WH_UNROLL
        for (int e = 0; e < WH_EACH; e++)
            if (places[e] >= 0 && !AT(const uint8_t, mask)[entry_of(p.at, first + e * WH_GROUP)])
                places[e] = -1;
    }
    WH_UNROLL
    for (int e = 0; e < WH_EACH; e++) {
        units[e] = given.value;
        if (places[e] >= 0 && !p.uniform)
            units[e] = AT(const unit, x)[p.writes ? first + e * WH_GROUP : places[e]];
    }
    WH_UNROLL
    for (int e = 0; e < WH_EACH; e++)
        if (places[e] >= 0)
            AT(unit, out)[p.writes ? places[e] : first + e * WH_GROUP] = units[e];
}
