/* Dense convolution and its transpose.
 *
 * sum(y * convolution(x, weight)) is linear in each of x, the weight and y. Its three derivatives
 * are the three primitives here, so each is a gradient of the others. They unfold a few images at a
 * time into a matrix that stays in cache, and multiply that; only depthwise convolution has a
 * kernel. */
#include "engine/launch.h"
#include "ops/nn/windows.h"
#include "tensor/fused.h"

enum { X, WEIGHT, Y };

enum { LEAST_WINDOWS = 512 }; /* that make a good product */

static wh_status infer_like_last(wh_call *call)
{
    const wh_tensor *like = call->in[1];
    wh_tensor_set_shape(call->out[0], like->dtype, like->rank, like->shape);
    return WH_OK;
}

/* Swaps [batch, channels, taps, windows] and [channels, taps, batch, windows]. */
static wh_tensor *batch_swapped(wh_tensor *x, bool back)
{
    return back ? wh_move_axis(x, 2, 0) : wh_move_axis(x, 0, 2);
}

static wh_tensor *compose_unfold(const wh_call *call)
{
    const wh_tensor *out = call->out[0];
    wh_windows w = wh_windows_of(call, call->in[0], out);
    wh_tensor *taps = wh_read_taps(call->in[0], wh_tap_offsets(&w, false), 0);
    return wh_reshape(batch_swapped(taps, false), out->rank, out->shape);
}

static wh_tensor *compose_fold(const wh_call *call)
{
    wh_windows w = wh_windows_of(call, call->out[0], call->in[0]);
    return wh_add_taps(batch_swapped(wh_flatten(call->in[0], 3, -1), true),
                       wh_tap_offsets(&w, false), call->out[0]);
}

static bool has_short_sums(const wh_call *call)
{
    return call->in[0]->shape[1] <= WH_SHORT_SUM;
}

/* From images to their taps, [channels, taps, batch, grid...], and the adjoint. Operand 1 has the
 * shape of the result. */
WH_PRIVATE_PRIMITIVE(unfold, .inputs = 2, .attrs = WH_ANY, .meta = WH_1, .infer = infer_like_last,
                     .kernel = WH_KERNEL_unfold, .compose = compose_unfold);
WH_PRIVATE_PRIMITIVE(fold, .inputs = 2, .attrs = WH_ANY, .meta = WH_1, .infer = infer_like_last,
                     .kernel = WH_KERNEL_unfold, .variant = 1, .accepts = has_short_sums,
                     .compose = compose_fold);

/* Some images of a call, with the shapes of their matrices. */
typedef struct {
    const wh_call *call;
    wh_window_attrs attrs; /* with the kernel's sizes */
    int64_t first, count;
    int64_t groups, filters, depth; /* the weight as a matrix for each group */
} chunk;

static wh_tensor *images_of(const chunk *c, wh_tensor *x)
{
    return wh_narrow(x, 0, c->first, c->first + c->count);
}

static wh_tensor *zeros_of(const chunk *c, int rank, const int64_t *shape)
{
    return wh_broadcast(wh_as_dtype(wh_scalar_int(0), c->call->out[0]->dtype), rank, shape);
}

/* Zeros in the shape of the chunk's taps. */
static wh_tensor *taps_like(const chunk *c)
{
    wh_tensor *const *in = c->call->in;
    int rank = in[X]->rank;
    int64_t shape[6] = {in[X]->shape[1], wh_extent(in[WEIGHT], 2, rank), c->count};
    memcpy(shape + 3, in[Y]->shape + 2, (size_t)(rank - 2) * sizeof *shape);
    return zeros_of(c, rank + 1, shape);
}

/* An operand as a matrix for each group: [depth, windows], [filters, depth] or [filters, windows].
 */
static wh_tensor *matrices(const chunk *c, int operand)
{
    wh_tensor *x = c->call->in[operand];
    if (operand == X)
        x = WH_APPLY(unfold, WH_IN(images_of(c, x), taps_like(c)), c->attrs.values, c->attrs.count);
    if (operand == Y)
        x = wh_move_axis(images_of(c, x), 0, 1);
    return wh_reshape(x, 3, (int64_t[]){c->groups, operand == X ? c->depth : c->filters, -1});
}

