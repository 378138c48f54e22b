/* Copies images, [batch, channels, spatial...], to their taps, [channels, taps, batch, grid...];
 * or, as variant 1, adds the taps into the images. One tap of all the windows is a strided block of
 * an image, so the work is done in runs along the grid's last axis that has several windows. */
#include "cpu/kernels/taps.h"

typedef struct {
    wh_windows w;
    void *images, *taps;
    int64_t batch, channels;
} plan;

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
