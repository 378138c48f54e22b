/* The CUDA driver. Work goes to the default stream of the device's primary context, so it is
 * ordered with the work of other libraries in the process. The context is current only in a
 * call. */
#include "accel/drivers/cuda.h"

#include "accel/devices.h"
#include "accel/drivers/cuda_blas.h"
#include "accel/drivers/cuda_nvrtc.h"
#include "base/alloc.h"
#include "base/lock.h"

#include <dlfcn.h>
#include <stdio.h>

typedef struct {
    void *context;
    wh_nvrtc nvrtc;
    wh_cublas blas;
} state;

static struct {
    WH_CUDA_FUNCTIONS(WH_FUNCTION_FIELD)
} cuda;

static int driver_version;
static char obstacle[WH_CUDA_NOTE];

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
    if (code || cuda.cuDeviceGetCount(&count) || count < 1 ||
        cuda.cuDriverGetVersion(&driver_version))
        return 0;
    *why = obstacle;
    for (int i = count - 1; i >= 0; i--) {
        wh_nvrtc nvrtc;
        if (wh_nvrtc_find(&nvrtc, (wh_gpu){architecture_of(i), driver_version}, obstacle,
                          sizeof obstacle)) {
            *obstacle = '\0';
            return count;
        }
    }
    return 0;
}

const char *wh_cuda_obstacle(void)
{
    return wh_device_count(WH_CUDA) ? "" : obstacle;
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
    wh_gpu gpu = {architecture_of(a->device.place.index), driver_version};
    void *context = NULL;
    int code = cuda.cuDeviceGet(&device, a->device.place.index);
    code = code ? code : cuda.cuDeviceGetName(a->model, sizeof a->model - 1, device);
    code = code ? code : cuda.cuDeviceTotalMem_v2(&a->capacity, device);
    WH_TRY(checked(a, code, "describe itself"));
    wh_nvrtc nvrtc;
    char why[WH_CUDA_NOTE];
    if (!wh_nvrtc_find(&nvrtc, gpu, why, sizeof why))
        return wh_fail(WH_ERR_VALUE, "the device %s cannot be used: %s", a->name, why);
    WH_TRY(checked(a, cuda.cuDevicePrimaryCtxRetain(&context, device), "open"));
    state *s = a->own = wh_alloc(1, sizeof *s);
    if (!s)
        return WH_ERR_MEMORY;
    *s = (state){.context = context, .nvrtc = nvrtc, .blas.library.gpu = gpu};
    (void)snprintf(a->compiler, sizeof a->compiler, "NVRTC %d %s " WH_NVRTC_ARITHMETIC,
                   nvrtc.library.version, nvrtc.target);
    a->device.has_float64 = true;
    return WH_OK;
}

static void describe(const wh_library *library, const char *target, char text[WH_CUDA_NOTE])
{
    (void)snprintf(text, WH_CUDA_NOTE, "%d.%d%s%s (%.400s)", library->version / 1000,
                   library->version % 1000 / 10, *target ? " for " : "", target, library->path);
}

/* The device's own cuBLAS belongs to the thread that has the device, so the search is repeated. */
void wh_cuda_libraries(const wh_device *device, char nvrtc[WH_CUDA_NOTE], char cublas[WH_CUDA_NOTE])
{
    const state *s = wh_accelerator_of(device)->own;
    wh_cublas blas = {.library.gpu = s->nvrtc.library.gpu};
    describe(&s->nvrtc.library, s->nvrtc.target, nvrtc);
    if (wh_cublas_find(&blas, cublas, WH_CUDA_NOTE))
        describe(&blas.library, "", cublas);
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
    return wh_nvrtc_compile(&((state *)a->own)->nvrtc, source, binary);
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

static wh_status gemm(wh_accelerator *a, wh_dtype dtype, wh_dtype result, int64_t batch,
                      const wh_gemm_arguments *g, const wh_pointer *pointers)
{
    void *matrices[] = {pointer_of(pointers[0]), pointer_of(pointers[1]), pointer_of(pointers[2])};
    wh_cublas *blas = &((state *)a->own)->blas;
    /* cuBLAS takes memory of its own when it starts. */
    if (!blas->sought && a->idle_bytes > a->capacity / 4)
        wh_pool_release(&a->device);
    WH_TRY(enter(a));
    wh_status status = wh_cublas_gemm(blas, a->name, dtype, result, batch, g, matrices);
    if (status == WH_ERR_MEMORY) {
        wh_error_clear();
        wh_pool_release(&a->device);
        status = wh_cublas_gemm(blas, a->name, dtype, result, batch, g, matrices);
    }
    leave(a, 0, NULL);
    return status;
}

static int record(void **event)
{
    int code = cuda.cuEventCreate(event, WH_CU_EVENT_DISABLE_TIMING);
    if (code)
        return code;
    code = cuda.cuEventRecord(*event, NULL);
    if (code)
        cuda.cuEventDestroy_v2(*event);
    return code;
}

/* An event may be destroyed while a stream still waits for it. */
static wh_status hand_over(wh_accelerator *a, void *stream)
{
    void *event = NULL;
    WH_TRY(enter(a));
    int code = record(&event);
    if (code == 0) {
        code = cuda.cuStreamWaitEvent(stream, event, 0);
        cuda.cuEventDestroy_v2(event);
    }
    return leave(a, code, "make the consumer's stream wait");
}

static wh_status wait_for_all(wh_accelerator *a)
{
    WH_TRY(enter(a));
    return leave(a, cuda.cuCtxSynchronize(), "finish its work");
}

/* A context that cannot be made current has ended, and its work with it. */
static void *record_event(wh_accelerator *a)
{
    void *event = NULL;
    if (cuda.cuCtxPushCurrent_v2(((state *)a->own)->context))
        return NULL;
    int code = record(&event);
    if (code)
        cuda.cuStreamSynchronize(NULL);
    leave(a, 0, NULL);
    return code ? NULL : event;
}

static bool is_done(wh_accelerator *a, void *event)
{
    if (cuda.cuCtxPushCurrent_v2(((state *)a->own)->context))
        return true;
    bool done = cuda.cuEventQuery(event) != WH_CUDA_ERROR_NOT_READY;
    if (done)
        cuda.cuEventDestroy_v2(event);
    leave(a, 0, NULL);
    return done;
}

const wh_driver wh_cuda_driver = {.prefix = "gpu",
                                  .start = start,
                                  .open = open_device,
                                  .allocate = allocate,
                                  .free = free_block,
                                  .upload = upload,
                                  .download = download,
                                  .copy = copy,
                                  .wait = wait,
                                  .compile = compile,
                                  .load = load,
                                  .launch = launch,
                                  .gemm = gemm,
                                  .hand_over = hand_over,
                                  .wait_for_all = wait_for_all,
                                  .record_event = record_event,
                                  .is_done = is_done};
