/* Teams of up to a whole group, each of which sweeps a line and combines what its threads found. */
typedef struct {
    int64_t line;
    int way, ways, apart; /* its threads' numbers are `apart` apart */
} member;

/* Neighbouring threads take neighbouring lines if those lie side by side, and else one line. */
WH_INLINE member member_of(wh_teams t)
{
    const int slots = WH_GROUP >> t.ways;
    member m;
    m.ways = 1 << t.ways;
    m.apart = t.side_by_side ? slots : 1;
    m.way = THREAD / m.apart & (m.ways - 1);
    m.line = GROUP * slots + (t.side_by_side ? THREAD & (slots - 1) : THREAD >> t.ways);
    return m;
}

/* PoCL lets groups share the local memory that is passed to a function which is not inlined. */
#ifdef WH_OPENCL
#define ALWAYS_INLINE WH_INLINE __attribute__((always_inline))
#else
#define ALWAYS_INLINE WH_INLINE
#endif

ALWAYS_INLINE T through_memory(int how, T value, int ways, int apart, IN_LOCAL T *shared)
{
    const int first = THREAD & ~((ways - 1) * apart);
    shared[THREAD] = value;
    BARRIER;
    value = shared[first];
    for (int i = 1; i < ways; i++)
        value = combine(how, value, shared[first + i * apart]);
    BARRIER;
    return value;
}

/* Gives each of `ways` threads the combination of their values. Every thread of the group must get
 * here, under no condition: PoCL's compiler copies all the code after a barrier that has one. */
ALWAYS_INLINE T across(int how, T value, int ways, int apart, IN_LOCAL T *shared)
{
#ifdef WH_OPENCL
    const int near = LESSER(ways, 16);
    value = through_memory(how, value, near, apart, shared);
    return through_memory(how, value, ways / near, apart * near, shared);
#else
    for (; ways > 1 && apart < WH_TEAM; ways /= 2, apart *= 2)
        value = combine(how, value, __shfl_xor_sync(~0U, value, apart));
    return ways > 1 ? through_memory(how, value, ways, apart, shared) : value;
#endif
}

/* These need a member `m`, and WITH_TEAMS. A team combines nothing unless `wanted`. */
#define WITH_TEAMS LOCAL T shared[WH_GROUP]
#define ACROSS(how, value, wanted) across(how, value, (wanted) ? m.ways : 1, m.apart, shared)
#define SWEEP(k, begin, end) for (int64_t k = (begin) + m.way; k < (end); k += m.ways)

/* A sum of any length. */
typedef struct {
    T value, lost;
} sum;

WH_INLINE void gain(sum *s, T term)
{
    s->value = kahan_add(s->value, term, &s->lost);
}
