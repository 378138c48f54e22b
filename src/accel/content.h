/* Names for what buffers hold, so that what the host has once read about an index it need not wait
 * for again, even if each training step computes that index anew.
 *
 * Kernels are deterministic. So an integer or bool result is named by a hash of its call and of its
 * operands' names, and any other content gets a name of its own. A write drops the name. */
#ifndef WH_ACCEL_CONTENT_H
#define WH_ACCEL_CONTENT_H

#include "accel/job.h"

typedef struct {
    int64_t least, most, disorder;
} wh_index_range;

/* A buffer's `facts`. */
typedef struct {
    wh_object object;
    wh_bits name;
    struct wh_index_plan *plans;
    bool is_bounded;       /* it holds checked offsets, which address only the axes they are for */
    wh_index_range bounds; /* of those; they need not be reached */
} wh_buffer_facts;

/* The facts of `x`, borrowed until the device's lock is next released. */
wh_buffer_facts *wh_facts_on(const wh_device *device, const wh_tensor *x);

/* Continues `name` with the elements that `x` shows. */
wh_status wh_name_tensor(const wh_device *device, const wh_tensor *x, wh_bits *name);

/* Runs `kernel`, and names its result. */
wh_status wh_run_and_name(wh_status (*run)(const wh_call *), wh_kernel kernel, const wh_call *call);

/* What was read about a content. The latest few hundred are kept. */
bool wh_recall_range(wh_bits name, wh_index_range *range);
void wh_remember_range(wh_bits name, wh_index_range range);

/* An int64 on the device that a kernel sets if its operands are bad. It is not read back for a call
 * that has passed before. */
typedef struct {
    wh_tensor *flag;
    wh_bits name;
    bool has_passed;
} wh_check;

wh_status wh_begin_check(wh_kernel kernel, const wh_call *call, wh_check *check);
wh_status wh_end_check(const wh_check *check, bool *failed);

#endif
