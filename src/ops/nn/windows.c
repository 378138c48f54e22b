/* Sliding windows: their checks, the shape of their grid, and their taps as an index. */
#include "ops/nn/windows.h"

wh_window_attrs wh_attrs_of_window(const wh_tensor *x, const wh_window *window, int64_t mode,
                                   int64_t setting)
{
    wh_window_attrs attrs = {{mode, setting}, WH_WINDOW_AXES};
    for (int d = 0; d < x->rank - 2; d++, attrs.count += WH_PER_AXIS) {
        int64_t *a = attrs.values + attrs.count;
        a[WH_WINDOW_SIZE] = window->size[d];
        a[WH_STRIDE] = mode == WH_ADAPTIVE ? 1 : window->stride[d];
        a[WH_BEFORE] = mode == WH_ADAPTIVE ? 0 : window->padding[d][0];
        a[WH_AFTER] = mode == WH_ADAPTIVE ? 0 : window->padding[d][1];
        a[WH_DILATION] = mode >= WH_POOL ? 1 : window->dilation[d];
    }
    return attrs;
}

wh_tensor *wh_as_images(wh_tensor *x, bool channels_last)
{
    if (wh_need_dense(x, "x"))
        return NULL;
    if (x->rank < 3 || x->rank > 5)
        return wh_fail_null(WH_ERR_VALUE,
                            "x must have a batch axis, channels and one to three spatial axes, but "
                            "has shape %s",
                            WH_SHAPE(x));
    if (wh_kind_of(x->dtype) != WH_KIND_FLOAT)
        return wh_fail_null(WH_ERR_TYPE, "x must have a floating dtype, not %s",
                            wh_dtype_name(x->dtype));
    return wh_widen_half(channels_last ? wh_move_axis(x, x->rank - 1, 1) : x);
}

wh_tensor *wh_from_images(wh_tensor *y, wh_dtype dtype, bool channels_last)
{
    return wh_as_dtype(y && channels_last ? wh_move_axis(y, 1, y->rank - 1) : y, dtype);
}

const char *wh_name_by_axes(const wh_tensor *x, const char *const *names)
{
    return names[x && x->rank >= 3 && x->rank <= 5 ? x->rank - 3 : 1];
}

static const int64_t *axis_attrs(const wh_call *call, int d)
{
    return call->attr + WH_WINDOW_AXES + (ptrdiff_t)(d - 2) * WH_PER_AXIS;
}

static wh_status check_attrs(const wh_call *call, int rank)
{
    static const char *const names[] = {"kernel_size", "stride", "padding", "padding", "dilation"};
    if (rank < 3 || rank > 5 || call->attr_count != WH_WINDOW_AXES + (rank - 2) * WH_PER_AXIS ||
        call->attr[WH_WINDOW_MODE] < 0 || call->attr[WH_WINDOW_MODE] > WH_ADAPTIVE)
        return wh_fail(WH_ERR_VALUE, "the window does not fit shape %s", WH_SHAPE(call->in[0]));
    int64_t mode = call->attr[WH_WINDOW_MODE];
    bool sized = mode == WH_POOL || mode == WH_POOL_CEIL;
    int64_t taps = 1;
    for (int d = 2; d < rank; d++) {
        const int64_t *a = axis_attrs(call, d);
        bool same = a[WH_BEFORE] == WH_SAME_PADDING && mode != WH_TRANSPOSED;
        const int64_t least[] = {sized, 1, same ? WH_SAME_PADDING : 0,
                                 same || mode == WH_TRANSPOSED ? -INT32_MAX : 0, 1};
        for (int i = 0; i < WH_PER_AXIS; i++)
            if (a[i] < least[i] || a[i] > INT32_MAX ||
                (i == WH_WINDOW_SIZE && (taps *= a[i]) > INT32_MAX))
                return wh_fail(WH_ERR_VALUE, "%s cannot be %" PRId64,
                               i == WH_WINDOW_SIZE && !sized ? "output_size" : names[i], a[i]);
    }
    return WH_OK;
}

wh_status wh_check_windows(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    WH_TRY(check_attrs(call, x->rank));
    for (int i = 0; i < call->in_count; i++) {
        const wh_tensor *operand = call->in[i];
        if (operand->dtype != x->dtype || (x->dtype != WH_FLOAT32 && x->dtype != WH_FLOAT64))
            return wh_fail(WH_ERR_TYPE,
                           "the operands must all be float32 or float64, not %s and %s",
                           wh_dtype_name(x->dtype), wh_dtype_name(operand->dtype));
        if (operand->rank != x->rank)
            return wh_fail(WH_ERR_VALUE, "shapes %s and %s must have one rank", WH_SHAPE(x),
                           WH_SHAPE(operand));
        int64_t elements = 1;
        for (int d = 2; d < x->rank; d++) {
            int64_t size = operand->shape[d] < 0 ? 1 : operand->shape[d];
            if (size == 0 || size > INT32_MAX || (elements *= size) > INT32_MAX)
                return wh_fail(WH_ERR_VALUE,
                               "the spatial axes of shape %s must hold from 1 to 2^31 - 1 elements",
                               WH_SHAPE(operand));
        }
    }
    return WH_OK;
}

/* The size of the result's axis `d`. As in Paddle the division truncates, so a kernel that exceeds
 * its axis by less than a stride still has one window. */
