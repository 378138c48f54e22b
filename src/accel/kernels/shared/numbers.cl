/* The compute type T of a variant, its real part R, and vectors of it. A variant without a dtype
 * only moves data, in units of VECTOR bytes. */
#define IS_INTEGER (DTYPE == WH_INT64)
#define IS_COMPLEX (DTYPE >= WH_COMPLEX64)
#define IS_DOUBLE (DTYPE == WH_FLOAT64 || DTYPE == WH_COMPLEX128)

#if IS_INTEGER
typedef int64_t R;
#elif IS_DOUBLE
typedef double R;
#elif DTYPE >= 0
typedef float R;
#else
typedef uint8_t R;
#endif

#if IS_COMPLEX
typedef struct {
    R x, y;
} T;

WH_INLINE T pair(R x, R y)
{
    T z = {x, y};
    return z;
}

WH_INLINE T add(T a, T b)
{
    return pair(a.x + b.x, a.y + b.y);
}

WH_INLINE T multiply(T a, T b)
{
    return pair(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

#define REAL(a) ((a).x)
#define IMAGINARY(a) ((a).y)
#else
typedef R T;

#define pair(x, y) ((T)(x))
#define add(a, b) (IS_INTEGER ? (T)WH_WRAP(a, +, b) : (T)((a) + (b)))
#define multiply(a, b) (IS_INTEGER ? (T)WH_WRAP(a, *, b) : (T)((a) * (b)))
#define REAL(a) (a)
#define IMAGINARY(a) 0
#endif

#define IS_NAN(a) ((a) != (a))

/* Contraction is off in the compilers, so that a fused chain rounds as its separate steps would. So
 * a fused multiply-add must be asked for. */
WH_INLINE T add_product(T sum, T a, T b)
{
#if IS_INTEGER || IS_COMPLEX || DTYPE < 0
    return add(sum, multiply(a, b));
#else
    return FUSED(a, b, sum);
#endif
}

/* The rounding error of `sum + term`; 0 where that is not finite. */
WH_INLINE R lost_in_sum(R sum, R term)
{
#if IS_INTEGER || DTYPE < 0
    return 0;
#else
    R lost = term - ((sum + term) - sum);
    return lost * 0 == 0 ? lost : 0;
#endif
}

/* Kahan's addition, for a sum of any length. `lost` starts at 0, and carries each rounding error to
 * the next term. */
WH_INLINE T kahan_add(T sum, T term, T *lost)
{
    term = add(term, *lost);
    *lost = pair(lost_in_sum(REAL(sum), REAL(term)), lost_in_sum(IMAGINARY(sum), IMAGINARY(term)));
    return add(sum, term);
}

WH_INLINE T combine(int how, T old, T value)
{
#if !IS_COMPLEX
    if (how == WH_MAX || how == WH_MIN)
        return (how == WH_MAX ? value > old : value < old) || IS_NAN(value) ? value : old;
#endif
    return how == WH_SUM ? add(old, value) : multiply(old, value);
}

/* The identity element of `combine`. */
WH_INLINE T neutral(int how)
{
    if (how == WH_SUM || how == WH_PRODUCT)
        return pair(how == WH_PRODUCT, 0);
#if IS_INTEGER
    return how == WH_MAX ? SMALLEST : LARGEST;
#else
    return pair(how == WH_MAX ? -INFINITY : INFINITY, 0);
#endif
}

typedef struct __attribute__((aligned(VECTOR * sizeof(T)))) {
    T at[VECTOR];
} vector;

typedef union {
    wh_bits bits;
    T value;
    vector unit;
    uint32_t words[4];
} image;

#define EACH_LANE(v) WH_UNROLL for (int v = 0; v < VECTOR; v++)

WH_INLINE T from_bits(wh_bits bits)
{
    image i;
    i.bits = bits;
    return i.value;
}

WH_INLINE vector spread(T value)
{
    vector all;
    EACH_LANE(v) all.at[v] = value;
    return all;
}

/* Replaces `value` with that of the thread whose number differs in `bit`. Every thread of the group
 * must get there, in a kernel that starts with WITH_EXCHANGE. */
#ifdef WH_OPENCL
#define WITH_EXCHANGE LOCAL vector exchanged[WH_GROUP]
#define EXCHANGE(value, bit)                                                                       \
    do {                                                                                           \
        exchanged[THREAD] = value;                                                                 \
        BARRIER;                                                                                   \
        value = exchanged[THREAD ^ (bit)];                                                         \
        BARRIER;                                                                                   \
    } while (0)
#else
#define WITH_EXCHANGE
#define EXCHANGE(value, bit)                                                                       \
    do {                                                                                           \
        image sent;                                                                                \
        sent.unit = value;                                                                         \
        WH_UNROLL for (int w = 0; w < (int)sizeof(vector) / 4; w++) sent.words[w] =                \
            __shfl_xor_sync(~0U, sent.words[w], bit);                                              \
        value = sent.unit;                                                                         \
    } while (0)
#endif

WH_INLINE int64_t quotient(int64_t n, wh_divisor d)
{
    return (int64_t)(HIGH_PRODUCT(2 * (uint64_t)n, d.magic) >> (int)d.shift);
}

WH_INLINE int64_t index_at(GLOBAL const char *index, int wide, int64_t i)
{
    return wide ? ((GLOBAL const int64_t *)index)[i] : ((GLOBAL const int32_t *)index)[i];
}

/* Which index governs element `i` of a gather's result, or of a scatter's source. */
WH_INLINE int64_t entry_of(wh_addresses at, int64_t i)
{
    int64_t slice = quotient(i, at.inner);
    return at.along ? i : slice - quotient(slice, at.count) * at.count.size;
}

/* Where that element lies in the indexed tensor.
 * -1 for an index out of range, which the host has ruled out unless a writer races with it. */
WH_INLINE int64_t address(wh_addresses at, GLOBAL const char *index, int64_t i)
{
    int64_t slice = quotient(i, at.inner);
    int64_t block = quotient(slice, at.count);
    int64_t position = index_at(index, at.wide, entry_of(at, i));
    position += position < 0 ? at.wrap : 0;
    return (uint64_t)position < (uint64_t)at.size
               ? (block * at.size + position - slice) * at.inner.size + i
               : -1;
}

/* The first of sorted keys [low, high) that is at least `key`, or with `after`, greater. */
WH_INLINE int64_t search(GLOBAL const int64_t *keys, int64_t low, int64_t high, int64_t key,
                         int after)
{
    while (low < high) {
        int64_t middle = (low + high) >> 1;
        int64_t found = keys[middle];
        if (after ? found <= key : found < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
