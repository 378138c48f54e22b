/* Each formula of T as a loop over a block. */
#if defined(IS_INTEGER)
#define KIND WH_OF_INTEGERS
#elif defined(IS_REAL)
#define KIND WH_OF_REALS
#else
#define KIND WH_OF_COMPLEXES
#endif

#define LOOP(name, flags, formulas, ...) WH_FORM(KIND, LOOP, WH_F_##name, WH_FORMS_##formulas)
#define LOOP_NONE(id, text)
#define LOOP_LIBM(id, function) LOOP_PLAIN(id, M(function)(a))
#define LOOP_PLAIN(id, expression)                                                                 \
    static bool FN(id)(void *out, const void *x, const void *y, const void *z, int64_t count)      \
    {                                                                                              \
        bool fault = false;                                                                        \
        INDEPENDENT for (int64_t i = 0; i < count; i++)                                            \
        {                                                                                          \
            __attribute__((unused)) T a = ((const T *)x)[i], b = ((const T *)y)[i],                \
                                      c = ((const T *)z)[i];                                       \
            ((T *)out)[i] = (T)(expression);                                                       \
        }                                                                                          \
        return fault;                                                                              \
    }
WH_FORMULAS(LOOP)

#define ENTRY(name, flags, formulas, ...) WH_FORM(KIND, ENTRY, WH_F_##name, WH_FORMS_##formulas)
#define ENTRY_NONE(id, text)
#define ENTRY_LIBM ENTRY_PLAIN
#define ENTRY_PLAIN(id, text) [id] = FN(id),
static wh_block_formula *FN(table)[WH_FORMULA_COUNT] = {WH_FORMULAS(ENTRY)};

#ifdef IS_REAL
#include "cpu/kernels/vector.inc"

/* Where glibc has a vector form of a function, its loop replaces the scalar one. */
typedef T FN(lanes) __attribute__((vector_size(MATH_BYTES)));
typedef FN(lanes) FN(routine)(FN(lanes));
static FN(routine) * FN(vector_math)[WH_FORMULA_COUNT];

WH_INLINE VEC FN(call)(FN(routine) * routine, VEC v)
{
    union {
        VEC whole;
        FN(lanes) parts[VECTOR_BYTES / MATH_BYTES];
    } u = {v};
    for (int i = 0; i < WH_COUNT(u.parts); i++)
        u.parts[i] = routine(u.parts[i]);
    return u.whole;
}

/* The tail takes the same routine, so a value's position does not change its result. */
static bool FN(vector_loop)(FN(routine) * routine, T *out, const T *x, int64_t count)
{
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        *(UNALIGNED *)(out + i) = FN(call)(routine, FN(load)(x + i));
    if (i < count)
        FN(store_part)(out + i, FN(call)(routine, FN(load_part)(x + i, count - i)), count - i);
    return false;
}

#define VECTOR(name, flags, formulas, ...) WH_FORM(KIND, VECTOR, WH_F_##name, WH_FORMS_##formulas)
#define VECTOR_NONE(id, text)
#define VECTOR_PLAIN(id, text)
#define VECTOR_LIBM(id, function)                                                                  \
    static bool FN(vector_##id)(void *out, const void *x, const void *y, const void *z,            \
                                int64_t count)                                                     \
    {                                                                                              \
        (void)y, (void)z;                                                                          \
        return FN(vector_loop)(FN(vector_math)[id], out, x, count);                                \
    }
WH_FORMULAS(VECTOR)

/* glibc takes a scalar path, ten times as slow, for each argument outside a routine's range. The
 * common ones never reach it: masked scores for exp, and zeros for log. */
WH_INLINE bool FN(guarded_loop)(const wh_formula formula, T *out, const T *x, int64_t count)
{
    enum { PIECE = 256 };
    const T underflow = sizeof(T) == sizeof(float) ? -104 : -746;
    const T result = formula == WH_F_exp ? 0 : -INFINITY;
#define IS_OUTSIDE(a) (formula == WH_F_exp ? (a) < underflow : (a) == 0)
    __typeof__((VEC){0} < 0) outside = (VEC){0} < 0;
#pragma GCC unroll 4
    for (int64_t i = 0; i + LANES <= count; i += LANES)
        outside |= IS_OUTSIDE(FN(load)(x + i));
    bool any = false;
    for (int i = 0; i < LANES; i++)
        any |= outside[i] != 0;
    if (!any)
        return FN(vector_loop)(FN(vector_math)[formula], out, x, count);
    T inside[PIECE];
    for (int64_t from = 0; from < count; from += PIECE) {
        const int64_t n = wh_min64(PIECE, count - from);
        for (int64_t i = 0; i < n; i++)
            inside[i] = IS_OUTSIDE(x[from + i]) ? 1 : x[from + i];
        FN(vector_loop)(FN(vector_math)[formula], inside, inside, n);
        INDEPENDENT for (int64_t i = 0; i < n; i++)
        {
            const T value = inside[i];
            out[from + i] = IS_OUTSIDE(x[from + i]) ? result : value;
        }
    }
    return false;
}

