/* NVRTC and cuBLAS. Each is loaded in the newest version that major version `driver` can run. */
#ifndef WH_ACCEL_CUDA_TOOLKIT_H
#define WH_ACCEL_CUDA_TOOLKIT_H

#include "accel/driver.h"
#include "accel/drivers/cuda_api.h"

/* The options that change a kernel's results. */
#define WH_NVRTC_ARITHMETIC "-fmad=false"

/* NVRTC's version, as 1000 * major + minor; 0 if it cannot be loaded. */
int wh_nvrtc_start(int driver);

/* Whether the NVRTC that was last started can compile the kernels for an `architecture` such as 90.
 */
bool wh_nvrtc_supports(int architecture);

wh_status wh_nvrtc_compile(const char *source, int architecture, wh_binary *binary);

/* wh_driver's gemm in the current context. `*handle` is that context's, and starts as NULL. */
wh_status wh_cublas_gemm(int driver, void **handle, wh_dtype dtype, int64_t batch,
                         const wh_gemm_arguments *g, void *const *matrices);

#endif
