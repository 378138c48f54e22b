/* A sparse product, with what attention adds to it. */
#ifndef WH_ACCEL_SPARSE_H
#define WH_ACCEL_SPARSE_H

#include "accel/job.h"

typedef struct {
    wh_pattern *pattern;
    bool transposed;
    const wh_tensor *values, *dense;

    /* These may be 0. `message` is one of kernels/arguments.h, and says how `own`, `shift` and
     * `slope` are used. The sums are multiplied by the row `weight`, and then gain `addend`, which
     * is a row or is like the result. */
    int message;
    double slope;
    const wh_tensor *own, *shift, *weight, *addend;
} wh_row_sums;

wh_status wh_sum_rows(const wh_device *device, const wh_tensor *out, const wh_row_sums *sums);

#endif
