/* The CUDA driver. Work goes to the default stream of the device's primary context, so it is
 * ordered with the work of other libraries in the process. The context is current only in a
 * call. */
#include "accel/devices.h"
#include "accel/drivers/cuda_toolkit.h"
#include "base/alloc.h"
#include "base/lock.h"

#include <dlfcn.h>
#include <stdio.h>

typedef struct {
    void *context, *blas;
    int architecture;
} state;

static struct {
    WH_CUDA_FUNCTIONS(WH_FUNCTION_FIELD)
} cuda;

static int driver_major, nvrtc_version;

/* Ten times its compute capability, or 0. */
static int architecture_of(int index)
{
    int device = 0;
    int major = 0;
    int minor = 0;
    if (cuda.cuDeviceGet(&device, index) ||
        cuda.cuDeviceGetAttribute(&major, WH_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                  device) ||
        cuda.cuDeviceGetAttribute(&minor, WH_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device))
        return 0;
    return 10 * major + minor;
}

static int start(const char **why)
{
    int count = 0;
    int version = 0;
    *why = "NVIDIA's driver, libcuda.so.1, is not installed";
    if (!wh_bind_functions(wh_open_library("libcuda.so.1", RTLD_NOW | RTLD_LOCAL),
                           WH_CUDA_FUNCTIONS(WH_FUNCTION_NAME), &cuda))
        return 0;
    static char reason[160];
    const char *text = NULL;
    int code = cuda.cuInit(0);
    (void)snprintf(reason, sizeof reason, "NVIDIA's driver finds no GPU%s%s", code ? ": " : "",
                   code && !cuda.cuGetErrorString(code, &text) ? text : "");
    *why = reason;
    if (code || cuda.cuDeviceGetCount(&count) || count < 1 || cuda.cuDriverGetVersion(&version))
        return 0;
    *why = "NVRTC 12 or later, and no newer than the driver, was not found; install CUDA's "
           "toolkit, and set CUDA_HOME if it is not in /usr/local/cuda";
    driver_major = version / 1000;
    /* A newer NVRTC may have dropped an old GPU. */
    for (int major = driver_major; (nvrtc_version = wh_nvrtc_start(major));
         major = (int)wh_min64(major, nvrtc_version / 1000) - 1) {
        for (int i = 0; i < count; i++)
            if (wh_nvrtc_supports(architecture_of(i)))
                return count;
        (void)snprintf(
            reason, sizeof reason,
            "its compute capability, %.1f, is below 7.0 or unknown to the NVRTC that is installed",
            architecture_of(0) / 10.0);
        *why = reason;
    }
    return 0;
}

static wh_status checked(const wh_accelerator *a, int code, const char *action)
{
    const char *text = NULL;
    if (code == 0)
        return WH_OK;
    return wh_fail(code == WH_CUDA_ERROR_OUT_OF_MEMORY ? WH_ERR_MEMORY : WH_ERR_STATE,
                   "%s failed to %s: %s (CUDA error %d)", a->name, action,
                   cuda.cuGetErrorString(code, &text) ? "unknown" : text, code);
}

static wh_status enter(const wh_accelerator *a)
{
    return checked(a, cuda.cuCtxPushCurrent_v2(((state *)a->own)->context), "become current");
}

static wh_status leave(const wh_accelerator *a, int code, const char *action)
{
    void *context = NULL;
    cuda.cuCtxPopCurrent_v2(&context);
    return checked(a, code, action);
}

static wh_status open_device(wh_accelerator *a)
{
    int device = 0;
    int architecture = architecture_of(a->device.place.index);
    void *context = NULL;
    int code = cuda.cuDeviceGet(&device, a->device.place.index);
    code = code ? code : cuda.cuDeviceGetName(a->model, sizeof a->model - 1, device);
    code = code ? code : cuda.cuDeviceTotalMem_v2(&a->capacity, device);
    WH_TRY(checked(a, code, "describe itself"));
    if (!wh_nvrtc_supports(architecture))
        return wh_fail(
            WH_ERR_VALUE,
            "%s, %s, has compute capability %.1f, which is below 7.0 or unknown to NVRTC %d",
            a->name, a->model, architecture / 10.0, nvrtc_version / 1000);
    WH_TRY(checked(a, cuda.cuDevicePrimaryCtxRetain(&context, device), "open"));
    state *s = a->own = wh_alloc(1, sizeof *s);
    if (!s)
        return WH_ERR_MEMORY;
    *s = (state){context, NULL, architecture};
    (void)snprintf(a->compiler, sizeof a->compiler, "NVRTC %d sm_%d " WH_NVRTC_ARITHMETIC,
                   nvrtc_version, s->architecture);
    a->device.has_float64 = true;
    return WH_OK;
}

