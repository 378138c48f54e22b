/* The global random state, and the key of each draw. */
#include "tensor/random.h"

#include "tensor/random_state.h"
#include "wherry/base.h"

#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

static _Atomic uint64_t seed_in_use, draws;

void wh_get_random_state(uint64_t *seed, uint64_t *count)
{
    *seed = seed_in_use;
    *count = draws;
}

void wh_set_random_state(uint64_t seed, uint64_t count)
{
    seed_in_use = seed;
    draws = count;
}

void wh_seed(uint64_t seed)
{
    wh_set_random_state(seed, 0);
}

/* A program that sets no seed gets other numbers in each run. */
__attribute__((constructor)) static void seed_from_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    wh_seed(((uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec) ^ (uint64_t)getpid()
                                                                               << 40);
}

uint64_t wh_next_random_key(void)
{
    uint64_t draw = draws++;
    uint32_t low = (uint32_t)draw;
    uint32_t high = (uint32_t)(draw >> 32);
    wh_threefry(seed_in_use, &low, &high, 1);
    return (uint64_t)high << 32 | low;
}
