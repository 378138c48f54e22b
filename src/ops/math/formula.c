/* Elementwise functions that are formulas of the primitives. Where one chooses between two
 * expressions, the loser is kept finite, since its zero gradient times infinity would be NaN. */
#include "ops/math/formula.h"

#include "engine/launch.h"
#include "engine/lazy.h"
#include "engine/place.h"
#include "engine/program.h"
#include "ops/math/number_range.h"
#include "ops/sparse/sparse.h"
#include "tensor/fused.h"

#include <float.h>

static wh_tensor *fused(wh_real_function *function, wh_tensor *x, const double *settings)
{
    wh_tensor *values = wh_values_of(x);
    if (!values)
        return NULL;
    wh_dtype dtype = wh_fractional_dtype(values->dtype);
    WH_RETURN_FUSED(
        values, wh_with_new_values(x, wh_as_dtype(function(wh_widen(values), settings), dtype)));
}

wh_tensor *wh_map_reals(wh_real_function *function, wh_tensor *x, bool keeps_zero,
                        const double settings[3])
{
    if (!x || wh_need_real(x, "x") || (!keeps_zero && wh_need_dense(x, "x")))
        return NULL;
    return fused(function, wh_coalesced(x), settings);
}

static wh_tensor *frac(wh_tensor *x)
{
    wh_tensor *values = wh_values_of(x);
    WH_RETURN_FUSED(values, wh_with_new_values(x, SUB(values, WH_MAP(trunc, values))));
}

wh_tensor *wh_frac(wh_tensor *x)
{
    WH_OPERATION("frac", frac(wh_coalesced(x)));
}

/* A number too large to be scaled has no digits there to lose. */
static wh_tensor *round_to(wh_tensor *x, const double *decimals)
{
    double most = wh_dtype_of(x) == WH_FLOAT64 ? DBL_MAX_10_EXP : FLT_MAX_10_EXP;
    wh_tensor *scale = wh_scalar(pow(10, fmin(fabs(*decimals), most)));
    if (*decimals < 0)
        return MUL(WH_MAP(round, DIV(x, scale)), scale);
    wh_tensor *whole = WH_MAP(round, MUL(x, scale));
    return WHERE(WH_MAP(isinf, whole), x, DIV(whole, scale));
}

static wh_tensor *rounded(wh_tensor *x, int64_t decimals)
{
    if (!x)
        return NULL;
    bool whole = wh_kind_of(x->dtype) < WH_KIND_FLOAT;
    if (decimals == 0 || whole)
        return wh_with_new_values(x, WH_MAP(round, wh_values_of(x)));
    return WH_MAP_REALS(round_to, x, true, (double)decimals);
}

wh_tensor *wh_round(wh_tensor *x, int64_t decimals)
{
    WH_OPERATION("round", rounded(wh_coalesced(x), decimals));
}

static wh_tensor *stanh(wh_tensor *x, const double *scales)
{
    return MUL(WH_MAP(tanh, MUL(x, wh_scalar(scales[0]))), wh_scalar(scales[1]));
}

wh_tensor *wh_stanh(wh_tensor *x, double a, double b)
{
    WH_OPERATION("stanh", WH_MAP_REALS(stanh, x, true, a, b));
}

/* Replaces NaN, infinity and minus infinity by the three numbers. */
static wh_tensor *replace_non_finite(wh_tensor *x, const double *numbers)
{
    wh_tensor *limit = WH_MAP(where_positive, x, wh_scalar(numbers[1]), wh_scalar(numbers[2]));
    return WHERE(WH_MAP(isnan, x), wh_scalar(numbers[0]), WHERE(WH_MAP(isinf, x), limit, x));
}

/* The same, where the infinities become the largest finite numbers. */
static wh_tensor *clip_non_finite(wh_tensor *x, const double *numbers)
{
    return WHERE(WH_MAP(isnan, x), wh_scalar(numbers[0]),
                 WH_MAP(clip, x, wh_scalar(numbers[2]), wh_scalar(numbers[1])));
}

static wh_tensor *nan_to_num(wh_tensor *x, double nan, double posinf, double neginf)
{
    if (!x || wh_kind_of(x->dtype) < WH_KIND_FLOAT)
        return wh_clone(x);
    double largest = x->dtype == WH_FLOAT16    ? 65504
                     : x->dtype == WH_BFLOAT16 ? 0x1.fep127
                     : x->dtype == WH_FLOAT32  ? FLT_MAX
                                               : DBL_MAX;
    return WH_MAP_REALS(isnan(posinf) && isnan(neginf) ? clip_non_finite : replace_non_finite, x,
                        true, nan, isnan(posinf) ? largest : posinf,
                        isnan(neginf) ? -largest : neginf);
}

