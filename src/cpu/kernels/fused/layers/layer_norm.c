/* The primitives layer_norm and, with a variant, layer_norm_grad. Each reads a row from memory
 * once. The gradient finds a row's statistics again, while the row is in the cache. */
#ifndef TEMPLATE
#include "base/alloc.h"
#include "cpu/kernels/independent.h"
#include "cpu/kernels/sink.h"
#include "tensor/operands.h"

#include <math.h>

enum { ROW_COST = 32, COLUMNS = 64, PIECE = 256, AHEAD = 2048 };

typedef struct {
    const void *x, *weight, *third; /* the bias, or the result's gradient */
    const wh_tensor *result;
    void *out[3];
    int64_t length;
    double epsilon;
    /* The weight's and the bias's gradients are summed in parts of a size that only the shape sets.
     */
    void *parts;
    int64_t part_rows, part_count;
} plan;

#define TEMPLATE "cpu/kernels/fused/layers/layer_norm.c"
#include "cpu/kernels/each_dtype.inc"

wh_status K(layer_norm)(const wh_call *call)
{
    const wh_tensor *x = call->in[0];
    plan p = {.x = wh_data(x),
              .weight = wh_data(call->in[1]),
              .third = wh_data(call->in[2]),
              .result = call->out[0],
              .out = {wh_data(call->out[0])},
              .length = wh_size(x, -1),
              .epsilon = wh_real_attr(call->attr, 0)};
    int64_t rows = wh_elements(x) / p.length;
    int64_t grain = wh_grain(2 * p.length + ROW_COST);
    bool single = x->dtype == WH_FLOAT32;
    if (!call->variant) {
        wh_parallel_for(rows, grain, single ? forward_f32 : forward_f64, &p);
        return WH_OK;
    }
    p.out[1] = wh_data(call->out[1]);
    p.out[2] = wh_data(call->out[2]);
    p.part_rows = wh_min64(wh_max64(grain, wh_max64(rows / 64, 16)), WH_SHORT_SUM / 4);
    p.part_count = wh_ceil_div(rows, p.part_rows);
    if (!(p.parts = wh_alloc(p.part_count * p.length, 2 * wh_dtype_size(x->dtype))))
        return wh_failure();
    wh_parallel_for(rows, p.part_rows, single ? backward_f32 : backward_f64, &p);
    wh_parallel_for(p.length, wh_max64(wh_grain(p.part_count), COLUMNS),
                    single ? add_parts_f32 : add_parts_f64, &p);
    wh_free(p.parts);
    return WH_OK;
}

#elif defined(IS_REAL)
#include "cpu/kernels/vector.inc"

#include "cpu/kernels/lanes.inc"

/* Of a row: unit = (x - center - rest) * factor. `rest` is what rounding took from the mean. With
 * a gradient g: the means of g * weight, and of that times unit. */
typedef struct {
    T center, rest, factor, mean_g, mean_g_unit;
} FN(row);

WH_INLINE T FN(mean)(const T *x, int64_t n)
{
    double sum = 0;
    for (int64_t k = 0; k < n;) {
        VEC lanes = {0};
        for (int64_t stop = wh_min64(n, k + 32 * LANES); k < stop; k += LANES)
            lanes += k + LANES <= n ? FN(load)(x + k) : FN(load_part)(x + k, n - k);
        sum += FN(total)(lanes);
    }
    return (T)(sum * (1 / (double)n));
}

/* The same in float64 throughout, for a row whose squares overflow. */
static __attribute__((noinline)) FN(row) FN(measure_wide)(const plan *p, const T *x, const T *g)
{
    const T *w = p->weight;
    const double share = 1 / (double)p->length;
    double mean = 0, variance = 0, mean_g = 0, mean_g_d = 0;
    for (int64_t k = 0; k < p->length; k++)
        mean += x[k];
    mean /= (double)p->length;
    for (int64_t k = 0; k < p->length; k++) {
        double d = x[k] - mean, weighted = g ? (double)g[k] * w[k] : 0;
        variance += d * d * share;
        mean_g += weighted * share;
        mean_g_d += weighted * d * share;
    }
    double factor = 1 / sqrt(variance + p->epsilon);
    return (FN(row)){(T)mean, (T)(mean - (T)mean), (T)factor, (T)mean_g, (T)(mean_g_d * factor)};
}

