#ifndef WH_CORE_SORT_H
#define WH_CORE_SORT_H

#include "wherry/base.h"

typedef struct {
    uint64_t key;
    int64_t item;
} wh_keyed;

/* A stable sort by keys that are all below 2^bits. */
wh_status wh_sort_keyed(wh_keyed *pairs, int64_t count, int bits);

/* Puts in `order` the stable row-major order of `count` points, whose coordinates on axis d
 * are axes[d][...] and lie below shape[d]. The shape may hold more than 2^64 points. */
wh_status wh_sort_points(int rank, const int64_t *const *axes, const int64_t *shape, int64_t count,
                         int64_t *order);

#endif
