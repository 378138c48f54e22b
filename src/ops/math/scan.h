/* The CPU's scans, as steps of compositions and of gradients that nothing records; and runs. */
#ifndef WH_OPS_MATH_SCAN_H
#define WH_OPS_MATH_SCAN_H

#include "ops/ops.h"
#include "tensor/folds.h"

/* Whether wh_scan takes `x` in a gradient rule: it is of real floats, at a place whose kernel is in
 * use, and the step need not be recorded, on the tape or in a program. */
bool wh_can_scan_gradient(const wh_tensor *x);

/* A variant of the kernel `scan`, in the dtype and shape of the first operand. */
wh_tensor *wh_scan(int how, int64_t axis, wh_tensor *const *operands, int count);

/* For each position of vector `like`, the number of its run, where runs stop at `ends`. */
wh_tensor *wh_run_numbers(wh_tensor *ends, wh_tensor *like);

#endif
