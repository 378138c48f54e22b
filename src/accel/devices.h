/* Finding and opening accelerators. */
#ifndef WH_ACCEL_DEVICES_H
#define WH_ACCEL_DEVICES_H

#include "tensor/device.h"

/* NULL with an error if it cannot be used. It stays open for the life of the process. */
const wh_device *wh_open_accelerator(wh_place place);

bool wh_accelerator_in_use(void);
const char *wh_model_of(const wh_device *device);
wh_status wh_wait_for(const wh_device *device);

/* The bytes of a device's pool: in use, idle, and the most that have been in use. */
void wh_pool_stats(const wh_device *device, int64_t figures[3]);

/* Returns the idle blocks to the driver. */
void wh_pool_release(const wh_device *device);

#endif
