/* Helpers for the host code that launches accelerator kernels. That code runs in a scope, which
 * owns its scratch tensors. */
#ifndef WH_ACCEL_JOB_H
#define WH_ACCEL_JOB_H

#include "accel/driver.h"
#include "tensor/scope.h"

/* The kernels that every device has, and the fused ones that accelerators share with the CPU. */
#define WH_ACCELERATED(X)                                                                          \
    WH_KERNELS(X) X(dense_softmax) X(softmax) X(layer_norm) X(channel_norm) X(attend)
#define WH_DECLARE_ACCELERATED(name) wh_status wh_accel_##name(const wh_call *call);
WH_ACCELERATED(WH_DECLARE_ACCELERATED)

/* The kernel's buffers, in its order. It writes the first `written`; any may be NULL. */
typedef struct {
    int written;
    const wh_tensor *const *tensors;
    int count;
} wh_buffers;

#define WH_BUFFERS(written, ...)                                                                   \
    ((wh_buffers){written, (const wh_tensor *[]){__VA_ARGS__},                                     \
                  (int)(sizeof((const wh_tensor *[]){__VA_ARGS__}) / sizeof(wh_tensor *))})

/* Fills the device's table of kernels. */
void wh_install_kernels(wh_device *device);

/* Uploads what is missing, which gives up the lock unless the launch has called wh_storage_buffer.
 * So the pointers serve one call of the driver. */
wh_status wh_find_pointers(const wh_device *device, wh_buffers buffers, wh_pointer *pointers);

/* Queues a kernel on at least `threads` threads. */
wh_status wh_run(const wh_device *device, const wh_variant *variant, int64_t threads,
                 wh_buffers buffers, const void *arguments, size_t size);
#define WH_RUN(device, variant, threads, buffers, arguments)                                       \
    wh_run(device, variant, threads, buffers, &(arguments), sizeof(arguments))

/* The threads that keep a large device busy. */
enum { WH_FULL_DEVICE = 1 << 18 };

/* The threads for `count` items at WH_EACH a thread. */
static inline int64_t wh_streaming_threads(int64_t count)
{
    return wh_ceil_div(count, (int64_t)WH_EACH * WH_GROUP) * WH_GROUP;
}

wh_tensor *wh_scratch_on(const wh_device *device, wh_dtype dtype, int64_t count);

/* A 0-D view, `offset` elements into `x`. It holds no reference. */
static inline wh_tensor wh_view_at(const wh_tensor *x, int64_t offset)
{
    return (wh_tensor){.dtype = x->dtype, .storage = x->storage, .offset = x->offset + offset};
}

/* Waits for contiguous `x`, and reads it. Other threads use the device meanwhile, so every
 * wh_buffer, wh_pointer and pointer into `facts` must be looked up again. The call's tensors and
 * the scope's stay valid. */
wh_status wh_read_back(const wh_tensor *x, void *to);

wh_divisor wh_divisor_of(int64_t size);

/* Whether `x` is a single value in host memory, which can be passed as a kernel argument. */
static inline bool wh_is_immediate(const wh_tensor *x)
{
    return wh_storage_is_on_host(x->storage) && wh_is_uniform(x);
}

/* The first element of host-resident `x` in `dtype`, one of them a compute dtype. */
wh_status wh_bits_of(const wh_tensor *x, wh_dtype dtype, wh_bits *bits);
wh_bits wh_bits_of_real(double value, wh_dtype dtype);

/* The elements of `dtype` in 16 bytes, if `width` and the tensors' addresses allow; else 1. */
int wh_vector_length(wh_dtype dtype, int64_t width, wh_buffers buffers);

/* A team for rows of `columns` vectors that have about `terms` terms each. */
wh_team wh_team_for(int64_t columns, int64_t most_lanes, int64_t terms);

/* A formula that only chooses among its operands, on their bits. */
wh_status wh_map_bits(const wh_device *device, wh_formula formula, const wh_tensor *out, int count,
                      const wh_tensor *const *operands);

/* wh_accel_copy, which broadcasts; and a contiguous scratch copy. */
wh_status wh_copy_on(const wh_device *device, const wh_tensor *to, const wh_tensor *from);
wh_tensor *wh_contiguous_on(const wh_device *device, const wh_tensor *x);

/* Sums contiguous `x` over its first axis. */
wh_status wh_column_sums_on(const wh_device *device, wh_tensor *out, wh_tensor *x);

/* Sorts int32 or int64 keys below `limit`, stably, by radix. It replaces `*keys`, which it does not
 * write, and sets `*order` to each key's original position, in the same dtype. */
wh_status wh_sort_index(const wh_device *device, int64_t limit, wh_tensor **keys,
                        wh_tensor **order);

#endif
