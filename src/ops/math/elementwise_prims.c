/* The elementwise primitives: dtype rules and gradients. tensor/formulas.h has what they compute.
 * The gradient of a complex function is g * conj(f'(x)). */
#include "engine/lazy.h"
#include "ops/ops.h"

#define ADD(a, b) WH_MAP(add, a, b)
#define SUB(a, b) WH_MAP(subtract, a, b)
#define MUL(a, b) WH_MAP(multiply, a, b)
#define DIV(a, b) WH_MAP(divide, a, b)
#define ZERO wh_scalar_int(0)
#define ONE wh_scalar_int(1)

wh_dtype wh_common_dtype(int count, wh_tensor *const *operands)
{
    enum { WITH_AXES, ZERO_D, NUMBER };
    wh_dtype tiers[3] = {WH_AUTO, WH_AUTO, WH_AUTO};
    for (int i = 0; i < count; i++) {
        const wh_tensor *x = operands[i];
        wh_dtype *tier = &tiers[x->flags & WH_IS_NUMBER ? NUMBER : x->rank == 0];
        *tier = wh_promote(*tier, x->dtype);
    }
    wh_dtype dtype = tiers[WITH_AXES];
    if (dtype == WH_AUTO ||
        (tiers[ZERO_D] != WH_AUTO && wh_kind_of(tiers[ZERO_D]) > wh_kind_of(dtype)))
        dtype = wh_promote(dtype, tiers[ZERO_D]);
    if (dtype == WH_AUTO)
        return tiers[NUMBER];
    if (tiers[NUMBER] == WH_AUTO || wh_kind_of(tiers[NUMBER]) <= wh_kind_of(dtype))
        return dtype;
    static const wh_dtype defaults[] = {WH_BOOL, WH_INT64, WH_FLOAT32, WH_COMPLEX64};
    return wh_promote(dtype, defaults[wh_kind_of(tiers[NUMBER])]);
}

wh_status wh_infer_broadcast(wh_call *call)
{
    wh_tensor *out = call->out[0];
    unsigned number = WH_IS_NUMBER;
    for (int i = 0; i < call->in_count; i++) {
        const wh_tensor *x = call->in[i];
        number &= x->flags;
        if (!wh_broadcast_shape(&out->rank, out->shape, x->rank, x->shape))
            return wh_fail(WH_ERR_VALUE, "shapes %s and %s do not broadcast",
                           i == 1 ? WH_SHAPE(call->in[0]) : WH_SHAPE(out), WH_SHAPE(x));
    }
    out->flags |= number;
    return WH_OK;
}

enum { NO_BOOL = 1, NO_COMPLEX = 2, NO_FLOAT = 4, FRACTION = 8, TRUTH = 16, MAGNITUDE = 32 };

static wh_status infer_map(wh_call *call, unsigned rule)
{
    WH_TRY(wh_infer_broadcast(call));
    wh_tensor *out = call->out[0];
    wh_dtype dtype = wh_common_dtype(call->in_count, call->in);
    wh_kind kind = wh_kind_of(dtype);
    if ((rule & NO_BOOL && kind == WH_KIND_BOOL) ||
        (rule & NO_COMPLEX && kind == WH_KIND_COMPLEX) ||
        (rule & NO_FLOAT && kind == WH_KIND_FLOAT))
        return wh_fail(WH_ERR_TYPE, "it has no meaning for %s operands", wh_dtype_name(dtype));
    if (rule & FRACTION && kind < WH_KIND_FLOAT)
        dtype = out->flags & WH_IS_NUMBER ? WH_FLOAT64 : WH_FLOAT32;
    call->compute = wh_compute_dtype(dtype);
    out->dtype = rule & MAGNITUDE ? wh_real_dtype(dtype) : dtype;
    if (rule & TRUTH)
        out->dtype = WH_BOOL;
    return WH_OK;
}

#define RULE(name, rule)                                                                           \
    static wh_status name(wh_call *call)                                                           \
    {                                                                                              \
        return infer_map(call, rule);                                                              \
    }
