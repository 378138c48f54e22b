#include "base/admission.h"

#include "base/system_limits.h"
#include "base/util.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    FIRST_CREDIT = 16 << 20,
    MOST_CREDIT = 256 << 20,
    RESERVE = 16 << 20, /* for small blocks and the rest of the process */
    FOLLOWED_FROM = 4 << 20,
    FOLLOWED = 32,
    SAMPLES = 16
};

static int64_t credit = FIRST_CREDIT;
static struct {
    char *base;
    int64_t bytes;
} followed[FOLLOWED];
static int newest;

static int64_t unwritten_bytes(void)
{
    int64_t total = 0;
    int64_t page = sysconf(_SC_PAGESIZE);
    for (int i = 0; i < FOLLOWED; i++) {
        int64_t step = followed[i].bytes / SAMPLES / page * page;
        int64_t missing = 0;
        for (int k = 1; followed[i].base && k <= SAMPLES; k++) {
            unsigned char resident = 1;
            (void)mincore(followed[i].base + k * step - page, 1, &resident);
            missing += resident & 1 ? 0 : step;
        }
        if (!missing)
            followed[i].base = NULL;
        total += missing;
    }
    return total;
}

bool wh_admit(size_t bytes)
{
    credit -= (int64_t)bytes;
    if (credit >= 0)
        return true;
    int64_t unwritten = unwritten_bytes();
    int64_t left = wh_available_memory() - unwritten - RESERVE - (int64_t)bytes;
    credit = wh_max64(0, wh_min64(left / 8, MOST_CREDIT));
    return left >= 0;
}

void wh_follow_block(void *base, size_t bytes)
{
    if (!base || bytes < FOLLOWED_FROM)
        return;
    newest = (newest + 1) % FOLLOWED;
    followed[newest].base = base;
    followed[newest].bytes = (int64_t)bytes;
}

void wh_forget_block(const void *base)
{
    for (int i = 0; i < FOLLOWED; i++)
        if (followed[i].base == base)
            followed[i].base = NULL;
}
