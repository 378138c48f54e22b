/* What the forms of sparse times dense share. */
#ifndef WH_CPU_SPMM_H
#define WH_CPU_SPMM_H

#include "cpu/kernels/streaming.h"
#include "pattern/pattern.h"

/* How many cache lines a prefetch runs ahead of its use, and the most entries. Memory may take a
 * third of a microsecond to answer. */
enum { LINES_AHEAD = 256, MOST_AHEAD = 128, NEAR_AHEAD = 24 };

typedef struct plan {
    const wh_csr *rows;
    void (*multiply)(const struct plan *p, int64_t begin, int64_t end);
    const void *values, *dense;
    const void *order; /* where each entry's values are, or NULL if in turn */
    void *out;
    int64_t heads, width, work, size;
    int64_t dense_step, out_step; /* between rows */
    int64_t value_step, last;     /* between entries, or 0 for one value; the last entry */
    bool prefetch, stream, staged;
    bool near;                  /* the last level of cache holds `dense` */
    bool mean;                  /* each row is divided by its length */
    bool cuts_rows;             /* `multiply` takes only short sums */
    atomic_bool *out_of_memory; /* a task ran out of memory */
} plan;

/* The row of the result that a row of `rows` makes. */
WH_INLINE int64_t target_of(const wh_csr *rows, int64_t row)
{
    return rows->targets ? rows->targets[row] : row;
}

/* How many entries ahead to fetch dense rows of `bytes`, for the entries before `stop`. */
WH_INLINE int64_t entries_ahead(const plan *p, int64_t stop, const int64_t bytes)
{
    const int64_t ahead =
        wh_min64(LINES_AHEAD / wh_ceil_div(bytes, 64), p->near ? NEAR_AHEAD : MOST_AHEAD);
    return stop + ahead <= p->last ? ahead : 0;
}

/* The number of entry `k` among the values, for 32-bit indices. It fetches those of a later entry,
 * which take `bytes`. */
WH_INLINE int64_t entry_of(const plan *p, int64_t k, int64_t bytes)
{
    const int32_t *order = p->order;
    if (!order)
        return k;
    __builtin_prefetch((const char *)p->values + order[wh_min64(k + MOST_AHEAD, p->last)] * bytes);
    return order[k];
}

/* For kernels that go on with a product's rows while they are in cache. The first fills in all of
 * `p` but the result and `out_of_memory`. The second writes rows [begin, end) of `p->rows` to
 * `out`, one after another. They must be real, and at least half a vector wide. */
wh_status K(plan_spmm)(plan *p, wh_pattern *pattern, bool transposed, const wh_tensor *values,
                       const wh_tensor *dense);
void K(spmm_block)(const plan *shared, int64_t begin, int64_t end, char *out);

/* Rows of a product with one vector, and of one in bfloat16 that is at least a vector wide. */
void K(spmv_f32)(const plan *p, int64_t begin, int64_t end);
void K(spmv_f64)(const plan *p, int64_t begin, int64_t end);
void K(spmm_bfloat16)(const plan *p, int64_t begin, int64_t end);

#endif
