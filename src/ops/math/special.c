/* The gamma functions and the inverse of erf. They are primitives for their gradients' sake: those
 * of their formulas' many steps would cost far more. */
#include "engine/lazy.h"
#include "ops/math/formula.h"
#include "tensor/fused.h"

/* The gamma function's recurrence moves a positive argument up by this much, to where Stirling's
 * series has float64's precision. Euler's reflection gives the negative ones. */
enum { GAMMA_SHIFT = 10 };

static wh_tensor *lgamma_of_positive(wh_tensor *x)
{
    static const double series[] = {1.0 / 12,   -1.0 / 360,      1.0 / 1260, -1.0 / 1680,
                                    1.0 / 1188, -691.0 / 360360, 1.0 / 156};
    wh_tensor *z = ADD(x, wh_scalar(GAMMA_SHIFT));
    wh_tensor *inverse = DIV(ONE, z);
    wh_tensor *factors = ONE; /* each over z, so that their product stays in range */
    for (int i = 1; i < GAMMA_SHIFT; i++)
        factors = MUL(factors, MUL(ADD(x, wh_scalar(i)), inverse));
    wh_tensor *leading = SUB(MUL(ADD(x, wh_scalar(0.5)), WH_MAP(log, z)), z);
    wh_tensor *tail = MUL(wh_polynomial(MUL(inverse, inverse), WH_COUNT(series), series), inverse);
    return SUB(ADD(ADD(leading, wh_scalar(log(2 * M_PI) / 2)), tail),
               ADD(WH_MAP(log, factors), WH_MAP(log, x)));
}

static wh_tensor *digamma_of_positive(wh_tensor *x)
{
    static const double series[] = {0,          1.0 / 12,  -1.0 / 120,     1.0 / 252,
                                    -1.0 / 240, 1.0 / 132, -691.0 / 32760, 1.0 / 12};
    wh_tensor *z = ADD(x, wh_scalar(GAMMA_SHIFT));
    wh_tensor *inverse = DIV(ONE, z);
    wh_tensor *y = SUB(SUB(WH_MAP(log, z), MUL(inverse, wh_scalar(0.5))),
                       wh_polynomial(MUL(inverse, inverse), WH_COUNT(series), series));
    for (int i = GAMMA_SHIFT - 1; i > 0; i--)
        y = SUB(y, DIV(ONE, ADD(x, wh_scalar(i))));
    return SUB(y, DIV(ONE, x));
}

/* The terms cancel near the functions' zeros, so they are summed in the widest type. */
static wh_tensor *gamma_function(wh_tensor *x, bool is_digamma)
{
    if (!x)
        return NULL;
    x = wh_as_dtype(x, wh_widest_real(x));
    wh_tensor *negative = WH_MAP(less_than, x, ZERO);
    wh_tensor *positive = WHERE(negative, SUB(ONE, x), x);
    wh_tensor *part = WHERE(negative, SUB(x, WH_MAP(round, x)), wh_scalar(0.25));
    wh_tensor *turn = MUL(part, wh_scalar(M_PI));
    if (is_digamma) {
        wh_tensor *reflection = WHERE(WH_MAP(equal, part, ZERO), wh_scalar(NAN),
                                      DIV(wh_scalar(M_PI), WH_MAP(tan, turn)));
        return SUB(digamma_of_positive(positive), WHERE(negative, reflection, ZERO));
    }
    wh_tensor *y = lgamma_of_positive(positive);
    wh_tensor *reflection = SUB(wh_scalar(log(M_PI)), WH_MAP(log, WH_MAP(abs, WH_MAP(sin, turn))));
    return WHERE(WH_MAP(isinf, x), wh_scalar(INFINITY), WHERE(negative, SUB(reflection, y), y));
}

/* The derivative of digamma, from the same recurrence, series and reflection. */
static wh_tensor *trigamma(wh_tensor *x)
{
    static const double series[] = {1,         1.0 / 6,  -1.0 / 30,     1.0 / 42,
                                    -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6};
    wh_tensor *negative = WH_MAP(less_than, x, ZERO);
    wh_tensor *positive = WHERE(negative, SUB(ONE, x), x);
    wh_tensor *inverse = DIV(ONE, ADD(positive, wh_scalar(GAMMA_SHIFT)));
    wh_tensor *y = MUL(inverse, ADD(wh_polynomial(MUL(inverse, inverse), WH_COUNT(series), series),
                                    MUL(inverse, wh_scalar(0.5))));
    for (int i = GAMMA_SHIFT - 1; i >= 0; i--)
        y = ADD(y, DIV(ONE, WH_MAP(square, ADD(positive, wh_scalar(i)))));
    wh_tensor *part = WHERE(negative, SUB(x, WH_MAP(round, x)), wh_scalar(0.25));
    wh_tensor *reflection = DIV(wh_scalar(M_PI), WH_MAP(sin, MUL(part, wh_scalar(M_PI))));
    return WHERE(negative, SUB(WH_MAP(square, reflection), y), y);
}

