/* Where time goes. While the profiler is on, each thread records nested events: the operations that
 * users call, their gradients, and the kernels of queues and programs. */
#ifndef WH_BASE_PROFILE_H
#define WH_BASE_PROFILE_H

#include "base/util.h"

#include <stdatomic.h>

typedef enum { WH_FORWARD, WH_BACKWARD, WH_COMPILED } wh_phase;

/* Times are nanoseconds of the monotonic clock. */
typedef struct wh_event {
    struct wh_event *earlier;
    char name[48];
    wh_phase phase;
    int64_t thread, start, duration;
    int64_t own;   /* the duration, less that of the events inside */
    int64_t bytes; /* of its own kernels' operands and results */
} wh_event;

extern atomic_bool wh_profiler_on;

static inline bool wh_is_profiling(void)
{
    return __builtin_expect(atomic_load_explicit(&wh_profiler_on, memory_order_relaxed), false);
}

/* False if it is on already. */
bool wh_start_profiler(void);

/* Returns the events, last first, for the caller to `free`. `*complete` is false if there was no
 * memory for some. */
wh_event *wh_stop_profiler(bool *complete);

/* Call these only while profiling. An end without a beginning is ignored. */
void wh_begin_event(const char *name, wh_phase phase);
void wh_end_event(void);
void wh_count_bytes(int64_t bytes);

/* A number for the innermost event that this thread has open, which its neighbours do not have. */
uint32_t wh_event_number(void);

#endif
