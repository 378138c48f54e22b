/* Products and running reductions, in the widest type: a partial product may leave float32's range
 * where no result does. The stored primitives work along the first axis. On real floats they call
 * the CPU's kernels, along the axis that lies so in memory; otherwise they halve or double. No
 * gradient divides by an operand, so each is right at zeros, to every order. */
#include "ops/math/scan.h"

#include "engine/launch.h"
#include "engine/lazy.h"
#include "engine/place.h"
#include "engine/program.h"
#include "ops/math/formula.h"

extern const wh_prim wh_prim_cumprod, wh_prim_linear_scan, wh_prim_cumargmax;

static bool can_scan(const wh_tensor *x)
{
    return x && wh_kind_of(x->dtype) == WH_KIND_FLOAT && wh_elements(x) > 0 &&
           wh_uses_kernel(x->place ? x->place : wh_ambient_place(), WH_KERNEL_scan);
}

bool wh_can_scan_gradient(const wh_tensor *x)
{
    return can_scan(x) && !wh_is_grad_enabled() && !wh_current_program();
}

static wh_status infer_scan_step(wh_call *call)
{
    call->variant = (int)call->attr[1];
    return wh_infer_same(call);
}

WH_PRIVATE_PRIMITIVE(scan_step, .inputs = WH_ANY, .attrs = 2, .widened = WH_ALL,
                     .infer = infer_scan_step, .kernel = WH_KERNEL_scan);

wh_tensor *wh_scan(int how, int64_t axis, wh_tensor *const *operands, int count)
{
    return WH_APPLY(scan_step, operands, count, WH_ATTR(axis, how));
}

/* Where the first axis lies in memory: the others with longer strides come before it. */
static int home_of(const wh_tensor *x)
{
    int home = 0;
    for (int d = 1; d < x->rank; d++)
        home = x->strides[d] > x->strides[0] ? d : home;
    return home;
}

/* wh_scan along the first axis, without a copy of operands that had it moved there. */
static wh_tensor *scan_at_home(int how, wh_tensor **operands, int count)
{
    int home = home_of(operands[0]);
    wh_dtype dtype = wh_compute_dtype(operands[0]->dtype);
    for (int i = 0; i < count; i++)
        operands[i] = wh_as_dtype(wh_move_axis(operands[i], 0, home), dtype);
    return wh_move_axis(wh_scan(how, home, operands, count), home, 0);
}

static wh_tensor *rows(wh_tensor *x, int64_t start, int64_t stop)
{
    return wh_narrow(x, 0, start, stop);
}

static wh_tensor *reversed(wh_tensor *x)
{
    return wh_flip_axis(x, 0);
}

static wh_tensor *join(wh_tensor *head, wh_tensor *tail)
{
    return wh_concat(2, (wh_tensor *[]){head, tail}, 0);
}

/* Each row moved to the next place, with `first` before them. */
static wh_tensor *delayed(wh_tensor *x, wh_tensor *first)
{
    return join(wh_full_like(rows(x, 0, 1), first, WH_AUTO), rows(x, 0, -1));
}

static wh_tensor *widest(wh_tensor *x)
{
    return wh_kind_of(x->dtype) == WH_KIND_FLOAT ? wh_as_dtype(x, wh_widest_real(x)) : x;
}

static wh_status infer_scan(wh_call *call)
{
    WH_TRY(wh_need_axis(call->in[0], 0));
    return wh_infer_same(call);
}

static wh_tensor *scan(wh_tensor *(*combine)(wh_tensor *, wh_tensor *), wh_tensor *x)
{
    wh_tensor *y = widest(x);
    for (int64_t step = 1; y && step < x->shape[0]; step *= 2) {
        wh_scope scope = wh_scope_begin();
        y = wh_scope_end(
            scope, join(rows(y, 0, step), combine(rows(y, 0, -step), rows(y, step, INT64_MAX))));
    }
    return wh_cast(y, x->dtype);
}

static wh_status infer_linear_scan(wh_call *call)
{
    const wh_tensor *a = call->in[0];
    const wh_tensor *b = call->in[1];
    WH_TRY(wh_need_same_dtype(a, "a", b, "b"));
    if (a->rank != b->rank || !wh_shapes_may_equal(a->rank, a->shape, b->shape))
        return wh_fail(WH_ERR_VALUE, "shapes %s and %s differ", WH_SHAPE(a), WH_SHAPE(b));
    return infer_scan(call);
}

