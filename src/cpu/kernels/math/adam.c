/* Adam's step (Kingma and Ba, 2015) in one pass. A complex number is two real ones. */
#include "cpu/kernels/kernels.h"

#include <float.h>
#include <math.h>

typedef struct {
    wh_tensor *const *in;
    const wh_adam_settings *settings;
} plan;

#define TEMPLATE "cpu/kernels/math/adam.inc"
#include "cpu/kernels/each_dtype.inc"

wh_status K(adam)(const wh_call *call)
{
    wh_tensor *const *in = call->in;
    wh_adam_settings settings;
    memcpy(&settings, call->attr, sizeof settings);
    plan p = {in, &settings};
    wh_dtype real = wh_real_dtype(in[0]->dtype);
    int64_t count = wh_elements(in[0]) * (real == in[0]->dtype ? 1 : 2);
    wh_parallel_for(count, WH_GRAIN / 4, real == WH_FLOAT32 ? update_f32 : update_f64, &p);
    return WH_OK;
}