static wh_status infer_axis(const wh_call *call, int d, int64_t *out)
{
    const wh_tensor *x = call->in[0];
    const int64_t *a = axis_attrs(call, d);
    int64_t mode = call->attr[WH_WINDOW_MODE];
    int64_t size = mode >= WH_POOL ? a[WH_WINDOW_SIZE] : call->in[1]->shape[d];
    int64_t asked = mode == WH_ADAPTIVE || mode == WH_TRANSPOSED ? a[WH_WINDOW_SIZE] : 0;
    if (mode == WH_ADAPTIVE || x->shape[d] < 0 || size < 0) {
        *out = asked ? asked : mode == WH_ADAPTIVE ? x->shape[d] : WH_UNKNOWN;
        return WH_OK;
    }
    wh_slide s = wh_slide_of(a, x->shape[d], size);
    int64_t overhang = (size - 1) * s.dilation + 1 - s.before - s.after;
    *out = mode == WH_TRANSPOSED
               ? (s.in - 1) * s.stride + overhang
               : (s.in - overhang + (mode == WH_POOL_CEIL ? s.stride - 1 : 0)) / s.stride + 1;
    if (asked && (asked < *out || asked >= *out + s.stride))
        return wh_fail(WH_ERR_VALUE,
                       "output_size must be from %" PRId64 " to %" PRId64 ", not %" PRId64, *out,
                       *out + s.stride - 1, asked);
    *out = asked ? asked : *out;
    if (*out < 1)
        return wh_fail(WH_ERR_VALUE,
                       "a kernel of size %" PRId64 ", with padding %" PRId64 " and %" PRId64
                       ", leaves nothing of spatial axis %d, of size %" PRId64,
                       size, s.before, s.after, d - 2, s.in);
    return WH_OK;
}

static wh_status infer_windows_like(wh_call *call)
{
    WH_TRY(wh_check_windows(call));
    const wh_tensor *weight = call->in[1];
    wh_tensor *out = call->out[0];
    wh_infer_same(call);
    if (call->attr[WH_WINDOW_MODE] == WH_CONVOLVE)
        out->shape[1] = weight->shape[0];
    if (call->attr[WH_WINDOW_MODE] == WH_TRANSPOSED)
        out->shape[1] = wh_product(
            2, (int64_t[]){weight->shape[1], wh_max64(call->attr[WH_WINDOW_SETTING], 1)});
    for (int d = 2; d < out->rank; d++)
        WH_TRY(infer_axis(call, d, &out->shape[d]));
    return wh_check_dense_size(out->rank, out->shape);
}

/* Saved: `windows_like` | like x, like the weight | mode: 0 convolution, 1 its transpose, 2 pool,
 * 3 pool that rounds up, 4 adaptive pool; setting; for each spatial axis the size of a pool's
 * window or of a result, stride, padding before (-1 for "SAME") and after, dilation | zeros in the
 * shape of that operation's result */
WH_PRIMITIVE(windows_like, .inputs = 2, .attrs = WH_ANY, .meta = WH_ALL,
             .infer = infer_windows_like, .compose = wh_compose_zeros);

wh_tensor *wh_windows_like(wh_tensor *x, wh_tensor *weight, const wh_window_attrs *attrs)
{
    return WH_APPLY(windows_like, WH_IN(x, weight), attrs->values, attrs->count);
}

static int64_t tap_offset(const wh_windows *w, const wh_box *box, int64_t tap)
{
    int64_t offset = 0;
    for (int64_t d = 2, step = 1; d >= 0; tap /= w->axis[d].size, step *= w->axis[d--].in) {
        int64_t at = box->first[d] + tap % w->axis[d].size * w->axis[d].dilation;
        if (at < 0 || at >= box->end[d])
            return w->elements;
        offset += at * step;
    }
    return offset;
}

wh_tensor *wh_tap_offsets(const wh_windows *w, bool boxed)
{
    wh_tensor *table = wh_adopt(wh_tensor_new(WH_INT64, 2, (int64_t[]){w->taps, w->windows}));
    int64_t place[3] = {0};
    for (int64_t j = 0; table && j < w->windows; j++, wh_next_window(w, place)) {
        wh_box box = wh_box_of(w, place);
        for (int d = 0; !boxed && d < 3; d++) {
            box.first[d] = place[d] * w->axis[d].stride - w->axis[d].before;
            box.end[d] = w->axis[d].in;
        }
        for (int64_t tap = 0; tap < w->taps; tap++)
            ((int64_t *)wh_data(table))[tap * w->windows + j] = tap_offset(w, &box, tap);
    }
    return table;
}

static wh_tensor *filled(const wh_tensor *like, double fill, int64_t length)
{
    return wh_broadcast(wh_as_dtype(wh_scalar(fill), like->dtype), 3,
                        (int64_t[]){like->shape[0], like->shape[1], length});
}

wh_tensor *wh_read_taps(wh_tensor *x, wh_tensor *offsets, double fill)
{
    wh_tensor *parts[] = {wh_flatten(x, 2, -1), filled(x, fill, 1)};
    return wh_take(wh_concat(2, parts, 2), offsets, (wh_addressing){.axis = 2});
}

wh_tensor *wh_add_taps(wh_tensor *taps, wh_tensor *offsets, const wh_tensor *like)
{
    int64_t elements = wh_extent(like, 2, like->rank);
    wh_tensor *sums =
        wh_put(filled(like, 0, elements + 1), offsets, taps, (wh_addressing){.axis = 2}, WH_SUM);
    return wh_clone(wh_reshape(wh_narrow(sums, 2, 0, elements), like->rank, like->shape));
}
