/* A pattern as the accelerators' kernels read it. A form that the host has is copied, and the
 * device derives any other. Both are kept with the pattern, for each device. */
#ifndef WH_ACCEL_PATTERN_PLAN_H
#define WH_ACCEL_PATTERN_PLAN_H

#include "pattern/pattern.h"
#include "tensor/device.h"

typedef struct {
    wh_object object;
    wh_tensor *rows;  /* each entry's as int32; or as int64, CSR's row pointers */
    wh_tensor *cols;  /* int32 */
    wh_tensor *order; /* as in wh_csr */
} wh_pattern_plan;

/* The block-diagonal matrix as coordinates in stored order, and it or its transpose as CSR. */
const wh_pattern_plan *wh_entries_on(const wh_device *device, wh_pattern *p);
const wh_pattern_plan *wh_rows_on(const wh_device *device, wh_pattern *p, bool transposed);

#endif
