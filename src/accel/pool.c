/* A caching allocator: freed device memory is kept, since calling the driver synchronises the
 * device. The queue is in order, so a block can be reused at once. There are eight size classes to
 * each doubling. */
#include "accel/devices.h"
#include "accel/driver.h"
#include "base/alloc.h"

enum { SMALLEST = 512, NEAR_CLASSES = 3, SLACK = 256 << 20 };

static int class_of(size_t bytes, size_t *rounded)
{
    bytes = bytes < SMALLEST ? SMALLEST : bytes;
    int shift = wh_bits_below((int64_t)bytes) - 4;
    size_t steps = ((bytes - 1) >> shift) + 1;
    *rounded = steps << shift;
    return 8 * shift + (int)steps - 9;
}

void wh_pool_release(const wh_device *device)
{
    wh_accelerator *a = wh_accelerator_of(device);
    wh_lock_devices();
    for (int size = 0; size < WH_SIZE_CLASSES && wh_need_driver(a) == WH_OK; size++)
        for (wh_buffer *buffer = a->idle[size]; buffer; buffer = a->idle[size]) {
            a->idle[size] = buffer->next;
            a->idle_bytes -= buffer->bytes;
            a->driver->free(a, buffer->handle);
            wh_free(buffer);
        }
    wh_unlock_devices();
}

/* Idle blocks are returned to the driver if they exceed twice the peak use, or memory is short. */
static wh_buffer *new_buffer(wh_accelerator *a, size_t bytes)
{
    if (bytes > a->capacity - a->live_bytes)
        return wh_fail_null(WH_ERR_MEMORY, "%s has no room for %zu bytes", a->name, bytes);
    if (a->idle_bytes > 2 * a->peak_bytes + SLACK ||
        a->idle_bytes > a->capacity - a->live_bytes - bytes)
        wh_pool_release(&a->device);
    wh_buffer *buffer = wh_alloc_zero(1, sizeof *buffer);
    if (!buffer)
        return NULL;
    wh_status status = a->driver->allocate(a, bytes, &buffer->handle);
    if (status == WH_ERR_MEMORY && a->idle_bytes) {
        wh_error_clear();
        wh_pool_release(&a->device);
        status = a->driver->allocate(a, bytes, &buffer->handle);
    }
    if (status != WH_OK) {
        wh_free(buffer);
        return NULL;
    }
    buffer->device = &a->device;
    buffer->bytes = bytes;
    return buffer;
}

static wh_buffer *allocate(wh_accelerator *a, size_t bytes)
{
    int first = class_of(bytes, &bytes);
    for (int size = first; size < first + NEAR_CLASSES; size++) {
        wh_buffer *buffer = a->idle[size];
        if (buffer) {
            a->idle[size] = buffer->next;
            a->idle_bytes -= buffer->bytes;
            buffer->next = NULL;
            return buffer;
        }
    }
    return new_buffer(a, bytes);
}

wh_buffer *wh_pool_alloc(const wh_device *device, size_t bytes)
{
    wh_accelerator *a = wh_accelerator_of(device);
    wh_lock_devices();
    wh_buffer *buffer =
        wh_need_driver(a) ? NULL : allocate(a, bytes > a->capacity ? a->capacity + 1 : bytes);
    a->live_bytes += buffer ? buffer->bytes : 0;
    a->peak_bytes = a->live_bytes > a->peak_bytes ? a->live_bytes : a->peak_bytes;
    wh_unlock_devices();
    return buffer;
}

void wh_pool_free(wh_buffer *buffer)
{
    wh_accelerator *a = wh_accelerator_of(buffer->device);
    wh_buffer **list = &a->idle[class_of(buffer->bytes, &buffer->bytes)];
    buffer->next = *list;
    *list = buffer;
    a->live_bytes -= buffer->bytes;
    a->idle_bytes += buffer->bytes;
}

void wh_pool_stats(const wh_device *device, int64_t figures[3])
{
    const wh_accelerator *a = wh_accelerator_of(device);
    wh_lock_devices();
    figures[0] = (int64_t)a->live_bytes;
    figures[1] = (int64_t)a->idle_bytes;
    figures[2] = (int64_t)a->peak_bytes;
    wh_unlock_devices();
}