wh_tensor *wh_nan_to_num(wh_tensor *x, double nan, double posinf, double neginf)
{
    WH_OPERATION("nan_to_num", nan_to_num(x, nan, posinf, neginf));
}

static wh_tensor *logit(wh_tensor *x, const double *eps)
{
    if (*eps > 0) {
        wh_tensor *low = wh_scalar(*eps);
        wh_tensor *high = wh_scalar(1 - *eps);
        x = WHERE(WH_MAP(less_than, x, low), low, WHERE(WH_MAP(greater_than, x, high), high, x));
    }
    return SUB(WH_MAP(log, x), WH_MAP(log1p, WH_MAP(neg, x)));
}

wh_tensor *wh_logit(wh_tensor *x, double eps)
{
    WH_OPERATION("logit", WH_MAP_REALS(logit, x, false, eps));
}

/* Near zero the quotient's gradient cancels, so the Taylor series takes over. */
static wh_tensor *sinc(wh_tensor *x, const double *unused)
{
    (void)unused;
    static const double series[] = {1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880};
    wh_tensor *turn = MUL(x, wh_scalar(M_PI));
    wh_tensor *near = WH_MAP(less_than, WH_MAP(abs, turn), wh_scalar(0.1));
    wh_tensor *far = WHERE(near, ONE, turn);
    return WHERE(near,
                 wh_polynomial(WH_MAP(square, WHERE(near, turn, ZERO)), WH_COUNT(series), series),
                 DIV(WH_MAP(sin, far), far));
}

wh_tensor *wh_sinc(wh_tensor *x)
{
    WH_OPERATION("sinc", WH_MAP_REALS(sinc, x, false, 0));
}

static wh_tensor *angle_of_real(wh_tensor *x, const double *unused)
{
    (void)unused;
    wh_tensor *sign = WH_MAP(sign, x);
    return MUL(SUB(WH_MAP(abs, sign), sign), wh_scalar(M_PI / 2));
}

/* The angle of 0 is taken as flat. */
static wh_tensor *angle(wh_tensor *x)
{
    if (wh_need_dense(x, "x"))
        return NULL;
    if (wh_kind_of(x->dtype) != WH_KIND_COMPLEX)
        return WH_MAP_REALS(angle_of_real, x, true, 0);
    wh_tensor *safe = WHERE(WH_MAP(equal, x, ZERO), ONE, x);
    return WH_MAP(atan2, WH_MAP(imag, safe), wh_real(safe));
}

wh_tensor *wh_angle(wh_tensor *x)
{
    WH_OPERATION("angle", angle(x));
}

/* Functions of two dense, real operands, which get both in the dtype of the result. */
typedef wh_tensor *pair_function(wh_tensor *x, wh_tensor *y);

static wh_tensor *of_pair(pair_function *function, wh_tensor *x, wh_tensor *y, wh_dtype of_integers)
{
    if (wh_need_dense(x, "x") || wh_need_dense(y, "y") || wh_need_real(x, "x") ||
        wh_need_real(y, "y"))
        return NULL;
    wh_dtype dtype = wh_common_dtype(2, (wh_tensor *[]){x, y});
    if (wh_kind_of(dtype) < WH_KIND_FLOAT && of_integers != WH_AUTO)
        dtype = of_integers;
    wh_tensor *like = x->rank < y->rank ? y : x;
    x = x->flags & WH_IS_NUMBER ? wh_as_element(x, dtype) : wh_as_dtype(x, dtype);
    y = y->flags & WH_IS_NUMBER ? wh_as_element(y, dtype) : wh_as_dtype(y, dtype);
    WH_RETURN_FUSED(like, wh_as_dtype(function(x, y), dtype));
}

static wh_tensor *arctangent(wh_tensor *x, wh_tensor *y)
{
    return WH_MAP(atan2, x, y);
}

wh_tensor *wh_atan2(wh_tensor *x, wh_tensor *y)
{
    WH_OPERATION("atan2", x ? of_pair(arctangent, x, y, wh_widest_real(x)) : NULL);
}

static wh_tensor *hypotenuse(wh_tensor *x, wh_tensor *y)
{
    return WH_MAP(hypot, x, y);
}

wh_tensor *wh_hypot(wh_tensor *x, wh_tensor *y)
{
    WH_OPERATION("hypot", of_pair(hypotenuse, x, y, WH_FLOAT32));
}

static wh_tensor *with_sign(wh_tensor *x, wh_tensor *y)
{
    wh_tensor *size = WH_MAP(abs, x);
    return WHERE(WH_MAP(signbit, y), MUL(size, wh_scalar_int(-1)), size);
}

