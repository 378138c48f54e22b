#include "base/profile.h"

#include "base/clock.h"
#include "base/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DEEPEST = 32 };

/* A thread's open events. Those beyond DEEPEST count as part of the one around them. */
typedef struct {
    uint64_t run;
    int64_t thread;
    int depth;
    uint32_t begun;
    uint32_t numbers[DEEPEST];
    wh_event events[DEEPEST];
} open_events;

atomic_bool wh_profiler_on;
static _Atomic uint64_t runs;
static wh_event *_Atomic latest;
static atomic_bool lost;

static open_events *own_events(void)
{
    static wh_thread_key key = {.finish = free};
    open_events *open = wh_thread_block(&key, sizeof *open);
    if (!open) {
        lost = true;
    } else if (open->run != runs) {
        open->run = runs;
        open->thread = syscall(SYS_gettid);
        open->depth = 0;
    }
    return open;
}

static int innermost(const open_events *open)
{
    return open ? (int)wh_min64(open->depth, DEEPEST) - 1 : -1;
}

/* Another thread may have added an event just after the last stop. */
bool wh_start_profiler(void)
{
    if (wh_profiler_on)
        return false;
    for (wh_event *e = atomic_exchange(&latest, NULL), *earlier = NULL; e; e = earlier) {
        earlier = e->earlier;
        free(e);
    }
    runs++;
    lost = false;
    return !atomic_exchange(&wh_profiler_on, true);
}

wh_event *wh_stop_profiler(bool *complete)
{
    wh_profiler_on = false;
    *complete = !lost;
    return atomic_exchange(&latest, NULL);
}

void wh_begin_event(const char *name, wh_phase phase)
{
    open_events *open = own_events();
    if (!open || open->depth++ >= DEEPEST)
        return;
    wh_event *e = &open->events[open->depth - 1];
    open->numbers[open->depth - 1] = ++open->begun;
    *e = (wh_event){.phase = phase, .thread = open->thread};
    (void)snprintf(e->name, sizeof e->name, "%s", name);
    e->start = wh_now_ns();
}

void wh_end_event(void)
{
    open_events *open = own_events();
    if (!open || open->depth == 0)
        return;
    if (open->depth-- > DEEPEST)
        return;
    wh_event *e = &open->events[open->depth];
    e->duration = wh_now_ns() - e->start;
    e->own += e->duration;
    if (open->depth > 0)
        e[-1].own -= e->duration;
    wh_event *kept = malloc(sizeof *kept);
    if (!kept) {
        lost = true;
        return;
    }
    *kept = *e;
    kept->earlier = latest;
    while (!atomic_compare_exchange_weak(&latest, &kept->earlier, kept)) {
    }
}

void wh_count_bytes(int64_t bytes)
{
    open_events *open = own_events();
    if (innermost(open) >= 0)
        open->events[innermost(open)].bytes += bytes;
}

uint32_t wh_event_number(void)
{
    const open_events *open = own_events();
    return innermost(open) >= 0 ? open->numbers[innermost(open)] : 0;
}
