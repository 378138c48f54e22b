/* Whether a list of indices is sorted. It stops soon after the first fall. */
#include "cpu/kernels/index/indexing.h"

enum { BATCH = 512 };

typedef struct {
    const void *index;
    bool wide;
    atomic_bool falls;
} search;

WH_INLINE bool falls(const void *index, int64_t begin, int64_t end, const bool wide)
{
    int found = 0;
    for (int64_t i = begin; i < end; i++)
        found |= wide ? ((const int64_t *)index)[i] > ((const int64_t *)index)[i + 1]
                      : ((const int32_t *)index)[i] > ((const int32_t *)index)[i + 1];
    return found;
}

static void find_fall(void *args, int64_t begin, int64_t end)
{
    search *s = args;
    for (; begin < end && !s->falls; begin += BATCH)
        if (s->wide ? falls(s->index, begin, wh_min64(begin + BATCH, end), true)
                    : falls(s->index, begin, wh_min64(begin + BATCH, end), false))
            s->falls = true;
}

bool K(never_falls)(const void *index, bool wide, int64_t count)
{
    search s = {index, wide, false};
    wh_parallel_for(count - 1, 4 * (int64_t)WH_GRAIN, find_fall, &s);
    return !s.falls;
}
