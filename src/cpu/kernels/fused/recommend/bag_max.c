/* The primitive `bag_max`, in float32 or float64. The first of equal rows wins, and NaN is the
 * largest. */
#ifndef TEMPLATE
#include "cpu/kernels/independent.h"
#include "cpu/kernels/kernels.h"
#include "pattern/pattern.h"

enum { AHEAD = WH_CSR_PADDING / 2, MOST_FETCHED = 512 };

typedef struct {
    const wh_csr *bags;
    const void *table;
    void *largest;
    int32_t *winners;
    int64_t width, work;
} plan;

#define TEMPLATE "cpu/kernels/fused/recommend/bag_max.c"
#include "cpu/kernels/each_dtype.inc"

wh_status K(bag_max)(const wh_call *call)
{
    const wh_tensor *table = call->in[1];
    if (wh_elements(call->out[0]) == 0)
        return WH_OK;
    plan p = {wh_pattern_csr(call->in[0]->pattern, false), wh_data(table), wh_data(call->out[0]),
              wh_data(call->out[1]), .width = table->shape[1]};
    if (!p.bags)
        return wh_failure();
    p.work = call->in[0]->nnz + 2 * p.bags->count;
    wh_parallel_for(p.work, wh_grain(p.width / 2 + 4),
                    table->dtype == WH_FLOAT32 ? bags_f32 : bags_f64, &p);
    return WH_OK;
}

#elif defined(IS_REAL)
WH_INLINE void FN(compete)(T *largest, int32_t *winners, const T *row, int32_t id, int64_t width)
{
    INDEPENDENT for (int64_t j = 0; j < width; j++)
    {
        const bool wins =
            (winners[j] == 0) | (!(row[j] <= largest[j]) & (largest[j] == largest[j]));
        largest[j] = wins ? row[j] : largest[j];
        winners[j] = wins ? id : winners[j];
    }
}

static void FN(bags)(void *args, int64_t begin, int64_t end)
{
    const plan p = *(const plan *)args;
    const wh_csr r = wh_csr_view(p.bags);
    const int64_t fetched = wh_min64(p.width * (int64_t)sizeof(T), MOST_FETCHED);
    end = wh_csr_split(&r, end, p.work);
    for (int64_t bag = wh_csr_split(&r, begin, p.work); bag < end; bag++) {
        T *largest = memset((T *)p.largest + bag * p.width, 0, (size_t)p.width * sizeof(T));
        int32_t *winners = memset(p.winners + bag * p.width, 0, (size_t)p.width * sizeof *winners);
        for (int64_t k = r.starts[bag]; k < r.starts[bag + 1]; k++) {
            const T *later = (const T *)p.table + wh_index_at(r.cols, r.wide, k + AHEAD) * p.width;
            for (int64_t line = 0; line < fetched; line += 64)
                __builtin_prefetch((const char *)later + line);
            const int64_t id = wh_index_at(r.cols, r.wide, k);
            FN(compete)
            (largest, winners, (const T *)p.table + id * p.width, (int32_t)id + 1, p.width);
        }
    }
}
#endif