WH_INLINE FN(row) FN(measure)(const plan *p, const T *x, const T *g, bool with_g)
{
    const int64_t n = p->length;
    const T *w = p->weight;
    const T center = FN(mean)(x, n);
    double sums[4] = {0};
    for (int64_t k = 0; k < n;) {
        VEC lanes[4] = {{0}};
        for (int64_t stop = wh_min64(n, k + 32 * LANES); k < stop; k += LANES) {
            bool whole = k + LANES <= n;
            __builtin_prefetch(x + k + wh_max64(n, AHEAD), 0, 2);
            if (with_g)
                __builtin_prefetch(g + k + wh_max64(n, AHEAD), 0, 2);
            VEC d = whole ? FN(load)(x + k) - center
                          : FN(choose)(FN(first_lanes)(n - k), FN(load_part)(x + k, n - k) - center,
                                       (VEC){0});
            lanes[0] += d;
            lanes[1] += d * d;
            if (with_g) {
                VEC weighted = whole ? FN(load)(g + k) * FN(load)(w + k)
                                     : FN(load_part)(g + k, n - k) * FN(load_part)(w + k, n - k);
                lanes[2] += weighted;
                lanes[3] += weighted * d;
            }
        }
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++)
            sums[i] += with_g || i < 2 ? FN(total)(lanes[i]) : 0;
    }
    if (__builtin_expect(sizeof(T) == sizeof(float) && !(sums[1] < INFINITY), 0))
        return FN(measure_wide)(p, x, g);
    double share = 1 / (double)n;
    double rest = sums[0] * share;
    double variance = sums[1] * share - rest * rest;
    T factor = 1 / M(sqrt)((T)((variance < 0 ? 0 : variance) + p->epsilon));
    return (FN(row)){center, (T)rest, factor, (T)(sums[2] * share),
                     (T)((sums[3] - rest * sums[2]) * share) * factor};
}

static void FN(forward)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    const int64_t n = p->length;
    const T *w = p->weight;
    const T *b = p->third;
    sink out;
    open_sink(&out, p->result);
    for (int64_t i = begin; i < end; i++) {
        const T *x = (const T *)p->x + i * n;
        FN(row) r = FN(measure)(p, x, NULL, false);
        for (int64_t at = 0; at < n; at += PIECE) {
            const int64_t count = wh_min64(PIECE, n - at);
            T *restrict y = claim(&out, (T *)p->out[0] + i * n + at, count * (int64_t)sizeof(T));
            INDEPENDENT for (int64_t k = at; k < at + count; k++) y[k - at] =
                (x[k] - r.center - r.rest) * r.factor * w[k] + b[k];
        }
    }
    close_sink(&out);
}

WH_INLINE void FN(backward_row)(const plan *p, int64_t i, sink *out, T *restrict dw, T *restrict db)
{
    const T *x = (const T *)p->x + i * p->length;
    const T *g = (const T *)p->third + i * p->length;
    const T *w = p->weight;
    FN(row) r = FN(measure)(p, x, g, true);
    for (int64_t at = 0, n = p->length; at < n; at += PIECE) {
        const int64_t count = wh_min64(PIECE, n - at);
        T *restrict dx = claim(out, (T *)p->out[0] + i * n + at, count * (int64_t)sizeof(T));
        INDEPENDENT for (int64_t k = at; k < at + count; k++)
        {
            T unit = (x[k] - r.center - r.rest) * r.factor;
            dx[k - at] = (g[k] * w[k] - r.mean_g - unit * r.mean_g_unit) * r.factor;
            dw[k] += g[k] * unit;
            db[k] += g[k];
        }
    }
}

static void FN(backward)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    const int64_t n = p->length;
    sink out;
    open_sink(&out, p->result);
    for (int64_t i = begin; i < end;) {
        T *part = (T *)p->parts + i / p->part_rows * 2 * n;
        memset(part, 0, 2 * (size_t)n * sizeof(T));
        for (int64_t stop = wh_min64(end, i + p->part_rows); i < stop; i++)
            FN(backward_row)(p, i, &out, part, part + n);
    }
    close_sink(&out);
}

static void FN(add_parts)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    for (int which = 0; which < 2; which++)
        for (int64_t at = begin; at < end; at += COLUMNS) {
            double sums[COLUMNS] = {0};
            int64_t count = wh_min64(COLUMNS, end - at);
            for (int64_t i = 0; i < p->part_count; i++)
                for (int64_t k = 0; k < count; k++)
                    sums[k] += ((const T *)p->parts)[(2 * i + which) * p->length + at + k];
            for (int64_t k = 0; k < count; k++)
                ((T *)p->out[1 + which])[at + k] = (T)sums[k];
        }
}
#endif
