/* What is known of an index tensor on a device. It is found once, and kept with the tensor's memory
 * until that is written: first its range, so that a bad index is refused before any write and a
 * good one never makes the host wait again; then, if a scatter needs it, its sorted form. */
#ifndef WH_ACCEL_INDEX_PLAN_H
#define WH_ACCEL_INDEX_PLAN_H

#include "accel/job.h"

typedef struct wh_index_plan {
    wh_object object;
    struct wh_index_plan *next; /* for another window of the same memory */
    int64_t offset, count;
    int64_t least, most, disorder;

    wh_addresses sorted_for; /* the rest holds for these alone */
    wh_tensor *keys, *order; /* the places that are named, rising, and who names each */
    wh_tensor *starts, *last, *named;
} wh_index_plan;

/* One gather or scatter. As `keyed` sees it, an index along an axis names single elements. */
typedef struct {
    const wh_device *device;
    const wh_tensor *index;
    wh_index_plan *plan; /* NULL for an empty index */
    wh_addresses at, keyed;
    int64_t outer, slices; /* `keyed` names one of `slices` */
} wh_indexing;

/* Checks the call's index. */
wh_status wh_begin_indexing(const wh_call *call, wh_indexing *ix);

/* Whether no two indices are known to name one place. */
bool wh_is_distinct(const wh_indexing *ix);

/* Each sets the plan's field of that name; the first also `order`, unless that is the identity. */
wh_status wh_plan_keys(const wh_indexing *ix);
wh_status wh_plan_starts(const wh_indexing *ix); /* of each slice's run of keys */
wh_status wh_plan_last(const wh_indexing *ix);   /* true where no later index is the same */
wh_status wh_plan_named(const wh_indexing *ix);  /* true for each slice that an index names */

#endif
