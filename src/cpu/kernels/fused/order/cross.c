/* Cross products along axis attr[0]. */
#include "cpu/kernels/kernels.h"

typedef struct {
    const void *x, *y;
    void *out;
    int64_t inner;
    bool single;
} plan;

WH_INLINE double element(const void *data, int64_t at, const bool single)
{
    return single ? ((const float *)data)[at] : ((const double *)data)[at];
}

/* Parallel vectors must give exactly 0, so a rounded product must not meet an unrounded one in a
 * fused multiply-add. Products of float32 are exact in float64. */
WH_INLINE void component(const plan *p, int64_t to, int64_t i, int64_t j, const bool single)
{
    double plus = element(p->x, i, single) * element(p->y, j, single);
    double minus = element(p->x, j, single) * element(p->y, i, single);
    if (single) {
        ((float *)p->out)[to] = (float)(plus - minus);
    } else {
        volatile double rounded[] = {plus, minus};
        ((double *)p->out)[to] = rounded[0] - rounded[1];
    }
}

WH_INLINE void cross_typed(const plan p, int64_t begin, int64_t end, const bool single)
{
    int64_t column = begin % p.inner;
    for (int64_t a = (begin - column) * 3 + column; begin < end; begin++) {
        int64_t b = a + p.inner;
        int64_t c = b + p.inner;
        component(&p, a, b, c, single);
        component(&p, b, c, a, single);
        component(&p, c, a, b, single);
        column = column + 1 < p.inner ? column + 1 : 0;
        a = (column ? a : c) + 1;
    }
}

static void cross_range(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    if (p->single)
        cross_typed(*p, begin, end, true);
    else
        cross_typed(*p, begin, end, false);
}

wh_status K(cross)(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    plan p = {wh_data(x), wh_data(call->in[1]), wh_data(call->out[0]),
              wh_extent(x, call->attr[0] + 1, x->rank), x->dtype == WH_FLOAT32};
    wh_parallel_for(wh_elements(x) / 3, wh_grain(8), cross_range, &p);
    return WH_OK;
}
