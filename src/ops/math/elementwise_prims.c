/* The primitives of the table in tensor/elementwise.h: their dtype rules and gradients.
 * The gradient of a complex function is g * conj(f'(x)). */
#include "engine/lazy.h"
#include "ops/math/formula.h"

#define MAP WH_MAP
#define CONJ wh_conjugate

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

typedef struct {
    unsigned flags;
    bool integers, reals, complexes; /* which have a formula */
} dtype_rule;

static wh_status infer_by_rule(wh_call *call, dtype_rule rule)
{
    WH_TRY(wh_infer_broadcast(call));
    wh_tensor *out = call->out[0];
    wh_dtype dtype = wh_common_dtype(call->in_count, call->in);
    wh_kind kind = wh_kind_of(dtype);
    if ((rule.flags & WH_NO_BOOL && kind == WH_KIND_BOOL) ||
        (!rule.complexes && kind == WH_KIND_COMPLEX) || (!rule.reals && kind == WH_KIND_FLOAT))
        return wh_fail(WH_ERR_TYPE, "it has no meaning for %s operands", wh_dtype_name(dtype));
    if (!rule.integers && kind < WH_KIND_FLOAT)
        dtype = out->flags & WH_IS_NUMBER ? WH_FLOAT64 : WH_FLOAT32;
    /* Truth values are exact in float32, which is narrower and fuses with most neighbours. */
    bool logical = kind == WH_KIND_BOOL && rule.flags & WH_TO_BOOL;
    call->compute = logical ? WH_FLOAT32 : wh_compute_dtype(dtype);
    out->dtype = rule.flags & WH_TO_BOOL   ? WH_BOOL
                 : rule.flags & WH_TO_REAL ? wh_real_dtype(dtype)
                                           : dtype;
    return WH_OK;
}

