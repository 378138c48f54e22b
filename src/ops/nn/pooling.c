/* Dense pooling: the mean or the maximum of each window of each channel. */
#include "ops/nn/windows.h"
#include "tensor/fused.h"

#include <float.h>
#include <math.h>

enum { MEAN, SPREAD, MAXIMUM }; /* the kernel's variants */

static wh_status infer_pool(wh_call *call)
{
    WH_TRY(wh_check_windows(call));
    const wh_tensor *like = call->in[1];
    if (call->attr[WH_WINDOW_MODE] < WH_POOL ||
        !wh_shapes_may_equal(2, call->in[0]->shape, like->shape))
        return wh_fail(WH_ERR_VALUE, "no pool joins shapes %s and %s", WH_SHAPE(call->in[0]),
                       WH_SHAPE(like));
    wh_tensor_set_shape(call->out[0], like->dtype, like->rank, like->shape);
    if (call->variant == MAXIMUM)
        wh_tensor_set_shape(call->out[1], WH_INT32, like->rank, like->shape);
    return WH_OK;
}

static wh_tensor *divisors(const wh_windows *w, wh_dtype dtype)
{
    wh_tensor *list = wh_adopt(wh_tensor_new(dtype, 1, &w->windows));
    int64_t place[3] = {0};
    for (int64_t j = 0; list && j < w->windows; j++, wh_next_window(w, place))
        if (dtype == WH_FLOAT32)
            ((float *)wh_data(list))[j] = (float)wh_box_of(w, place).divisor;
        else
            ((double *)wh_data(list))[j] = wh_box_of(w, place).divisor;
    return list;
}

static wh_tensor *compose_mean(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    wh_windows w = wh_windows_of(call, call->in[0], out);
    wh_tensor *taps = wh_read_taps(call->in[0], wh_tap_offsets(&w, true), 0);
    wh_tensor *sums = wh_sum(taps, 1, (int64_t[]){2}, false);
    return wh_reshape(WH_MAP(divide, sums, divisors(&w, out->dtype)), out->rank, out->shape);
}

static wh_tensor *compose_spread(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    wh_windows w = wh_windows_of(call, out, call->in[0]);
    wh_tensor *shares = WH_MAP(divide, wh_flatten(call->in[0], 2, -1), divisors(&w, out->dtype));
    wh_tensor *taps = wh_broadcast(wh_unsqueeze(shares, 2), 4,
                                   (int64_t[]){out->shape[0], out->shape[1], w.taps, w.windows});
    return wh_add_taps(taps, wh_tap_offsets(&w, true), out);
}

static wh_tensor *compose_max(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    wh_windows w = wh_windows_of(call, call->in[0], out);
    wh_tensor *offsets = wh_tap_offsets(&w, true);
    wh_tensor *taps = wh_read_taps(call->in[0], offsets, -INFINITY);
    wh_tensor *best = wh_argmax(taps, 2, true);
    wh_addressing along = {.axis = 2, .along = true};
    wh_tensor *offset = wh_take(wh_broadcast_like(offsets, taps), best, along);
    wh_tensor *empty = WH_MAP(equal, offset, wh_scalar_int(w.elements));
    wh_tensor *mask = wh_as_dtype(WH_MAP(where, empty, wh_scalar_int(-1), offset), WH_INT32);
    if (!(mask = wh_reshape(mask, out->rank, out->shape)))
        return NULL;
    wh_tensor_share(call->out[1], mask);
    wh_tensor *lowest = wh_scalar(out->dtype == WH_FLOAT32 ? -FLT_MAX : -DBL_MAX);
    return wh_reshape(WH_MAP(where, empty, lowest, wh_take(taps, best, along)), out->rank,
                      out->shape);
}

/* An element is in at most as many windows as a window has taps, unless they are adaptive. */
static bool has_short_sums(const wh_call *call)
{
    wh_windows w = wh_windows_of(call, call->out[0], call->in[0]);
    int64_t overlaps = 1;
    for (int d = 0; d < 3; d++) {
        const wh_slide *s = &w.axis[d];
        overlaps *=
            wh_min64(s->out, w.adaptive ? s->out / s->in + 2 : wh_ceil_div(s->size, s->stride));
    }
    return overlaps <= WH_SHORT_SUM;
}

extern const wh_prim wh_prim_mean_pool, wh_prim_mean_pool_adjoint;

static wh_tensor *mean_grad(const wh_call *call, wh_tensor *g, int arg)
{
    return wh_apply(
        &(wh_op){call->variant == MEAN ? &wh_prim_mean_pool_adjoint : &wh_prim_mean_pool,
                 WH_IN(g, call->in[arg]), call->attr, call->attr_count});
}

