/* An accelerator, and what its driver must do. Work goes to one queue, in order. `allocate`,
 * `copy`, `compile`, `load`, `launch` and `gemm` are called under the device's lock, and the others
 * by any number of threads at once. Different devices are used at once. */
#ifndef WH_ACCEL_DRIVER_H
#define WH_ACCEL_DRIVER_H

#include "accel/kernels/arguments.h"
#include "accel/sources.h"
#include "pattern/pattern.h"
#include "tensor/device.h"
#include "tensor/device_lock.h"

enum { WH_SIZE_CLASSES = 8 * 64, WH_KERNEL_BUCKETS = 512, WH_MAX_POINTERS = 14 };

typedef struct {
    const wh_buffer *buffer; /* may be NULL */
    int64_t offset;          /* in bytes */
} wh_pointer;

typedef struct {
    char *data; /* from base/alloc.h */
    size_t size;
} wh_binary;

typedef struct wh_accelerator {
    wh_device device;
    const struct wh_driver *driver;
    char name[16], model[128];
    char compiler[384]; /* everything but the source that a binary depends on */
    size_t capacity;
    void *own; /* the driver's private state */

    wh_device_lock lock;
    atomic_int queued; /* launches since the last wait, if the queue has no bound of its own */

    wh_buffer *idle[WH_SIZE_CLASSES];
    wh_buffer *retired; /* idle too, but another library may still have work queued on them */
    size_t live_bytes, idle_bytes, retired_bytes, peak_bytes;

    struct wh_loaded *loaded[WH_KERNEL_BUCKETS];
    wh_pattern_key pattern_forms[3]; /* see pattern_plan.c */
} wh_accelerator;

typedef struct wh_driver {
    const char *prefix; /* of its device names, such as "gpu" */

    /* Loads the driver, once. With no device it leaves the reason in `why`. */
    int (*start)(const char **why);

    /* Sets the model, compiler, capacity and has_float64. */
    wh_status (*open)(wh_accelerator *a);

    wh_status (*allocate)(wh_accelerator *a, size_t bytes, void **handle);
    void (*free)(wh_accelerator *a, void *handle);

    /* Synchronous: the host's memory may be changed, or has been filled, when these return. */
    wh_status (*upload)(wh_accelerator *a, wh_pointer to, const void *from, size_t bytes);
    wh_status (*download)(wh_accelerator *a, void *to, wh_pointer from, size_t bytes);
    wh_status (*copy)(wh_accelerator *a, wh_pointer to, wh_pointer from, size_t bytes);
    wh_status (*wait)(wh_accelerator *a);

    wh_status (*compile)(wh_accelerator *a, const char *source, wh_binary *binary);
    wh_status (*load)(wh_accelerator *a, const wh_binary *binary, const char *name, void **kernel);
    wh_status (*launch)(wh_accelerator *a, void *kernel, int64_t groups, int count,
                        const wh_pointer *pointers, const void *arguments, size_t size);

    /* A vendor library's product of matrices with one stride of 1; may be NULL. It returns
     * WH_ERR_UNSUPPORTED, with no message, if it cannot do it. `pointers` are C, A and B.
     * C has the dtype `result`: that of A and B, or float32 if they have 16 bits. */
    wh_status (*gemm)(wh_accelerator *a, wh_dtype dtype, wh_dtype result, int64_t batch,
                      const wh_gemm_arguments *g, const wh_pointer *pointers);

    /* The rest is for a driver whose memory other libraries share. */

    /* Makes their `stream` wait for all that is queued. */
    wh_status (*hand_over)(wh_accelerator *a, void *stream);

    /* Waits for their streams too. */
    wh_status (*wait_for_all)(wh_accelerator *a);

    /* An event at the end of the queue; if none can be had, it waits and returns NULL. An event
     * that is found done is destroyed. Neither sets an error. */
    void *(*record_event)(wh_accelerator *a);
    bool (*is_done)(wh_accelerator *a, void *event);
} wh_driver;

extern const wh_driver wh_cuda_driver, wh_opencl_driver;

static inline wh_accelerator *wh_accelerator_of(const wh_device *device)
{
    return (wh_accelerator *)device;
}

/* A device is lost in a process that was forked after its driver had started. The second function
 * fails if so. */
bool wh_is_lost(const wh_accelerator *a);
wh_status wh_need_driver(const wh_accelerator *a);

/* wh_device's `allocate` and `deallocate`. */
wh_buffer *wh_pool_alloc(const wh_device *device, size_t bytes);
void wh_pool_free(wh_buffer *buffer);

/* Fills a table of functions from `library`. `names` has their names, each ended by a space. */
bool wh_bind_functions(void *library, const char *names, void *table);
#define WH_FUNCTION_FIELD(result, name, parameters) result(*name) parameters;
#define WH_FUNCTION_NAME(result, name, parameters) #name " "

/* The kernel of `variant`, compiled or read from the disk if it is not loaded yet. */
void *wh_kernel_of(wh_accelerator *a, const wh_variant *variant);

#endif