static void *pointer_of(wh_pointer p)
{
    return p.buffer ? (char *)p.buffer->handle + p.offset : NULL;
}

static wh_address address_of(wh_pointer p)
{
    return (uintptr_t)pointer_of(p);
}

static wh_status allocate(wh_accelerator *a, size_t bytes, void **handle)
{
    wh_address address = 0;
    WH_TRY(enter(a));
    WH_TRY(leave(a, cuda.cuMemAlloc_v2(&address, bytes), "allocate"));
    memcpy(handle, &address, sizeof *handle);
    return WH_OK;
}

static void free_block(wh_accelerator *a, void *handle)
{
    if (enter(a) == WH_OK)
        leave(a, cuda.cuMemFree_v2((uintptr_t)handle), "free memory");
}

static wh_status upload(wh_accelerator *a, wh_pointer to, const void *from, size_t bytes)
{
    WH_TRY(enter(a));
    return leave(a, cuda.cuMemcpyHtoD_v2(address_of(to), from, bytes), "take data");
}

static wh_status download(wh_accelerator *a, void *to, wh_pointer from, size_t bytes)
{
    WH_TRY(enter(a));
    return leave(a, cuda.cuMemcpyDtoH_v2(to, address_of(from), bytes), "give data");
}

static wh_status copy(wh_accelerator *a, wh_pointer to, wh_pointer from, size_t bytes)
{
    WH_TRY(enter(a));
    return leave(a, cuda.cuMemcpyDtoDAsync_v2(address_of(to), address_of(from), bytes, NULL),
                 "copy");
}

static wh_status wait(wh_accelerator *a)
{
    WH_TRY(enter(a));
    return leave(a, cuda.cuStreamSynchronize(NULL), "finish its work");
}

static wh_status compile(wh_accelerator *a, const char *source, wh_binary *binary)
{
    return wh_nvrtc_compile(source, ((state *)a->own)->architecture, binary);
}

static wh_status load(wh_accelerator *a, const wh_binary *binary, const char *name, void **kernel)
{
    void *module = NULL;
    WH_TRY(enter(a));
    int code = cuda.cuModuleLoadData(&module, binary->data);
    if (code == WH_CUDA_ERROR_OUT_OF_MEMORY) {
        wh_pool_release(&a->device);
        code = cuda.cuModuleLoadData(&module, binary->data);
    }
    return leave(a, code ? code : cuda.cuModuleGetFunction(kernel, module, name), "load a kernel");
}

static wh_status launch(wh_accelerator *a, void *kernel, int64_t groups, int count,
                        const wh_pointer *pointers, const void *arguments, size_t size)
{
    (void)size;
    void *addresses[WH_MAX_POINTERS];
    void *parameters[WH_MAX_POINTERS + 1];
    for (int i = 0; i < count; i++) {
        addresses[i] = pointer_of(pointers[i]);
        parameters[i] = &addresses[i];
    }
    parameters[count] = (void *)arguments;
    WH_TRY(enter(a));
    return leave(a,
                 cuda.cuLaunchKernel(kernel, (unsigned)groups, 1, 1, WH_GROUP, 1, 1, 0, NULL,
                                     parameters, NULL),
                 "start a kernel");
}

static wh_status gemm(wh_accelerator *a, wh_dtype dtype, int64_t batch, const wh_gemm_arguments *g,
                      const wh_pointer *pointers)
{
    void *matrices[] = {pointer_of(pointers[0]), pointer_of(pointers[1]), pointer_of(pointers[2])};
    void **blas = &((state *)a->own)->blas;
    /* cuBLAS takes memory of its own when it starts. */
    if (!*blas && a->idle_bytes > a->capacity / 4)
        wh_pool_release(&a->device);
    WH_TRY(enter(a));
    wh_status status = wh_cublas_gemm(driver_major, blas, dtype, batch, g, matrices);
    leave(a, 0, NULL);
    return status;
}

const wh_driver wh_cuda_driver = {"gpu", start, open_device, allocate, free_block, upload, download,
                                  copy,  wait,  compile,     load,     launch,     gemm};
