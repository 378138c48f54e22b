/* The error of the real math functions in units in the last place, against long double. It prints
 * the largest that it finds. An argument sets how many numbers each function is tried on. */
#include "check.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

_Static_assert(LDBL_MANT_DIG >= DBL_MANT_DIG + 11, "the oracle needs more precision than float64");

static long double rsqrtl(long double x)
{
    return 1 / sqrtl(x);
}

#define FUNCTION(name, bound)                                                                      \
    {                                                                                              \
#name, wh_##name, name##l, bound                                                           \
    }
static const struct {
    const char *name;
    wh_tensor *(*compute)(wh_tensor *);
    long double (*oracle)(long double);
    double bound; /* as docs/settings.md states it */
} functions[] = {
    FUNCTION(sqrt, 0.5), FUNCTION(rsqrt, 1.5), FUNCTION(exp, 4),   FUNCTION(expm1, 4),
    FUNCTION(log, 4),    FUNCTION(log1p, 4),   FUNCTION(sin, 4),   FUNCTION(cos, 4),
    FUNCTION(tan, 4),    FUNCTION(asin, 4),    FUNCTION(atan, 4),  FUNCTION(sinh, 4),
    FUNCTION(cosh, 4),   FUNCTION(tanh, 4),    FUNCTION(asinh, 4), FUNCTION(atanh, 4),
    FUNCTION(erf, 4),    FUNCTION(acos, 4),    FUNCTION(acosh, 4), FUNCTION(log2, 4),
    FUNCTION(log10, 4),
};

typedef struct {
    wh_dtype dtype;
    int digits, min_exponent, max_exponent;
} format;

static double uniform(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return ldexp((double)(state >> 11), -53);
}

/* Special values, then in turn: any magnitude, subnormal ones included; four plain ranges, the last
 * two past where exp overflows; numbers near 1; and numbers near the multiples of pi / 2. */
static double sample(const format *f, int64_t i)
{
    static const double special[] = {0, 1, INFINITY, NAN};
    static const double ranges[] = {1, 8, 110, 750};
    double sign = i % 2 ? -1 : 1;
    int64_t kind = i / 2 % 7;
    int lowest = f->min_exponent - f->digits;
    if (i < 8)
        return sign * special[i / 2];
    if (kind < 4)
        return sign * ranges[kind] * uniform();
    if (kind == 4)
        return sign * ldexp(uniform(), lowest + (int)(uniform() * (f->max_exponent - lowest)));
    double nudge = ldexp(uniform() - 0.5, -(int)(uniform() * f->digits));
    return sign * (1 + nudge) * (kind == 5 ? 1 : floor(uniform() * 1000) * acos(0));
}

/* Infinite for a wrong sign, or a wrong or missing NaN. */
static double error_of(const format *f, double found, long double exact)
{
    if (isnan(found) || isnan(exact))
        return isnan(found) && isnan(exact) ? 0 : INFINITY;
    if (!signbit(found) != !signbit(exact))
        return INFINITY;
    /* Whatever overflows counts as the first number beyond the largest. */
    long double beyond = ldexpl(1, f->max_exponent);
    exact = fminl(fabsl(exact), beyond);
    int exponent = exact < ldexpl(1, f->min_exponent) ? f->min_exponent : ilogbl(exact) + 1;
    return (double)ldexpl(fabsl(fminl(fabsl(found), beyond) - exact), f->digits - exponent);
}

static double worst_error(int function, const format *f, int64_t count)
{
    size_t bytes = (size_t)count * sizeof(double);
    double *in = calloc(2, bytes);
    if (!in)
        return INFINITY;
    double *out = in + count;
    for (int64_t i = 0; i < count; i++)
        in[i] = sample(f, i);

    wh_scope scope = wh_scope_begin();
    wh_tensor *x = wh_cast(wh_from_data(in, WH_FLOAT64, 1, &count), f->dtype);
    CHECK(!wh_to_data(wh_cast(x, WH_FLOAT64), in, bytes));
    CHECK(!wh_to_data(wh_cast(functions[function].compute(x), WH_FLOAT64), out, bytes));
    wh_scope_end(scope, NULL);

    double worst = 0;
    for (int64_t i = 0; i < count; i++) {
        double error = error_of(f, out[i], functions[function].oracle(in[i]));
        if (error > functions[function].bound && worst <= functions[function].bound)
            fprintf(stderr, "%s(%a) is %a\n", functions[function].name, in[i], out[i]);
        worst = fmax(worst, error);
    }
    free(in);
    return worst;
}

int main(int argc, char **argv)
{
    static const format float32 = {WH_FLOAT32, FLT_MANT_DIG, FLT_MIN_EXP, FLT_MAX_EXP};
    static const format float64 = {WH_FLOAT64, DBL_MANT_DIG, DBL_MIN_EXP, DBL_MAX_EXP};
    int64_t count = argc > 1 ? strtoll(argv[1], NULL, 10) : 20001;
    if (count < 100 || count > 1 << 28)
        return 2;
    printf("%-8s %8s %8s\n", wh_isa(), "float32", "float64");
    for (int i = 0; i < (int)(sizeof functions / sizeof *functions); i++) {
        double narrow = worst_error(i, &float32, count);
        double wide = worst_error(i, &float64, count);
        printf("%-8s %8.2f %8.2f\n", functions[i].name, narrow, wide);
        CHECK(narrow <= functions[i].bound && wide <= functions[i].bound);
    }
    return failures != 0;
}
