/* Random tensors. Each primitive takes a tensor for its shape and two numbers. */
#include "engine/place.h"
#include "ops/ops.h"

#include <math.h>

static wh_status check_integer_range(int64_t low, int64_t high, wh_dtype dtype)
{
    if (low >= high)
        return wh_fail(WH_ERR_VALUE, "low (%" PRId64 ") must be below high (%" PRId64 ")", low,
                       high);
    if (dtype < WH_INT64 && (low < wh_dtype_min(dtype) || high - 1 > wh_dtype_max(dtype)))
        return wh_fail(WH_ERR_VALUE,
                       "the range from low %" PRId64 " to high %" PRId64 " does not fit %s", low,
                       high, wh_dtype_name(dtype));
    return WH_OK;
}

static wh_status infer_random(wh_call *call)
{
    WH_TRY(wh_check_dtype(call->attr[0]));
    wh_dtype dtype = (wh_dtype)call->attr[0];
    wh_infer_same(call);
    call->out[0]->dtype = dtype;
    if (call->in[1]->identity || call->in[2]->identity)
        return WH_OK;
    for (int i = 1; i <= 2; i++) {
        WH_TRY(wh_need_data(call->in[i], "a parameter"));
        WH_TRY(wh_fetch(call->in[i]));
        if (call->in[i]->rank > 0 ||
            call->in[i]->dtype != (call->variant == WH_INTEGERS ? WH_INT64 : WH_FLOAT64))
            return wh_fail(WH_ERR_TYPE,
                           "a parameter of the distribution is not a number of its kind");
    }
    double a = wh_first_double(call->in[1]);
    double b = wh_first_double(call->in[2]);
    if (call->variant == WH_INTEGERS)
        return check_integer_range(wh_first_int(call->in[1]), wh_first_int(call->in[2]), dtype);
    if (call->variant == WH_KEEP ? dtype != WH_BOOL : wh_kind_of(dtype) != WH_KIND_FLOAT)
        return wh_fail(WH_ERR_TYPE, "dtype must be a real floating type, not %s",
                       wh_dtype_name(dtype));
    if (call->variant == WH_UNIFORM && !(a <= b && isfinite(b - a)))
        return wh_fail(WH_ERR_VALUE, "min (%g) and max (%g) must be finite and in order", a, b);
    if (call->variant == WH_NORMAL && !(b >= 0))
        return wh_fail(WH_ERR_VALUE, "std must not be negative, but is %g", b);
    if (call->variant == WH_KEEP && !(a >= 0 && a <= 1))
        return wh_fail(WH_ERR_VALUE, "p must be from 0 to 1, not %g", a);
    return WH_OK;
}

#define DISTRIBUTION(id, which)                                                                    \
    WH_PRIMITIVE(id, .inputs = 3, .attrs = 1, .meta = WH_0, .random = true, .infer = infer_random, \
                 .kernel = WH_KERNEL_random, .variant = (which))
/* Saved: `random_uniform` `random_integers`; `random_normal`; `random_keep` | like, a, b | dtype
 * | draws in [a, b); of mean a and deviation b; true with probability 1 - a */
DISTRIBUTION(random_uniform, WH_UNIFORM);
DISTRIBUTION(random_normal, WH_NORMAL);
DISTRIBUTION(random_integers, WH_INTEGERS);
DISTRIBUTION(random_keep, WH_KEEP);

wh_tensor *wh_draw_like(wh_tensor *like, wh_distribution which, wh_tensor *a, wh_tensor *b,
                        wh_dtype dtype)
{
    static const wh_prim *const prims[] = {&wh_prim_random_uniform, &wh_prim_random_normal,
                                           &wh_prim_random_integers, &wh_prim_random_keep};
    if (dtype == WH_AUTO)
        dtype = which == WH_INTEGERS ? WH_INT64 : WH_FLOAT32;
    return wh_apply(&(wh_op){prims[which], WH_IN(like, a, b), WH_ATTR(dtype)});
}

static wh_tensor *draw(wh_distribution which, wh_tensor *a, wh_tensor *b, wh_dtype dtype, int rank,
                       const int64_t *shape)
{
    return wh_check_shape(rank, shape)
               ? NULL
               : wh_draw_like(wh_broadcast(a, rank, shape), which, a, b, dtype);
}

wh_tensor *wh_uniform(double low, double high, wh_dtype dtype, int rank, const int64_t *shape)
{
    WH_CREATION("uniform", draw(WH_UNIFORM, wh_scalar(low), wh_scalar(high), dtype, rank, shape));
}

wh_tensor *wh_normal(double mean, double std, wh_dtype dtype, int rank, const int64_t *shape)
{
    WH_CREATION("normal", draw(WH_NORMAL, wh_scalar(mean), wh_scalar(std), dtype, rank, shape));
}

wh_tensor *wh_randint(int64_t low, int64_t high, wh_dtype dtype, int rank, const int64_t *shape)
{
    WH_CREATION("randint",
                draw(WH_INTEGERS, wh_scalar_int(low), wh_scalar_int(high), dtype, rank, shape));
}

wh_tensor *wh_random_keep(wh_tensor *like, double p)
{
    wh_tensor *probability = wh_scalar(p);
    return WH_APPLY(random_keep, WH_IN(like, probability, probability), WH_ATTR(WH_BOOL));
}

/* Only the CPU's kernel reads the second attribute, the number of the first element. */
WH_PRIVATE_PRIMITIVE(random_keep_from, .inputs = 3, .attrs = 2, .meta = WH_0, .random = true,
                     .infer = infer_random, .kernel = WH_KERNEL_random, .variant = WH_KEEP);

wh_tensor *wh_random_keep_from(wh_tensor *like, double p, int64_t first)
{
    wh_tensor *shape = wh_need_data(like, "x") ? NULL : wh_adopt(wh_tensor_meta(like));
    if (!shape)
        return NULL;
    shape->place = NULL;
    wh_program *program = wh_set_program(NULL);
    wh_tensor *probability = wh_scalar(p);
    wh_tensor *keep =
        WH_APPLY(random_keep_from, WH_IN(shape, probability, probability), WH_ATTR(WH_BOOL, first));
    wh_set_program(program);
    return keep;
}

wh_tensor *wh_random_normal_like(wh_tensor *like)
{
    return WH_APPLY(random_normal, WH_IN(like, wh_scalar(0), wh_scalar(1)),
                    WH_ATTR(wh_dtype_of(like)));
}