RULE(any_kind, 0)
RULE(signed_kind, NO_BOOL)
RULE(ordered, NO_COMPLEX)
RULE(bits, NO_COMPLEX | NO_FLOAT)
RULE(fraction, FRACTION)
RULE(real_fraction, FRACTION | NO_COMPLEX)
RULE(truth, TRUTH)
RULE(ordered_truth, TRUTH | NO_COMPLEX)
RULE(magnitude, MAGNITUDE)

#define FORMULA(id, formula, count, rule, ...)                                                     \
    WH_PRIMITIVE(id, .inputs = (count), .strided = WH_ALL, .reuses = WH_ALL, .infer = (rule),      \
                 .kernel = WH_KERNEL_map, .variant = WH_F_##formula, __VA_ARGS__)
#define FLAT(id, formula, count, rule) FORMULA(id, formula, count, rule, .grads = 0)

/* A gradient rule, as an expression of the operands a, b and c, the result y, `g` and `arg`. */
#define GRAD(id, expression)                                                                       \
    static wh_tensor *id##_grad(const wh_call *call, wh_tensor *g, int arg)                        \
    {                                                                                              \
        __attribute__((unused)) wh_tensor *a = call->in[0], *b = call->in[call->in_count > 1],     \
                                          *c = call->in[call->in_count - 1], *y = call->out[0];    \
        (void)arg;                                                                                 \
        return expression;                                                                         \
    }
#define SLOPED(id, formula, count, rule, operands, saved, once, expression)                        \
    GRAD(id, expression)                                                                           \
    FORMULA(id, formula, count, rule, .grads = (operands), .saves = {saved, saved, saved},         \
            .reads_once = (once), .grad = id##_grad)
#define SMOOTH(id, formula, count, rule, operands, saved, expression)                              \
    SLOPED(id, formula, count, rule, operands, saved, true, expression)

/* A function of one number, with its derivative in terms of `v`, the operand or the result. */
#define ANALYTIC(id, formula, saved, derivative)                                                   \
    static wh_tensor *id##_derivative(wh_tensor *v)                                                \
    {                                                                                              \
        return derivative;                                                                         \
    }                                                                                              \
    SMOOTH(id, formula, 1, fraction, WH_0, saved,                                                  \
           MUL(g, wh_conjugate(id##_derivative(wh_widen((saved) == WH_0 ? a : y)))))

static wh_tensor *one_minus_square(wh_tensor *v)
{
    return MUL(SUB(ONE, v), ADD(ONE, v));
}

ANALYTIC(sqrt, SQRT, WH_OUT, DIV(wh_scalar(0.5), v));
ANALYTIC(rsqrt, RSQRT, WH_OUT, MUL(MUL(wh_scalar(-0.5), v), MUL(v, v)));
ANALYTIC(exp, EXP, WH_OUT, v);
ANALYTIC(expm1, EXPM1, WH_0, WH_MAP(exp, v));
ANALYTIC(sin, SIN, WH_0, WH_MAP(cos, v));
ANALYTIC(cos, COS, WH_0, WH_MAP(neg, WH_MAP(sin, v)));
ANALYTIC(tan, TAN, WH_OUT, ADD(ONE, MUL(v, v)));
ANALYTIC(asin, ASIN, WH_0, WH_MAP(rsqrt, one_minus_square(v)));
ANALYTIC(atan, ATAN, WH_0, DIV(ONE, ADD(ONE, MUL(v, v))));
ANALYTIC(sinh, SINH, WH_0, WH_MAP(cosh, v));
ANALYTIC(cosh, COSH, WH_0, WH_MAP(sinh, v));
ANALYTIC(tanh, TANH, WH_OUT, one_minus_square(v));
ANALYTIC(asinh, ASINH, WH_0, WH_MAP(rsqrt, ADD(ONE, MUL(v, v))));
ANALYTIC(atanh, ATANH, WH_0, DIV(ONE, one_minus_square(v)));
SMOOTH(log, LOG, 1, fraction, WH_0, WH_0, DIV(g, wh_conjugate(a)));
SMOOTH(log1p, LOG1P, 1, fraction, WH_0, WH_0, DIV(g, wh_conjugate(ADD(ONE, wh_widen(a)))));

/* The sign of a complex number turns with it; that of a real one is flat. */
static wh_tensor *sign_slope(wh_tensor *x, wh_tensor *g)
{
    if (wh_kind_of(x->dtype) != WH_KIND_COMPLEX)
        return wh_zeros_view(g, x->dtype);
    wh_tensor *unit = WH_MAP(sign, x);
    wh_tensor *size = WH_MAP(where, WH_MAP(equal, x, ZERO), ONE, WH_MAP(abs, x));
    wh_tensor *turn = DIV(WH_MAP(imag, MUL(g, wh_conjugate(unit))), size);
    return MUL(MUL(unit, wh_scalar_complex(0, 1)), turn);
}

SMOOTH(neg, NEG, 1, signed_kind, WH_0, 0, WH_MAP(neg, g));
SMOOTH(abs, ABS, 1, magnitude, WH_0, WH_0, MUL(g, WH_MAP(sign, a)));
SLOPED(sign, SIGN, 1, any_kind, WH_0, WH_0, false, sign_slope(a, g));
SMOOTH(square, SQUARE, 1, any_kind, WH_0, WH_0, MUL(MUL(g, wh_conjugate(a)), wh_scalar_int(2)));
SMOOTH(floor, FLOOR, 1, ordered, WH_0, 0, wh_zeros_view(g, a->dtype));
SMOOTH(ceil, CEIL, 1, ordered, WH_0, 0, wh_zeros_view(g, a->dtype));
SMOOTH(conj, CONJ, 1, any_kind, WH_0, 0, wh_conjugate(g));
SMOOTH(imag, IMAG, 1, magnitude, WH_0, 0, MUL(g, wh_scalar_complex(0, 1)));
SMOOTH(relu, RELU, 1, ordered, WH_0, WH_OUT, WH_MAP(where_positive, y, g, ZERO));
SLOPED(leaky_relu, LEAKY_RELU, 2, real_fraction, WH_0, WH_0 | WH_1, false,
       WH_MAP(where_positive, a, g, MUL(g, b)));

/* Both slopes are taken as 0 where the plain formula is 0 times infinity. */
static wh_tensor *pow_slope(wh_tensor *base, wh_tensor *exponent, int arg)
{
    wh_tensor *flat = WH_MAP(equal, arg == 0 ? exponent : base, ZERO);
    if (arg == 0)
        return MUL(exponent, WH_MAP(pow, base, WH_MAP(where, flat, ZERO, SUB(exponent, ONE))));
    return MUL(WH_MAP(pow, base, exponent), WH_MAP(log, WH_MAP(where, flat, ONE, base)));
}

/* Equal operands share the gradient. */
static wh_tensor *winner_grad(wh_tensor *wins, wh_tensor *a, wh_tensor *b, wh_tensor *g)
{
    return WH_MAP(where, WH_MAP(equal, a, b), MUL(g, wh_scalar(0.5)), WH_MAP(where, wins, g, ZERO));
}

static wh_tensor *clip_source(wh_tensor *x, wh_tensor *low, wh_tensor *high, int arg)
{
    wh_tensor *capped = WH_MAP(greater_equal, WH_MAP(maximum, x, low), high);
    if (arg == 2)
        return capped;
    wh_tensor *chosen = arg == 0 ? WH_MAP(greater_than, x, low) : WH_MAP(less_equal, x, low);
    return WH_MAP(greater_than, chosen, capped);
}

GRAD(multiply, MUL(g, wh_conjugate(arg == 0 ? b : a)))
FORMULA(multiply, MULTIPLY, 2, any_kind, .grads = WH_ALL, .saves = {WH_1, WH_0}, .reads_once = true,
        .grad = multiply_grad);
GRAD(divide, arg == 0 ? DIV(g, wh_conjugate(b)) : WH_MAP(neg, MUL(g, wh_conjugate(DIV(y, b)))))
FORMULA(divide, DIVIDE, 2, fraction, .grads = WH_ALL, .saves = {WH_1, WH_1 | WH_OUT},
        .reads_once = true, .grad = divide_grad);
SMOOTH(add, ADD, 2, any_kind, WH_ALL, 0, g);
SMOOTH(subtract, SUBTRACT, 2, signed_kind, WH_ALL, 0, arg == 0 ? g : WH_MAP(neg, g));
SMOOTH(pow, POW, 2, any_kind, WH_ALL, WH_ALL, MUL(g, wh_conjugate(pow_slope(a, b, arg))));
SMOOTH(remainder, REMAINDER, 2, ordered, WH_ALL, WH_ALL,
       arg == 0 ? g : WH_MAP(neg, MUL(g, WH_MAP(floor_divide, a, b))));
SLOPED(maximum, MAXIMUM, 2, ordered, WH_ALL, WH_ALL, false,
       winner_grad(WH_MAP(less_than, call->in[!arg], call->in[arg]), a, b, g));
SLOPED(minimum, MINIMUM, 2, ordered, WH_ALL, WH_ALL, false,
       winner_grad(WH_MAP(less_than, call->in[arg], call->in[!arg]), a, b, g));
SMOOTH(clip, CLIP, 3, ordered, WH_ALL, WH_ALL, WH_MAP(where, clip_source(a, b, c, arg), g, ZERO));
SMOOTH(where, WHERE, 3, any_kind, WH_1 | WH_2, WH_0,
       arg == 1 ? WH_MAP(where, a, g, ZERO) : WH_MAP(where, a, ZERO, g));
SMOOTH(where_positive, WHERE_POSITIVE, 3, ordered, WH_1 | WH_2, WH_0,
       arg == 1 ? WH_MAP(where_positive, a, g, ZERO) : WH_MAP(where_positive, a, ZERO, g));
SMOOTH(keep_scaled, KEEP_SCALED, 3, fraction, WH_1, WH_0 | WH_2, WH_MAP(keep_scaled, a, g, c));

FLAT(floor_divide, FLOOR_DIVIDE, 2, ordered);
FLAT(equal, EQUAL, 2, truth);
FLAT(not_equal, NOT_EQUAL, 2, truth);
FLAT(less_than, LESS_THAN, 2, ordered_truth);
FLAT(less_equal, LESS_EQUAL, 2, ordered_truth);
FLAT(greater_than, GREATER_THAN, 2, ordered_truth);
FLAT(greater_equal, GREATER_EQUAL, 2, ordered_truth);
FLAT(isnan, ISNAN, 1, truth);
FLAT(isinf, ISINF, 1, truth);
FLAT(isfinite, ISFINITE, 1, truth);
FLAT(logical_not, LOGICAL_NOT, 1, truth);
FLAT(logical_and, LOGICAL_AND, 2, truth);
FLAT(logical_or, LOGICAL_OR, 2, truth);
FLAT(logical_xor, LOGICAL_XOR, 2, truth);
FLAT(bitwise_not, BITWISE_NOT, 1, bits);
FLAT(bitwise_and, BITWISE_AND, 2, bits);
FLAT(bitwise_or, BITWISE_OR, 2, bits);
FLAT(bitwise_xor, BITWISE_XOR, 2, bits);

static wh_status infer_cast(wh_call *call)
{
    WH_TRY(wh_check_dtype(call->attr[0]));
    wh_infer_same(call);
    call->out[0]->dtype = (wh_dtype)call->attr[0];
    call->compute = wh_compute_dtype(call->in[0]->dtype);
    return WH_OK;
}

FORMULA(cast, CAST, 1, infer_cast, .attrs = 1, .grads = WH_0, .grad = wh_pass_grad);

/* A primitive for its gradient's sake: that of the parts is infinity over infinity far below 0. */
static wh_tensor *compose_sigmoid(const wh_call *call)
{
    WH_RETURN_FUSED(call->in[0],
                    wh_as_dtype(DIV(ONE, ADD(ONE, WH_MAP(exp, WH_MAP(neg, wh_widen(call->in[0]))))),
                                call->out[0]->dtype));
}

GRAD(sigmoid, MUL(g, wh_conjugate(MUL(y, SUB(ONE, y)))))
WH_PRIMITIVE(sigmoid, .inputs = 1, .strided = WH_0, .infer = fraction, .compose = compose_sigmoid,
             .grads = WH_0, .saves = {WH_OUT}, .grad = sigmoid_grad);
