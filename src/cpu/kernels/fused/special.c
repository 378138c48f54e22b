/* lgamma (variant 0) and erfinv of float32, a block at a time around the vector logarithm. */
#include "cpu/kernels/math/polynomial.h"

#include <math.h>

enum { BLOCK = 256, SHIFT = 8 };

typedef void block_function(float *restrict y, const float *restrict x, int64_t count);

/* Stirling's series at x + SHIFT, in double, since the terms cancel near the zeros. */
static void lgamma_block(float *restrict y, const float *restrict x, int64_t count)
{
    double logs[2 * BLOCK];
    double tails[BLOCK];
    int unusual = 0;
    for (int64_t i = 0; i < count; i++) {
        double a = x[i] > 0 ? x[i] : 1;
        double w = 1 / (a + SHIFT);
        double u = a * (a + 7);
        logs[i] = a + SHIFT;
        logs[count + i] = u * w * (u + 6) * w * (u + 10) * w * (u + 12);
        tails[i] =
            w * (1 / 12.0 -
                 w * w * (1 / 360.0 - w * w * (1 / 1260.0 - w * w * (1 / 1680.0 - w * w / 1188))));
        unusual |= !(x[i] > 0) | (x[i] == INFINITY) | (x[i] == 1) | (x[i] == 2);
    }
    K(formula)(WH_F_log, WH_FLOAT64)(logs, logs, logs, logs, 2 * count);
    for (int64_t i = 0; i < count; i++)
        y[i] = (float)((x[i] + (SHIFT - 3.5)) * logs[i] - (x[i] + (double)SHIFT) +
                       log(2 * M_PI) / 2 + tails[i] - logs[count + i]);
    for (int64_t i = 0; unusual && i < count; i++)
        if (!(x[i] > 0) || x[i] == INFINITY || x[i] == 1 || x[i] == 2)
            y[i] = (float)lgamma_r(x[i], &(int){0});
}

/* x times a fitted polynomial of w = -log(1 - x^2), or in the tails of its root, after Giles. */
static void erfinv_block(float *restrict y, const float *restrict x, int64_t count)
{
    static const float central[] = {1.50140942F,      0.246640744F,    -0.00417767872F,
                                    -0.00125372984F,  0.000218577379F, -4.38963429e-06F,
                                    -3.52223648e-06F, 3.43073433e-07F, 2.7989556e-08F};
    static const float tails[] = {2.83297702F,     1.00167443F,     0.0094344447F,
                                  -0.00762882583F, 0.00576910251F,  -0.00364854119F,
                                  0.00128410879F,  7.54587864e-05F, -0.000153229234F};
    for (int64_t i = 0; i < count; i++)
        y[i] = (1 - x[i]) * (1 + x[i]);
    K(formula)(WH_F_log, WH_FLOAT32)(y, y, y, y, count);
    for (int64_t i = 0; i < count; i++) {
        float w = -y[i];
        float near = polynomial(w - 2.5F, central, WH_COUNT(central));
        float far = polynomial(sqrtf(w) - 3, tails, WH_COUNT(tails));
        y[i] = x[i] * (w < 5 ? near : w == INFINITY ? w : far);
    }
}

static void special_range(void *args, int64_t begin, int64_t end)
{
    const wh_call *call = args;
    block_function *function = call->variant ? erfinv_block : lgamma_block;
    for (int64_t at = begin; at < end; at += BLOCK)
        function((float *)wh_data(call->out[0]) + at, (const float *)wh_data(call->in[0]) + at,
                 wh_min64(BLOCK, end - at));
}

wh_status K(special)(const wh_call *call)
{
    wh_parallel_for(wh_elements(call->out[0]), WH_GRAIN / 8, special_range, (void *)call);
    return WH_OK;
}