/* Whether a window can lie wholly in the padding. */
static bool may_be_empty(const wh_call *call)
{
    bool empty = call->attr[WH_WINDOW_MODE] == WH_POOL_CEIL;
    for (int i = WH_WINDOW_AXES; i < call->attr_count; i += WH_PER_AXIS)
        empty |= wh_max64(call->attr[i + WH_BEFORE], call->attr[i + WH_AFTER]) >=
                 wh_max64(call->attr[i + WH_WINDOW_SIZE], 1);
    return empty;
}

static wh_tensor *max_grad(const wh_call *call, wh_tensor *g, int arg)
{
    wh_tensor *mask = call->out[1];
    wh_tensor *zeros = wh_zeros_view(call->in[arg], g->dtype);
    if (may_be_empty(call))
        g = WH_MAP(where, WH_MAP(less_than, mask, wh_scalar_int(0)), wh_scalar_int(0), g);
    wh_tensor *sums =
        wh_put(wh_flatten(zeros, 2, -1), wh_flatten(mask, 2, -1), wh_flatten(g, 2, -1),
               (wh_addressing){.axis = 2, .along = true, .wrap = true}, WH_SUM);
    return wh_reshape_like(sums, zeros, 0);
}

#define POOL(id, what, ...)                                                                        \
    WH_PRIMITIVE(id, .inputs = 2, .attrs = WH_ANY, .meta = WH_1, .infer = infer_pool,              \
                 .kernel = WH_KERNEL_pool, .variant = (what), .grads = WH_0, __VA_ARGS__)
/* Saved: `mean_pool`; `mean_pool_adjoint` | x, like the result | as `windows_like`, with a
 * float64's bits as the setting: the divisor, or 0 to count elements, or -1 to count padding too |
 * each window's mean; the gradient of that */
POOL(mean_pool, MEAN, .compose = compose_mean, .grad = mean_grad);
POOL(mean_pool_adjoint, SPREAD, .accepts = has_short_sums, .compose = compose_spread,
     .grad = mean_grad);
/* Saved: `max_pool` | x, like the result | as `windows_like` | each window's maximum; the int32
 * offset of its first occurrence in its image, or -1 */
POOL(max_pool, MAXIMUM, .extra_outputs = 1, .compose = compose_max, .saves = {WH_OUT_1},
     .grad = max_grad);

static wh_status pool(const wh_prim *prim, wh_tensor *x, const wh_pool_options *options,
                      wh_tensor **results)
{
    if (!options)
        return wh_fail(WH_ERR_VALUE, "options is NULL");
    if (!(options->divisor >= 0))
        return wh_fail(WH_ERR_VALUE, "divisor_override must be positive, not %g", options->divisor);
    wh_tensor *images = wh_as_images(x, options->channels_last);
    if (!images)
        return wh_failure();
    double divisor = options->divisor > 0 ? options->divisor : options->count_padding ? -1 : 0;
    int64_t bits;
    memcpy(&bits, &divisor, sizeof bits);
    int64_t mode = options->adaptive ? WH_ADAPTIVE : options->ceil_mode ? WH_POOL_CEIL : WH_POOL;
    wh_window_attrs attrs = wh_attrs_of_window(x, &options->window, mode, bits);
    wh_tensor *like = wh_windows_like(images, images, &attrs);
    WH_TRY(wh_apply_all(&(wh_op){prim, WH_IN(images, like), attrs.values, attrs.count}, results));
    for (int i = 0; i < wh_output_count(prim); i++)
        if (!(results[i] =
                  wh_from_images(results[i], i ? WH_INT32 : x->dtype, options->channels_last)))
            return wh_failure();
    return WH_OK;
}

static const char *name_of(const wh_tensor *x, const wh_pool_options *options, bool max)
{
    static const char *const names[2][2][3] = {
        {{"avg_pool1d", "avg_pool2d", "avg_pool3d"}, {"max_pool1d", "max_pool2d", "max_pool3d"}},
        {{"adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d"},
         {"adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d"}}};
    return wh_name_by_axes(x, names[options && options->adaptive][max]);
}

wh_tensor *wh_avg_pool(wh_tensor *x, const wh_pool_options *options)
{
    wh_tensor *mean = NULL;
    WH_OPERATION(name_of(x, options, false),
                 pool(&wh_prim_mean_pool, x, options, &mean) ? NULL : mean);
}

wh_status wh_max_pool(wh_tensor *x, const wh_pool_options *options, wh_tensor *results[2])
{
    WH_OPERATION_INTO(name_of(x, options, true), 2, results,
                      pool(&wh_prim_max_pool, x, options, results));
}