wh_tensor *wh_copysign(wh_tensor *x, wh_tensor *y)
{
    WH_OPERATION("copysign", of_pair(with_sign, x, y, WH_AUTO));
}

/* The larger, plus log(1 + exp(-|x - y|)). Equal infinities have no difference. */
static wh_tensor *logaddexp(wh_tensor *x, wh_tensor *y)
{
    x = wh_widen(x);
    y = wh_widen(y);
    wh_tensor *gap =
        WHERE(WH_MAP(logical_and, WH_MAP(isinf, x), WH_MAP(equal, x, y)), ZERO, SUB(x, y));
    wh_tensor *below = WH_MAP(where_positive, gap, WH_MAP(neg, gap), gap);
    return ADD(WH_MAP(where_positive, gap, x, y), WH_MAP(log1p, WH_MAP(exp, below)));
}

wh_tensor *wh_logaddexp(wh_tensor *x, wh_tensor *y)
{
    WH_OPERATION("logaddexp", of_pair(logaddexp, x, y, WH_FLOAT32));
}

static wh_tensor *heaviside(wh_tensor *x, wh_tensor *y)
{
    return WHERE(WH_MAP(equal, x, ZERO), y, WH_MAP(where_positive, x, WH_MAP(sign, x), ZERO));
}

wh_tensor *wh_heaviside(wh_tensor *x, wh_tensor *y)
{
    WH_OPERATION("heaviside", of_pair(heaviside, x, y, WH_AUTO));
}

static wh_tensor *larger_number(wh_tensor *x, wh_tensor *y)
{
    return WHERE(WH_MAP(logical_or, WH_MAP(greater_equal, x, y), WH_MAP(isnan, y)), x, y);
}

wh_tensor *wh_fmax(wh_tensor *x, wh_tensor *y)
{
    WH_OPERATION("fmax", of_pair(larger_number, x, y, WH_AUTO));
}

static wh_tensor *smaller_number(wh_tensor *x, wh_tensor *y)
{
    return WHERE(WH_MAP(logical_or, WH_MAP(less_equal, x, y), WH_MAP(isnan, y)), x, y);
}

wh_tensor *wh_fmin(wh_tensor *x, wh_tensor *y)
{
    WH_OPERATION("fmin", of_pair(smaller_number, x, y, WH_AUTO));
}

static wh_tensor *shift_left(wh_tensor *x, wh_tensor *y)
{
    return WH_MAP(shift_left, x, y);
}

wh_tensor *wh_bitwise_left_shift(wh_tensor *x, wh_tensor *y)
{
    WH_OPERATION("bitwise_left_shift", of_pair(shift_left, x, y, WH_AUTO));
}

static wh_tensor *shift_right(wh_tensor *x, wh_tensor *y)
{
    return WH_MAP(shift_right, x, y);
}

/* Clears the `y` high bits that the arithmetic shift filled. */
static wh_tensor *shift_in_zeros(wh_tensor *x, wh_tensor *y)
{
    wh_tensor *shifted = WH_MAP(shift_right, x, y);
    if (!shifted)
        return NULL;
    wh_tensor *bits = wh_scalar_int(8 * (int64_t)wh_dtype_size(x->dtype));
    wh_tensor *kept = WH_MAP(where_positive, WH_MAP(less_than, y, ZERO), ZERO,
                             WH_MAP(maximum, SUB(bits, y), ZERO));
    return WH_MAP(bitwise_and, shifted,
                  WH_MAP(bitwise_not, WH_MAP(shift_left, wh_scalar_int(-1), kept)));
}

wh_tensor *wh_bitwise_right_shift(wh_tensor *x, wh_tensor *y, bool arithmetic)
{
    WH_OPERATION("bitwise_right_shift",
                 of_pair(arithmetic ? shift_right : shift_in_zeros, x, y, WH_AUTO));
}

static wh_status infer_complex(wh_call *call)
{
    wh_dtype dtype = call->in[0]->dtype;
    WH_TRY(wh_need_same_dtype(call->in[0], "real", call->in[1], "imag"));
    if (dtype != WH_FLOAT32 && dtype != WH_FLOAT64)
        return wh_fail(WH_ERR_TYPE, "real must be float32 or float64, not %s",
                       wh_dtype_name(dtype));
    call->out[0]->dtype = dtype == WH_FLOAT32 ? WH_COMPLEX64 : WH_COMPLEX128;
    return wh_infer_broadcast(call);
}

static bool has_one_shape(const wh_call *call)
{
    return wh_same_shape(call->in[0], call->in[1]);
}

