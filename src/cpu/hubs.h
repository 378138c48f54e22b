/* Keeps a scatter's long sums accurate, at almost no cost to its short ones.
 *
 * The scatter adds in single precision, in its result. A hub is a destination with many terms.
 * Every few hundred of them it is spilled: its sum moves to a total in double precision, and starts
 * again from zero. The spills are planned from the index alone, before the first write. */
#ifndef WH_CPU_HUBS_H
#define WH_CPU_HUBS_H

#include "tensor/device.h"

/* Spills happen between batches of this many steps along the index. */
enum { WH_HUB_BLOCK = 512 };

/* An index of [blocks, count, lanes] into the middle of [blocks, size, lanes]. */
typedef struct {
    const void *data;
    bool wide, sorted;
    int64_t blocks, count, lanes, size;
    int64_t wrap; /* added to a negative index */
} wh_hub_index;

typedef struct {
    int64_t block, after; /* it follows step `after` of that block's index */
    int64_t place;        /* the hub's offset in [size, lanes] */
    int64_t hub;          /* its number */
    bool is_first;        /* of that hub's spills */
} wh_spill;

typedef struct {
    wh_spill *spills; /* by block, and then by step */
    int64_t count, hubs;
    int64_t width;  /* the floats of a destination */
    double *totals; /* [copies, hubs, width] */
} wh_hubs;

/* Plans for `copies` results that share the index. `h` needs wh_hubs_free even after a failure.
 * Indices out of range are skipped. */
wh_status wh_hubs_plan(wh_hubs *h, const wh_hub_index *index, int64_t copies, int64_t width);
void wh_hubs_free(wh_hubs *h);

/* The first spill that comes later than step `after` of `block`. */
const wh_spill *wh_first_spill(const wh_hubs *h, int64_t block, int64_t after);

/* Moves `sum`, the hub's row of the result, to its total; and at the end adds the total back. */
void wh_hub_spill(const wh_hubs *h, int64_t copy, int64_t hub, float *sum);
void wh_hub_restore(const wh_hubs *h, int64_t copy, int64_t hub, float *sum);

#endif
