/* What is known about an index tensor on a device, cached with its buffer until that is written.
 * The range is found first, so that a bad index fails before any write and a good one never makes
 * the host wait again. The sorted form is added if a scatter needs it. */
#ifndef WH_ACCEL_INDEX_PLAN_H
#define WH_ACCEL_INDEX_PLAN_H

#include "accel/content.h"

typedef struct wh_index_plan {
    wh_object object;
    struct wh_index_plan *next; /* for another view of the same memory */
    int64_t offset, count;
    wh_index_range range;

    wh_addresses sorted_for; /* the fields below are valid only for these */
    wh_tensor *keys, *order; /* the sorted destinations, and the position of each in the index */
    wh_tensor *starts, *last, *named;
} wh_index_plan;

/* One gather or scatter. `keyed` is the addressing to sort by: with `along` it picks single
 * elements, and otherwise whole slices. */
typedef struct {
    const wh_device *device;
    const wh_tensor *index;
    wh_index_plan *plan; /* NULL for an empty index */
    wh_addresses at, keyed;
    int64_t outer, slices; /* `keyed` picks among `slices` destinations */
} wh_indexing;

/* The range of a contiguous index that is not empty. Elements equal to `*ignored` are left out,
 * unless that is NULL. It waits for the device only if the index's content is new. */
wh_status wh_range_of(const wh_device *device, const wh_tensor *index, const int64_t *ignored,
                      wh_index_range *range);

/* Checks the call's index. */
wh_status wh_begin_indexing(const wh_call *call, wh_indexing *ix);

/* Whether the indices are known to be distinct. */
bool wh_is_distinct(const wh_indexing *ix);

/* Each sets the plan's field of that name; the first also `order`, unless that is the identity. */
wh_status wh_plan_keys(const wh_indexing *ix);
wh_status wh_plan_starts(const wh_indexing *ix); /* where each slice's run of keys starts */
wh_status wh_plan_last(const wh_indexing *ix);   /* true where no later index is the same */
wh_status wh_plan_named(const wh_indexing *ix);  /* true for each slice that occurs in the index */

#endif
