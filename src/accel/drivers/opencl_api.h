/* What is used of OpenCL 1.2, declared here so that building needs no headers. Handles are void
 * pointers. */
#ifndef WH_ACCEL_OPENCL_API_H
#define WH_ACCEL_OPENCL_API_H

#include <stddef.h>
#include <stdint.h>

/* clang-format off */
#define WH_OPENCL_FUNCTIONS(X)                                                                     \
    X(int, clGetPlatformIDs, (unsigned, void **, unsigned *))                                      \
    X(int, clGetDeviceIDs, (void *, uint64_t, unsigned, void **, unsigned *))                      \
    X(int, clGetDeviceInfo, (void *, unsigned, size_t, void *, size_t *))                          \
    X(void *, clCreateContext, (const intptr_t *, unsigned, void *const *, void *, void *, int *)) \
    X(void *, clCreateCommandQueue, (void *, void *, uint64_t, int *))                             \
    X(void *, clCreateBuffer, (void *, uint64_t, size_t, void *, int *))                           \
    X(int, clReleaseMemObject, (void *))                                                           \
    X(int, clEnqueueWriteBuffer, (void *, void *, unsigned, size_t, size_t, const void *,          \
                                  unsigned, void *const *, void **))                               \
    X(int, clEnqueueReadBuffer, (void *, void *, unsigned, size_t, size_t, void *, unsigned,       \
                                 void *const *, void **))                                          \
    X(int, clEnqueueCopyBuffer, (void *, void *, void *, size_t, size_t, size_t, unsigned,         \
                                 void *const *, void **))                                          \
    X(int, clFinish, (void *))                                                                     \
    X(void *, clCreateProgramWithSource, (void *, unsigned, const char **, const size_t *, int *)) \
    X(void *, clCreateProgramWithBinary, (void *, unsigned, void *const *, const size_t *,         \
                                          const unsigned char **, int *, int *))                   \
    X(int, clBuildProgram, (void *, unsigned, void *const *, const char *, void *, void *))        \
    X(int, clGetProgramBuildInfo, (void *, void *, unsigned, size_t, void *, size_t *))            \
    X(int, clGetProgramInfo, (void *, unsigned, size_t, void *, size_t *))                         \
    X(int, clReleaseProgram, (void *))                                                             \
    X(void *, clCreateKernel, (void *, const char *, int *))                                       \
    X(int, clSetKernelArg, (void *, unsigned, size_t, const void *))                               \
    X(int, clEnqueueNDRangeKernel, (void *, void *, unsigned, const size_t *, const size_t *,      \
                                    const size_t *, unsigned, void *const *, void **))

#define WH_OPENCL_CONSTANTS(X)                                                                     \
    X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) X(CL_OUT_OF_RESOURCES, -5)                             \
    X(CL_OUT_OF_HOST_MEMORY, -6) X(CL_INVALID_BUFFER_SIZE, -61)                                    \
    X(CL_DEVICE_TYPE_CPU, 2) X(CL_DEVICE_TYPE_GPU, 4) X(CL_DEVICE_TYPE_ACCELERATOR, 8)             \
    X(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004) X(CL_DEVICE_SINGLE_FP_CONFIG, 0x101b)                 \
    X(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101f) X(CL_DEVICE_NAME, 0x102b) X(CL_DRIVER_VERSION, 0x102d)    \
    X(CL_DEVICE_VERSION, 0x102f) X(CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032)                             \
    X(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 128) X(CL_MEM_READ_WRITE, 1)                            \
    X(CL_PROGRAM_BINARY_SIZES, 0x1165) X(CL_PROGRAM_BINARIES, 0x1166)                              \
    X(CL_PROGRAM_BUILD_LOG, 0x1183)

#define WH_OPENCL_CONSTANT(name, value) WH_##name = (value),
enum { WH_OPENCL_CONSTANTS(WH_OPENCL_CONSTANT) };
/* clang-format on */

#endif
