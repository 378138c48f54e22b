/* What is used of CUDA's driver, NVRTC and cuBLAS, declared here so that building needs none of
 * them. Enumerations are ints and handles are void pointers. */
#ifndef WH_ACCEL_CUDA_API_H
#define WH_ACCEL_CUDA_API_H

#include <stddef.h>

typedef unsigned long long wh_address;

/* clang-format off */
#define WH_CUDA_FUNCTIONS(X)                                                                       \
    X(int, cuInit, (unsigned))                                                                     \
    X(int, cuDriverGetVersion, (int *))                                                            \
    X(int, cuGetErrorString, (int, const char **))                                                 \
    X(int, cuDeviceGetCount, (int *))                                                              \
    X(int, cuDeviceGet, (int *, int))                                                              \
    X(int, cuDeviceGetName, (char *, int, int))                                                    \
    X(int, cuDeviceGetAttribute, (int *, int, int))                                                \
    X(int, cuDeviceTotalMem_v2, (size_t *, int))                                                   \
    X(int, cuDevicePrimaryCtxRetain, (void **, int))                                               \
    X(int, cuCtxPushCurrent_v2, (void *))                                                          \
    X(int, cuCtxPopCurrent_v2, (void **))                                                          \
    X(int, cuStreamSynchronize, (void *))                                                          \
    X(int, cuCtxSynchronize, (void))                                                               \
    X(int, cuStreamWaitEvent, (void *, void *, unsigned))                                          \
    X(int, cuEventCreate, (void **, unsigned))                                                     \
    X(int, cuEventRecord, (void *, void *))                                                        \
    X(int, cuEventQuery, (void *))                                                                 \
    X(int, cuEventDestroy_v2, (void *))                                                            \
    X(int, cuMemAlloc_v2, (wh_address *, size_t))                                                  \
    X(int, cuMemFree_v2, (wh_address))                                                             \
    X(int, cuMemcpyHtoD_v2, (wh_address, const void *, size_t))                                    \
    X(int, cuMemcpyDtoH_v2, (void *, wh_address, size_t))                                          \
    X(int, cuMemcpyDtoDAsync_v2, (wh_address, wh_address, size_t, void *))                         \
    X(int, cuModuleLoadData, (void **, const void *))                                              \
    X(int, cuModuleGetFunction, (void **, void *, const char *))                                   \
    X(int, cuLaunchKernel, (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,    \
                            unsigned, void *, void **, void **))

#define WH_NVRTC_FUNCTIONS(X)                                                                      \
    X(int, nvrtcVersion, (int *, int *))                                                           \
    X(int, nvrtcGetNumSupportedArchs, (int *))                                                     \
    X(int, nvrtcGetSupportedArchs, (int *))                                                        \
    X(int, nvrtcCreateProgram, (void **, const char *, const char *, int, const char *const *,     \
                                const char *const *))                                              \
    X(int, nvrtcCompileProgram, (void *, int, const char *const *))                                \
    X(int, nvrtcGetProgramLogSize, (void *, size_t *))                                             \
    X(int, nvrtcGetProgramLog, (void *, char *))                                                   \
    X(int, nvrtcGetCUBINSize, (void *, size_t *))                                                  \
    X(int, nvrtcGetCUBIN, (void *, char *))                                                        \
    X(int, nvrtcGetPTXSize, (void *, size_t *))                                                    \
    X(int, nvrtcGetPTX, (void *, char *))                                                          \
    X(int, nvrtcDestroyProgram, (void **))

#define WH_CUBLAS_FUNCTIONS(X)                                                                     \
    X(int, cublasCreate_v2, (void **))                                                             \
    X(int, cublasGetProperty, (int, int *))                                                        \
    X(const char *, cublasGetStatusString, (int))                                                  \
    X(int, cublasSetMathMode, (void *, int))                                                       \
    X(int, cublasGemmEx, (void *, int, int, int, int, int, const void *, const void *, int, int,   \
                          const void *, int, int, const void *, void *, int, int, int, int))       \
    X(int, cublasGemmStridedBatchedEx, (void *, int, int, int, int, int, const void *,             \
                                        const void *, int, int, long long, const void *, int, int, \
                                        long long, const void *, void *, int, int, long long, int, \
                                        int, int))

#define WH_CUDA_CONSTANTS(X)                                                                       \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                 \
    X(CUDA_ERROR_NOT_READY, 600) X(CU_EVENT_DISABLE_TIMING, 2)                                     \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                            \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                            \
    X(CUDA_R_32F, 0) X(CUDA_R_64F, 1) X(CUDA_C_32F, 4) X(CUDA_C_64F, 5)                            \
    X(CUDA_R_16F, 2) X(CUDA_R_16BF, 14) X(MAJOR_VERSION, 0) X(MINOR_VERSION, 1)                    \
    X(CUBLAS_STATUS_ALLOC_FAILED, 3) X(CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16)       \
    X(CUBLAS_OP_N, 0) X(CUBLAS_OP_T, 1)                                                            \
    X(CUBLAS_COMPUTE_32F, 68) X(CUBLAS_COMPUTE_64F, 70) X(CUBLAS_GEMM_DEFAULT, -1)

#define WH_CUDA_CONSTANT(name, value) WH_##name = (value),
enum { WH_CUDA_CONSTANTS(WH_CUDA_CONSTANT) };
/* clang-format on */

#endif
