/* One tap of all the windows is a strided block of an image, which kernels walk in runs. */
#ifndef WH_CPU_TAPS_H
#define WH_CPU_TAPS_H

#include "cpu/kernels/kernels.h"
#include "tensor/windows.h"

/* Where one tap lies inside an image: a block of windows, and the elements that they read. Its
 * last axis is the grid's last one that has several windows, so a run along it is contiguous there.
 */
typedef struct {
    int64_t count[3], image_step[3], grid_step[3];
    int64_t image_start, grid_start;
} block;

static inline block block_of(const wh_windows *w, int64_t tap)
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

#endif
