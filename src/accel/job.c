#include "accel/job.h"

#include "accel/content.h"
#include "cpu/cpu.h"
#include "tensor/fused.h"

#define DEFINE_ENTRY(name)                                                                         \
    static wh_status enter_##name(const wh_call *call)                                             \
    {                                                                                              \
        return wh_run_and_name(wh_accel_##name, WH_KERNEL_##name, call);                           \
    }
WH_ACCELERATED(DEFINE_ENTRY)

void wh_install_kernels(wh_device *device)
{
#define INSTALL(name) device->kernels[WH_KERNEL_##name] = enter_##name;
    WH_ACCELERATED(INSTALL)
}

/* A single value of the host's is written by a kernel, since an upload would wait for the queue. */
static const wh_tensor *without_upload(const wh_device *device, const wh_tensor *x)
{
    if (!wh_storage_is_on_host(x->storage) || x->storage->buffers ||
        x->storage->bytes != wh_dtype_size(x->dtype))
        return x;
    wh_tensor *copy = wh_scratch_on(device, x->dtype, 1);
    return copy && wh_copy_on(device, copy, WH_AROUND(x->dtype, x->storage->data)) == WH_OK ? copy
                                                                                            : NULL;
}

/* An upload gives up the lock, so the buffers that were found before it are found again. */
static wh_status find_buffers(const wh_device *device, wh_buffers buffers, wh_buffer **found)
{
    for (int i = 0; i < buffers.count;) {
        const wh_tensor *x = buffers.tensors[i];
        found[i] = x ? wh_storage_find(x->storage, device) : NULL;
        if (x && !found[i])
            WH_TRY(wh_storage_upload(x->storage, device));
        i = x && !found[i] ? 0 : i + 1;
    }
    return WH_OK;
}

wh_status wh_find_pointers(const wh_device *device, wh_buffers buffers, wh_pointer *pointers)
{
    wh_buffer *found[WH_MAX_POINTERS];
    WH_TRY(wh_need_driver(wh_accelerator_of(device)));
    const wh_tensor *tensors[WH_MAX_POINTERS];
    for (int i = 0; i < buffers.count; i++) {
        tensors[i] = buffers.tensors[i];
        if (tensors[i] && i >= buffers.written &&
            !(tensors[i] = without_upload(device, tensors[i])))
            return wh_failure();
    }
    buffers.tensors = tensors;
    WH_TRY(find_buffers(device, buffers, found));
    for (int i = 0; i < buffers.count; i++) {
        const wh_tensor *x = buffers.tensors[i];
        if (x && i < buffers.written && x->storage->external && x->storage->shared != found[i])
            return wh_fail(WH_ERR_VALUE,
                           "%s cannot write to memory that is shared elsewhere through DLPack; "
                           "bring the operands together with to()",
                           device->name);
        if (x && i < buffers.written) {
            wh_storage_keep_only(x->storage, found[i]);
            found[i]->unwritten = false;
        }
        pointers[i] = (wh_pointer){found[i], x ? x->offset * (int64_t)wh_dtype_size(x->dtype) : 0};
    }
    return WH_OK;
}

wh_status wh_run(const wh_device *device, const wh_variant *variant, int64_t threads,
                 wh_buffers buffers, const void *arguments, size_t size)
{
    wh_accelerator *a = wh_accelerator_of(device);
    int64_t groups = wh_ceil_div(threads, WH_GROUP);
    if (groups == 0)
        return WH_OK;
    if (groups > INT32_MAX)
        return wh_fail(WH_ERR_UNSUPPORTED, "%s cannot run %" PRId64 " threads at once", a->name,
                       threads);
    wh_pointer pointers[WH_MAX_POINTERS];
    WH_TRY(wh_find_pointers(device, buffers, pointers));
    void *kernel = wh_kernel_of(a, variant);
    return kernel ? a->driver->launch(a, kernel, groups, buffers.count, pointers, arguments, size)
                  : wh_failure();
}

wh_tensor *wh_scratch_on(const wh_device *device, wh_dtype dtype, int64_t count)
{
    return wh_adopt(wh_tensor_new_on(device, dtype, 1, &count));
}

wh_status wh_read_back(const wh_tensor *x, void *to)
{
    size_t size = wh_dtype_size(x->dtype);
    return wh_storage_read(x->storage, (size_t)x->offset * size, to, (size_t)wh_elements(x) * size);
}

wh_divisor wh_divisor_of(int64_t size)
{
    size = wh_max64(size, 1);
    int shift = wh_bits_below(size);
    __extension__ unsigned __int128 power = (unsigned __int128)1 << (63 + shift);
    return (wh_divisor){size, (uint64_t)((power - 1) / (uint64_t)size) + 1, shift};
}

wh_status wh_bits_of(const wh_tensor *x, wh_dtype dtype, wh_bits *bits)
{
    *bits = (wh_bits){0, 0};
    if (x->dtype == dtype) {
        memcpy(bits, wh_data(x), wh_dtype_size(dtype));
        return WH_OK;
    }
    const wh_device *cpu = wh_cpu_device();
    wh_tensor first = wh_view_at(x, 0);
    wh_tensor *from = &first;
    wh_tensor *to = WH_AROUND(dtype, bits);
    wh_call cast = {.in = &from,
                    .in_count = 1,
                    .out = &to,
                    .variant = WH_F_cast,
                    .compute = wh_compute_dtype(x->dtype)};
    return cpu ? cpu->kernels[WH_KERNEL_map](&cast) : wh_failure();
}

wh_bits wh_bits_of_real(double value, wh_dtype dtype)
{
    wh_bits bits = {wh_float_bits((float)value), 0};
    if (dtype == WH_FLOAT64)
        memcpy(&bits, &value, sizeof value);
    return bits;
}

int wh_vector_length(wh_dtype dtype, int64_t width, wh_buffers buffers)
{
    int length = 16 / (int)wh_dtype_size(dtype);
    for (int i = 0; i < buffers.count; i++)
        width |= buffers.tensors[i] ? buffers.tensors[i]->offset : 0;
    return width % length ? 1 : length;
}

wh_team wh_team_for(int64_t columns, int64_t most_lanes, int64_t terms)
{
    int lanes = wh_bits_below(wh_min64(columns, most_lanes));
    int ways = wh_bits_below(wh_min64(terms / WH_EACH, WH_TEAM >> lanes));
    return (wh_team){columns, lanes, ways};
}

wh_status wh_copy_on(const wh_device *device, const wh_tensor *to, const wh_tensor *from)
{
    return wh_accel_copy(&(wh_call){
        .in = (wh_tensor **)&from, .in_count = 1, .out = (wh_tensor **)&to, .place = device});
}

wh_tensor *wh_contiguous_on(const wh_device *device, const wh_tensor *x)
{
    wh_tensor *contiguous = wh_adopt(wh_tensor_new_on(device, x->dtype, x->rank, x->shape));
    return contiguous && wh_copy_on(device, contiguous, x) == WH_OK ? contiguous : NULL;
}
