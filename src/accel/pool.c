/* A caching allocator: freed device memory is kept, since calling the driver synchronises the
 * device. The queue is in order, so a block can be reused at once. There are eight size classes to
 * each doubling.
 *
 * A block that was exported may have work pending on any stream, even after its consumer has called
 * the deleter. So it is retired, and reused only after a wait for the whole device. One wait serves
 * many blocks. */
#include "accel/devices.h"
#include "accel/driver.h"
#include "base/alloc.h"

enum { SMALLEST = 512, NEAR_CLASSES = 3, SLACK = 256 << 20, RETIRED_SHARE = 32 };

static int class_of(size_t bytes, size_t *rounded)
{
    bytes = bytes < SMALLEST ? SMALLEST : bytes;
    int shift = wh_bits_below((int64_t)bytes) - 4;
    size_t steps = ((bytes - 1) >> shift) + 1;
    *rounded = steps << shift;
    return 8 * shift + (int)steps - 9;
}

static void push(wh_buffer **list, wh_buffer *buffer)
{
    buffer->next = *list;
    *list = buffer;
}

static wh_buffer **idle_list(wh_accelerator *a, wh_buffer *buffer)
{
    return &a->idle[class_of(buffer->bytes, &buffer->bytes)];
}

/* Only the outermost guard gives up the lock: a launch may be holding pointers. */
static void begin_wait(wh_guard *wait, const wh_guard *held)
{
    if (held->outer)
        wh_lock_device(wait, held->device);
    else
        wh_begin_wait(wait);
}

static void reclaim(wh_accelerator *a, const wh_guard *held)
{
    wh_buffer *retired = a->retired;
    if (!retired)
        return;
    a->retired = NULL;
    a->retired_bytes = 0;
    wh_guard wait;
    begin_wait(&wait, held);
    bool finished = a->driver->wait_for_all(a) == WH_OK;
    wh_end_guard(&wait);
    for (wh_buffer *next = NULL; retired; retired = next) {
        next = retired->next;
        a->retired_bytes += finished ? 0 : retired->bytes;
        push(finished ? idle_list(a, retired) : &a->retired, retired);
    }
}

static void release(wh_accelerator *a, const wh_guard *held)
{
    reclaim(a, held);
    wh_buffer *blocks = NULL;
    for (int size = 0; size < WH_SIZE_CLASSES; size++)
        for (wh_buffer *buffer = a->idle[size]; buffer; buffer = a->idle[size]) {
            a->idle[size] = buffer->next;
            a->idle_bytes -= buffer->bytes;
            push(&blocks, buffer);
        }
    wh_guard wait;
    begin_wait(&wait, held);
    for (wh_buffer *next = NULL; blocks; blocks = next) {
        next = blocks->next;
        a->driver->free(a, blocks->handle);
        wh_free(blocks);
    }
    wh_end_guard(&wait);
}

void wh_pool_release(const wh_device *device)
{
    wh_guard guard;
    wh_lock_device(&guard, device);
    if (wh_need_driver(wh_accelerator_of(device)) == WH_OK)
        release(wh_accelerator_of(device), &guard);
    wh_end_guard(&guard);
}

/* Idle blocks are returned to the driver if they exceed twice the peak use, or memory is short. */
static wh_buffer *new_buffer(wh_accelerator *a, size_t bytes, const wh_guard *held)
{
    if (bytes > a->capacity - a->live_bytes)
        return wh_fail_null(WH_ERR_MEMORY, "%s has no room for %zu bytes", a->name, bytes);
    if (a->idle_bytes > 2 * a->peak_bytes + SLACK ||
        a->idle_bytes > a->capacity - a->live_bytes - bytes)
        release(a, held);
    wh_buffer *buffer = wh_alloc_zero(1, sizeof *buffer);
    if (!buffer)
        return NULL;
    wh_status status = a->driver->allocate(a, bytes, &buffer->handle);
    if (status == WH_ERR_MEMORY && a->idle_bytes) {
        wh_error_clear();
        release(a, held);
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

static wh_buffer *allocate(wh_accelerator *a, size_t bytes, const wh_guard *held)
{
    if (a->retired_bytes > a->capacity / RETIRED_SHARE && !held->outer)
        reclaim(a, held);
    int first = class_of(bytes, &bytes);
    for (int size = first; size < first + NEAR_CLASSES; size++) {
        wh_buffer *buffer = a->idle[size];
        if (buffer) {
            a->idle[size] = buffer->next;
            a->idle_bytes -= buffer->bytes;
            return buffer;
        }
    }
    return new_buffer(a, bytes, held);
}

wh_buffer *wh_pool_alloc(const wh_device *device, size_t bytes)
{
    wh_accelerator *a = wh_accelerator_of(device);
    wh_guard guard;
    wh_lock_device(&guard, device);
    bytes = bytes > a->capacity ? a->capacity + 1 : bytes;
    wh_buffer *buffer = wh_need_driver(a) ? NULL : allocate(a, bytes, &guard);
    if (buffer) {
        *buffer = (wh_buffer){.device = device,
                              .handle = buffer->handle,
                              .bytes = buffer->bytes,
                              .refs = 1,
                              .unwritten = true};
        a->live_bytes += buffer->bytes;
        a->peak_bytes = a->live_bytes > a->peak_bytes ? a->live_bytes : a->peak_bytes;
    }
    wh_end_guard(&guard);
    return buffer;
}

void wh_pool_free(wh_buffer *buffer)
{
    wh_accelerator *a = wh_accelerator_of(buffer->device);
    if (buffer->kind == WH_BLOCK_IMPORTED) {
        wh_free(buffer);
        return;
    }
    bool exported = buffer->kind == WH_BLOCK_EXPORTED;
    push(exported ? &a->retired : idle_list(a, buffer), buffer);
    a->retired_bytes += exported ? buffer->bytes : 0;
    a->live_bytes -= buffer->bytes;
    a->idle_bytes += buffer->bytes;
}

void wh_pool_stats(const wh_device *device, int64_t figures[3])
{
    const wh_accelerator *a = wh_accelerator_of(device);
    wh_guard guard;
    wh_lock_device(&guard, device);
    figures[0] = (int64_t)a->live_bytes;
    figures[1] = (int64_t)a->idle_bytes;
    figures[2] = (int64_t)a->peak_bytes;
    wh_end_guard(&guard);
}