/* Winitzki's approximation, which is within 0.3% of the inverse of erf. */
static wh_tensor *rough_erfinv(wh_tensor *x)
{
    const double a = 0.147;
    wh_tensor *depth = ADD(WH_MAP(log1p, x), WH_MAP(log1p, WH_MAP(neg, x)));
    wh_tensor *b = ADD(MUL(depth, wh_scalar(0.5)), wh_scalar(2 / (M_PI * a)));
    wh_tensor *square = SUB(WH_MAP(sqrt, SUB(MUL(b, b), DIV(depth, wh_scalar(a)))), b);
    return MUL(WH_MAP(sign, x), WH_MAP(sqrt, WH_MAP(abs, square)));
}

/* Newton's steps from there. Towards 1 and -1 their residual comes
 * from erfc, and near 0 they start from x itself, so nothing cancels. */
static wh_tensor *erfinv(wh_tensor *x)
{
    wh_tensor *side = WH_MAP(sign, x);
    wh_tensor *central = WH_MAP(less_than, WH_MAP(abs, x), wh_scalar(0.25));
    wh_tensor *pole = WH_MAP(equal, WH_MAP(abs, x), ONE);
    x = WHERE(pole, ZERO, x);
    wh_tensor *y = WHERE(central, x, rough_erfinv(x));
    for (int step = 0; step < 5; step++) {
        wh_tensor *tail = SUB(SUB(side, x), MUL(side, WH_MAP(erfc, MUL(side, y))));
        wh_tensor *residual = WHERE(central, SUB(WH_MAP(erf, y), x), tail);
        y = SUB(y, MUL(residual, DIV(WH_MAP(exp, MUL(y, y)), wh_scalar(M_2_SQRTPI))));
    }
    return WHERE(pole, MUL(side, wh_scalar(INFINITY)), y);
}

enum { LGAMMA, ERFINV, DIGAMMA };
extern const wh_prim wh_prim_digamma;

static wh_status infer_special(wh_call *call)
{
    wh_dtype dtype = call->in[0]->dtype;
    if (dtype != WH_FLOAT32 && dtype != WH_FLOAT64)
        return wh_fail(WH_ERR_TYPE, "x must be float32 or float64, not %s", wh_dtype_name(dtype));
    return wh_infer_same(call);
}

static bool is_single(const wh_call *call)
{
    return call->in[0]->dtype == WH_FLOAT32;
}

static wh_tensor *compose_special(const wh_call *call)
{
    wh_tensor *x = call->in[0];
    WH_RETURN_FUSED(x, wh_as_dtype(call->variant == ERFINV
                                       ? erfinv(x)
                                       : gamma_function(x, call->variant == DIGAMMA),
                                   x->dtype));
}

static wh_tensor *special_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *x = call->in[arg];
    if (call->variant == ERFINV)
        return MUL(g, DIV(WH_MAP(exp, WH_MAP(square, call->out[0])), wh_scalar(M_2_SQRTPI)));
    return MUL(g, call->variant == LGAMMA ? WH_MAP(digamma, x) : trigamma(x));
}

#define SPECIAL(id, which, saved, ...)                                                             \
    WH_PRIMITIVE(id, .inputs = 1, .variant = (which), .infer = infer_special,                      \
                 .compose = compose_special, .grads = WH_0, .saves = {saved},                      \
                 .grad = special_grad, __VA_ARGS__)
/* Saved: `lgamma` `digamma` `erfinv` | x, of float32 or float64 | | the function of that name */
SPECIAL(lgamma, LGAMMA, WH_0, .kernel = WH_KERNEL_special, .accepts = is_single);
SPECIAL(erfinv, ERFINV, WH_OUT, .kernel = WH_KERNEL_special, .accepts = is_single);
SPECIAL(digamma, DIGAMMA, WH_0, .kernel = WH_KERNEL_NONE);

#define FUNCTION(name, keeps_zero)                                                                 \
    static wh_tensor *apply_##name(wh_tensor *x, const double *unused)                             \
    {                                                                                              \
        (void)unused;                                                                              \
        return WH_MAP(name, x);                                                                    \
    }                                                                                              \
    wh_tensor *wh_##name(wh_tensor *x)                                                             \
    {                                                                                              \
        WH_OPERATION(#name, WH_MAP_REALS(apply_##name, x, keeps_zero, 0));                         \
    }
FUNCTION(lgamma, false)
FUNCTION(digamma, false)
FUNCTION(erfinv, true)