/* The chunk's images of the result; or its share of the weight, with each matrix transposed, since
 * the product copies its right operand and the taps are the larger. */
static wh_tensor *multiply_chunk(const chunk *c)
{
    const wh_tensor *out = c->call->out[0];
    int64_t shape[5];
    memcpy(shape, out->shape, (size_t)out->rank * sizeof *shape);
    if (c->call->variant == WEIGHT)
        return wh_matmul(matrices(c, X), wh_matrix_transpose(matrices(c, Y)));
    if (c->call->variant == Y) {
        shape[0] = out->shape[1];
        shape[1] = c->count;
        wh_tensor *y = wh_matmul(matrices(c, WEIGHT), matrices(c, X));
        return wh_move_axis(wh_reshape(y, out->rank, shape), 0, 1);
    }
    shape[0] = c->count;
    wh_tensor *taps = wh_matmul(wh_matrix_transpose(matrices(c, WEIGHT)), matrices(c, Y));
    return WH_APPLY(fold,
                    WH_IN(wh_reshape_like(taps, taps_like(c), 0), zeros_of(c, out->rank, shape)),
                    c->attrs.values, c->attrs.count);
}

/* Puts the chunk's part into `total`, which for the weight is a running sum. */
static wh_status add_chunk(const chunk *c, wh_tensor *total)
{
    wh_scope scope = wh_scope_begin();
    wh_tensor *part = multiply_chunk(c);
    wh_tensor *target = total;
    if (c->call->variant != WEIGHT)
        target = images_of(c, total);
    else
        part = c->first ? WH_MAP(add, total, part) : wh_as_dtype(part, total->dtype);
    return wh_leave(scope, part && target ? wh_copy_into(target, part) : wh_failure());
}

static wh_tensor *compose_convolution(const wh_call *call)
{
    const wh_tensor *weight = call->in[WEIGHT];
    const wh_tensor *out = call->out[0];
    if (wh_elements(weight) == 0 || call->in[X]->shape[0] == 0)
        return wh_clone(wh_compose_zeros(call));
    chunk c = {.call = call, .attrs.count = call->attr_count};
    memcpy(c.attrs.values, call->attr, (size_t)call->attr_count * sizeof(int64_t));
    for (int d = 2; d < weight->rank; d++)
        c.attrs.values[WH_WINDOW_AXES + (d - 2) * WH_PER_AXIS] = weight->shape[d];
    c.groups = call->attr[WH_WINDOW_SETTING];
    c.filters = weight->shape[0] / c.groups;
    c.depth = wh_extent(weight, 1, weight->rank);

    int64_t budget = wh_chunk_elements(call->place);
    int64_t windows = wh_max64(budget / c.groups / wh_max64(c.depth, c.filters), LEAST_WINDOWS);
    int64_t step = wh_max64(windows / wh_extent(call->in[Y], 2, out->rank), 1);
    int64_t batch = call->in[X]->shape[0];
    wh_dtype sums = batch / step > WH_SHORT_SUM ? wh_widest_real(call->in[X]) : out->dtype;
    wh_tensor *total = wh_adopt(
        call->variant == WEIGHT
            ? wh_tensor_new_on(call->place, sums, 3, (int64_t[]){c.groups, c.depth, c.filters})
            : wh_tensor_new_on(call->place, out->dtype, out->rank, out->shape));
    for (; total && c.first < batch; c.first += step) {
        c.count = wh_min64(step, batch - c.first);
        if (add_chunk(&c, total))
            return NULL;
    }
    if (call->variant != WEIGHT)
        return total;
    return wh_reshape(wh_clone(wh_as_dtype(wh_matrix_transpose(total), out->dtype)), out->rank,
                      out->shape);
}

