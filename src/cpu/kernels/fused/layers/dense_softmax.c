/* The primitives of ops/nn/softmax.c. Each sweeps a line along the axis up to three times, and
 * only the first sweep reads memory if the line fits the cache. Lines along the last axis are rows;
 * along another axis they lie side by side, and a strip of them is swept together. */
#include "cpu/kernels/sink.h"
#include "tensor/operands.h"
#include "tensor/softmax.h"

#include <math.h>

enum { ROW_COST = 32, STRIP_BYTES = 1024, RUN = 256, AHEAD = 8192 };

/* What a sweep does with each element of x, and of a gradient or label g, given a line's numbers a
 * to c. */
typedef enum {
    LARGEST,      /* finds the largest x */
    POWERS,       /* sums exp(x - a) */
    KEPT_POWERS,  /* likewise, and y = exp(x - a) */
    SCALE,        /* after that, y *= b */
    SCALE_LESS,   /* or y = y b - c */
    GAPS,         /* sums a - x */
    SHIFT,        /* y = x - a - b */
    PRODUCTS,     /* sums g x */
    WEIGHED_GAPS, /* sums g (a - x), where g is not 0 */
    SCALE_LESS_G, /* as SCALE, y = y b - c g */
    TERMS,        /* sums g */
    SLOPES,       /* y = x (g - a) */
    SLOPES_OF_LOG /* y = g - exp(x) a */
} sweep;

typedef struct {
    const wh_call *call;
    wh_softmax_variant what;
    bool soft; /* the labels are distributions */
    double smoothing;
    int64_t length, inner;
    int64_t width, strips; /* a strip's lines, and the strips across `inner` */
} plan;

#define TEMPLATE "cpu/kernels/fused/layers/dense_softmax.inc"
#include "cpu/kernels/each_dtype.inc"

wh_status K(dense_softmax)(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    const int axis = (int)(call->attr[0] + x->rank) % x->rank;
    plan p = {.call = call,
              .what = (wh_softmax_variant)call->variant,
              .length = x->shape[axis],
              .inner = wh_extent(x, axis + 1, x->rank)};
    if (p.what >= WH_CLASS_LOSS) {
        p.soft = call->in[1]->dtype == x->dtype;
        p.smoothing = wh_real_attr(call->attr, WH_CE_SMOOTHING);
    }
    const int64_t outer = wh_extent(x, 0, axis), size = (int64_t)wh_dtype_size(x->dtype);
    /* A line's result does not depend on its strip, so strips may narrow to feed every thread. */
    int64_t bytes = STRIP_BYTES;
    while (bytes > SINK_LINE && outer * wh_ceil_div(p.inner * size, bytes) < wh_running_threads())
        bytes /= 2;
    p.width = wh_min64(p.inner, bytes / size);
    p.strips = wh_ceil_div(p.inner, p.width);
    bool single = x->dtype == WH_FLOAT32;
    wh_parallel_for(
        outer * p.strips, wh_grain(2 * p.length * p.width + ROW_COST),
        p.inner == 1 ? (single ? rows_f32 : rows_f64) : (single ? strips_f32 : strips_f64), &p);
    return WH_OK;
}