static wh_tensor *compose_linear_scan(const wh_call *call)
{
    if (can_scan(call->in[0]))
        return wh_as_dtype(scan_at_home(WH_RECURRENCE, WH_IN(call->in[0], call->in[1])),
                           call->out[0]->dtype);
    wh_tensor *a = widest(call->in[0]);
    wh_tensor *y = widest(call->in[1]);
    for (int64_t step = 1; step < call->in[0]->shape[0]; step *= 2) {
        wh_tensor *later = rows(a, step, INT64_MAX);
        y = join(rows(y, 0, step), ADD(MUL(later, rows(y, 0, -step)), rows(y, step, INT64_MAX)));
        if (2 * step < call->in[0]->shape[0])
            a = join(rows(a, 0, step), MUL(later, rows(a, 0, -step)));
    }
    return wh_cast(y, call->out[0]->dtype);
}

/* r[i] = g[i] + conj(a[i + 1]) r[i + 1]: what a recurrence with the factors `a` passes back. */
static wh_tensor *passed_back(wh_tensor *a, wh_tensor *g)
{
    if (!a)
        return NULL;
    wh_tensor *factors = delayed(reversed(wh_conjugate(a)), ZERO);
    return reversed(
        WH_APPLY(linear_scan, WH_IN(factors, wh_as_dtype(reversed(g), a->dtype)), WH_NO_ATTR));
}

static wh_tensor *linear_scan_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *back = passed_back(call->in[0], g);
    return arg == 1 ? back : MUL(back, wh_conjugate(delayed(call->out[0], ZERO)));
}

/* Saved: `linear_scan` | a, b | | `y[i] = a[i] * y[i - 1] + b[i]`, from `y[0] = b[0]` */
WH_PRIMITIVE(linear_scan, .inputs = 2, .strided = WH_ALL, .infer = infer_linear_scan,
             .compose = compose_linear_scan, .grads = WH_ALL, .saves = {WH_0 | WH_OUT, WH_0},
             .grad = linear_scan_grad);

static wh_tensor *compose_cumprod(const wh_call *call)
{
    wh_tensor *x = call->in[0];
    return can_scan(x) ? wh_as_dtype(scan_at_home(WH_PRODUCT, WH_IN(x)), x->dtype)
                       : scan(wh_multiply, x);
}

static wh_tensor *cumprod_grad(const wh_call *call, wh_tensor *g, int arg)
{
    if (wh_can_scan_gradient(call->in[arg]))
        return scan_at_home(WH_CUMPROD_GRAD, WH_IN(call->in[arg], g, call->out[0]));
    return MUL(passed_back(wh_widen_half(call->in[arg]), g),
               wh_conjugate(delayed(call->out[0], ONE)));
}

/* exp(x - y), which is 0 for the minus infinities that mask a sum's first terms. */
static wh_tensor *share_of(wh_tensor *x, wh_tensor *y)
{
    return WH_MAP(exp, SUB(x, WHERE(WH_MAP(equal, y, wh_scalar(-INFINITY)), ZERO, y)));
}

/* x - y, which is 0 for equal infinities too. */
static wh_tensor *gap_between(wh_tensor *x, wh_tensor *y)
{
    WH_RETURN_FUSED(x, WHERE(WH_MAP(equal, x, y), ZERO, SUB(x, y)));
}

static wh_tensor *decay(wh_tensor *gap)
{
    WH_RETURN_FUSED(gap, WH_MAP(exp, WH_MAP(neg, WH_MAP(abs, gap))));
}

static wh_tensor *plus_log1p(wh_tensor *x, wh_tensor *rest, wh_dtype dtype)
{
    WH_RETURN_FUSED(x, wh_as_dtype(ADD(x, WH_MAP(log1p, rest)), dtype));
}

/* The largest element so far, and the sum of the others' shares of it, which a new record scales
 * down: that is a linear recurrence. */
