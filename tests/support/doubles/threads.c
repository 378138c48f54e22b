/* A GPU's threads, as fibers. Groups and threads run from the last to the first, each as far as it
 * can go, so that a kernel which lacks a barrier reads stale values. */
#include "gpu.h"

#include <stddef.h>
#include <ucontext.h>

enum { MOST_THREADS = 1024, STACK_BYTES = 1 << 16 };

typedef struct {
    ucontext_t context;
    enum { READY, AT_BARRIER, AT_SHUFFLE, DONE } state;
    unsigned mask, from;
    unsigned long long given, taken;
} fiber;

static fiber fibers[MOST_THREADS];
static _Alignas(64) char stacks[MOST_THREADS][STACK_BYTES];
static ucontext_t scheduler;
static processor now;
static const kernel_entry *kernel;
static void **arguments;

static void barrier(void)
{
    fibers[now.thread].state = AT_BARRIER;
    swapcontext(&fibers[now.thread].context, &scheduler);
}

static unsigned long long shuffle(unsigned mask, unsigned long long value, unsigned from)
{
    fiber *own = &fibers[now.thread];
    REQUIRE(mask >> now.thread % WARP & mask >> from & 1, "the mask must name both lanes");
    own->state = AT_SHUFFLE;
    own->mask = mask;
    own->from = from;
    own->given = value;
    swapcontext(&own->context, &scheduler);
    return own->taken;
}

static void start(void)
{
    kernel->run(&now, arguments);
    fibers[now.thread].state = DONE;
}

static bool finish_shuffle(fiber *warp, unsigned mask)
{
    for (int lane = 0; lane < WARP; lane++)
        if (mask >> lane & 1 && (warp[lane].state != AT_SHUFFLE || warp[lane].mask != mask))
            return false;
    for (int lane = 0; lane < WARP; lane++)
        if (mask >> lane & 1) {
            warp[lane].taken = warp[warp[lane].from].given;
            warp[lane].state = READY;
        }
    return true;
}

/* Makes some threads ready, unless all are done. */
static bool release(unsigned threads)
{
    bool shuffled = false;
    unsigned waiting = 0;
    unsigned done = 0;
    for (unsigned t = 0; t < threads; t++) {
        if (fibers[t].state == AT_SHUFFLE)
            shuffled |= finish_shuffle(&fibers[t - t % WARP], fibers[t].mask);
        waiting += fibers[t].state == AT_BARRIER;
        done += fibers[t].state == DONE;
    }
    if (shuffled || done == threads)
        return shuffled;
    REQUIRE(waiting == threads,
            "every thread must reach a barrier, and every named lane a shuffle");
    for (unsigned t = 0; t < threads; t++)
        fibers[t].state = READY;
    return true;
}

static void prepare(unsigned t)
{
    getcontext(&fibers[t].context);
    fibers[t].context.uc_stack = (stack_t){.ss_sp = stacks[t], .ss_size = STACK_BYTES};
    fibers[t].context.uc_link = &scheduler;
    makecontext(&fibers[t].context, start, 0);
    fibers[t].state = READY;
}

void run_groups(const kernel_entry *entry, void **parameters, unsigned groups, unsigned threads)
{
    REQUIRE(threads > 0 && threads <= MOST_THREADS && threads % WARP == 0,
            "a group has whole warps, and at most 1024 threads");
    kernel = entry;
    arguments = parameters;
    for (now = (processor){groups, 0, barrier, shuffle}; now.group-- > 0;) {
        for (unsigned t = 0; t < threads; t++)
            prepare(t);
        do {
            for (now.thread = threads; now.thread-- > 0;)
                if (fibers[now.thread].state == READY)
                    swapcontext(&scheduler, &fibers[now.thread].context);
        } while (release(threads));
    }
}
