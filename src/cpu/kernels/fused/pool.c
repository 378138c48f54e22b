/* The mean of each window, its adjoint, or the maximum with its offset: variants 0, 1 and 2. Every
 * channel of every image has the same windows, so a vector's lanes each take one such plane. */
#include "cpu/kernels/kernels.h"
#include "tensor/windows.h"

#include <float.h>
#include <math.h>

enum { MEAN, SPREAD, MAXIMUM };
enum { PLANES_AT_ONCE = 32 };

typedef struct {
    wh_windows w;
    void *images, *grid;
    int32_t *mask;
    int variant;
} plan;

/* A box as runs of neighbouring elements. Whole rows, and then whole slices, join into one run. */
typedef struct {
    int64_t start, length, rows, slices, row_step, slice_step;
    double divisor;
} runs;

WH_INLINE runs runs_of(const wh_windows *w, const int64_t *place)
{
    wh_box box = wh_box_of(w, place);
    runs r = {.length = box.end[2] - box.first[2],
              .rows = box.end[1] - box.first[1],
              .slices = box.end[0] - box.first[0],
              .row_step = w->axis[2].in,
              .slice_step = w->axis[2].in * w->axis[1].in,
              .divisor = box.divisor};
    if (r.length == 0 || r.rows == 0 || r.slices == 0)
        return (runs){.start = -1, .divisor = box.divisor};
    r.start = box.first[0] * r.slice_step + box.first[1] * r.row_step + box.first[2];
    if (r.length == r.row_step) {
        r.length *= r.rows;
        r.rows = 1;
    }
    if (r.length == r.slice_step) {
        r.length *= r.slices;
        r.slices = 1;
    }
    return r;
}

/* Repeats the statement that follows with the offset `at` of each run. */
#define EACH_RUN(at, r)                                                                            \
    for (int64_t z = 0; z < (r)->slices; z++)                                                      \
        for (int64_t y = 0, at = (r)->start + z * (r)->slice_step; y < (r)->rows;                  \
             y++, (at) += (r)->row_step)

#define TEMPLATE "cpu/kernels/fused/pool.inc"
#include "cpu/kernels/each_dtype.inc"

wh_status K(pool)(const wh_call *call)
{
    const wh_tensor *images = call->variant == SPREAD ? call->out[0] : call->in[0];
    const wh_tensor *grid = call->variant == SPREAD ? call->in[0] : call->out[0];
    plan p = {wh_windows_of(call, images, grid), wh_data(images), wh_data(grid),
              call->variant == MAXIMUM ? wh_data(call->out[1]) : NULL, call->variant};
    int64_t grain = wh_grain(p.w.windows * p.w.taps);
    wh_parallel_for(wh_extent(images, 0, 2), wh_ceil_div(grain, 8) * 8,
                    images->dtype == WH_FLOAT32 ? pool_f32 : pool_f64, &p);
    return WH_OK;
}