static wh_tensor *compose_logcumsumexp(const wh_call *call)
{
    if (!can_scan(call->in[0]))
        return scan(wh_logaddexp, call->in[0]);
    int home = home_of(call->in[0]);
    wh_tensor *x = wh_move_axis(call->in[0], 0, home);
    wh_tensor *records = WH_APPLY(cumargmax, WH_IN(x), WH_ATTR(home));
    wh_tensor *most = wh_take(x, records, (wh_addressing){.axis = home, .along = true});
    wh_tensor *none = wh_full_like(wh_narrow(x, home, 0, 1), wh_scalar(-INFINITY), WH_AUTO);
    wh_tensor *before = wh_concat(2, (wh_tensor *[]){none, wh_narrow(most, home, 0, -1)}, home);
    wh_tensor *gap = before ? gap_between(widest(x), before) : NULL;
    wh_tensor *share = decay(gap);
    wh_tensor *rest =
        wh_scan(WH_RECURRENCE, home, WH_IN(WH_MAP(where_positive, gap, share, ONE), share));
    return wh_move_axis(plus_log1p(most, rest, call->out[0]->dtype), home, 0);
}

static wh_tensor *logcumsumexp_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *y = wh_widen(call->out[0]);
    wh_tensor *earlier = delayed(y, wh_scalar(-INFINITY));
    return MUL(passed_back(share_of(earlier, y), g), share_of(call->in[arg], y));
}

static wh_tensor *compose_cummax(const wh_call *call)
{
    return scan(wh_maximum, call->in[0]);
}

static wh_tensor *compose_cummin(const wh_call *call)
{
    return scan(wh_minimum, call->in[0]);
}

#define SCAN(id, ...)                                                                              \
    WH_PRIMITIVE(id, .inputs = 1, .strided = WH_0, .infer = infer_scan, .compose = compose_##id,   \
                 __VA_ARGS__)
/* Saved: `cumprod` `logcumsumexp` `cummax` `cummin` | x | | the running values along axis 0 */
SCAN(cumprod, .grads = WH_0, .saves = {WH_0 | WH_OUT}, .grad = cumprod_grad);
SCAN(logcumsumexp, .grads = WH_0, .saves = {WH_0 | WH_OUT}, .grad = logcumsumexp_grad);
SCAN(cummax, .grads = 0);
SCAN(cummin, .grads = 0);

static wh_status infer_prod(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    WH_TRY(wh_need_axis(x, 0));
    wh_tensor_set_shape(call->out[0], x->dtype, x->rank - 1, x->shape + 1);
    return WH_OK;
}

static wh_status infer_product_step(wh_call *call)
{
    wh_infer_same(call);
    call->out[0]->shape[call->attr[0]] = 1;
    return WH_OK;
}

WH_PRIVATE_PRIMITIVE(product_step, .inputs = 1, .attrs = 2, .widened = WH_0,
                     .infer = infer_product_step, .kernel = WH_KERNEL_reduce_terms,
                     .variant = WH_PRODUCT);

static wh_tensor *compose_prod(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    int64_t count = call->in[0]->shape[0];
    if (count == 0)
        return wh_cast(wh_broadcast(wh_on_device_of(ONE, call->in[0]), out->rank, out->shape),
                       out->dtype);
    if (can_scan(call->in[0])) {
        int home = home_of(call->in[0]);
        wh_tensor *x = wh_move_axis(call->in[0], 0, home);
        return wh_drop_axes(WH_APPLY(product_step, WH_IN(x), WH_ATTR(home, home + 1)),
                            WH_AXIS(home));
    }
    wh_tensor *y = widest(call->in[0]);
    for (; count > 1; count -= count / 2) {
        int64_t half = count / 2;
        wh_tensor *pairs = MUL(rows(y, 0, half), rows(y, half, 2 * half));
        y = count % 2 ? join(pairs, rows(y, -1, INT64_MAX)) : pairs;
    }
    return wh_cast(wh_drop_axes(y, WH_AXIS(0)), out->dtype);
}

static wh_tensor *product_before(wh_tensor *x)
{
    return WH_APPLY(cumprod, WH_IN(delayed(x, ONE)), WH_NO_ATTR);
}

static wh_tensor *prod_grad(const wh_call *call, wh_tensor *g, int arg)
{
    if (wh_can_scan_gradient(call->in[arg]))
        return scan_at_home(WH_PROD_GRAD, WH_IN(call->in[arg], wh_unsqueeze(g, 0)));
    wh_tensor *x = wh_widen_half(call->in[arg]);
    return MUL(g, wh_conjugate(MUL(product_before(x), reversed(product_before(reversed(x))))));
}

/* Saved: `prod` | x | | the product along axis 0 */
WH_PRIMITIVE(prod, .inputs = 1, .strided = WH_0, .infer = infer_prod, .compose = compose_prod,
             .grads = WH_0, .saves = {WH_0}, .grad = prod_grad);

