#include "accel/drivers/cuda_nvrtc.h"

#include "base/alloc.h"
#include "base/lock.h"

#include <dlfcn.h>
#include <stdio.h>

/* The GPU's own architecture, or else the newest before it with minor version 0, or else 0. Other
 * minor versions include those of embedded GPUs, whose cubins run nowhere else. */
static int nearest_architecture(const wh_nvrtc *nvrtc, int own)
{
    int count = 0;
    int known[256];
    int nearest = 0;
    if (nvrtc->api.nvrtcGetNumSupportedArchs(&count) || count > WH_COUNT(known) ||
        nvrtc->api.nvrtcGetSupportedArchs(known))
        return 0;
    for (int i = 0; i < count; i++)
        if (known[i] > nearest && (known[i] == own || (known[i] < own && known[i] % 10 == 0)))
            nearest = known[i];
    return nearest;
}

/* A cubin runs on later GPUs of its major version. PTX runs on any later GPU, but the driver reads
 * none from a compiler that is newer than itself. */
static wh_fit judge(wh_library *library, void *handle, const char **fault)
{
    wh_nvrtc *nvrtc = (wh_nvrtc *)library;
    const wh_gpu gpu = library->gpu;
    int major = 0;
    int minor = 0;
    *fault = "lacks a function";
    if (!wh_bind_functions(handle, WH_NVRTC_FUNCTIONS(WH_FUNCTION_NAME), &nvrtc->api) ||
        nvrtc->api.nvrtcVersion(&major, &minor))
        return WH_FIT_NONE;
    library->version = WH_CUDA_VERSION(major, minor);
    int nearest = nearest_architecture(nvrtc, gpu.architecture);
    nvrtc->gives_ptx = nearest / 10 != gpu.architecture / 10;
    *fault = nearest ? "does not know the GPU, and is too new for the driver to read its PTX"
                     : "has dropped the GPU";
    if (nearest < WH_OLDEST_ARCHITECTURE || (nvrtc->gives_ptx && library->version > gpu.driver))
        return WH_FIT_NONE;
    (void)snprintf(nvrtc->target, sizeof nvrtc->target, "%s_%d",
                   nvrtc->gives_ptx ? "compute" : "sm", nearest);

    /* NVRTC will ask for this by its bare name, which the loader knows once it is open. */
    char builtins[64];
    (void)snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", major, minor);
    *fault = "lacks its libnvrtc-builtins";
    if (!wh_open_beside(library->path, builtins) &&
        !wh_open_library(builtins, RTLD_NOW | RTLD_LOCAL))
        return WH_FIT_NONE;
    return nearest == gpu.architecture ? WH_FIT_EXACT
           : nvrtc->gives_ptx          ? WH_FIT_POOR
                                       : WH_FIT_FAIR;
}

bool wh_nvrtc_find(wh_nvrtc *nvrtc, wh_gpu gpu, char *why, size_t size)
{
    nvrtc->library.gpu = gpu;
    if (gpu.architecture < WH_OLDEST_ARCHITECTURE)
        (void)snprintf(why, size, "the GPU has compute capability %d.%d, and 7.0 is needed",
                       gpu.architecture / 10, gpu.architecture % 10);
    else if (gpu.driver / 1000 < WH_OLDEST_CUDA)
        (void)snprintf(why, size, "NVIDIA's driver is for CUDA %d; install one for 12 or later",
                       gpu.driver / 1000);
    else if (wh_find_library(&nvrtc->library, "nvrtc", NULL, judge))
        return true;
    else
        (void)snprintf(why, size,
                       "no NVRTC was found that suits compute capability %d.%d and a driver for "
                       "CUDA %d%s; " WH_CUDA_REMEDY,
                       gpu.architecture / 10, gpu.architecture % 10, gpu.driver / 1000,
                       nvrtc->library.refused);
    return false;
}

static wh_status report_log(const wh_nvrtc *nvrtc, void *program)
{
    size_t size = 0;
    char *log = nvrtc->api.nvrtcGetProgramLogSize(program, &size)
                    ? NULL
                    : wh_alloc_zero((int64_t)size + 1, 1);
    if (log)
        nvrtc->api.nvrtcGetProgramLog(program, log);
    wh_set_error(WH_ERR_STATE, "NVRTC cannot compile a kernel for %s: %.600s", nvrtc->target,
                 log ? log : "");
    wh_free(log);
    return WH_ERR_STATE;
}

wh_status wh_nvrtc_compile(const wh_nvrtc *nvrtc, const char *source, wh_binary *binary)
{
    char target[32];
    (void)snprintf(target, sizeof target, "-arch=%s", nvrtc->target);
    const char *options[] = {target, "-default-device", "-w", WH_NVRTC_ARITHMETIC};
    int (*measure)(void *, size_t *) =
        nvrtc->gives_ptx ? nvrtc->api.nvrtcGetPTXSize : nvrtc->api.nvrtcGetCUBINSize;
    int (*fetch)(void *, char *) =
        nvrtc->gives_ptx ? nvrtc->api.nvrtcGetPTX : nvrtc->api.nvrtcGetCUBIN;
    void *program = NULL;
    if (nvrtc->api.nvrtcCreateProgram(&program, source, "wherry.cu", 0, NULL, NULL))
        return wh_fail(WH_ERR_MEMORY, "NVRTC cannot take a kernel's text");
    wh_status status = WH_OK;
    if (nvrtc->api.nvrtcCompileProgram(program, WH_COUNT(options), options) ||
        measure(program, &binary->size))
        status = report_log(nvrtc, program);
    else if (!(binary->data = wh_alloc((int64_t)binary->size, 1)))
        status = WH_ERR_MEMORY;
    else if (fetch(program, binary->data))
        status = wh_fail(WH_ERR_STATE, "NVRTC gave no code for %s", nvrtc->target);
    nvrtc->api.nvrtcDestroyProgram(&program);
    return status;
}
