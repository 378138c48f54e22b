/* Each formula of T as a loop over a block. */
#define LOOP(name, expression)                                                                     \
    static bool FN(name)(void *out, const void *x, const void *y, const void *z, int64_t count)    \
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
#define LIBRARY_LOOP(name, function) LOOP(name, M(function)(a))
#define ENTRY(name, ...) [WH_F_##name] = FN(name),

#if defined(IS_INTEGER)
#define FORMULAS(X, LIBRARY) WH_FORMULAS_OF_ORDERED(X) WH_FORMULAS_OF_INTEGERS(X)
#elif defined(IS_REAL)
#define FORMULAS(X, LIBRARY)                                                                       \
    WH_FORMULAS_OF_ORDERED(X)                                                                      \
    WH_FORMULAS_OF_FRACTIONS(X) WH_FORMULAS_OF_REALS(X) WH_LIBRARY_FORMULAS(LIBRARY)
#else
#define FORMULAS(X, LIBRARY)                                                                       \
    WH_FORMULAS_OF_FRACTIONS(X) WH_FORMULAS_OF_COMPLEXES(X) WH_LIBRARY_FORMULAS(LIBRARY)
#endif

WH_FORMULAS_OF_ALL(LOOP)
FORMULAS(LOOP, LIBRARY_LOOP)

static wh_block_formula *FN(table)[WH_FORMULA_COUNT] = {WH_FORMULAS_OF_ALL(ENTRY)
                                                            FORMULAS(ENTRY, ENTRY)};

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

#define VECTOR_LOOP(name, function)                                                                \
    static bool FN(vector_##name)(void *out, const void *x, const void *y, const void *z,          \
                                  int64_t count)                                                   \
    {                                                                                              \
        (void)y, (void)z;                                                                          \
        return FN(vector_loop)(FN(vector_math)[WH_F_##name], out, x, count);                       \
    }
WH_LIBRARY_FORMULAS(VECTOR_LOOP)

static void FN(load_vector)(wh_formula formula, const char *name, wh_block_formula *loop)
{
    FN(vector_math)
    [formula] = (FN(routine) *)wh_vector_function(MATH_ABI, MATH_BYTES / sizeof(T), 1, name);
    if (FN(vector_math)[formula])
        FN(table)[formula] = loop;
}

static void FN(load_vectors)(void)
{
#define LOAD(name, function)                                                                       \
    FN(load_vector)                                                                                \
    (WH_F_##name, sizeof(T) == sizeof(float) ? #function "f" : #function, FN(vector_##name));
    WH_LIBRARY_FORMULAS(LOAD)
}
#endif

#undef LOOP
#undef FORMULAS
