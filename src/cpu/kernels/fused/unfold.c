/* Copies images, [batch, channels, spatial...], to their taps, [channels, taps, batch, grid...];
 * or, as variant 1, adds the taps into the images. One tap of all the windows is a strided block of
 * an image, so the work is done in runs along the grid's last axis that has several windows. */
#include "cpu/kernels/kernels.h"
#include "tensor/windows.h"

typedef struct {
    wh_windows w;
    void *images, *taps;
    int64_t batch, channels;
} plan;

/* Where one tap lies inside an image: a block of windows, and the elements that they read. */
typedef struct {
    int64_t count[3], image_step[3], grid_step[3];
    int64_t image_start, grid_start;
} block;

static block block_of(const wh_windows *w, int64_t tap)
{
    block b = {.count = {1, 1, 1}};
    int64_t image_step = 1;
    int64_t grid_step = 1;
    for (int d = 2, kept = 2; d >= 0; d--) {
        const wh_slide *s = &w->axis[d];
        int64_t shift = tap % s->size * s->dilation - s->before;
        int64_t first = wh_ceil_div(wh_max64(-shift, 0), s->stride);
        int64_t end = wh_min64(s->out, wh_ceil_div(wh_max64(s->in - shift, 0), s->stride));
        if (end <= first)
            return (block){0};
        b.image_start += (first * s->stride + shift) * image_step;
        b.grid_start += first * grid_step;
        if (s->out > 1) {
            b.count[kept] = end - first;
            b.image_step[kept] = s->stride * image_step;
            b.grid_step[kept--] = grid_step;
        }
        tap /= s->size;
        image_step *= s->in;
        grid_step *= s->out;
    }
    return b;
}

#define TEMPLATE "cpu/kernels/fused/unfold.inc"
#include "cpu/kernels/each_dtype.inc"

wh_status K(unfold)(const wh_call *call)
{
    const wh_tensor *images = call->variant ? call->out[0] : call->in[0];
    const wh_tensor *taps = call->variant ? call->in[0] : call->out[0];
    plan p = {wh_windows_of(call, images, taps), wh_data(images), wh_data(taps), images->shape[0],
              images->shape[1]};
    bool single = images->dtype == WH_FLOAT32;
    int64_t cost = p.batch * p.w.windows / 4;
    if (call->variant)
        wh_parallel_for(p.channels, wh_grain(p.w.taps * cost), single ? fold_f32 : fold_f64, &p);
    else
        wh_parallel_for(p.w.taps * p.channels, wh_grain(cost), single ? unfold_f32 : unfold_f64,
                        &p);
    return WH_OK;
}
