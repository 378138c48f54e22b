/* An OpenCL loader whose devices lack double precision, and whose waits a test can hold. The
 * functions that are not here are found in the real loader, on which this library depends. */
#include "accel/drivers/opencl_api.h"
#include "hold.h"

#include <dlfcn.h>
#include <string.h>

#define PROTOTYPE(result, name, parameters) result name parameters;
WH_OPENCL_FUNCTIONS(PROTOTYPE)
#define REAL(name) ((__typeof__(&name))dlsym(dlopen("libloader.so", RTLD_NOW), #name))

int clGetDeviceInfo(void *device, unsigned what, size_t size, void *value, size_t *used)
{
    int code = REAL(clGetDeviceInfo)(device, what, size, value, used);
    if (code == 0 && what == WH_CL_DEVICE_DOUBLE_FP_CONFIG && value)
        memset(value, 0, sizeof(uint64_t));
    return code;
}

void *clCreateProgramWithSource(void *context, unsigned count, const char **texts,
                                const size_t *lengths, int *code)
{
    enum { INVALID_VALUE = -30 };
    if (count != 1) {
        *code = INVALID_VALUE;
        return NULL;
    }
    const char *both[] = {"#define double the_device_has_no_double\n", texts[0]};
    const size_t sizes[] = {0, lengths ? lengths[0] : 0};
    return REAL(clCreateProgramWithSource)(context, 2, both, sizes, code);
}

int clFinish(void *queue)
{
    stay_if_held(__func__, false);
    return REAL(clFinish)(queue);
}

int clEnqueueReadBuffer(void *queue, void *buffer, unsigned blocking, size_t offset, size_t bytes,
                        void *to, unsigned count, void *const *events, void **event)
{
    stay_if_held(__func__, false);
    return REAL(clEnqueueReadBuffer)(queue, buffer, blocking, offset, bytes, to, count, events,
                                     event);
}

int clEnqueueWriteBuffer(void *queue, void *buffer, unsigned blocking, size_t offset, size_t bytes,
                         const void *from, unsigned count, void *const *events, void **event)
{
    stay_if_held(__func__, false);
    return REAL(clEnqueueWriteBuffer)(queue, buffer, blocking, offset, bytes, from, count, events,
                                      event);
}
