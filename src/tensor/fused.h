/* The numbers of the kernels that a place may lack, a file each in cpu/kernels/fused. Their
 * primitives have compositions, and on the CPU they never fail on their data. The list is kept out
 * of device.h so that a new kernel recompiles only the files that name one. */
#ifndef WH_TENSOR_FUSED_H
#define WH_TENSOR_FUSED_H

#include "fused_kernels.h"
#include "tensor/device.h"

enum { WH_BEFORE_FUSED = WH_KERNEL_FUSED - 1, WH_FUSED_KERNELS(WH_KERNEL_NAME) WH_AFTER_FUSED };

_Static_assert(+WH_AFTER_FUSED <= +WH_KERNEL_COUNT, "a device's table is too short");

#endif