static wh_tensor *prod(wh_tensor *x, int count, const int64_t *axes, bool keepdim)
{
    int64_t mask = 0;
    if (wh_need_dense(x, "x") || wh_axis_mask(count, axes, x->rank, &mask))
        return NULL;
    return wh_keep_axes(WH_APPLY(prod, WH_IN(wh_merge_axes_first(x, mask)), WH_NO_ATTR), mask,
                        keepdim);
}

wh_tensor *wh_prod(wh_tensor *x, int count, const int64_t *axes, bool keepdim)
{
    WH_OPERATION("prod", prod(x, count, axes, keepdim));
}

/* A function that works along the first axis, along `axis`. */
static wh_tensor *along(wh_tensor *(*function)(wh_tensor *), wh_tensor *x, int64_t axis)
{
    if (wh_need_dense(x, "x") || wh_wrap_axis(&axis, x->rank ? x->rank : 1, "axis"))
        return NULL;
    if (x->rank == 0)
        return wh_drop_axes(function(wh_with_rank(x, 1)), WH_AXIS(0));
    return wh_move_axis(function(wh_move_axis(x, (int)axis, 0)), 0, (int)axis);
}

static wh_tensor *cumprod(wh_tensor *x)
{
    return WH_APPLY(cumprod, WH_IN(x), WH_NO_ATTR);
}

wh_tensor *wh_cumprod(wh_tensor *x, int64_t axis)
{
    WH_OPERATION("cumprod", along(cumprod, x, axis));
}

static wh_tensor *logcumsumexp(wh_tensor *x)
{
    if (!x || wh_need_real(x, "x"))
        return NULL;
    return WH_APPLY(logcumsumexp, WH_IN(wh_as_dtype(x, wh_fractional_dtype(x->dtype))), WH_NO_ATTR);
}

wh_tensor *wh_logcumsumexp(wh_tensor *x, int64_t axis)
{
    WH_OPERATION("logcumsumexp", along(logcumsumexp, x, axis));
}

static wh_status infer_records(wh_call *call)
{
    const wh_tensor *x = call->in[0];
    WH_TRY(wh_need_order(x));
    WH_TRY(wh_need_axis(x, call->attr[0]));
    wh_tensor_set_shape(call->out[0], WH_INT64, x->rank, x->shape);
    return WH_OK;
}

static wh_tensor *compose_records(const wh_call *call)
{
    wh_tensor *x = wh_move_axis(call->in[0], (int)call->attr[0], 0);
    if (!x)
        return NULL;
    wh_tensor *running = call->variant == WH_ARGMAX ? WH_MAP(cummax, x) : WH_MAP(cummin, x);
    wh_tensor *record = WH_MAP(logical_or, WH_MAP(equal, x, running), WH_MAP(isnan, x));
    wh_tensor *position = wh_iota(wh_axes_size(x, WH_AXIS(0)), x);
    position = wh_move_axis(wh_with_rank(position, x->rank), x->rank - 1, 0);
    return wh_move_axis(WH_MAP(cummax, WHERE(record, position, ZERO)), 0, (int)call->attr[0]);
}

#define RECORDS(id, how)                                                                           \
    WH_PRIMITIVE(id, .inputs = 1, .attrs = 1, .widened = WH_0, .infer = infer_records,             \
                 .kernel = WH_KERNEL_scan, .variant = (how), .compose = compose_records)
/* Saved: `cumargmax` `cumargmin` | x | axis | the last position so far at which x was its running
 * extreme, or NaN */
RECORDS(cumargmax, WH_ARGMAX);
RECORDS(cumargmin, WH_ARGMIN);

static wh_tensor *records(const wh_prim *prim, wh_tensor *x, int64_t axis)
{
    if (wh_need_dense(x, "x") || wh_wrap_axis(&axis, x->rank ? x->rank : 1, "axis"))
        return NULL;
    wh_tensor *positions = wh_apply(&(wh_op){prim, WH_IN(wh_with_rank(x, 1)), WH_ATTR(axis)});
    return x->rank ? positions : wh_drop_axes(positions, WH_AXIS(0));
}

wh_tensor *wh_cumulative_argmax(wh_tensor *x, int64_t axis)
{
    WH_OPERATION("cummax", records(&wh_prim_cumargmax, x, axis));
}

wh_tensor *wh_cumulative_argmin(wh_tensor *x, int64_t axis)
{
    WH_OPERATION("cummin", records(&wh_prim_cumargmin, x, axis));
}
