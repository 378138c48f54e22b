/* Complex formulas, which OpenCL C cannot write with operators. */
#if IS_COMPLEX
#define ONE pair(1, 0)
#define TRUTH(condition) pair((condition) ? 1 : 0, 0)
#define NONZERO(a) ((a).x != 0 || (a).y != 0)
#define HALF ((R)0.5F)

static inline T scaled(T a, R factor)
{
    return pair(a.x * factor, a.y * factor);
}

static inline T subtract(T a, T b)
{
    return pair(a.x - b.x, a.y - b.y);
}

/* Times i, and times -i. */
static inline T times_i(T a)
{
    return pair(-a.y, a.x);
}

static inline T times_minus_i(T a)
{
    return pair(a.y, -a.x);
}

/* Smith's division, which overflows only if the result does. */
static inline T divide(T a, T b)
{
    if (!NONZERO(b))
        return pair(a.x / b.x, a.y / b.x);
    if (fabs(b.x) < fabs(b.y)) {
        a = times_minus_i(a);
        b = times_minus_i(b);
    }
    R ratio = b.y / b.x;
    R size = b.x + b.y * ratio;
    return pair((a.x + a.y * ratio) / size, (a.y - a.x * ratio) / size);
}

static inline T complex_sqrt(T a)
{
    if (!NONZERO(a))
        return pair(0, a.y);
    R large = sqrt(HALF * fabs(a.x) + hypot(HALF * a.x, HALF * a.y));
    R small = fabs(a.y) / (2 * large);
    return pair(a.x < 0 ? small : large, copysign(a.x < 0 ? large : small, a.y));
}

static inline T complex_exp(T a)
{
    return a.y == 0 ? pair(exp(a.x), a.y) : scaled(pair(cos(a.y), sin(a.y)), exp(a.x));
}

static inline T complex_expm1(T a)
{
    if (!(hypot(a.x, a.y) < 1))
        return subtract(complex_exp(a), ONE);
    R sine = sin(HALF * a.y);
    return pair(expm1(a.x) * cos(a.y) - 2 * sine * sine, exp(a.x) * sin(a.y));
}

static inline T complex_log(T a)
{
    R size = hypot(a.x, a.y);
    R large = fmax(fabs(a.x), fabs(a.y));
    R small = fmin(fabs(a.x), fabs(a.y));
    return pair(size > HALF && size < 2 ? HALF * log1p((large - 1) * (large + 1) + small * small)
                                        : log(size),
                atan2(a.y, a.x));
}

static inline T complex_log1p(T a)
{
    if (!(hypot(a.x, a.y) < HALF))
        return complex_log(pair(1 + a.x, a.y));
    return pair(HALF * log1p(a.x * (2 + a.x) + a.y * a.y), atan2(a.y, 1 + a.x));
}

static inline T complex_power(T a, T b)
{
    if (!NONZERO(b) || (!NONZERO(a) && b.x > 0))
        return TRUTH(!NONZERO(b));
    return complex_exp(multiply(b, complex_log(a)));
}

static inline T complex_sinh(T a)
{
    return pair(sinh(a.x) * cos(a.y), a.y == 0 ? a.y : cosh(a.x) * sin(a.y));
}

static inline T complex_cosh(T a)
{
    return pair(cosh(a.x) * cos(a.y), a.y == 0 ? 0 : sinh(a.x) * sin(a.y));
}

/* The next three follow Kahan's "Branch cuts for complex elementary functions" (1987). */
static inline T complex_tanh(T a)
{
    if (fabs(a.x) > 20)
        return pair(copysign((R)1, a.x), 2 * sin(2 * a.y) * exp(-2 * fabs(a.x)));
    R t = tan(a.y);
    R s = sinh(a.x);
    R beta = 1 + t * t;
    return scaled(pair(beta * sqrt(1 + s * s) * s, t), 1 / (1 + beta * s * s));
}

static inline T complex_asin(T a)
{
    T below = complex_sqrt(pair(1 - a.x, -a.y));
    T above = complex_sqrt(pair(1 + a.x, a.y));
    return pair(atan2(a.x, below.x * above.x - below.y * above.y),
                asinh(below.x * above.y - below.y * above.x));
}

static inline T complex_atanh(T a)
{
    R x = fabs(a.x);
    R real = log1p(4 * x / ((1 - x) * (1 - x) + a.y * a.y)) / 4;
    return pair(copysign(real, a.x), HALF * atan2(2 * a.y, (1 - x) * (1 + x) - a.y * a.y));
}

/* clang-format off */
#define COMPLEX_FORMULAS(X)                                                                        \
    X(cast, a)                                                                                     \
    X(equal, TRUTH(a.x == b.x && a.y == b.y))                                                      \
    X(not_equal, TRUTH(a.x != b.x || a.y != b.y))                                                  \
    X(logical_not, TRUTH(!NONZERO(a)))                                                             \
    X(logical_and, TRUTH(NONZERO(a) && NONZERO(b)))                                                \
    X(logical_or, TRUTH(NONZERO(a) || NONZERO(b)))                                                 \
    X(logical_xor, TRUTH(NONZERO(a) != NONZERO(b)))                                                \
    X(where, NONZERO(a) ? b : c)                                                                   \
    X(neg, pair(-a.x, -a.y))                                                                       \
    X(square, multiply(a, a))                                                                      \
    X(add, add(a, b))                                                                              \
    X(subtract, subtract(a, b))                                                                    \
    X(multiply, multiply(a, b))                                                                    \
    X(divide, divide(a, b))                                                                        \
    X(keep_scaled, NONZERO(a) ? multiply(b, c) : pair(0, 0))                                       \
    X(sqrt, complex_sqrt(a))                                                                       \
    X(rsqrt, divide(ONE, complex_sqrt(a)))                                                         \
    X(abs, pair(hypot(a.x, a.y), 0))                                                               \
    X(sign, NONZERO(a) ? divide(a, pair(hypot(a.x, a.y), 0)) : pair(0, 0))                         \
    X(conj, pair(a.x, -a.y))                                                                       \
    X(imag, pair(a.y, 0))                                                                          \
    X(isnan, TRUTH(IS_NAN(a.x) || IS_NAN(a.y)))                                                    \
    X(isinf, TRUTH(fabs(a.x) == INFINITY || fabs(a.y) == INFINITY))                                \
    X(isfinite, TRUTH(fabs(a.x) < INFINITY && fabs(a.y) < INFINITY))                               \
    X(exp, complex_exp(a))                                                                         \
    X(expm1, complex_expm1(a))                                                                     \
    X(log, complex_log(a))                                                                         \
    X(log1p, complex_log1p(a))                                                                     \
    X(sinh, complex_sinh(a))                                                                       \
    X(cosh, complex_cosh(a))                                                                       \
    X(tanh, complex_tanh(a))                                                                       \
    X(asin, complex_asin(a))                                                                       \
    X(atanh, complex_atanh(a))                                                                     \
    X(sin, times_minus_i(complex_sinh(times_i(a))))                                                \
    X(cos, complex_cosh(times_i(a)))                                                               \
    X(tan, times_minus_i(complex_tanh(times_i(a))))                                                \
    X(atan, times_minus_i(complex_atanh(times_i(a))))                                              \
    X(asinh, times_minus_i(complex_asin(times_i(a))))                                              \
    X(pow, complex_power(a, b))
/* clang-format on */
#endif
