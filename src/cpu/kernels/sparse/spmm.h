/* What the forms of sparse times dense share. */
#ifndef WH_CPU_SPMM_H
#define WH_CPU_SPMM_H

#include "cpu/kernels/streaming.h"
#include "pattern/pattern.h"

typedef struct plan {
    const wh_csr *rows;
    void (*multiply)(const struct plan *p, int64_t begin, int64_t end);
    const void *values, *dense;
    void *out;
    int64_t heads, width, work, size;
    int64_t dense_step, out_step; /* between rows */
    bool prefetch, stream, staged;
    bool cuts_rows;             /* `multiply` takes only short sums */
    atomic_bool *out_of_memory; /* a task ran out of memory */
} plan;

/* Rows of a product with one vector, and of one in bfloat16 that is at least a vector wide. */
void K(spmv_f32)(const plan *p, int64_t begin, int64_t end);
void K(spmv_f64)(const plan *p, int64_t begin, int64_t end);
void K(spmm_bfloat16)(const plan *p, int64_t begin, int64_t end);

#endif
