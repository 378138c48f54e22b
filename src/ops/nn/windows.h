/* What dense convolution and pooling share. The attributes are those of tensor/windows.h. */
#ifndef WH_OPS_NN_WINDOWS_H
#define WH_OPS_NN_WINDOWS_H

#include "ops/ops.h"
#include "tensor/windows.h"

typedef struct {
    int64_t values[WH_MAX_WINDOW_ATTRS];
    int count;
} wh_window_attrs;

/* `x` must have passed wh_as_images. */
wh_window_attrs wh_attrs_of_window(const wh_tensor *x, const wh_window *window, int64_t mode,
                                   int64_t setting);

/* Checks `x`, and gives it as [batch, channels, spatial...] in its compute dtype; and the way back,
 * for a result. */
wh_tensor *wh_as_images(wh_tensor *x, bool channels_last);
wh_tensor *wh_from_images(wh_tensor *y, wh_dtype dtype, bool channels_last);

/* names[0], names[1] or names[2], for an `x` of one, two or three spatial axes. */
const char *wh_name_by_axes(const wh_tensor *x, const char *const *names);

/* For shape rules: checks the attributes, and that every operand is a float32 or float64 tensor of
 * their rank, with sizes small enough for the geometry's arithmetic. */
wh_status wh_check_windows(const wh_call *call);

/* A view of zeros in the shape of the result. A pool passes `x` as its `weight`. */
wh_tensor *wh_windows_like(wh_tensor *x, wh_tensor *weight, const wh_window_attrs *attrs);

/* For compositions: the offset that each tap reads in its image, [taps, windows], or the image's
 * size for none. With `boxed`, a window's taps start at its first element, not in the padding. */
wh_tensor *wh_tap_offsets(const wh_windows *w, bool boxed);

/* Those taps of each image, [batch, channels, taps, windows], with `fill` for none; and the
 * adjoint, which adds them into images of the shape of `like`. */
wh_tensor *wh_read_taps(wh_tensor *x, wh_tensor *offsets, double fill);
wh_tensor *wh_add_taps(wh_tensor *taps, wh_tensor *offsets, const wh_tensor *like);

#endif