static wh_status infer_convolution(wh_call *call)
{
    WH_TRY(wh_check_windows(call));
    wh_tensor *const *in = call->in;
    int64_t groups = call->attr[WH_WINDOW_SETTING];
    int64_t filters = in[WEIGHT]->shape[0];
    int64_t channels = in[X]->shape[1];
    if (call->attr[WH_WINDOW_MODE] > WH_TRANSPOSED ||
        !wh_may_equal(in[X]->shape[0], in[Y]->shape[0]))
        return wh_fail(WH_ERR_VALUE, "no convolution joins shapes %s and %s", WH_SHAPE(in[X]),
                       WH_SHAPE(in[Y]));
    if (groups < 1 || (filters >= 0 && filters % groups != 0))
        return wh_fail(WH_ERR_VALUE,
                       "groups must divide the first size of weight, of shape %s, but is %" PRId64,
                       WH_SHAPE(in[WEIGHT]), groups);
    if (!wh_may_equal(filters, in[Y]->shape[1]) ||
        (channels >= 0 &&
         (channels % groups != 0 || !wh_may_equal(channels / groups, in[WEIGHT]->shape[1]))))
        return wh_fail(WH_ERR_VALUE,
                       "x has %" PRId64 " channels, which do not fit weight of shape %s and "
                       "groups %" PRId64,
                       in[call->variant == X ? Y : X]->shape[1], WH_SHAPE(in[WEIGHT]), groups);
    const wh_tensor *like = in[call->variant];
    wh_tensor_set_shape(call->out[0], like->dtype, like->rank, like->shape);
    return WH_OK;
}

/* The kernel serves a few filters on each single channel, if none of its sums is long. */
static bool is_depthwise(const wh_call *call)
{
    enum { MOST_FILTERS = 4 };
    const wh_tensor *weight = call->in[WEIGHT];
    const wh_tensor *y = call->in[Y];
    int64_t filters = weight->shape[0] / call->attr[WH_WINDOW_SETTING];
    int64_t width = y->shape[y->rank - 1];
    return weight->shape[1] == 1 && filters > 0 && filters <= MOST_FILTERS &&
           filters * wh_extent(weight, 2, weight->rank) <= WH_SHORT_SUM &&
           (call->variant != WEIGHT ||
            (width <= WH_SHORT_SUM && wh_extent(y, 2, y->rank - 1) <= WH_SHORT_SUM));
}

extern const wh_prim wh_prim_convolution, wh_prim_convolution_input, wh_prim_convolution_weight;

static wh_tensor *convolution_grad(const wh_call *call, wh_tensor *g, int arg)
{
    const wh_prim *giving[] = {&wh_prim_convolution_input, &wh_prim_convolution_weight,
                               &wh_prim_convolution};
    wh_tensor *in[] = {call->in[X], call->in[WEIGHT], call->in[Y]};
    in[call->variant] = g;
    return wh_apply(&(wh_op){giving[arg], in, 3, call->attr, call->attr_count});
}

#define OTHERS(a, b) (7 & ~(1 << (a) | 1 << (b)))
#define CONVOLUTION(id, result)                                                                    \
    WH_PRIMITIVE(id, .inputs = 3, .attrs = WH_ANY, .meta = 1 << (result), .variant = (result),     \
                 .infer = infer_convolution, .kernel = WH_KERNEL_depthwise,                        \
                 .accepts = is_depthwise, .compose = compose_convolution,                          \
                 .grads = OTHERS(result, result), .grad = convolution_grad,                        \
                 .saves = {OTHERS(result, X), OTHERS(result, WEIGHT), OTHERS(result, Y)})
/* Saved: `convolution`; `convolution_input`; `convolution_weight` | x, weight, like y; like x,
 * weight, y; x, like the weight, y | as `windows_like`, with the groups as the setting | the
 * derivative of sum(y * convolution(x, weight)) in y; in x; in the weight */
CONVOLUTION(convolution, Y);
CONVOLUTION(convolution_input, X);
CONVOLUTION(convolution_weight, WEIGHT);

/* A transpose's "SAME" is the padding that a convolution would give `x`, as in Paddle. Its output
 * padding is so much less padding at the end. */
