/* What the CUDA driver can tell a user. */
#ifndef WH_ACCEL_CUDA_H
#define WH_ACCEL_CUDA_H

#include "tensor/device.h"

enum { WH_CUDA_NOTE = 640 };

/* Why no GPU can be used although the driver has found one, with the remedy; otherwise "". */
const char *wh_cuda_obstacle(void);

/* Describes the NVRTC and the cuBLAS of a CUDA device. */
void wh_cuda_libraries(const wh_device *device, char nvrtc[WH_CUDA_NOTE],
                       char cublas[WH_CUDA_NOTE]);

#endif