/* i times an infinity or a NaN would spoil the real part, so those are chosen as constants. */
static wh_tensor *compose_complex(const wh_call *call)
{
    wh_tensor *imag = call->in[1];
    wh_tensor *upright = MUL(imag, wh_scalar_complex(0, 1));
    static const double limits[] = {INFINITY, -INFINITY};
    for (int i = 0; i < WH_COUNT(limits); i++)
        upright = WHERE(WH_MAP(equal, imag, wh_scalar(limits[i])), wh_scalar_complex(0, limits[i]),
                        upright);
    return ADD(call->in[0], WHERE(WH_MAP(isnan, imag), wh_scalar_complex(0, NAN), upright));
}

static wh_tensor *complex_grad(const wh_call *call, wh_tensor *g, int arg)
{
    (void)call;
    return arg == 0 ? wh_real(g) : WH_MAP(imag, g);
}

/* Saved: `from_parts` | real, imag, both float32 or float64 | | complex numbers */
WH_PRIMITIVE(from_parts, .inputs = 2, .infer = infer_complex, .kernel = WH_KERNEL_interleave,
             .accepts = has_one_shape, .compose = compose_complex, .grads = WH_ALL,
             .grad = complex_grad);

static wh_tensor *from_parts(wh_tensor *real, wh_tensor *imag)
{
    if (wh_need_dense(real, "real") || wh_need_dense(imag, "imag") || wh_need_real(real, "real") ||
        wh_need_real(imag, "imag"))
        return NULL;
    wh_dtype dtype =
        wh_common_dtype(2, (wh_tensor *[]){real, imag}) == WH_FLOAT64 ? WH_FLOAT64 : WH_FLOAT32;
    return WH_MAP(from_parts, wh_as_dtype(real, dtype), wh_as_dtype(imag, dtype));
}

wh_tensor *wh_complex(wh_tensor *real, wh_tensor *imag)
{
    WH_OPERATION("complex", from_parts(real, imag));
}

static wh_status infer_as_real(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    WH_TRY(wh_check_rank(x->rank + 1));
    wh_tensor_set_shape(call->out[0], wh_real_dtype(x->dtype), x->rank, x->shape);
    call->out[0]->shape[call->out[0]->rank++] = 2;
    return WH_OK;
}

/* The parts already lie in this order. */
static wh_tensor *compose_as_real(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    wh_tensor *parts = wh_adopt(wh_tensor_alias(call->in[0]));
    wh_tensor *copy =
        parts ? wh_adopt(wh_tensor_new_on(call->place, out->dtype, out->rank, out->shape)) : NULL;
    if (!copy)
        return NULL;
    wh_tensor_set_shape(parts, out->dtype, out->rank, out->shape);
    wh_set_contiguous_strides(parts);
    parts->offset *= 2;
    return wh_copy_into(copy, parts) ? NULL : copy;
}

static wh_tensor *as_real_grad(const wh_call *call, wh_tensor *g, int arg)
{
    g = wh_move_axis(g, call->in[arg]->rank, 0);
    return from_parts(wh_item_at(g, 0), wh_item_at(g, 1));
}

WH_PRIVATE_PRIMITIVE(as_real, .inputs = 1, .infer = infer_as_real, .compose = compose_as_real,
                     .grads = WH_0, .grad = as_real_grad);

static wh_tensor *as_real(wh_tensor *x)
{
    if (x && wh_kind_of(x->dtype) != WH_KIND_COMPLEX)
        return wh_fail_null(WH_ERR_TYPE, "x must be complex, not %s", wh_dtype_name(x->dtype));
    return x && x->storage && !wh_current_program()
               ? WH_MAP(as_real, x)
               : wh_stack(2, (wh_tensor *[]){wh_real(x), wh_imag(x)}, -1);
}

wh_tensor *wh_as_real(wh_tensor *x)
{
    WH_OPERATION("as_real", as_real(x));
}

static wh_tensor *lerp(wh_tensor *x, wh_tensor *y, wh_tensor *weight)
{
    if (wh_need_dense(x, "x") || wh_need_dense(y, "y") || wh_need_dense(weight, "weight"))
        return NULL;
    wh_dtype dtype = wh_fractional_dtype(wh_common_dtype(3, (wh_tensor *[]){x, y, weight}));
    wh_tensor *start = wh_as_dtype(x, wh_compute_dtype(dtype));
    WH_RETURN_FUSED(x, wh_as_dtype(ADD(start, MUL(weight, SUB(y, start))), dtype));
}

wh_tensor *wh_lerp(wh_tensor *x, wh_tensor *y, wh_tensor *weight)
{
    WH_OPERATION("lerp", lerp(x, y, weight));
}
