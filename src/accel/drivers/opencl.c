/* The OpenCL driver. Devices are numbered through the platforms, in the loader's order. */
#include "accel/driver.h"
#include "accel/drivers/opencl_api.h"
#include "base/alloc.h"
#include "base/lock.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_FOUND = 64 };

typedef struct {
    void *id, *context, *queue;
    const char *options;
} state;

static struct {
    WH_OPENCL_FUNCTIONS(WH_FUNCTION_FIELD)
} cl;

static state found[MAX_FOUND];
static pid_t owner;

/* A driver that computes on the CPU must be idle before the exiting process unloads it. */
static void finish_all(void)
{
    for (int i = 0; getpid() == owner && i < MAX_FOUND; i++)
        if (found[i].queue)
            cl.clFinish(found[i].queue);
}

static int start(const char **why)
{
    void *platforms[MAX_FOUND];
    unsigned platform_count = 0;
    int count = 0;
    *why = "no OpenCL loader, libOpenCL.so.1, is installed";
    if (!wh_bind_functions(wh_open_library("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL),
                           WH_OPENCL_FUNCTIONS(WH_FUNCTION_NAME), &cl))
        return 0;
    *why = "the OpenCL loader finds no device; install its maker's driver, or PoCL for the CPU";
    if (cl.clGetPlatformIDs(MAX_FOUND, platforms, &platform_count))
        return 0;
    for (unsigned p = 0; p < platform_count && p < MAX_FOUND; p++) {
        void *ids[MAX_FOUND];
        unsigned listed = 0;
        if (cl.clGetDeviceIDs(platforms[p],
                              WH_CL_DEVICE_TYPE_CPU | WH_CL_DEVICE_TYPE_GPU |
                                  WH_CL_DEVICE_TYPE_ACCELERATOR,
                              MAX_FOUND, ids, &listed) == 0)
            for (unsigned i = 0; i < listed && count < MAX_FOUND; i++)
                found[count++].id = ids[i];
    }
    owner = getpid();
    (void)atexit(finish_all);
    return count;
}

static wh_status checked(const wh_accelerator *a, int code, const char *action)
{
    bool memory = code == WH_CL_MEM_OBJECT_ALLOCATION_FAILURE || code == WH_CL_OUT_OF_RESOURCES ||
                  code == WH_CL_OUT_OF_HOST_MEMORY || code == WH_CL_INVALID_BUFFER_SIZE;
    return code ? wh_fail(memory ? WH_ERR_MEMORY : WH_ERR_STATE,
                          "%s failed to %s%s (OpenCL error %d)", a->name, action,
                          memory ? " for lack of memory" : "", code)
                : WH_OK;
}

static uint64_t number_of(const state *s, unsigned what)
{
    uint64_t number = 0;
    cl.clGetDeviceInfo(s->id, what, sizeof number, &number, NULL);
    return number;
}

static void append_text(const state *s, unsigned what, char *text, size_t size)
{
    char whole[1024] = "";
    cl.clGetDeviceInfo(s->id, what, sizeof whole - 1, whole, NULL);
    strncat(text, whole, size - 1 - strlen(text));
}

static wh_status open_device(wh_accelerator *a)
{
    state *s = a->own = &found[a->device.place.index];
    append_text(s, WH_CL_DEVICE_NAME, a->model, sizeof a->model);
    append_text(s, WH_CL_DRIVER_VERSION, a->compiler, sizeof a->compiler);
    append_text(s, WH_CL_DEVICE_NAME, a->compiler, sizeof a->compiler);
    append_text(s, WH_CL_DEVICE_VERSION, a->compiler, sizeof a->compiler);
    if (number_of(s, WH_CL_DEVICE_MAX_WORK_GROUP_SIZE) < WH_GROUP)
        return wh_fail(WH_ERR_VALUE, "%s, %s, cannot run work-groups of %d", a->name, a->model,
                       WH_GROUP);
    a->capacity = number_of(s, WH_CL_DEVICE_GLOBAL_MEM_SIZE);
    a->device.has_float64 = number_of(s, WH_CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
    s->options =
        number_of(s, WH_CL_DEVICE_SINGLE_FP_CONFIG) & WH_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
            ? "-w -cl-std=CL1.2 -cl-fp32-correctly-rounded-divide-sqrt"
            : "-w -cl-std=CL1.2";
    strncat(a->compiler, s->options, sizeof a->compiler - 1 - strlen(a->compiler));
    int code = 0;
    if (!s->context)
        s->context = cl.clCreateContext(NULL, 1, &s->id, NULL, NULL, &code);
    if (s->context)
        s->queue = cl.clCreateCommandQueue(s->context, s->id, 0, &code);
    return checked(a, code, "open");
}

static void *queue_of(const wh_accelerator *a)
{
    return ((const state *)a->own)->queue;
}

static wh_status allocate(wh_accelerator *a, size_t bytes, void **handle)
{
    int code = 0;
    *handle =
        cl.clCreateBuffer(((state *)a->own)->context, WH_CL_MEM_READ_WRITE, bytes, NULL, &code);
    return checked(a, code, "allocate");
}

static void free_block(wh_accelerator *a, void *handle)
{
    (void)a;
    cl.clReleaseMemObject(handle);
}

static wh_status upload(wh_accelerator *a, wh_pointer to, const void *from, size_t bytes)
{
    return checked(a,
                   cl.clEnqueueWriteBuffer(queue_of(a), to.buffer->handle, true, (size_t)to.offset,
                                           bytes, from, 0, NULL, NULL),
                   "take data");
}

static wh_status download(wh_accelerator *a, void *to, wh_pointer from, size_t bytes)
{
    return checked(a,
                   cl.clEnqueueReadBuffer(queue_of(a), from.buffer->handle, true,
                                          (size_t)from.offset, bytes, to, 0, NULL, NULL),
                   "give data");
}

static wh_status copy(wh_accelerator *a, wh_pointer to, wh_pointer from, size_t bytes)
{
    return checked(a,
                   cl.clEnqueueCopyBuffer(queue_of(a), from.buffer->handle, to.buffer->handle,
                                          (size_t)from.offset, (size_t)to.offset, bytes, 0, NULL,
                                          NULL),
                   "copy");
}

static wh_status wait(wh_accelerator *a)
{
    return checked(a, cl.clFinish(queue_of(a)), "finish its work");
}

static wh_status build(const wh_accelerator *a, void *program)
{
    const state *s = a->own;
    int code = cl.clBuildProgram(program, 1, &s->id, s->options, NULL, NULL);
    if (code == 0)
        return WH_OK;
    size_t size = 0;
    cl.clGetProgramBuildInfo(program, s->id, WH_CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = wh_alloc_zero((int64_t)size + 1, 1);
    if (log)
        cl.clGetProgramBuildInfo(program, s->id, WH_CL_PROGRAM_BUILD_LOG, size, log, NULL);
    wh_set_error(WH_ERR_STATE, "%s cannot compile a kernel (OpenCL error %d): %.600s", a->name,
                 code, log ? log : "");
    wh_free(log);
    return WH_ERR_STATE;
}

static wh_status take_binary(const wh_accelerator *a, void *program, wh_binary *binary)
{
    WH_TRY(build(a, program));
    WH_TRY(checked(a,
                   cl.clGetProgramInfo(program, WH_CL_PROGRAM_BINARY_SIZES, sizeof binary->size,
                                       &binary->size, NULL),
                   "measure a kernel"));
    binary->data = wh_alloc((int64_t)binary->size, 1);
    return binary->data ? checked(a,
                                  cl.clGetProgramInfo(program, WH_CL_PROGRAM_BINARIES,
                                                      sizeof binary->data, &binary->data, NULL),
                                  "hand over a kernel")
                        : WH_ERR_MEMORY;
}

static wh_status compile(wh_accelerator *a, const char *source, wh_binary *binary)
{
    int code = 0;
    void *program =
        cl.clCreateProgramWithSource(((state *)a->own)->context, 1, &source, NULL, &code);
    WH_TRY(checked(a, code, "take a kernel's text"));
    wh_status status = take_binary(a, program, binary);
    cl.clReleaseProgram(program);
    return status;
}

static wh_status load(wh_accelerator *a, const wh_binary *binary, const char *name, void **kernel)
{
    const state *s = a->own;
    const unsigned char *data = (const unsigned char *)binary->data;
    int code = 0;
    void *program =
        cl.clCreateProgramWithBinary(s->context, 1, &s->id, &binary->size, &data, NULL, &code);
    WH_TRY(checked(a, code, "load a kernel"));
    wh_status status = build(a, program);
    if (status == WH_OK)
        *kernel = cl.clCreateKernel(program, name, &code);
    cl.clReleaseProgram(program);
    return status ? status : checked(a, code, "find a kernel");
}

/* A kernel holds its arguments until it is queued, so this needs the lock. */
static wh_status launch(wh_accelerator *a, void *kernel, int64_t groups, int count,
                        const wh_pointer *pointers, const void *arguments, size_t size)
{
    int code = 0;
    unsigned next = 0;
    for (const wh_pointer *p = pointers; p != pointers + count && !code; p++) {
        code = cl.clSetKernelArg(kernel, next++, sizeof(void *),
                                 p->buffer ? &p->buffer->handle : NULL);
        code = code ? code : cl.clSetKernelArg(kernel, next++, sizeof p->offset, &p->offset);
    }
    code = code ? code : cl.clSetKernelArg(kernel, next, size, arguments);
    size_t sizes[] = {(size_t)groups * WH_GROUP, WH_GROUP};
    code = code ? code
                : cl.clEnqueueNDRangeKernel(queue_of(a), kernel, 1, NULL, &sizes[0], &sizes[1], 0,
                                            NULL, NULL);
    a->queued++;
    return checked(a, code, "start a kernel");
}

const wh_driver wh_opencl_driver = {.prefix = "xpu",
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
                                    .launch = launch};
