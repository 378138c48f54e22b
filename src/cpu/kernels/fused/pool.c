/* The mean of each window, its adjoint, or the maximum with its offset: variants 0, 1 and 2. Every
 * channel of every image has the same windows, so a vector's lanes each take one such plane. */
#include "cpu/kernels/kernels.h"
#include "tensor/windows.h"

#include <float.h>
#include <math.h>

enum { MEAN, SPREAD, MAXIMUM, PLANES_AT_ONCE = 32 };

typedef struct {
    wh_windows w;
    void *images, *grid;
    int32_t *mask;
    int variant;
} plan;

/* Runs the statement that follows for the offset `at` of each element of a box. */
#define EACH_ELEMENT(at, box, w)                                                                   \
    for (int64_t z = (box)->first[0]; z < (box)->end[0]; z++)                                      \
        for (int64_t y = (box)->first[1]; y < (box)->end[1]; y++)                                  \
            for (int64_t row = (z * (w)->axis[1].in + y) * (w)->axis[2].in,                        \
                         at = row + (box)->first[2];                                               \
                 at < row + (box)->end[2]; at++)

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
