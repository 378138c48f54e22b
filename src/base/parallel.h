/* The library's parallel for loop, on its own thread pool. */
#ifndef WH_BASE_PARALLEL_H
#define WH_BASE_PARALLEL_H

#include "base/util.h"

typedef void wh_task(void *args, int64_t begin, int64_t end);

/* Covers [0, count) with calls of `task` whose bounds are multiples of `grain`, or `count`. How the
 * range is cut depends on the thread count, so a result must not depend on it. A task cannot use
 * the error state or scopes of the caller's thread. */
void wh_parallel_for(int64_t count, int64_t grain, wh_task *task, void *args);

/* How many threads a loop gets: those that were set, or the usable cores if they are fewer. */
int wh_running_threads(void);

/* Roughly the fewest elementwise steps that are worth handing to another thread. */
#define WH_GRAIN 16384

/* The grain for items that each take `cost` such steps. */
static inline int64_t wh_grain(int64_t cost)
{
    return wh_ceil_div(WH_GRAIN, wh_max64(cost, 1));
}

#endif
