#include "accel/sharing.h"

#include "accel/driver.h"
#include "base/alloc.h"

bool wh_can_share(const wh_device *device)
{
    return wh_accelerator_of(device)->driver->hand_over != NULL;
}

wh_status wh_hand_over(const wh_device *device, void *stream)
{
    wh_accelerator *a = wh_accelerator_of(device);
    WH_TRY(wh_need_driver(a));
    return stream ? a->driver->hand_over(a, stream) : WH_OK;
}

wh_status wh_export_buffer(wh_storage *storage, const wh_device *device)
{
    wh_guard guard;
    wh_lock_device(&guard, device);
    wh_buffer *buffer =
        wh_storage_upload(storage, device) ? NULL : wh_storage_buffer(storage, device);
    if (buffer && !storage->shared) {
        buffer->kind = WH_BLOCK_EXPORTED;
        storage->shared = buffer;
        storage->external = true;
    }
    wh_end_guard(&guard);
    return buffer ? WH_OK : wh_failure();
}

wh_status wh_import_buffer(wh_storage *storage, const wh_device *device, void *address)
{
    wh_buffer *buffer = wh_alloc(1, sizeof *buffer);
    if (!buffer)
        return WH_ERR_MEMORY;
    *buffer = (wh_buffer){.device = device,
                          .handle = address,
                          .bytes = storage->bytes,
                          .refs = 1,
                          .kind = WH_BLOCK_IMPORTED};
    storage->buffers = storage->shared = buffer;
    return WH_OK;
}

void *wh_record_event(const wh_device *device)
{
    wh_accelerator *a = wh_accelerator_of(device);
    return wh_is_lost(a) ? NULL : a->driver->record_event(a);
}

bool wh_is_done(const wh_device *device, void *event)
{
    wh_accelerator *a = wh_accelerator_of(device);
    return !event || wh_is_lost(a) || a->driver->is_done(a, event);
}
