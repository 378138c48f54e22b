/* A pattern as the accelerators' kernels read it. The host builds each form once, and its tensors
 * are copied to a device on first use. */
#ifndef WH_ACCEL_PATTERN_PLAN_H
#define WH_ACCEL_PATTERN_PLAN_H

#include "pattern/pattern.h"

enum { WH_MAX_PASSES = 8 };

/* CSR rows, cut into pieces of similar length. The first pass reads entries, and each later one the
 * partial sums that long rows left in the pass before. */
typedef struct {
    wh_object object;
    wh_tensor *starts, *cols, *order; /* as in wh_csr */
    wh_tensor *pieces;                /* four int32 each; see kernels/spmm.cl */
    int passes;
    int64_t first[WH_MAX_PASSES + 1]; /* the first piece of each pass */
    int64_t terms[WH_MAX_PASSES];     /* the mean length of each pass's pieces */
    int64_t partials;
} wh_row_plan;

const wh_row_plan *wh_row_plan_of(wh_pattern *p, bool transposed);

/* Each entry's row and column in the block-diagonal matrix, as int32. */
typedef struct {
    wh_object object;
    wh_tensor *rows, *cols;
} wh_entry_plan;

const wh_entry_plan *wh_entry_plan_of(wh_pattern *p);

#endif
