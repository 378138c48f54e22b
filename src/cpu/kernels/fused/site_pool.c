/* The primitives site_max and, with a variant, site_ties. A block of the result stays in the cache
 * while the taps visit it in turn. */
#ifndef TEMPLATE
#include "cpu/kernels/kernels.h"
#include "pattern/rule_book.h"

#include <math.h>

enum { BLOCK_ELEMENTS = 8192, FEWEST_ROWS = 64 };

typedef struct {
    const wh_call *call;
    const wh_rule_book *book;
} plan;

#define TEMPLATE "cpu/kernels/fused/site_pool.c"
#include "cpu/kernels/each_dtype.inc"

wh_status K(site_pool)(const wh_call *call)
{
    wh_tensor *const *sites = call->in + call->in_count - 2;
    const wh_tensor *out = call->out[0];
    if (wh_elements(out) == 0)
        return WH_OK;
    wh_rule_book *book = wh_rule_book_of(sites[0]->pattern, sites[1]->pattern, call->attr + 1);
    if (!book)
        return wh_failure();
    wh_parallel_for(out->shape[0], wh_max64(wh_grain(out->shape[1] + book->taps), FEWEST_ROWS),
                    out->dtype == WH_FLOAT32 ? blocks_f32 : blocks_f64, &(plan){call, book});
    wh_object_release(book);
    return WH_OK;
}

#elif defined(IS_REAL)

static void FN(maxima)(T *restrict out, const T *x, wh_pairs pairs, int64_t width)
{
    for (int64_t k = 0; k < pairs.count; k++) {
        const T *from = x + pairs.sources[k] * width;
        T *to = out + pairs.targets[k] * width;
        for (int64_t j = 0; j < width; j++)
            to[j] = (from[j] > to[j]) | IS_NAN(from[j]) ? from[j] : to[j];
    }
}

static void FN(ties)(T *restrict out, wh_tensor *const *in, wh_pairs pairs, int64_t width)
{
    const T *x = wh_data(in[0]);
    const T *a = wh_data(in[1]);
    const T *b = wh_data(in[2]);
    for (int64_t k = 0; k < pairs.count; k++) {
        int64_t from = pairs.sources[k] * width;
        int64_t to = pairs.targets[k] * width;
        for (int64_t j = 0; j < width; j++) {
            T value = x[from + j];
            out[to + j] += a[from + j] == b[to + j] ? value : 0;
        }
    }
}

static void FN(blocks)(void *args, int64_t begin, int64_t end)
{
    const wh_call *call = ((const plan *)args)->call;
    const wh_rule_book *book = ((const plan *)args)->book;
    const int64_t width = call->out[0]->shape[1];
    const bool backwards = call->attr[call->attr_count - 1];
    const T start = call->variant ? 0 : -INFINITY;
    T *out = wh_data(call->out[0]);
    wh_pairs each[WH_SHORT_SUM];
    wh_seek_pairs(book, backwards, begin, each);
    for (int64_t stop = 0; begin < end; begin = stop) {
        stop = wh_min64(end, begin + wh_max64(BLOCK_ELEMENTS / width, FEWEST_ROWS));
        for (int64_t i = begin * width; i < stop * width; i++)
            out[i] = start;
        wh_next_pairs(book, backwards, stop, each);
        for (int64_t tap = 0; tap < book->taps; tap++)
            if (call->variant)
                FN(ties)(out, call->in, each[tap], width);
            else
                FN(maxima)(out, wh_data(call->in[0]), each[tap], width);
    }
}
#endif
