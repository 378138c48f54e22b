/* NVRTC, which compiles the kernels. */
#ifndef WH_ACCEL_CUDA_NVRTC_H
#define WH_ACCEL_CUDA_NVRTC_H

#include "accel/driver.h"
#include "accel/drivers/cuda_api.h"
#include "accel/drivers/cuda_toolkit.h"

/* The options that change a kernel's results. */
#define WH_NVRTC_ARITHMETIC "-fmad=false"

typedef struct {
    wh_library library;
    char target[24]; /* such as "sm_90" for a cubin, or "compute_90" for PTX */
    bool gives_ptx;
    struct {
        WH_NVRTC_FUNCTIONS(WH_FUNCTION_FIELD)
    } api;
} wh_nvrtc;

/* Finds an NVRTC that knows `gpu`; else one whose cubins run on it; else one whose PTX does.
 * Without any it writes the reason and the remedy to `why`, and returns false. */
bool wh_nvrtc_find(wh_nvrtc *nvrtc, wh_gpu gpu, char *why, size_t size);

wh_status wh_nvrtc_compile(const wh_nvrtc *nvrtc, const char *source, wh_binary *binary);

#endif
