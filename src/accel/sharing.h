/* An accelerator's part in sharing its memory with another library. */
#ifndef WH_ACCEL_SHARING_H
#define WH_ACCEL_SHARING_H

#include "tensor/device.h"

/* The other functions here are only for a device of which this is true. */
bool wh_can_share(const wh_device *device);

/* Makes the other library's `stream`, unless NULL, wait for all that is queued. The host does not.
 */
wh_status wh_hand_over(const wh_device *device, void *stream);

/* Makes its copy on `device` the `shared` one. It must not be shared anywhere else. */
wh_status wh_export_buffer(wh_storage *storage, const wh_device *device);

/* Gives a new storage the other library's memory as its `shared` copy. */
wh_status wh_import_buffer(wh_storage *storage, const wh_device *device, void *address);

/* An event that follows all that is queued; NULL if that has finished. Ask wh_is_done until it is
 * true, which frees the event. These take no lock and set no error. */
void *wh_record_event(const wh_device *device);
bool wh_is_done(const wh_device *device, void *event);

#endif
