/* The geometry of windows that slide over dense images, [batch, channels, spatial...]. A window has
 * a place in a grid, and a tap for each element that it covers. The operations of
 * ops/nn/windows.c and their kernels share this reading of the attributes. */
#ifndef WH_TENSOR_WINDOWS_H
#define WH_TENSOR_WINDOWS_H

#include "tensor/device.h"
#include "tensor/operands.h"
#include "wherry/nn.h"

/* The attributes: these two, then five for each spatial axis. A convolution's setting is its number
 * of groups. A mean's is the bits of a float64: its divisor, or else 0 to count the elements of a
 * window, or -1 to count its padding too. */
enum { WH_WINDOW_MODE, WH_WINDOW_SETTING, WH_WINDOW_AXES };
enum { WH_WINDOW_SIZE, WH_STRIDE, WH_BEFORE, WH_AFTER, WH_DILATION, WH_PER_AXIS };
enum { WH_MAX_WINDOW_ATTRS = WH_WINDOW_AXES + 3 * WH_PER_AXIS };
enum { WH_CONVOLVE, WH_TRANSPOSED, WH_POOL, WH_POOL_CEIL, WH_ADAPTIVE };

/* One axis, with `in` elements and `out` windows of at most `size` taps. */
typedef struct {
    int64_t in, out, size, stride, before, after, dilation;
} wh_slide;

/* Always three axes: those that an image lacks come first, with size 1. */
typedef struct {
    wh_slide axis[3];
    int64_t elements, windows, taps; /* the products of `in`, `out` and `size` */
    bool adaptive;
    double divisor;
} wh_windows;

/* The axis with attributes `a`, for windows of `size` taps. `out` is left 0. */
static inline wh_slide wh_slide_of(const int64_t *a, int64_t in, int64_t size)
{
    wh_slide s = {in, 0, size, a[WH_STRIDE], a[WH_BEFORE], a[WH_AFTER], a[WH_DILATION]};
    if (s.before == WH_SAME_PADDING) {
        int64_t last = (wh_ceil_div(in, s.stride) - 1) * s.stride;
        int64_t total = wh_max64(last + (size - 1) * s.dilation + 1 - in, 0);
        s.before = total / 2;
        s.after = total - s.before;
    }
    return s;
}

/* The last axes of `image` and of `grid` are the spatial ones. A call with three operands is a
 * convolution, whose operand 1 has the windows' size. */
static inline wh_windows wh_windows_of(const wh_call *call, const wh_tensor *image,
                                       const wh_tensor *grid)
{
    wh_windows w = {.elements = 1, .windows = 1, .taps = 1};
    w.adaptive = call->attr[WH_WINDOW_MODE] == WH_ADAPTIVE;
    w.divisor = wh_real_attr(call->attr, WH_WINDOW_SETTING);
    for (int d = 0; d < 3; d++) {
        int at = call->attr_count - (3 - d) * WH_PER_AXIS;
        wh_slide s = {1, 1, 1, 1, 0, 0, 1};
        if (at >= WH_WINDOW_AXES) {
            int64_t size = call->in_count == 3 ? wh_size(call->in[1], d - 3) : call->attr[at];
            s = wh_slide_of(call->attr + at, image->shape[image->rank - 3 + d], size);
            s.out = grid->shape[grid->rank - 3 + d];
        }
        if (w.adaptive && s.out > 0)
            s.size = wh_min64(s.in, wh_ceil_div(s.in, s.out) + (s.in % s.out != 0));
        w.axis[d] = s;
        w.elements *= s.in;
        w.windows *= s.out;
        w.taps *= s.size;
    }
    return w;
}

/* The elements of a pool's window, and what their sum is divided by. */
typedef struct {
    int64_t first[3], end[3];
    double divisor;
} wh_box;

static inline wh_box wh_box_of(const wh_windows *w, const int64_t *place)
{
    wh_box box = {.divisor = 1};
    for (int d = 0; d < 3; d++) {
        const wh_slide *s = &w->axis[d];
        int64_t first = w->adaptive ? place[d] * s->in / s->out : place[d] * s->stride - s->before;
        int64_t end = w->adaptive ? wh_ceil_div((place[d] + 1) * s->in, s->out) : first + s->size;
        box.first[d] = wh_max64(first, 0);
        box.end[d] = wh_max64(wh_min64(end, s->in), box.first[d]);
        box.divisor *=
            (double)(w->divisor < 0 ? wh_max64(wh_min64(end, s->in + s->after) - first, 1)
                                    : box.end[d] - box.first[d]);
    }
    box.divisor = w->divisor > 0 ? w->divisor : box.divisor;
    return box;
}

/* Moves to the next window, in row-major order. */
static inline void wh_next_window(const wh_windows *w, int64_t *place)
{
    for (int d = 2; d >= 0 && ++place[d] == w->axis[d].out; d--)
        place[d] = 0;
}

#endif
