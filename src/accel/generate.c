/* Ranges and random numbers, computed as int64 or in the widest real type that the device has. */
#include "accel/job.h"
#include "tensor/random.h"

#include <math.h>

static wh_status generate(const wh_call *call, wh_generate_arguments g, bool integers,
                          wh_tensor *const *numbers)
{
    const wh_tensor *out = call->out[0];
    wh_dtype real = call->place->has_float64 ? WH_FLOAT64 : WH_FLOAT32;
    wh_dtype compute = integers ? WH_INT64 : real;
    g.count = wh_elements(out);
    g.dtype = out->dtype;
    WH_TRY(wh_bits_of(numbers[0], compute, &g.a));
    WH_TRY(wh_bits_of(numbers[1], compute, &g.b));
    int64_t threads = g.count;
    if (g.what == WH_KEEP) {
        double p = wh_first_double(numbers[0]);
        g.a.low = p < 1 ? (uint32_t)fmin(fmax(p, 0) * 0x1p32, UINT32_MAX) : (uint64_t)1 << 32;
        threads = wh_ceil_div(g.count, 2 * (int64_t)WH_GROUP) * WH_GROUP;
    }
    return WH_RUN(call->place, WH_VARIANT(generate, compute, 1), threads, WH_BUFFERS(1, out), g);
}

wh_status wh_accel_arange(const wh_call *call)
{
    return generate(call, (wh_generate_arguments){.what = WH_ARANGE},
                    call->in[0]->dtype <= WH_INT64 && call->in[1]->dtype <= WH_INT64, call->in);
}

wh_status wh_accel_random(const wh_call *call)
{
    return generate(call,
                    (wh_generate_arguments){.what = call->variant, .key = wh_next_random_key()},
                    call->variant == WH_INTEGERS || call->variant == WH_KEEP, call->in + 1);
}