static wh_status settle_transposed(const wh_tensor *x, const wh_tensor *weight,
                                   const wh_conv_options *options, wh_window_attrs *attrs)
{
    for (int d = 0; d < x->rank - 2; d++) {
        int64_t *a = attrs->values + WH_WINDOW_AXES + (ptrdiff_t)d * WH_PER_AXIS;
        int64_t extra = options->output_padding[d];
        int64_t in = a[WH_STRIDE] == 1 ? 1 : x->shape[d + 2];
        int64_t size = weight->shape[d + 2];
        if (wh_min64(a[WH_STRIDE], a[WH_DILATION]) < 1 ||
            wh_max64(wh_max64(a[WH_STRIDE], a[WH_DILATION]), wh_max64(in, size)) > INT32_MAX)
            continue; /* the shape rule refuses it */
        if (a[WH_BEFORE] == WH_SAME_PADDING && (in < 0 || size < 0))
            return wh_fail(WH_ERR_UNSUPPORTED,
                           "padding \"SAME\" needs known spatial sizes, not those of %s and %s",
                           WH_SHAPE(x), WH_SHAPE(weight));
        wh_slide s = wh_slide_of(a, in, size);
        if (s.after < 0)
            return wh_fail(WH_ERR_VALUE, "padding cannot be %" PRId64, s.after);
        if (extra < 0 || extra >= wh_max64(s.stride, s.dilation))
            return wh_fail(WH_ERR_VALUE,
                           "output_padding must be less than stride or dilation, and at least 0, "
                           "not %" PRId64,
                           extra);
        if (extra && options->output_size[d])
            return wh_fail(WH_ERR_VALUE, "give output_padding or output_size, not both");
        a[WH_WINDOW_SIZE] = options->output_size[d];
        a[WH_BEFORE] = s.before;
        a[WH_AFTER] = s.after - extra;
    }
    return WH_OK;
}

static wh_tensor *with_bias(wh_tensor *y, wh_tensor *bias)
{
    if (!y || wh_need_dense(bias, "bias") || wh_need_real(bias, "bias"))
        return NULL;
    if (bias->rank != 1 || (bias->shape[0] != 1 && !wh_may_equal(bias->shape[0], y->shape[1])))
        return wh_fail_null(WH_ERR_VALUE, "bias must have shape [%" PRId64 "], not %s", y->shape[1],
                            WH_SHAPE(bias));
    return WH_MAP(add, y, wh_insert_axes(wh_as_dtype(bias, y->dtype), WH_AXIS(y->rank - 1) - 2));
}

static wh_tensor *convolve(wh_tensor *x, wh_tensor *weight, wh_tensor *bias,
                           const wh_conv_options *options, int64_t mode)
{
    if (!options)
        return wh_fail_null(WH_ERR_VALUE, "options is NULL");
    wh_tensor *images = wh_as_images(x, options->channels_last);
    if (!images || wh_need_dense(weight, "weight") || wh_need_same_dtype(x, "x", weight, "weight"))
        return NULL;
    if (weight->rank != x->rank)
        return wh_fail_null(WH_ERR_VALUE, "weight of shape %s must have the rank of x, of shape %s",
                            WH_SHAPE(weight), WH_SHAPE(x));
    wh_window window = options->window;
    memset(window.size, 0, sizeof window.size);
    wh_window_attrs attrs = wh_attrs_of_window(x, &window, mode, options->groups);
    if (mode == WH_TRANSPOSED && settle_transposed(images, weight, options, &attrs))
        return NULL;
    weight = wh_widen_half(weight);
    wh_tensor *like = wh_windows_like(images, weight, &attrs);
    wh_tensor *y =
        mode == WH_CONVOLVE
            ? WH_APPLY(convolution, WH_IN(images, weight, like), attrs.values, attrs.count)
            : WH_APPLY(convolution_input, WH_IN(like, weight, images), attrs.values, attrs.count);
    return wh_from_images(bias ? with_bias(y, bias) : y, x->dtype, options->channels_last);
}

wh_tensor *wh_conv(wh_tensor *x, wh_tensor *weight, wh_tensor *bias, const wh_conv_options *options)
{
    static const char *const names[] = {"conv1d", "conv2d", "conv3d"};
    WH_OPERATION(wh_name_by_axes(x, names), convolve(x, weight, bias, options, WH_CONVOLVE));
}

wh_tensor *wh_conv_transpose(wh_tensor *x, wh_tensor *weight, wh_tensor *bias,
                             const wh_conv_options *options)
{
    static const char *const names[] = {"conv1d_transpose", "conv2d_transpose", "conv3d_transpose"};
    WH_OPERATION(wh_name_by_axes(x, names), convolve(x, weight, bias, options, WH_TRANSPOSED));
}