#define GUARDED(name)                                                                              \
    static bool FN(guarded_##name)(void *out, const void *x, const void *y, const void *z,         \
                                   int64_t count)                                                  \
    {                                                                                              \
        (void)y, (void)z;                                                                          \
        return FN(guarded_loop)(WH_F_##name, out, x, count);                                       \
    }
GUARDED(exp)
GUARDED(log)

static void FN(load_vector)(wh_formula formula, const char *name, wh_block_formula *loop)
{
    FN(vector_math)
    [formula] = (FN(routine) *)wh_vector_function(MATH_ABI, MATH_BYTES / sizeof(T), 1, name);
    if (FN(vector_math)[formula])
        FN(table)[formula] = loop;
}

typedef FN(lanes) FN(pair_routine)(FN(lanes), FN(lanes));
static FN(pair_routine) * FN(vector_pairs)[WH_FORMULA_COUNT];

/* The tail is padded with ones, which no routine treats as a special case. */
static bool FN(pair_loop)(FN(pair_routine) * routine, T *out, const T *x, const T *y, int64_t count)
{
    enum { STEP = MATH_BYTES / sizeof(T) };
    for (int64_t i = 0; i < count; i += STEP) {
        FN(lanes) a = (FN(lanes)){0} + 1;
        FN(lanes) b = a;
        if (i + STEP <= count) {
            memcpy(&a, x + i, sizeof a);
            memcpy(&b, y + i, sizeof b);
            a = routine(a, b);
            memcpy(out + i, &a, sizeof a);
        } else {
            memcpy(&a, x + i, (size_t)(count - i) * sizeof(T));
            memcpy(&b, y + i, (size_t)(count - i) * sizeof(T));
            a = routine(a, b);
            memcpy(out + i, &a, (size_t)(count - i) * sizeof(T));
        }
    }
    return false;
}

#define PAIRS(X) X(pow) X(atan2) X(hypot)
#define VECTOR_PAIR(name)                                                                          \
    static bool FN(vector_##name)(void *out, const void *x, const void *y, const void *z,          \
                                  int64_t count)                                                   \
    {                                                                                              \
        (void)z;                                                                                   \
        return FN(pair_loop)(FN(vector_pairs)[WH_F_##name], out, x, y, count);                     \
    }
PAIRS(VECTOR_PAIR)

/* Zeros and negative bases would take glibc's scalar path, so it gets only sizes. */
static bool FN(power_of_sizes)(T *out, const T *x, const T *y, int64_t count)
{
    enum { PIECE = 256 };
    const T at_zero = M(pow)(0, *y);
    const T at_minus_one = M(pow)(-1, *y);
    const T at_ends = at_minus_one == -1 ? -1 : 1; /* the factor for -0 and -infinity */
    T sizes[PIECE];
    for (int64_t from = 0; from < count; from += PIECE) {
        const int64_t n = wh_min64(PIECE, count - from);
        for (int64_t i = 0; i < n; i++)
            sizes[i] = x[from + i] == 0 ? 1 : M(fabs)(x[from + i]);
        FN(table)[WH_F_pow](sizes, sizes, y + from, y, n);
        INDEPENDENT for (int64_t i = 0; i < n; i++)
        {
            const T a = x[from + i];
            const T factor = (a == 0) | (a == -INFINITY) ? at_ends : at_minus_one;
            out[from + i] = (a == 0 ? at_zero : sizes[i]) * (M(copysign)(1, a) < 0 ? factor : 1);
        }
    }
    return false;
}

/* The common exponents are products and roots, with pow's results for zeros and infinities. */
static bool FN(power_by_number)(void *out, const void *x, const void *y, const void *z,
                                int64_t count)
{
#define POWER(exponent, expression)                                                                \
    if (*(const T *)y == (exponent)) {                                                             \
        INDEPENDENT for (int64_t i = 0; i < count; i++)                                            \
        {                                                                                          \
            const T a = ((const T *)x)[i];                                                         \
            ((T *)out)[i] = (expression);                                                          \
        }                                                                                          \
        return false;                                                                              \
    }
#define ROOT(a) ((a) == -INFINITY ? INFINITY : M(fabs)(M(sqrt)(a)))
    POWER(0, ((void)a, 1))
    POWER(1, a)
    POWER(2, a * a)
    POWER(3, a * a * a)
    POWER(4, (a * a) * (a * a))
    POWER(-1, 1 / a)
    POWER(-2, 1 / a / a)
    POWER(-3, 1 / a / a / a)
    POWER(0.5, ROOT(a))
    POWER(-0.5, 1 / ROOT(a))
    POWER(-1.5, 1 / ROOT(a) / M(fabs)(a))
    (void)z;
    return FN(power_of_sizes)(out, x, y, count);
}

static void FN(load_vectors)(void)
{
#define LOAD_PAIR(name)                                                                            \
    FN(vector_pairs)                                                                               \
    [WH_F_##name] = (FN(pair_routine) *)wh_vector_function(                                        \
        MATH_ABI, MATH_BYTES / sizeof(T), 2, sizeof(T) == sizeof(float) ? #name "f" : #name);      \
    if (FN(vector_pairs)[WH_F_##name])                                                             \
        FN(table)[WH_F_##name] = FN(vector_##name);
    PAIRS(LOAD_PAIR)
#define LOAD(name, flags, formulas, ...) WH_FORM(KIND, LOAD, WH_F_##name, WH_FORMS_##formulas)
#define LOAD_NONE(id, text)
#define LOAD_PLAIN(id, text)
#define LOAD_LIBM(id, function)                                                                    \
    FN(load_vector)(id, sizeof(T) == sizeof(float) ? #function "f" : #function, FN(vector_##id));
    WH_FORMULAS(LOAD)
    if (FN(vector_math)[WH_F_exp])
        FN(table)[WH_F_exp] = FN(guarded_exp);
    if (FN(vector_math)[WH_F_log])
        FN(table)[WH_F_log] = FN(guarded_log);
}
#endif

#undef KIND