#define HAS_NONE(id, text) false
#define HAS_PLAIN(id, text) true
#define HAS_LIBM(id, text) true
#define DTYPE_RULE(name, flags, formulas, ...)                                                     \
    [WH_F_##name] = {flags, WH_FORM(WH_OF_INTEGERS, HAS, 0, WH_FORMS_##formulas),                  \
                     WH_FORM(WH_OF_REALS, HAS, 0, WH_FORMS_##formulas),                            \
                     WH_FORM(WH_OF_COMPLEXES, HAS, 0, WH_FORMS_##formulas)},

static wh_status infer_map(wh_call *call)
{
    static const dtype_rule rules[] = {WH_FORMULAS(DTYPE_RULE)};
    return infer_by_rule(call, rules[call->variant]);
}

static wh_tensor *one_minus_square(wh_tensor *v)
{
    return MUL(SUB(ONE, v), ADD(ONE, v));
}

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

/* Both slopes are taken as 0 where the plain formula is 0 times infinity. */
static wh_tensor *pow_slope(wh_tensor *base, wh_tensor *exponent, int arg)
{
    wh_tensor *flat = WH_MAP(equal, arg == 0 ? exponent : base, ZERO);
    if (arg == 0)
        return MUL(exponent, WH_MAP(pow, base, WH_MAP(where, flat, ZERO, SUB(exponent, ONE))));
    return MUL(WH_MAP(pow, base, exponent), WH_MAP(log, WH_MAP(where, flat, ONE, base)));
}

static wh_tensor *atan2_slope(wh_tensor *rise, wh_tensor *run, int arg)
{
    wh_tensor *radius = WH_MAP(hypot, wh_widen(rise), wh_widen(run));
    return DIV(DIV(arg == 0 ? run : WH_MAP(neg, rise), radius), radius);
}

/* `g` where `high` is above `low`. Equal operands share it. */
static wh_tensor *winner_grad(wh_tensor *high, wh_tensor *low, wh_tensor *g)
{
    return WH_MAP(where, WH_MAP(equal, high, low), MUL(g, wh_scalar(0.5)),
                  WH_MAP(where, WH_MAP(less_than, low, high), g, ZERO));
}

/* Where the result is operand `arg`. On a bound it is `x`. */
static wh_tensor *clip_source(wh_tensor *x, wh_tensor *low, wh_tensor *high, int arg)
{
    wh_tensor *capped = WH_MAP(greater_than, arg == 0 ? x : WH_MAP(maximum, x, low), high);
    if (arg == 2)
        return capped;
    wh_tensor *chosen = arg == 0 ? WH_MAP(greater_equal, x, low) : WH_MAP(less_than, x, low);
    return WH_MAP(greater_than, chosen, capped);
}

static wh_tensor *leaky_grad(wh_tensor *x, wh_tensor *slope, wh_tensor *g)
{
    WH_RETURN_FUSED(
        g, WH_MAP(where_positive, WH_MAP(neg, wh_as_dtype(x, g->dtype)), MUL(g, slope), g));
}

static wh_tensor *relu6_slope(wh_tensor *y, wh_tensor *g)
{
    WH_RETURN_FUSED(g, WH_MAP(where_positive, MUL(y, SUB(wh_scalar_int(6), y)), g, ZERO));
}

/* A row's gradient as: the operands that have one, what is saved for each, and the rule. */
#define RULE_FLAT 0, (0), NULL
#define RULE_GRAD(operands, saved, rule) operands, saved, rule
#define RULE_SLOPE(v, derivative) WH_0, (SAVE_##v), (v = wh_widen(v), MUL(g, CONJ(derivative)))
#define SAVE_a WH_0
#define SAVE_y WH_OUT
#define FOR_THREE(...) FIRST_THREE(__VA_ARGS__, __VA_ARGS__, __VA_ARGS__, 0)
#define FIRST_THREE(first, second, third, ...) first, second, third

#define MAP_PRIMITIVE(id, ...)                                                                     \
    WH_PRIMITIVE(id, .strided = WH_ALL, .reuses = WH_ALL, .kernel = WH_KERNEL_map,                 \
                 .variant = WH_F_##id, __VA_ARGS__)
#define DEFINE_(id, flags, count, operands, saved, rule)                                           \
    static wh_tensor *id##_grad(const wh_call *call, wh_tensor *g, int arg)                        \
    {                                                                                              \
        __attribute__((unused)) wh_tensor *a = call->in[0], *b = call->in[(count) > 1],            \
                                          *c = call->in[(count)-1], *y = call->out[0];             \
        (void)g, (void)arg;                                                                        \
        return rule;                                                                               \
    }                                                                                              \
    MAP_PRIMITIVE(id, .inputs = (count), .infer = infer_map, .grads = (operands),                  \
                  .saves = {FOR_THREE saved}, .reads_once = !((flags)&WH_READS_G_TWICE),           \
                  .grad = (operands) ? id##_grad : NULL);
#define DEFINE(...) DEFINE_(__VA_ARGS__)
#define UNARY(id, flags, formulas, gradient, doc) DEFINE(id, flags, 1, RULE_##gradient)
#define BINARY(id, flags, formulas, gradient, doc) DEFINE(id, flags, 2, RULE_##gradient)
#define OTHER(id, flags, formulas, gradient, count) DEFINE(id, flags, count, RULE_##gradient)
WH_UNARY_OPS(UNARY)
WH_BINARY_OPS(BINARY)

/* Saved: `bitwise_not` `relu` `relu6`; `leaky_relu` `pow` | x; x, y | | the function of that name
 */
/* Saved: `clip`; `where`; `where_positive`; `keep_scaled` | a, b, c | | a within [b, c];
 * `a ? b : c`; `a > 0 ? b : c`; `a ? b * c : 0` */
/* Saved: `limit` | a, b, c | | as `clip`, with a gradient only in a, and none at the bounds */
/* Saved: `round` `erfc`; `atan2` `hypot` | x; x, y | | C's `rint`, or its function of that name */
/* Saved: `shift_left` `shift_right` | x, y | | `x << y`, `x >> y`; all bits leave if y < 0 */
/* Saved: `straight_through` | a, b | | a, with its gradient going to b */
WH_OTHER_OPS(OTHER)

static wh_status infer_cast(wh_call *call)
{
    WH_TRY(wh_check_dtype(call->attr[0]));
    wh_infer_same(call);
    call->out[0]->dtype = (wh_dtype)call->attr[0];
    call->compute = wh_compute_dtype(call->in[0]->dtype);
    return WH_OK;
}

/* Saved: `cast` | x | dtype | a copy */
MAP_PRIMITIVE(cast, .inputs = 1, .infer = infer_cast, .attrs = 1, .grads = WH_0,
              .grad = wh_pass_grad);

/* A primitive for its gradient's sake: that of the parts is infinity over infinity far below 0. */
static wh_tensor *compose_sigmoid(const wh_call *call)
{
    WH_RETURN_FUSED(call->in[0],
                    wh_as_dtype(DIV(ONE, ADD(ONE, WH_MAP(exp, WH_MAP(neg, wh_widen(call->in[0]))))),
                                call->out[0]->dtype));
}

static wh_status infer_sigmoid(wh_call *call)
{
    return infer_by_rule(call, (dtype_rule){.reals = true, .complexes = true});
}

static wh_tensor *sigmoid_grad(const wh_call *call, wh_tensor *g, int arg)
{
    (void)arg;
    return MUL(g, CONJ(MUL(call->out[0], SUB(ONE, call->out[0]))));
}

/* Saved: `sigmoid` | x | | 1 / (1 + exp(-x)) */
WH_PRIMITIVE(sigmoid, .inputs = 1, .strided = WH_0, .infer = infer_sigmoid,
             .compose = compose_sigmoid, .grads = WH_0, .saves = {WH_OUT}, .grad = sigmoid_grad);
