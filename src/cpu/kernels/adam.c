/* Adam's step (Kingma and Ba, 2015) in one pass. A complex number is two real ones. */
#include "cpu/kernels/kernels.h"

#include <float.h>
#include <math.h>

typedef struct {
    wh_tensor *const *in;
    double rate, beta1, beta2, epsilon, decay, shrink;
} plan;

#define TEMPLATE "cpu/kernels/adam.inc"
#include "cpu/kernels/each_dtype.inc"

wh_status K(adam)(const wh_call *call)
{
    wh_tensor *const *in = call->in;
    int64_t *steps = wh_data(in[3]);
    *steps = WH_WRAP(*steps, +, 1);
    double rate = wh_first_double(in[5]);
    double decay = wh_first_double(in[9]);
    bool decoupled = call->attr[0];
    plan p = {.in = in, .beta1 = wh_first_double(in[6]), .beta2 = wh_first_double(in[7])};
    double correction = sqrt(1 - pow(p.beta2, (double)*steps));
    p.rate = rate * correction / (1 - pow(p.beta1, (double)*steps));
    p.epsilon = wh_first_double(in[8]) * correction;
    p.decay = decoupled ? 0 : decay;
    p.shrink = decoupled ? 1 - rate * decay : 1;

    wh_dtype real = wh_real_dtype(in[0]->dtype);
    int64_t count = wh_elements(in[0]) * (real == in[0]->dtype ? 1 : 2);
    wh_parallel_for(count, WH_GRAIN / 4, real == WH_FLOAT32 ? update_f32 : update_f64, &p);
    return WH_OK;
}
