/* The primitive resample and, with a variant, its adjoint. Either way, a position of the result is
 * a weighted sum of a few of the operand's, which are listed once for all the lines. */
#ifndef TEMPLATE
#include "base/alloc.h"
#include "cpu/kernels/sink.h"

#include <math.h>

enum { LINES = 8, COLUMNS = 64 };

typedef struct {
    int64_t source;
    double weight;
} tap;

typedef struct {
    const wh_tensor *x, *y;
    int64_t from, to, inner; /* the axis's length in x and in y */
    int64_t *starts;         /* of each position's taps */
    tap *taps;
    bool adjoint; /* without it, each position has two taps */
} plan;

#define TEMPLATE "cpu/kernels/fused/layers/resample.c"
#include "cpu/kernels/each_dtype.inc"

/* A counting sort of the two taps of each new position, by the position that they add to. */
static void list_taps(const plan *p, const wh_tensor *places)
{
    const bool adjoint = p->adjoint;
    const double last = (double)((adjoint ? p->to : p->from) - 1);
    memset(p->starts, 0, (size_t)(p->to + 2) * sizeof(int64_t));
    for (int filling = 0; filling < 2; filling++) {
        for (int64_t j = 0; j < places->shape[0]; j++) {
            double place = places->dtype == WH_FLOAT32 ? ((const float *)wh_data(places))[j]
                                                       : ((const double *)wh_data(places))[j];
            double share = place - floor(place);
            for (int side = 0; side < 2; side++) {
                double at = side ? ceil(place) : floor(place);
                int64_t old = (int64_t)(at > last ? last : at > 0 ? at : 0);
                int64_t target = adjoint ? old : j;
                if (filling)
                    p->taps[p->starts[target + 1]++] =
                        (tap){adjoint ? j : old, side ? share : 1 - share};
                else
                    p->starts[target + 2]++;
            }
        }
        for (int64_t i = 2; !filling && i < p->to + 2; i++)
            p->starts[i] += p->starts[i - 1];
    }
}

wh_status K(resample)(const wh_call *call)
{
    const wh_tensor *x = call->in[0], *y = call->out[0], *places = call->in[1];
    const int axis = (int)call->attr[0];
    plan p = {.x = x,
              .y = y,
              .adjoint = call->variant,
              .from = x->shape[axis],
              .to = y->shape[axis],
              .inner = wh_extent(x, axis + 1, x->rank)};
    p.starts = wh_alloc(p.to + 2, sizeof(int64_t));
    p.taps = p.starts ? wh_alloc(places->shape[0], 2 * sizeof(tap)) : NULL;
    if (p.taps) {
        const bool single = x->dtype == WH_FLOAT32;
        list_taps(&p, places);
        if (p.inner == 1)
            wh_parallel_for(wh_extent(x, 0, axis), LINES * wh_grain(LINES * (p.from + p.to)),
                            single ? lines_f32 : lines_f64, &p);
        else
            wh_parallel_for(wh_extent(y, 0, axis + 1), wh_grain(2 * p.inner),
                            single ? cells_f32 : cells_f64, &p);
    }
    wh_free(p.starts);
    wh_free(p.taps);
    return p.taps ? WH_OK : wh_failure();
}

#elif defined(IS_REAL)
WH_INLINE void FN(some_lines)(const plan *p, const T *x, T *restrict y, const int count)
{
    const int64_t from = p->from, to = p->to;
    for (int64_t j = 0; !p->adjoint && j < to; j++) {
        const tap low = p->taps[2 * j], high = p->taps[2 * j + 1];
#pragma GCC unroll 8
        for (int i = 0; i < count; i++)
            y[i * to + j] = (T)low.weight * x[i * from + low.source] +
                            (T)high.weight * x[i * from + high.source];
        __builtin_prefetch(x + count * (from + low.source));
    }
    for (int64_t j = 0; p->adjoint && j < to; j++) {
        double sums[LINES] = {0};
        for (const tap *t = p->taps + p->starts[j]; t < p->taps + p->starts[j + 1]; t++)
#pragma GCC unroll 8
            for (int i = 0; i < count; i++)
                sums[i] += t->weight * x[i * from + t->source];
        __builtin_prefetch(x + count * (from + wh_min64(j, from)));
#pragma GCC unroll 8
        for (int i = 0; i < count; i++)
            y[i * to + j] = (T)sums[i];
    }
}

static void FN(lines)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    sink out;
    open_sink(&out, p->y);
    for (int64_t i = begin, count = 0; i < end; i += count) {
        count = end - i < LINES ? 1 : LINES;
        const T *x = (const T *)wh_data(p->x) + i * p->from;
        T *y = claim(&out, (T *)wh_data(p->y) + i * p->to, count * p->to * (int64_t)sizeof(T));
        count == 1 ? FN(some_lines)(p, x, y, 1) : FN(some_lines)(p, x, y, LINES);
    }
    close_sink(&out);
}

static void FN(cells)(void *args, int64_t begin, int64_t end)
{
    const plan *p = args;
    const int64_t inner = p->inner;
    sink out;
    open_sink(&out, p->y);
    for (int64_t cell = begin; cell < end; cell++) {
        const T *x = (const T *)wh_data(p->x) + cell / p->to * p->from * inner;
        const int64_t *starts = p->starts + cell % p->to;
        for (int64_t at = 0; at < inner; at += COLUMNS) {
            const int64_t count = wh_min64(COLUMNS, inner - at);
            double sums[COLUMNS] = {0};
            for (const tap *t = p->taps + starts[0]; t < p->taps + starts[1]; t++)
                for (int64_t k = 0; k < count; k++)
                    sums[k] += t->weight * x[t->source * inner + at + k];
            T *y = claim(&out, (T *)wh_data(p->y) + cell * inner + at, count * (int64_t)sizeof(T));
            for (int64_t k = 0; k < count; k++)
                y[k] = (T)sums[k];
        }
    }
    close_sink(&out);
}
#endif
