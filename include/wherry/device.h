/* Devices: where tensors live and operations run.
 *
 * An operation runs where its operands are, and fails if their devices differ. Numbers, and 0-D CPU
 * tensors that need no gradient, mix with any device. Work on an accelerator is queued, and reading
 * a result waits for it. The drivers are loaded on first use, so none need be installed. */
#ifndef WHERRY_DEVICE_H
#define WHERRY_DEVICE_H

#include "tensor.h"

typedef enum wh_device_kind { WH_CPU = 0, WH_CUDA = 1, WH_OPENCL = 2 } wh_device_kind;

typedef struct wh_place {
    wh_device_kind kind;
    int index; /* among the devices of its kind; 0 for the CPU */
} wh_place;

/* How many can be used; 0 without a driver. */
WH_API int wh_device_count(wh_device_kind kind);

/* The device's model name, or NULL if it cannot be used. */
WH_API const char *wh_device_name(wh_place place);

/* The place of new tensors, for the whole process. At first it is the CPU, or what WHERRY_DEVICE
 * names: cpu, gpu[:n] or xpu[:n]. */
WH_API wh_status wh_set_place(wh_place place);
WH_API wh_place wh_get_place(void);

/* A sparse tensor's place is that of its values. */
WH_API wh_place wh_place_of(const wh_tensor *x);

/* A differentiable copy. A program has no places, so inside one this is `x` itself. */
WH_API wh_tensor *wh_to_place(wh_tensor *x, wh_place place);

/* Moves `x` itself, with its gradient: a parameter, say. Its views are not moved. */
WH_API wh_status wh_move_to_place(wh_tensor *x, wh_place place);

/* Waits for the device's queued work. */
WH_API wh_status wh_synchronize(wh_place place);

/* How often data has been copied to or from a device for a step that runs on the host. */
WH_API int64_t wh_host_fallbacks(void);

#endif
